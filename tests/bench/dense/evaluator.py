"""A tree of nodes that evaluate themselves, as in a template engine or a rule system."""


class Number:
    def __init__(self, value):
        self.value = value

    def evaluate(self, names):
        return self.value


class Name:
    def __init__(self, name):
        self.name = name

    def evaluate(self, names):
        return names[self.name]


class Sum:
    def __init__(self, left, right):
        self.left, self.right = left, right

    def evaluate(self, names):
        return self.combine(self.left.evaluate(names), self.right.evaluate(names))

    def combine(self, left, right):
        return (left + right) % 97


class Product(Sum):
    def combine(self, left, right):
        return left * right % 97


def build(seed, depth):
    if not depth:
        return Name("x") if seed % 3 else Number(seed % 11)
    return (Sum if seed % 2 else Product)(
        build(seed * 7 // 2, depth - 1), build(seed + 5, depth - 1)
    )


tree = build(1, 8)
print(sum(tree.evaluate({"x": x}) for x in range(300)))
