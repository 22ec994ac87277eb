"""record --lines: the hits are those of sys.settrace, and the program notices nothing."""

import json
import os
import signal

import pytest
from harness import (
    BUILD,
    XTRACE,
    Trace,
    build,
    on_pythons,
    record,
    record_default,
    record_python,
    since,
    succeed,
    write,
    xtrace,
)

BOTH_WAYS = ("system", "3.13")  # through a trace function, and through sys.monitoring
API = {"PYTHONPATH": str(BUILD / "python")}
MS = 10**6


def functions(trace, *words):
    return json.loads(trace.read("annotate", "--format=json", *words))["functions"]


def rows(trace, name, *words):
    """By the text of each line that has figures."""
    (function,) = functions(trace, name, *words)
    return {r["text"].strip(): r for r in function["lines"] if r["hits"] or r["total_ns"]}


def hits(trace, name, *words):
    return {text: row["hits"] for text, row in rows(trace, name, *words).items() if row["hits"]}


SHAPES = """
    import contextlib, threading
    def t_loops(n):
        total = 0
        for i in range(n): total += i
        while n: n -= 1
        for i in range(4):
            if i % 2:
                continue
            total += max(i,
                         plain(i))
        return [x for x in range(3)], sum(x for x in range(5)), {x: 1 for x in "ab"}
    def plain(n):
        return t_recurse(n)
    def t_recurse(n):
        if n < 1:
            return 0
        return t_recurse(n - 1) + 1
    def t_numbers():
        try:
            for i in range(3):
                got = yield i
                got = None
        finally:
            got = 1
    @contextlib.contextmanager
    def t_managed():
        yield
    def t_fail():
        raise KeyError(1)
    def t_errors():
        for i in range(2):
            try:
                with t_managed():
                    t_fail()
            except KeyError:
                i = 0
            finally:
                i = 1
    def t_outer():
        def inner(x):
            return x
        return list(map(lambda x: inner(x), [1, 2]))
    def main():
        t_loops(5); list(t_numbers()); t_errors(); t_outer()
        numbers = t_numbers(); next(numbers)
        try: numbers.throw(KeyError())
        except KeyError: pass
        thread = threading.Thread(target=t_recurse, args=(3,))
        thread.start(); thread.join()
    """

COUNT = """
    import collections, json, sys, threading, shapes
    counts = collections.Counter()
    def count(frame, event, argument):
        if frame.f_globals is vars(shapes) and frame.f_code.co_name not in ("main", "plain"):
            counts[frame.f_lineno] += event == "line"
            return count
    if sys.argv[1:]:
        sys.settrace(count); threading.settrace(count)
    shapes.main()
    sys.settrace(None)
    print(json.dumps(dict((line, n) for line, n in counts.items() if n)))
    """


def hits_by_number(trace):
    counts = {}
    for function in functions(trace):
        for row in filter(lambda row: row["hits"], function["lines"]):
            counts[str(row["line"])] = counts.get(str(row["line"]), 0) + row["hits"]
    return counts


def check_against_settrace(python, *options):
    write("shapes.py", SHAPES)
    script = write("count.py", COUNT)
    expected = json.loads(succeed(python, script, "count").stdout)
    assert len(expected) > 25
    words = ["--no-libcall", "--lines=shapes.t_*", *options, f"--python={python}", script]
    assert hits_by_number(record(*words)) == expected

    # Both tools at once.
    trace = record(*words, "count")
    assert json.loads(trace.result.stdout) == expected
    assert hits_by_number(trace) == expected


@on_pythons()
def test_hits_are_those_of_settrace(python):
    check_against_settrace(python)


@pytest.mark.parametrize(
    "python, option",
    [
        ("3.8", "--hook=profile"),
        ("system", "--hook=profile"),
        ("3.12", "--hook=frame"),
        ("3.13", "--hook=profile"),
        ("3.14", "--hook=monitor"),
        ("system", "--clock=monotonic"),
    ],
    indirect=["python"],
)
def test_every_hook_has_lines(python, option):
    check_against_settrace(python, option)


