"""--snapshot-on, --start-on and --stop-on, and what is said of a trigger that has no effect."""

import os
from glob import glob

import pytest
from harness import (
    BUILD,
    KEEP,
    PATCHED,
    STYLES,
    Trace,
    build,
    on_pythons,
    succeed,
    write,
    xtrace,
)

PACKAGE = {"PYTHONPATH": str(BUILD / "python")}


def record(python, source, *words, status=0):
    result = xtrace("record", *words, f"--python={python}", write("script.py", source), env=PACKAGE)
    assert result.returncode == status, result.stderr
    return Trace(result=result)


def own_tree(trace):
    return " | ".join(trace.trees("-L", "script.py", "-H", "<module:*>"))


def snapshots():
    return sorted(glob("xtrace.data.[0-9]*"))


# So that the recorder cannot take two causes for one.
AWAIT_COPY = """
    import os, time
    def await_copy(number):
        while not os.path.exists("xtrace.data.%d/header" % number): time.sleep(0.01)
    """


def test_a_slow_call_and_an_exception_each_make_a_snapshot_up_to_the_limit(python):
    source = f"""{AWAIT_COPY}
    def handle(delay): time.sleep(delay)
    def parse(text): return int(text)
    def attempt(text):
        try: parse(text)
        except ValueError: pass
    handle(0); attempt("1"); handle(1.05); await_copy(1)
    attempt("x"); await_copy(2)
    attempt("y")
    """
    words = "--snapshot-on=handle>1s", "--snapshot-on=parse@raise", "--max-snapshots=2"
    trace = record(python, source, *words)
    slow, raised = map(Trace, snapshots())
    assert (slow.calls()["handle"], slow.calls()["parse"], raised.calls()["parse"]) == (2, 1, 2)
    assert slow.rows()["handle"]["max_ns"] > 1e9 and slow.report()["complete"]
    assert slow.gaps()[0].startswith("this is a snapshot, made because handle took 1.")
    assert "because parse raised an exception in thread" in raised.gaps()[0]
    assert [copy["path"] for copy in trace.info()["snapshots"]] == list(
        map(os.path.realpath, snapshots())
    )
    assert trace.result.stderr.count("; a snapshot is in /") == 2
    assert "fired again after the limit of 2" in trace.result.stderr
    assert trace.gaps() == []


def test_a_coroutine_goes_by_elapsed_time_in_a_child_and_with_a_threshold(python):
    source = """
        import asyncio, os
        async def handle(): await asyncio.sleep(0.1)
        if not os.fork(): asyncio.run(handle()); os._exit(0)
        os.wait()
        """
    record(python, source, "--snapshot-on=handle>50ms", "-t", "10ms")
    assert "because handle took" in Trace(*snapshots()).gaps()[0]


def test_a_call_that_hangs_is_copied_before_keep_last_drops_its_start(python):
    source = """
        import os
        def began(): pass
        def spin(): pass
        def hang():
            began()
            while not os.path.exists("xtrace.data.1/header"):
                for _ in range(1000): spin()
        hang()
        """
    record(python, source, "--snapshot-on=hang>1ms", "--keep-last=1M")
    copy = Trace(*snapshots())
    assert "because hang had not ended after" in copy.gaps()[0]
    assert copy.calls()["began"] == 1


def test_a_process_that_is_killed_in_a_slow_call_leaves_a_snapshot(python):
    source = """
        import os, time
        def handle(): time.sleep(0.1); os.kill(os.getpid(), 9)
        handle()
        """
    record(python, source, "--snapshot-on=handle>50ms", status=-9)
    assert own_tree(Trace(*snapshots())) == "handle?"


def test_exceptions_of_builtins_and_native_functions(python):
    record(python, "import math\ntry: math.sqrt(-1)\nexcept: pass", "--snapshot-on=math.*@raise")
    source = f"""{KEEP}
        namespace shop {{ KEEP void parse() {{ throw 1; }} }}
        int main() {{ try {{ shop::parse(); }} catch (int) {{}} }}
        """
    xtrace("record", "--snapshot-on=shop::parse@raise", build("app.cc", source, "-pg"))
    builtin, native = map(Trace, snapshots())
    assert "math.sqrt raised" in builtin.gaps()[0]
    assert native.tree("-F", "shop::*") == "shop::parse!"


WINDOWS = """
    def outside(): pass
    def inside(): pass
    def begin(): inside()
    def end(): outside()
    def main():
        for _ in 1, 2:
            outside(); begin(); inside(); end(); outside()
    main()
    """


@on_pythons()
def test_each_start_and_stop_makes_a_window(python):
    trace = record(python, WINDOWS, "--start-on=begin", "--stop-on=end")
    assert own_tree(trace) == "^main(begin(inside) inside)? ^main(begin(inside) inside)?"
    assert trace.result.stderr == ""
    assert trace.gaps() == ["the recording was paused for some of the run"]


@on_pythons("3.13")
@pytest.mark.parametrize("hook", ["frame", "profile", "monitor"])
def test_every_hook_starts_and_stops(python, hook):
    calls = record(python, WINDOWS, "--start-on=begin", "--stop-on=end", "--hook", hook).calls()
    assert (calls["inside"], calls["outside"]) == (4, 0)


def test_either_works_alone_and_on_a_function_that_a_filter_hides(python):
    assert (
        own_tree(record(python, WINDOWS, "--stop-on=end")) == "main(outside begin(inside) inside)?"
    )
    calls = record(python, WINDOWS, "--start-on=end", "-N", "end", "--call-sites").calls()
    assert (calls["outside"], calls["begin"], calls["end"]) == (3, 1, 0)


