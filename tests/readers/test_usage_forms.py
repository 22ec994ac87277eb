"""xtrace usage: what callers really pass, and how they write their calls."""

import json

import pytest
from harness import XTRACE, on_pythons, record_default, since, succeed, write


def functions(package):
    words = ["usage", "--from=__main__", f"--to={package}", "--format=json", "-N", "<import>"]
    return {f["public_name"]: f for f in json.loads(succeed(XTRACE, *words).stdout)["functions"]}


def forms(function):
    return {form["form"]: form["calls"] for form in function["forms"]}


def tallies(function, key):
    return {tally["name"]: tally["calls"] for tally in function[key]}


@pytest.fixture
def lib():
    source = """
        def total(a, axis=None, out=None, *, keep=False): return lambda: (a, axis)
        def wrapper(first, *args, **kwargs): pass
        def steps(a, b=1): yield
        class Model:
            def __init__(self, depth=3, seed=None): pass
            def fit(self, x, y=None): pass
            def __getitem__(self, key): pass
            def __rmul__(self, other): pass
        """
    write("lib.py", source)


PLAIN_CALLS = """
    import lib
    def main():
        lib.total([]), lib.total([], axis=None), lib.total([], None), lib.total(keep=True, a=0)
        lib.wrapper(1, "a", 2.0, z=None, b=int)
        model = lib.Model(seed=None)
        lib.Model(5), model.fit(1), model.fit(1, 2), model.fit(1, y=None), model[1:, 0], 2 * model
    for _ in range(200): main()
    """


def check_plain_calls(python, *options):
    record_default(python, PLAIN_CALLS, "-A", "lib.*", *options)
    found = functions("lib")
    assert {name: forms(function) for name, function in found.items()} == {
        name: dict.fromkeys(texts, 200)
        for name, texts in {
            "lib.total": [
                "(list)",
                "(list, axis=NoneType)",
                "(list, NoneType)",
                "(a=int, keep=bool)",
            ],
            "lib.wrapper": ["(int, str, float, b=type<int>, z=NoneType)"],
            "lib.Model.__init__": ["(Model, seed=NoneType)", "(Model, int)"],
            "lib.Model.fit": ["(Model, int)", "(Model, int, int)", "(Model, int, y=NoneType)"],
            "lib.Model.__getitem__": ["Model[slice, int]"],
            "lib.Model.__rmul__": ["(Model, int) as *"],
        }.items()
    }
    assert tallies(found["lib.total"], "keywords") == {"a": 200, "axis": 200, "keep": 200}


@on_pythons(*since("3.6"))
def test_a_keyword_that_equals_its_default_is_still_passed(python, lib):
    check_plain_calls(python)


@on_pythons("system", "3.13")
@pytest.mark.parametrize("option", ["--hook=profile", "--call-sites"])
def test_other_ways_of_recording_tell_the_same(python, lib, option):
    check_plain_calls(python, option)


@on_pythons("3.10", "system", "3.14")
def test_a_call_that_the_bytecode_does_not_spell_is_marked(python, lib):
    source = """
        import lib
        lib.total(*[0], **{"out": "x"})
        for _ in lib.steps(0): pass
        """
    record_default(python, source, "-A", "lib.*")
    found = functions("lib")
    assert [forms(found[name]) for name in ("lib.total", "lib.steps")] == (
        [{"(a?=int, out?=str)": 1}, {"(a?=int)": 1}]
        if python.version >= (3, 11)
        else [{"(a?=int, axis?=NoneType, out?=str, keep?=bool)": 1}, {"(a?=int, b?=int)": 1}]
    )
    assert found["lib.total"]["keywords"] == []


def test_a_far_constant_and_many_parameters(python):
    many = ", ".join(f"p{i}=0" for i in range(60))
    write("lib.py", f"def few(a=0, é=0): pass\ndef many({many}): pass")
    source = "import lib\n" + "".join(f"x = {i}.5\n" for i in range(300))
    record_default(python, source + "lib.few(é=0), lib.many(p59=1)", "-A", "lib.*")
    assert [forms(f) for f in functions("lib").values()] == [{"(é=int)": 1}, {"(p59?=int)": 1}]


@on_pythons("wheels", "wheels-3.14")
def test_operators_indexing_and_dtypes_in_numpy(python):
    source = """
        import numpy as np
        class Other:
            __array_ufunc__ = None
            def __rmul__(self, other): pass
        a, big = np.ones((2, 3), dtype=np.float32), np.ones(100_000)
        for _ in range(100):
            a * 2, np.multiply(a, 2), a.mean() * a
            a * Other(), np.multiply(a, 2, out=a)
            a *= 1
            -a, a[a > 0], a[:, None]
            a[0] = 1.5
        (big + 1) * 2
        """
    record_default(python, source, "-A", "numpy.*", "--call-sites")
    found = functions("numpy")
    array = "numpy.ndarray<float32, 2d>"
    multiply = found["numpy.multiply"]
    assert tallies(multiply, "operators") == {"*": 201, "*=": 100}
    assert tallies(multiply, "keywords") == {"out": 100}
    assert forms(multiply)[f"({array}, int)"] == forms(multiply)[f"({array}, int) as *"] == 100
    assert tallies(found["numpy.negative"], "operators") == {"-x": 100}
    assert tallies(found["numpy.greater"], "operators") == {">": 100}
    assert forms(found["numpy.ndarray.__getitem__"]) == {
        f"{array}[numpy.ndarray<bool, 2d>]": 100,
        f"{array}[slice, NoneType]": 100,
    }
    assert forms(found["numpy.ones"]) == {"(int)": 1, "(tuple, dtype=type<numpy.float32>)": 1}
    (assignment,) = found["numpy.ndarray.__setitem__"]["forms"]
    assert (assignment["form"], assignment["operator"]) == (f"{array}[int] = float", "[]=")
    assert assignment["arguments"][0] == {
        "name": "self",
        "passed": "position",
        "type": "numpy.ndarray",
        "dtype": "float32",
        "dimensions": 2,
    }
    assert [c["call_line"] for c in found["numpy.ndarray.__setitem__"]["callers"]] == [11]
    text = succeed(XTRACE, "usage", "--from=__main__", "--to=numpy", "--top=1").stdout
    assert [line.strip() for line in text.split("\n")[1:8]] == [
        "Operators made at least 502 of the calls, and indexing 300",
        "",
        "501  numpy.multiply",
        "201    as operator *",
        "100    as operator *=",
        "200    by name",
        "100    passing out=",
    ]


@on_pythons("wheels")
def test_an_operator_whose_arguments_are_not_wanted_marks_no_later_call(python):
    source = "import numpy as np\na = np.ones(3, 'i1')\nfor _ in range(50): a * a, np.add(a, 7)"
    trace = record_default(python, source, "-A", "numpy.add", "--types-only")
    assert forms(functions("numpy")["numpy.add"]) == {"(numpy.ndarray<int8, 1d>, int)": 50}
    assert "numpy.add(<numpy.ndarray>, <int>)" in trace.replay("-N", "<import>")