@on_pythons("2.7", "3.7", "3.8", "3.9", "3.10", *BOTH_WAYS)
def test_the_program_sees_no_tracer(python):
    source = """
        import sys
        heard = []
        if hasattr(sys, "addaudithook"):
            sys.addaudithook(lambda event, _: "trace" in event and heard.append(event))
        def callee(): return sys.gettrace()
        def chosen():
            return sys.gettrace(), callee(), sys._getframe().f_trace, sys.getprofile()
        assert chosen() == (None,) * 4 and sys.gettrace() is None and not heard
        """
    assert list(hits(record_python(python, source, "--lines=chosen"), "chosen").values()) == [1]


@on_pythons("3.9", *BOTH_WAYS)
def test_a_debugger_steps_as_it_does_untraced(python):
    source = """
        import pdb
        def helper(n):
            return n + 1
        def chosen():
            a = 1
            pdb.set_trace()
            b = helper(a)
            c = b + 1
            d = c + 1
            return d
        print(chosen())
        """
    commands = "n\ns\nn\nn\nn\np a\nc\n"
    trace = record_python(python, source, "--lines=chosen", stdin=commands)
    assert trace.result.stdout == succeed(python, "script.py", stdin=commands).stdout
    assert list(hits(trace, "chosen").values()) == [1] * 6


@on_pythons("2.7", "3.9", "system")
def test_replacing_the_trace_function_leaves_a_gap(python):
    source = """
        import sys
        seen = []
        def spy(frame, event, argument): seen.append(frame.f_code.co_name)
        def other(): pass
        def chosen():
            sys.settrace(spy)
            other()
            assert sys.gettrace() is spy
        chosen()
        assert sys.gettrace() is spy and seen == ["other"]
        sys.settrace(None)
        """
    result = xtrace("record", "--lines=chosen", f"--python={python}", write("script.py", source))
    assert result.returncode == 0, result.stderr
    (gap,) = Trace().gaps()
    assert "some lines of chosen are left out, as it called sys.settrace" in gap


@on_pythons(*since("3.12")[:-1])
def test_other_code_is_not_instrumented_and_the_tool_can_move(python):
    source = """
        import dis, sys
        def has_lines(f):
            return dis._all_opmap["INSTRUMENTED_LINE"] in f.__code__._co_code_adaptive[::2]
        def other():
            return 1
        def chosen():
            return other()
        chosen()
        assert has_lines(chosen) and not has_lines(other)
        sys.monitoring.use_tool_id(4, "mine")
        assert sys.monitoring.get_local_events(4, chosen.__code__) == 0
        chosen()
        """
    trace = record_python(python, source, "--lines=chosen")
    assert hits(trace, "chosen") == {"return other()": 2}
    assert trace.info()["processes"][0]["direct"]


@on_pythons("3.12", "3.13", "3.15")
def test_another_tool_keeps_its_instruction_events(python):
    source = """
        import sys
        def chosen():
            a = 1
            return a
        tools, seen = sys.monitoring, []
        tools.use_tool_id(2, "mine")
        for event in tools.events.LINE, tools.events.INSTRUCTION:
            tools.register_callback(2, event, lambda code, at: seen.append((code.co_name, at)))
        tools.set_events(2, tools.events.LINE | tools.events.INSTRUCTION)
        chosen()
        tools.set_events(2, 0)
        print([at for name, at in seen if name == "chosen"])
        """
    trace = record_python(python, source, "--lines=chosen")
    assert trace.result.stdout == succeed(python, "script.py").stdout
    assert hits(trace, "chosen") == {"a = 1": 1, "return a": 1}


@on_pythons("wheels", "wheels-3.14")
def test_coverage_measures_what_it_does_untraced(python):
    write("shapes.py", SHAPES)
    source = """
        import coverage
        measure = coverage.Coverage(branch=True, include=["shapes.py"], data_file=None)
        measure.start()
        import shapes
        shapes.main()
        measure.stop()
        print(sorted(measure.get_data().arcs(shapes.__file__)))
        """
    trace = record_python(python, source, "--lines=shapes.t_*")
    assert trace.result.stdout == succeed(python, "script.py").stdout
    expected = succeed(python, write("count.py", COUNT), "count").stdout
    assert hits_by_number(trace) == json.loads(expected)


SLEEPS = """
    import time
    def nap(): time.sleep(0.02)
    def chosen():
        a = 1
        nap()
        b = 2
    chosen()
    """


