"""Small classes with operators and properties, as in a ray tracer."""


class Vector:
    def __init__(self, x, y, z):
        self.x, self.y, self.z = x, y, z

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y, self.z + other.z)

    def scaled(self, factor):
        return Vector(self.x * factor, self.y * factor, self.z * factor)

    def dot(self, other):
        return self.x * other.x + self.y * other.y + self.z * other.z

    @property
    def length(self):
        return self.dot(self) ** 0.5

    def reflected(self, normal):
        return self + normal.scaled(-2 * self.dot(normal))


ray, up = Vector(1.0, 2.0, 3.0), Vector(0.0, 1.0, 0.0)
for _ in range(15000):
    ray = ray.reflected(up).scaled(1 / ray.length)
