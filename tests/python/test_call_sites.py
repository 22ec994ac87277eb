"""record --call-sites in Python, against the interpreter's own idea of each line."""

import ast
import collections
import json
import os
import re

import pytest
import stored
from api import record_inside
from harness import XTRACE, Trace, on_pythons, record_default, record_python, succeed, write
from interpreters import NAMES
from lanes import GREENLETS
from sites import entries, lines_of, marked, places_of
from viewers import viewer

HOOKS = [
    *((name, "default") for name in NAMES),
    *((name, "profile") for name in ("3.6", "3.10", "3.11", "3.12", "3.14t", "3.15")),
    *((name, "frame") for name in ("3.12", "3.14", "3.14t", "3.15")),
    *((name, "monitor") for name in ("3.12", "3.14t", "3.15")),
]

# Each function whose name begins with "t_" notes the line of its caller at each entry.
AWKWARD = """
import sys
seen = []
def note(): seen.append(sys._getframe(2).f_lineno)
def t_plain(*values): note(); return 1
def t_wrap(function): note(); return function
def t_factory(): note(); return t_wrap
def t_key(item): note(); return item
def t_numbers():
    note()
    try: yield 1
    except KeyError: pass
    note(); yield 2
    note()
class Thing(object):
    def t_init(self): note()
    def t_enter(self): note()
    def t_exit(self, *reason): note()
    def t_item(self, key): note()
    def t_add(self, other): note()
    def t_size(self): note()
    __enter__, __exit__, __getitem__, __add__ = t_enter, t_exit, t_item, t_add
    __init__, size = t_init, property(t_size)
def main():
    t_plain(); t_plain(
        t_plain(),
        t_plain(1,
                2),
    )
    @t_wrap
    @t_factory()
    def decorated(): pass
    [t_plain(n)
     for n in range(2)
     if t_key(n)]
    sum(t_plain(n)
        for n in t_numbers())
    thing = Thing()
    (thing
        .size)
    with thing:
        thing[0]
        thing + 1
    sorted([2, 1],
           key=t_key)
    list(map(t_key, [1]))
    numbers = t_numbers()
    next(numbers)
    numbers.throw(KeyError)
    for _ in numbers: pass
    for _ in t_numbers():
        (lambda: t_plain())()
    class Local:
        t_plain()
"""

AWAITING = """
class Turn: __await__ = (None,).__iter__
def t_outer():
    note()
    yield from t_numbers_once()
def t_numbers_once(): note(); return ()
async def t_child():
    note(); await Turn()
    note()
async def parent():
    child = t_child()
    await child
    await (
        t_child())
def more():
    list(t_outer())
    list(parent().__await__())
"""


@pytest.mark.parametrize("python, hook", HOOKS, indirect=["python"])
def test_lines_are_those_of_the_calling_frame(python, hook):
    """Enough turns for the interpreter to specialise each call."""
    more = AWAITING if python.version >= (3,) else "def more(): pass\n"
    source = AWKWARD + more + "for _ in range(40): main(); more()\nprint(seen)"
    trace = record_default(python, source, "--call-sites", f"--hook={hook}", "-N", "note")
    found = [e["call_line"] for e in entries(trace) if re.search(r"(^|\.)t_\w+$", e["name"])]
    assert found == ast.literal_eval(trace.result.stdout) and len(set(found)) > 15


REAL = """
import argparse, collections, decimal, difflib, json, pprint, sys, textwrap
def work():
    parser = argparse.ArgumentParser(prog="x")
    parser.add_argument("--size", type=int)
    text = pprint.pformat([vars(parser.parse_args(["--size=%d" % n])) for n in range(9)], width=20)
    list(difflib.ndiff(textwrap.wrap(text * 3, 30), text.splitlines()))
    json.dumps({"a": [1, {"b": None}]}, indent=1)
counts = collections.Counter()
def profile(frame, event, callee):
    if event == "call" and frame.f_code is not work.__code__:
        name, frame = frame.f_code.co_firstlineno, frame.f_back
    elif event == "c_call" and callee in (getattr, sorted, repr, min): name = callee.__name__
    else: return
    counts[str(name), frame.f_code.co_filename, frame.f_lineno] += 1
def measure():
    if sys.argv[1:]: sys.setprofile(profile)
    work()
    if sys.argv[1:]: sys.setprofile(None)
work(); measure(); print(dict(counts))
"""