@on_pythons(*BOTH_WAYS)
def test_time_goes_to_the_line_and_adds_up_to_the_report(python):
    trace = record_default(python, SLEEPS, "--lines=chosen")
    for times in ("--times=net", "--times=recorded"):
        lines, row = rows(trace, "chosen", times), trace.rows(times)["chosen"]
        assert lines["nap()"]["total_ns"] - lines["nap()"]["self_ns"] >= 19 * MS
        assert sum(line["total_ns"] for line in lines.values()) == row["total_ns"]
        assert sum(line["self_ns"] for line in lines.values()) == row["self_ns"]


@on_pythons("3.7", "3.10", *BOTH_WAYS, "3.14t")
def test_a_coroutine_is_suspended_on_its_line(python):
    source = """
        import asyncio, time
        async def chosen(delay):
            a = 1
            await asyncio.sleep(delay), time.sleep(0.01)
            return a
        async def main():
            await asyncio.gather(chosen(0.03), chosen(0.05))
        asyncio.run(main())
        """
    trace = record_default(python, source, "--lines=chosen")
    first, waiting, last = rows(trace, "chosen").values()
    assert [row["hits"] for row in (first, waiting, last)] == [2, 2, 2]
    assert waiting["suspended_ns"] > 0 and first["suspended_ns"] == last["suspended_ns"] == 0
    assert (
        waiting["total_ns"] >= 19 * MS and waiting["total_ns"] + waiting["suspended_ns"] >= 94 * MS
    )
    assert max(row["total_ns"] for row in rows(trace, "chosen", "--awaits").values()) >= 94 * MS
    tree = trace.tree("-F", "chosen")
    assert tree == record_default(python, source).tree("-F", "chosen")


@on_pythons("wheels", "wheels-3.14")
def test_a_greenlet_goes_on_in_its_line(python):
    source = """
        import greenlet, time
        def other():
            time.sleep(0.02)
            first.switch()
        def chosen():
            second.switch()
            a = 1
        first, second = greenlet.getcurrent(), greenlet.greenlet(other)
        chosen()
        """
    trace = record_default(python, source, "--lines=chosen")
    assert hits(trace, "chosen") == {"second.switch()": 1, "a = 1": 1}
    assert rows(trace, "chosen")["second.switch()"]["suspended_ns"] >= 19 * MS
    assert functions(trace)[0]["unplaced_ns"] == 0


@on_pythons(*BOTH_WAYS, "3.14t")
def test_threads_and_forked_children(python):
    source = """
        import os, threading
        def chosen(forks):
            child = forks and os.fork()
            for i in range(500):
                a = i
            if forks:
                os.waitpid(child, 0) if child else os._exit(0)
        chosen(True)
        threads = [threading.Thread(target=chosen, args=(False,)) for _ in range(4)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        """
    counts = hits(record_python(python, source, "--lines=chosen"), "chosen")
    assert (counts["child = forks and os.fork()"], counts["a = i"]) == (5, 3000)


@on_pythons("3.8", "3.10", *BOTH_WAYS, "3.14t")
def test_blocks_regions_and_stops(python):
    source = """
        import sys, xtrace
        def callee():
            return 1
        def chosen(directory, **options):
            with xtrace.record(directory, libcall=False, **options):
                a = callee()
                with xtrace.region("outer"), xtrace.region("inner"):
                    b = 2
                xtrace.stop()
                c = callee()
                xtrace.start()
                d = callee()
            e = 5
        for directory in "one", "two":
            chosen(directory, lines=["chosen", "callee"])
            assert sys.gettrace() is None
            if sys.version_info >= (3, 12):
                assert not any(sys.monitoring.get_tool(tool) for tool in range(6))
                assert not sys.monitoring.get_local_events(4, chosen.__code__)
        chosen("three")
        (lines,) = xtrace.load("two").lines("callee")
        print(lines.name, [(line.line, line.hits) for line in lines.lines])
        """
    result = succeed(python, write("script.py", source), env=API)
    assert result.stdout == "callee [(2, 0), (3, 2)]\n"
    for directory in ("one", "two"):
        counts = hits(Trace(directory), "chosen")
        assert [counts.get(line) for line in ("a = callee()", "b = 2", "d = callee()")] == [1] * 3
        assert "c = callee()" not in counts and "e = 5" not in counts
        assert Trace(directory).report()["complete"]
    assert "--lines 'chosen'" in xtrace("annotate", "chosen", "-d", "three").stderr


