"""-A and -R on Python functions, and on the C functions that Python calls."""

import json
from pathlib import Path

import pytest
from harness import on_pythons, record_default, record_python, since, xtrace

HOOKED = ("3.6", "3.10", "system", "3.12", "3.14t")


def arguments_of(trace, name, *options):
    events = trace.events(*options)
    return [e.get("args") for e in events if e["event"] == "enter" and e["name"] == name]


def results_of(trace, name):
    return [e.get("retval") for e in trace.events() if e["event"] == "exit" and e["name"] == name]


def texts_of(python, expressions, *options, before=""):
    source = f"{before}\ndef f(x): return x\n" + "".join(f"f({each})\n" for each in expressions)
    trace = record_python(python, source, "-A", "f", "-R", "f", *options)
    texts = [each["x"] for each in arguments_of(trace, "f")]
    assert results_of(trace, "f") == texts
    return texts


AS_WRITTEN = r"""
    None True False 0 -1 9223372036854775808 -170141183460469231731687303715884105728
    0.1 -0.0 100.0 1e+16 1.5e-07 123456789.125 (1.5-2j) '' 'é😀\n\x00\\' b'\xff\t'
    """.split()

DESCRIBED = {
    "float('nan')": "nan",
    "10**100": "<int>",
    "'ab' * 500": "'" + "ab" * 32 + "'...(len=1000)",
    "bytes(65)": "b'" + r"\x00" * 64 + "'...(len=65)",
    "[1, 'a', None, 0.5]": "[1, 'a', None, 0.5]",
    "()": "()",
    "(b'a',)": "(b'a',)",
    "[(1, 2), [], object(), True]": "[tuple(len=2), list(len=0), <object>, True]",
    "[0] * 9": "list(len=9)",
    "collections.namedtuple('Point', 'x y')(1, 2)": "Point(len=2)",
    "type('list', (list,), {})([1])": "list(len=1)",
    "{1: 2}": "dict(len=1)",
    "{1, 2, 3}": "set(len=3)",
    "collections.deque('ab')": "collections.deque(len=2)",
    "collections.Counter('aab')": "Counter(len=2)",
    "enum.IntEnum('Colour', 'RED').RED": "Colour(1)",
    "int": "<class int>",
    "len": "<builtin_function_or_method>",
    "type('set', (), {})()": "<set>",
}


@on_pythons(*since("3.6"))
def test_kinds_of_value(python):
    texts = texts_of(python, [*AS_WRITTEN, *DESCRIBED], before="import collections, enum")
    assert texts == [*AS_WRITTEN, *DESCRIBED.values()]


@on_pythons("system", "wheels")
def test_numpy_values(python):
    described = {
        "np.zeros((2, 3))": "numpy.ndarray(float64, shape=(2, 3))",
        "np.zeros(4, '>i2')": "numpy.ndarray(>int16, shape=(4,))",
        "np.array(None)": "numpy.ndarray(object, shape=())",
        "np.ma.zeros(1)": "MaskedArray(float64, shape=(1,))",
        "np.dtype('f4')": "dtype(float32)",
        "np.uint8": "<class numpy.uint8>",
        "np.int8(-3)": "numpy.int8(-3)",
        "np.uint64(2**63)": "numpy.uint64(9223372036854775808)",
        "np.float32(0.1)": "numpy.float32(0.1)",
        "np.float64(2)": "numpy.float64(2.0)",
        "np.float16(-0.1)": "numpy.float16(-0.1)",
        "np.float16(0)": "numpy.float16(0.0)",
        "np.float16(2**-24)": "numpy.float16(6e-08)",
        "np.float16('inf')": "numpy.float16(inf)",
        "np.complex64(0.1 - 2j)": "numpy.complex64((0.1-2j))",
    }
    assert texts_of(python, described, before="import numpy as np") == list(described.values())


@on_pythons(*HOOKED)
def test_parameters(python):
    source = """
        def plain(a, b=2, *rest, key, **more): a = 0
        def shared(a, b): return lambda: b
        def generator(a, b):
            yield lambda: b
            return 5
        def failing(): raise KeyError
        def ignored(a): return a
        plain(1, key=3, other=4), shared(1, 2), list(generator(1, 2)), ignored(1)
        try: failing()
        except KeyError: pass
        """
    trace = record_python(python, source, "--match=regex", "-A", "^[psg]", "-R", "^[fg]")
    assert arguments_of(trace, "plain") == [
        {"a": "1", "b": "2", "key": "3", "*rest": "()", "**more": "dict(len=1)"}
    ]
    assert arguments_of(trace, "shared") == [{"a": "1", "b": "2"}]
    assert arguments_of(trace, "generator") == [{"a": "1", "b": "2"}, None]
    assert results_of(trace, "generator") == [None, "5"]
    assert results_of(trace, "failing") == ["raised KeyError"]
    assert arguments_of(trace, "ignored") + results_of(trace, "ignored") == [None, None]


