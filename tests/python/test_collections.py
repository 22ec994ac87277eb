"""Garbage collections, as frames of their own."""

from api import record_inside
from harness import Trace, on_pythons, record_python, since, succeed


def showing(trace):
    trace.hidden_kind = None
    return trace


@on_pythons(*since("3.8"))
def test_collection_is_a_frame_with_its_finalisers(python):
    source = """
        import gc
        class Cycle:
            def __del__(self): pass
        def collect():
            cycle = Cycle()
            cycle.self = cycle
            del cycle
            gc.collect()
        def allocate():
            before = sum(each["collections"] for each in gc.get_stats())
            kept = [[] for i in range(50000)]
            gc.disable()
            print(sum(each["collections"] for each in gc.get_stats()) - before)
        gc.collect()
        collect()
        allocate()
        """
    trace = showing(record_python(python, source))
    assert trace.tree("-F", "collect") == "collect(<gc:2>(Cycle.__del__))"
    assert trace.calls("-F", "allocate", key="kind")["gc"] == int(trace.result.stdout) > 0


@on_pythons("3.8", "system", "3.13", "3.14t")
def test_program_sees_its_own_callbacks_alone(python):
    source = """
        import sys
        print("gc" in sys.modules)
        import gc, weakref
        def first(phase, details): print("first", phase, details["generation"])
        def second(phase, details): print("second", phase)
        def recurse():
            try: recurse()
            except RecursionError: [[] for i in range(5000)]
        recurse()
        gc.disable()
        print(gc.callbacks)
        gc.callbacks += first, second
        gc.collect()
        gc.callbacks.clear()
        kept = weakref.ref(second)
        del second
        print(kept() is None)
        gc.collect()
        """
    trace = record_python(python, source)
    plain = succeed(python, "script.py")
    assert (trace.result.stdout, trace.result.stderr) == (plain.stdout, plain.stderr)
    assert trace.calls()["first"] == 2


def test_in_process_the_callback_is_there_for_the_block_alone(python):
    source = """
        import gc, xtrace
        def main():
            with xtrace.record("xtrace.data", "--no-libcall"): gc.collect()
        main()
        print(gc.callbacks)
        """
    trace = showing(record_inside(python, source))
    assert (trace.calls()["<gc:2>"], trace.result.stdout) == (1, "[]\n")


def test_in_process_the_program_may_take_its_callbacks_out(python):
    source = """
        import gc, xtrace
        def once(phase, details):
            if phase == "stop": gc.callbacks.remove(once)
        def after(): pass
        gc.disable()
        gc.callbacks += once, print
        with xtrace.record("xtrace.data", "--no-libcall"):
            assert gc.callbacks.pop() is print
            gc.collect(), after()
        with xtrace.record("emptied"): gc.callbacks.clear()
        """
    trace = showing(record_inside(python, source))
    assert trace.tree() == "^<module:__main__>(<gc:2>(once) once after)"
    assert "emptied gc.callbacks" in Trace("emptied").gaps()[0]


def test_region_that_a_finaliser_opens_outlives_the_collection(python):
    source = """
        import gc, xtrace
        region = xtrace.region("r")
        class Cycle:
            def __del__(self): region.__enter__()
        def after(): pass
        gc.disable()
        cycle = Cycle()
        cycle.self = cycle
        del cycle
        with xtrace.record("xtrace.data", "--no-libcall"):
            gc.collect(), after(), region.__exit__(), after()
        """
    trace = showing(record_inside(python, source))
    outermost = [event["name"] for event in trace.events("-D", "2") if event["event"] == "enter"]
    assert outermost == ["<module:__main__>", "<gc:2>", "r", "after"]


def test_backtrace_through_the_interpreter_hides_no_collection(python):
    source = """
        import gc
        def collect(): gc.collect()
        list(map(lambda _: collect(), "x"))
        """
    trace = showing(record_python(python, source, "--backtrace", "collect"))
    assert trace.tree("-F", "collect") == "collect(<gc:2>)"