@on_pythons(*BOTH_WAYS)
def test_filters_while_recording(python):
    source = """
        import time, xtrace
        def chosen(delay):
            with xtrace.region("brief"):
                a = 1
            delay and time.sleep(delay)
        def quick(): chosen(0)
        def slow(): chosen(0.3)
        quick(); slow()
        """
    for option in ("-Nquick", "-Fslow"):
        trace = record_python(python, source, "--lines=chosen", option, env=API)
        assert hits(trace, "chosen")["a = 1"] == 1
    trace = record_python(python, source, "--lines=chosen", "-t", "250ms", env=API)
    assert hits(trace, "chosen")["a = 1"] == functions(trace)[0]["calls"] >= 1


@on_pythons(*BOTH_WAYS)
def test_dense_lines_with_a_sampled_clock_and_in_a_flight_recorder(python):
    source = """
        def chosen(turns):
            for i in range(turns):
                a = i
        chosen({})
        """
    trace = record_python(python, source.format(300000), "--lines=chosen", "--clock=sampled")
    assert hits(trace, "chosen")["a = i"] == 300000
    script = write("script.py", source.format(3000000))
    succeed(XTRACE, "record", "--lines=chosen", "--keep-last=1M", f"--python={python}", script)
    counts = hits(Trace(), "chosen")
    assert 0 < counts["a = i"] <= 3000000
    assert 0 <= counts["for i in range(turns):"] - counts["a = i"] <= 1


@on_pythons(*BOTH_WAYS)
def test_the_last_line_of_a_killed_program_with_a_high_number(python):
    source = (
        "import os\n" + "\n" * 20000 + "def chosen():\n  a = 1\n  os.kill(os.getpid(), 9)\nchosen()"
    )
    trace = record_python(python, source, "--lines=chosen", status=-signal.SIGKILL)
    assert [row["line"] for row in rows(trace, "chosen").values()] == [20003, 20004]


def test_a_pattern_without_effect_says_so(python):
    script = write("script.py", SLEEPS)
    words = ["--lines=chosn", "--lines=time.sleep", "--lines=nap", f"--python={python}", script]
    typo, native = succeed(XTRACE, "record", *words).stderr.splitlines()
    assert "--lines 'chosn' matched no traced function; did you mean 'chosen'?" in typo
    assert "--lines 'time.sleep' matched no Python function" in native
    result = xtrace("record", "--match=regex", "--lines=(", "true")
    assert result.returncode == 125 and "(" in result.stderr


def test_call_sites_stand_in_for_lines(python):
    trace = record_default(python, SLEEPS, "--call-sites")
    (function,) = functions(trace, "chosen")
    assert function["basis"] == "call_sites"
    assert [(row["hits"], row["calls"]) for row in function["lines"]] == [
        (None, calls) for calls in (0, 0, 1, 0)
    ]
    assert function["lines"][2]["total_ns"] == trace.rows()["nap"]["total_ns"]
    assert function["unplaced_ns"] == trace.rows()["chosen"]["self_ns"]
    source = """
        void leaf(void) {}
        int main(void) {
            for (int i = 0; i < 3; i++)
                leaf();
            leaf();
        }
        """
    trace = record("--call-sites", build("app.c", source, "-pg"))
    assert [row["calls"] for row in functions(trace, "main")[0]["lines"]] == [0, 0, 3, 1, 0]


@on_pythons("2.7", *BOTH_WAYS)
def test_the_cost_of_lines_is_timed_also_for_a_short_recording(python):
    source = "def chosen():\n  for i in range(20000):\n    a = i\nchosen()"
    cache = {"XDG_CACHE_HOME": os.path.abspath("cache")}
    trace = record_python(python, source, "--lines=chosen", env=cache)
    row = trace.rows()["chosen"]
    assert trace.info()["overhead"]["costs_are_timed"] and row["net_total_ns"] < row["total_ns"]