@on_pythons("3.8", "3.13")
def test_profile_hook(python):
    assert texts_of(python, ["1", "'a'"], "--hook", "profile") == ["1", "'a'"]


@on_pythons(*HOOKED)
def test_every_calling_convention(python):
    source = """
        import collections, math, operator, os, re, time
        pattern = re.compile("a")
        def main():
            os.getppid(), math.sqrt(4), math.hypot(3, 4), sorted("ba", reverse=True)
            "a b".split(" ", maxsplit=1), pattern.match("a", pos=0), dict.fromkeys("a", 1)
            collections.deque("a", maxlen=2), operator.itemgetter(0)
            try: time.sleep("x")
            except TypeError: pass
        main()
        """
    trace = record_default(python, source, "-A", "*", "-R", "*", "-F", "main")
    text = trace.read("replay")
    for call in (
        "math.sqrt(4) = 2.0;",
        "math.hypot(3, 4) = 5.0;",
        "sorted('ba', reverse=True) {",
        "str.split(self='a b', ' ', maxsplit=1) = ['a', 'b'];",
        "Pattern>, 'a', pos=0) = <",
        "dict.fromkeys('a', 1) = dict(len=1);",
        "collections.deque('a', maxlen=2) = ",
        "operator.itemgetter(0) = <operator.itemgetter>;",
        "time.sleep('x') raised TypeError;",
        "posix.getppid() = ",
        "} = None /* main */",
    ):
        assert call in text, text
    assert arguments_of(trace, "sorted") == [{"arg1": "'ba'", "reverse": "True"}]


@on_pythons("system", "wheels", "wheels-3.14")
def test_ufuncs_and_dispatchers(python):
    source = """
        import numpy as np
        a = np.zeros(2, dtype="f4")
        def main(): np.add(a, 1, out=a), a * 2, np.concatenate([a], axis=0), a.sum(axis=0)
        main()
        """
    trace = record_default(python, source, "-A", "numpy.*", "-R", "numpy.*", "-F", "main")
    array = "numpy.ndarray(float32, shape=(2,))"
    assert arguments_of(trace, "numpy.add") == [{"arg1": array, "arg2": "1", "out": array}]
    assert arguments_of(trace, "numpy.multiply") == [{"arg1": array, "arg2": "2"}]
    assert arguments_of(trace, "numpy.ndarray.sum") == [{"self": array, "axis": "0"}]
    assert results_of(trace, "numpy.ndarray.sum") == ["numpy.float32(2.0)"]


@on_pythons("system", "3.14")
def test_runs_no_code_and_keeps_nothing_alive(python):
    source = """
        import sys, weakref
        def loud(*arguments): print("called")
        methods = "repr str len index int float getattr getattribute iter eq hash".split()
        for base in object, int, str, list, dict, float, set, bytes:
            value = type("Loud", (base,), {f"__{name}__": loud for name in methods})()
            def f(x): return x
            before = sys.getrefcount(value)
            f(value), id(value)
            assert sys.getrefcount(value) == before
        """
    assert record_default(python, source, "-A", "*", "-R", "*").result.stdout == ""


def test_values_are_off_by_default_and_types_only_has_no_contents(python):
    source = """
        def login(password, pin): return password.upper()
        login("hunter2", 424242)
        """
    assert arguments_of(record_default(python, source), "login") == [None]
    trace = record_default(python, source, "-A", "*", "-R", "*", "--types-only")
    assert arguments_of(trace, "login") == [{"password": "<str>", "pin": "<int>"}]
    assert "hunter2" not in json.dumps(trace.events()).lower()
    assert "needs -A or -R" in xtrace("record", "--types-only", "true").stderr


def test_too_many_values_are_cut(python):
    trace = record_default(python, "max(*['x' * 60] * 100)", "-A", "max")
    (arguments,) = arguments_of(trace, "max")
    assert 10 < len(arguments) < 20 and list(arguments.values())[-1] == "..."


