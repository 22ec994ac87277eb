"""What must hold for any program, tried on random ones whose calls are known."""

import random
from typing import NamedTuple

import pytest
from harness import KEEP, STYLES, Trace, build, on_pythons, record, write, xtrace

FUNCTIONS = 9
FILTERS_PER_PROGRAM = 4


class Call(NamedTuple):
    name: str
    inner: list
    raised: bool


class Program:
    """Functions that call any other with less fuel. Some raise, and some catch what is raised."""

    def __init__(self, seed, raising):
        chooser = random.Random(seed)
        numbers = range(FUNCTIONS)
        self.callees = [chooser.choices(numbers, k=chooser.randint(1, 4)) for _ in numbers]
        self.raises = [raising and chooser.random() < 0.25 for _ in numbers]
        self.catches = [raising and chooser.random() < 0.6 for _ in numbers]
        self.fuel = chooser.randint(3, 5)
        self.in_c = [chooser.random() < 0.5 for _ in numbers]

    def call(self, number, fuel):
        inner = []
        for callee in self.callees[number] if fuel else []:
            inner.append(self.call(callee, fuel - 1))
            if inner[-1].raised and not self.catches[number]:
                return Call(f"f{number}", inner, True)
        return Call(f"f{number}", inner, self.raises[number])

    def calls(self):
        return [Call("top", [self.call(n, self.fuel) for n in range(3)], False)]

    def python_function(self, number):
        lines = [f"def f{number}(fuel):"]
        for callee in self.callees[number]:
            call = f"fuel and f{callee}(fuel - 1)"
            lines += [f"try: {call}", "except KeyError: pass"] if self.catches[number] else [call]
        return "\n    ".join(lines + ["raise KeyError"] * self.raises[number]) + "\n"

    def python_top(self):
        attempts = (f"    try: f{n}({self.fuel})\n    except KeyError: pass\n" for n in range(3))
        return f"def top():\n{''.join(attempts)}top()\n"

    def python(self):
        return "".join(map(self.python_function, range(FUNCTIONS))) + self.python_top()

    def c_function(self, number, callee_name="f{}".format):
        """C raises with longjmp."""
        calls = [f"{callee_name(callee)}(fuel - 1)" for callee in self.callees[number]]
        body = "".join(f"TRY({call});" if self.catches[number] else f"{call};" for call in calls)
        end = "longjmp(*handler, 1)" if self.raises[number] else "EFFECT"
        return f"KEEP void f{number}(int fuel) {{ if (fuel) {{ {body} }} {end}; }}\n"

    def c(self):
        attempts = "".join(f"TRY(f{n}({self.fuel}));" for n in range(3))
        return (
            "#include <setjmp.h>\njmp_buf *handler;\n"
            "#define TRY(call) { jmp_buf here, *volatile outer = handler; handler = &here; "
            "if (!setjmp(here)) call; handler = outer; }\n"
            + "".join(f"void f{n}(int);" for n in range(FUNCTIONS))
            + "".join(map(self.c_function, range(FUNCTIONS)))
            + f"KEEP void top(void) {{ {attempts} }}\nint main(void) {{ top(); return 0; }}\n"
        )

    def mixed(self):
        """A library with some of the functions, and a script with the others."""
        library = f"void (*table[{FUNCTIONS}])(int);\n"
        script = (
            "import ctypes\nlibrary = ctypes.CDLL('./mixed.so')\n"
            "kind = ctypes.CFUNCTYPE(None, ctypes.c_int)\n"
            f"table = (kind * {FUNCTIONS}).in_dll(library, 'table')\n"
        )
        for n in range(FUNCTIONS):
            if self.in_c[n]:
                library += self.c_function(n, "table[{}]".format)
                script += f"f{n} = library.f{n}\ntable[{n}] = kind(('f{n}', library))\n"
            else:
                script += f"{self.python_function(n)}table[{n}] = kind(f{n})\n"
        return library, script + self.python_top()


def select(calls, only, exclude, depth, inside=False):
    """The filters as the manual describes them."""
    shown = []
    for call in calls:
        if call.name in exclude:
            continue
        if not inside and call.name not in only:
            shown += select(call.inner, only, exclude, depth)
        elif depth:
            shown.append(call._replace(inner=select(call.inner, only, exclude, depth - 1, True)))
    return shown


def text_of(calls):
    return " ".join(
        call.name + (f"({text_of(call.inner)})" if call.inner else "") + "!" * call.raised
        for call in calls
    )


def random_filters(chooser):
    names = [f"f{n}" for n in range(FUNCTIONS)]
    only = chooser.sample(names, chooser.randint(0, 3)) or ["top"]
    exclude = chooser.sample(names, chooser.randint(0, 2))
    depth = chooser.choice([None, 1, 2, 3, 4])
    options = [word for name in only for word in ("-F", name)]
    options += [word for name in exclude for word in ("-N", name)]
    return options + (["-D", depth] if depth else []), (only, exclude, depth or 100)


def check(program, seed, *command):
    whole = record(*command)
    assert whole.tree("-F", "top") == text_of(program.calls())
    chooser = random.Random(seed)
    for _ in range(FILTERS_PER_PROGRAM):
        options, meaning = random_filters(chooser)
        expected = text_of(select(program.calls(), *meaning))
        assert " ".join(whole.trees(*options)) == expected, options
        assert xtrace("record", "-d", "filtered", *options, *command).returncode == 0
        filtered = Trace("filtered")
        assert (" ".join(filtered.trees()), filtered.gaps()) == (expected, []), options


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "python, mode",
    # To raise, 2.7 calls type.__subclasscheck__, which the default mode rightly shows.
    [("2.7", ["--no-libcall"]), ("3.8", []), ("system", []), ("3.14", [])],
    indirect=["python"],
    ids=str,
)
def test_python_program(python, mode, seed):
    program = Program(seed, raising=True)
    check(program, seed, *mode, f"--python={python}", write("script.py", program.python()))


@pytest.mark.parametrize("seed", range(10, 22))
def test_c_program(seed):
    program = Program(seed, raising=True)
    style = [*STYLES, "patched"][seed % 4]
    flags = [*STYLES.get(style, []), f"-O{seed % 3}", "-fno-ipa-icf", "-fno-ipa-cp"]
    app = build("app.c", KEEP + program.c(), *flags, "-fno-partial-inlining")
    check(program, seed, *(["-P", "*"] if style == "patched" else []), app)


@pytest.mark.parametrize("seed", range(30, 34))
@on_pythons("system", "3.14")
def test_program_of_python_and_c(python, seed):
    program = Program(seed, raising=False)
    library, script = program.mixed()
    build("mixed.c", KEEP + library, "-shared", *list(STYLES.values())[seed % 3])
    check(program, seed, f"--python={python}", write("script.py", script))