@on_pythons("2.7", "3.8", "3.10", "system", "3.12", "3.13", "3.14t", "3.15")
def test_the_standard_library_against_a_profiler(python):
    env = {"PYTHONHASHSEED": "0"}
    trace = record_default(python, REAL, "--call-sites", "-F", "measure", env=env)
    expected = ast.literal_eval(succeed(python, os.path.abspath("script.py"), "-", env=env).stdout)
    found = collections.Counter(
        (str(e["line"]) if e["kind"] == "python" else e["name"], e["call_file"], e["call_line"])
        for e in entries(trace, "--srcline", "-F", "work")[1:]
        if e["kind"] == "python" or e["name"] in ("getattr", "sorted", "repr", "min")
    )
    assert found == expected and len(found) > 100


@on_pythons("2.7", "3.9", "system", "3.14", "3.14t")
def test_code_at_a_reused_address_has_its_own_lines(python):
    source = """
        def f(): pass
        for n in range(1, 200): exec(compile("\\n" * (n - 1) + "f(); sorted([])", "<s>", "exec"))
        """
    trace = record_default(python, source, "--call-sites")
    assert lines_of(trace, "f") == lines_of(trace, "sorted") == list(range(1, 200))


@on_pythons("system", "3.13t", "3.14t")
def test_threads_share_their_sites(python):
    source = """
        import threading
        def f(): pass
        def work():
            barrier.wait()
            for _ in range(3000):
                f()  # @first
                abs(f() or 0)  # @second
        barrier = threading.Barrier(4)
        for _ in range(4): threading.Thread(target=work).start()
        """
    trace = record_default(python, source, "--call-sites", "-F", "f", "-F", "abs")
    calls = {row["line"]: row["calls"] for row in trace.report("--group-by=line")["groups"]}
    line = marked("script.py")
    assert calls == {line["first"]: 12000, line["second"]: 24000}


@on_pythons("system", "3.14")
def test_inherited_frames_keep_their_lines(python):
    source = """
        import os
        def split(): return os.fork() and os.wait()
        def main():
            split()  # @split
        main()
        """
    trace = record_default(python, source, "--call-sites")
    assert lines_of(trace, "split") == [marked("script.py")["split"]] * 2


@on_pythons("system", "wheels-3.14")
def test_a_greenlet_s_frames_keep_their_lines(python):
    trace = record_default(python, GREENLETS, "--call-sites")
    assert lines_of(trace, "main") == [15] * 3


@on_pythons("system", "3.14")
def test_lines_go_with_values_filters_and_a_threshold(python):
    source = """
        import time
        def nap(seconds): time.sleep(seconds)  # @sleep
        def hidden():
            nap(0.02)  # @nap
        def main(): hidden(); [abs(n) for n in range(9)]
        main()
        """
    options = ["-A", "*", "-R", "*", "-F", "nap", "-t", "10ms", "--backtrace=nap"]
    trace = record_default(python, source, "--call-sites", *options)
    line = marked("script.py")
    assert [(e["name"], e["call_line"], list(e["args"].values())) for e in entries(trace)] == [
        ("nap", line["nap"], ["0.02"]),
        ("time.sleep", line["sleep"], ["0.02"]),
    ]


def test_a_threshold_takes_off_the_same_costs(python):
    source = "def f(): pass\ndef main():\n for _ in range(1000): f()\nmain()"
    record_python(python, source, "--call-sites", "-t", "1s")
    assert stored.overheads()["call"] > 900 > stored.overheads()["native"]