@on_pythons("system", "3.13")
@pytest.mark.parametrize(
    "start, stop",
    [
        ("math.floor(1.5)", "math.ceil(1.5)"),
        ("with xtrace.region('math.floor'): pass", "with xtrace.region('math.ceil'): pass"),
    ],
    ids=["builtins", "regions"],
)
def test_builtins_and_regions_start_and_stop(python, start, stop):
    source = f"""
        import math, xtrace
        def inside(): pass
        def outside(): pass
        for _ in 1, 2:
            outside()
            {start}
            inside()
            {stop}
        outside()
        """
    calls = record(python, source, "--start-on=math.floor", "--stop-on=math.ceil").calls()
    assert [calls[name] for name in ("math.floor", "inside", "math.ceil", "outside")] == [
        2,
        2,
        0,
        0,
    ]


@pytest.mark.parametrize("style", [*STYLES, "patched"])
def test_native_functions_start_and_stop(style):
    source = f"""{KEEP}
        KEEP void outside(void) {{ EFFECT; }}
        KEEP void inside(void) {{ EFFECT; }}
        KEEP void begin(void) {{ inside(); EFFECT; }}
        KEEP void end(void) {{ outside(); EFFECT; }}
        int main() {{ for (int i = 0; i < 2; i++) outside(), begin(), inside(), end(), outside(); }}
        """
    program = build("app.c", source, *(STYLES | PATCHED)[style])
    patches = ["-P", "*"] if style == "patched" else []
    result = xtrace("record", "--start-on=begin", "--stop-on=end", *patches, program)
    assert result.stderr == ""
    assert Trace().tree() == "begin(inside) inside begin(inside) inside"
    assert Trace().report()["complete"]


def test_a_call_in_a_child_starts_every_process(python):
    source = """
        import os
        def begin(): pass
        def work(): pass
        work()
        if not os.fork(): begin(); os._exit(0)
        os.wait(); work()
        """
    calls = record(python, source, "--start-on=begin").calls()
    assert (calls["begin"], calls["work"]) == (1, 1)


@on_pythons("system", "3.13")
def test_each_block_has_its_own_triggers(python):
    source = """
        import warnings, xtrace
        warnings.filterwarnings("ignore", ".*a gap that was asked for")
        def first(): pass
        def second(): pass
        def fail(): raise ValueError
        for options in {}, {"start_on": "second"}, {"stop_on": "second"}, {"start_on": "typo"}:
            with xtrace.record(**options) as recording: first(); second(); first()
            print(recording.load().calls("first"), recording.load().calls("second"))
        with xtrace.record(snapshot_on="fail@raise"):
            try: fail()
            except ValueError: pass
        print(xtrace.load("xtrace.data.1").calls("fail"))
        """
    result = succeed(python, write("blocks.py", source), env=PACKAGE)
    assert result.stdout == "2 1\n1 1\n1 0\n0 0\n1\n"
    assert "--start-on 'typo' matched no traced function" in result.stderr


@pytest.mark.parametrize(
    "words, message",
    [
        ("--keep-slow=handel>1s", "'handel>1s' matched no traced function; did you mean 'handle'"),
        ("--snapshot-on=handle>1h", "'handle>1h' found no such call: the longest of 1 call took"),
        ("--snapshot-on=handle@raise", "found no such call: none of 1 call raised"),
        ("--snapshot-on=part@raise", "matched only regions, which end without raising"),
        ("--keep-slow=handle>1s -N handle", "matched only calls that were not recorded"),
        ("--start-on=handle --start-on=handel", "--start-on 'handel' matched no traced function"),
        ("--stop-on=handel", "--stop-on 'handel' matched no traced function; did you mean"),
        ("--start-on=part --stop-on=handle", "no such call began while recording was on"),
    ],
)
def test_a_trigger_without_effect_says_so(python, words, message):
    source = "import xtrace\ndef handle(): pass\nhandle()\nwith xtrace.region('part'): pass"
    assert message in record(python, source, *words.split()).result.stderr
    assert snapshots() == []


@pytest.mark.parametrize(
    "words, message",
    [
        ("record --keep-slow=handle", "is not PATTERN>TIME; quote it"),
        ("record --keep-slow=handle@raise", "is not PATTERN>TIME; quote it"),
        ("record --snapshot-on=<lambda>", "is not PATTERN>TIME or PATTERN@raise"),
        ("record --snapshot-on=handle>100", "'100' is not a time with a unit"),
        ("record --snapshot-on=>1s", "names no function"),
        ("record --keep-slow=(>1s --match=regex", "'(' is not a regular expression"),
        ("record --stop-on=( --match=regex", "'(' is not a regular expression"),
        ("record --max-snapshots=3", "--max-snapshots needs --snapshot-on"),
        ("record --keep-slow=f>1s -t 1ms", "-t would drop the small calls"),
        ("record --start-on=f --stop-on=f", "to record just its calls, use -F"),
        ("record" + " --keep-slow=f>1s" * 33, "at most 32 patterns"),
        ("live --snapshot-on=f@raise", "needs a data directory that stays"),
    ],
    ids=lambda text: text[:40],
)
def test_a_mistake_is_refused_before_anything_runs(words, message):
    result = xtrace(*words.split(), "--", "touch", "ran")
    assert result.returncode == 125 and message in result.stderr
    assert os.listdir() == []