@on_pythons(*HOOKED)
def test_value_size(python):
    expected = {
        "'a' * 65": repr("a" * 65),
        "'😀é' * 2500": repr("😀é" * 2500),
        "'a' * 5001": repr("a" * 5000) + "...(len=5001)",
        "b'a' * 5001": repr(b"a" * 5000) + "...(len=5001)",
        "['a' * 3000, 1]": repr(["a" * 3000, 1]),
    }
    assert texts_of(python, expected, "--value-size=5000") == list(expected.values())


def test_value_size_at_its_bounds(python):
    assert texts_of(python, ["'abc'", "'abcd'"], "--value-size=3") == ["'abc'", "'abc'...(len=4)"]
    assert texts_of(python, ["'😀' * 65536"], "--value-size=65536") == [repr("😀" * 65536)]
    assert "at most 65536" in xtrace("record", "--value-size=65537", "-A", "f", "true").stderr
    for options in (), ("-A", "*", "--types-only"):
        result = xtrace("record", "--value-size=100", *options, "-c", "pass")
        assert result.returncode == 0 and "--value-size had no effect" in result.stderr


def test_long_texts_and_items_crowd_out_no_argument(python):
    source = "'a'.format(*['x' * 3000] * 13); 'b'.format(*[['y' * 64] * 8] * 40)"
    trace = record_default(python, source, "-A", "str.format", "--value-size=3000")
    texts, lists = (list(each.values())[1:] for each in arguments_of(trace, "str.format"))
    assert texts[0] == repr("x" * 3000) and len(texts) == 13 and "..." not in texts
    assert lists == [repr(["y" * 64] * 8)] * 40
    trace = record_default(python, source, "-A", "str.format")
    lists = list(arguments_of(trace, "str.format")[1].values())[1:]
    assert len(lists) == 40 and (lists[0], lists[-1]) == (repr(["y" * 64] * 8), "list(len=8)")


@on_pythons("system", "3.13t", "3.14t")
def test_lists_that_other_threads_change(python):
    source = """
        import threading
        shared = []
        def f(items, text): pass
        def work(n):
            for i in range(3000):
                shared[:] = [str(i % 7 + 10) * 2] * (i % 5)
                f(shared, str(n) * 2000)
        threads = [threading.Thread(target=work, args=(n,)) for n in range(3)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        """
    found = arguments_of(record_python(python, source, "-A", "f", "--value-size=2000"), "f")
    possible = {repr([str(i) * 2] * n) for i in range(10, 17) for n in range(5)}
    assert len(found) == 9000
    assert {each["text"] for each in found} == {repr(str(n) * 2000) for n in range(3)}
    seen = {each["items"] for each in found if not each["items"].startswith("list(len=")}
    assert len(seen) > 1 and seen <= possible


def test_values_stay_text(python):
    trace = record_python(python, "def f(x): pass\nf('\\x9b\\u202e\\ud800\\x1b')", "-A", "f")
    assert trace.read("replay").isascii()


@pytest.mark.parametrize("when", ["recording", "reading"])
def test_values_stay_with_their_calls_under_filters(python, when):
    source = """
        import time
        def quick(n): return n
        def slow(n):
            for i in range(20000): quick(i)
            time.sleep(0.3)
            return -n
        slow(1), slow(2)
        """
    options = ("-t", "250ms")
    trace = record_python(python, source, "-A", "*", "-R", "*", *options * (when == "recording"))
    assert arguments_of(trace, "slow", *options) == [{"n": "1"}, {"n": "2"}]
    assert results_of(trace, "slow") == ["-1", "-2"]
    if when == "recording":
        assert Path("xtrace.data/events").stat().st_size < 10000
    else:
        assert arguments_of(trace, "quick") == [{"n": str(i)} for i in range(20000)] * 2


@on_pythons("system", "3.13")
def test_coroutine_has_its_values_and_its_lane(python):
    source = """
        import asyncio
        async def job(n):
            await asyncio.sleep(0)
            return n + 1
        asyncio.run(job(1))
        """
    events = record_python(python, source, "-A", "job", "-R", "job").events("-F", "job", "-D", "1")
    assert [(e["lane"], e.get("args") or e.get("retval")) for e in events] == [
        ("Task-1", value) for value in ({"n": "1"}, None, None, "2")
    ]


@on_pythons("3.6", "system", "3.14")
def test_threads_have_the_names_that_the_program_gave(python):
    source = """
        import threading
        threading.Thread(target=int, name="a name of more than sixteen bytes").start()
        """
    trace = record_python(python, source)
    for text in trace.read("info"), trace.read("report", "--group-by=thread"):
        assert "a name of more than sixteen bytes" in text