@on_pythons("3.8", "system", "3.14", "3.14t")
def test_blocks_with_and_without_lines(python):
    source = """
        import xtrace
        @xtrace.region("step")
        def f(): sorted([])  # @sorted
        def main(name, *options):
            with xtrace.record(name, *options):
                f()  # @f
        for name in "a", "b", "xtrace.data":
            main(name, *["--call-sites"] * (name != "b"))  # @main
        """
    record_inside(python, source)
    line = marked("script.py")
    for trace in Trace("a"), Trace():
        assert [lines_of(trace, name) for name in line] == [[number] for number in line.values()]
    assert [lines_of(Trace("b"), name) for name in line] == [[None]] * 3


def test_the_keyword_and_the_reading_api(python):
    source = """
        import xtrace
        def f(): pass
        with xtrace.record(call_sites=True) as recording:
            f(); f()
        trace = recording.load()
        print([(e.call_file == __file__, e.call_line) for e in trace.events() if e.name == "f"])
        print([(g.name, g.line, g.calls) for g in trace.groups("line") if g.line])
        """
    assert record_inside(python, source).result.stdout.splitlines() == [
        "[(True, 4), (False, None), (True, 4), (False, None)]",
        "[('script.py:4', 4, 2)]",
    ]


CYTHON = """
import math
cdef double root(double x):
    return math.sqrt(x)  # @sqrt
def apply(function, items):
    total = 0
    for item in items:
        total += function(item)  # @function
    if total:
        total = root(total)  # @root
    return math.floor(total)  # @floor
"""


@pytest.mark.parametrize(
    "python, flags, directives",
    [("system", "-O1", []), ("wheels-3.14", "-O0", []), ("system", "-O0", ["--line-directives"])],
    indirect=["python"],
)
def test_cython_has_its_own_lines(python, flags, directives):
    succeed(python, "-m", "cython", "-3", *directives, write("shop.pyx", CYTHON))
    succeed("gcc", "-g", flags, "-fPIC", "-shared", f"-I{python.include}", "shop.c", "-oshop.so")
    source = """
        import shop
        def f(item): return item
        for _ in range(2):
            shop.apply(f, [1, 3])  # @apply
        """
    patch = ["-P", "shop.root@shop.so"] if flags == "-O0" else []
    trace = record_default(python, source, "--call-sites", *patch)
    line, outer = marked("shop.pyx"), ("script.py", marked("script.py")["apply"])
    assert places_of(trace, "shop.apply") == [outer] * 2
    assert places_of(trace, "f") == [("shop.pyx", line["function"])] * 4
    assert places_of(trace, "math.sqrt") == [("shop.pyx", line["sqrt"])] * 2
    assert places_of(trace, "math.floor") == [("shop.pyx", line["floor"])] * 2
    (listing,) = json.loads(trace.read("annotate", "shop.apply", "--format=json"))["functions"]
    assert {row["line"]: row["calls"] for row in listing["lines"]}[line["function"]] == 4
    if patch:
        assert places_of(trace, "shop.root") == [("shop.pyx", line["root"])] * 2

    succeed(XTRACE, "export", "-o", "callgrind.out")
    annotated = succeed(viewer("callgrind_annotate"), "callgrind.out", "shop.pyx").stdout
    assert re.search(r"# @function\n.*=> \S+:f \(4x", annotated)

    succeed("strip", "shop.so")
    trace = record_default(python, source, "--call-sites")
    assert places_of(trace, "f") + places_of(trace, "math.floor") == [outer] * 6


@on_pythons("3.12", "3.13", "3.14t")
def test_a_subinterpreter_leaves_no_gap(python):
    source = """
    try: import _interpreters as interpreters
    except ImportError: import _xxsubinterpreters as interpreters
    other = interpreters.create()
    interpreters.run_string(other, "def f(): pass\\nf()")
    interpreters.destroy(other)
    """
    trace = record_default(python, source, "--call-sites")
    assert trace.gaps() == []
    assert [e["call_line"] for e in trace.events("-F", "f") if e["event"] == "enter"] == [2]
