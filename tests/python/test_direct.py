"""From 3.12, calls bypass sys.monitoring's dispatcher whenever no other tool would miss them."""

import shutil
from pathlib import Path

from api import record_inside
from harness import (
    Trace,
    build,
    on_pythons,
    python_home,
    record,
    record_python,
    record_without_writable_code,
    since,
    succeed,
    write,
    xtrace,
)

MONITORED = [*since("3.12")[:-1], "conda"]

WORK = """
def leaf(n): return n
def constant(): return 1
def numbers():
    yield leaf(0)
    yield constant()
def work():
    for n in numbers(): leaf(n)
"""
TREE = "work(numbers(leaf)~ leaf >numbers(constant)~ leaf >numbers)"

# Puts a counter in front of xtrace's callbacks, which only the dispatcher calls.
COUNTER = """
#include <Python.h>
#define WRAPPER(n) \\
    static PyObject *on_##n(PyObject *f, PyObject *const *a, size_t c, PyObject *k) \\
    { count++; return real[n](f, a, c, k); }
static vectorcallfunc real[4];
int count;
WRAPPER(0) WRAPPER(1) WRAPPER(2) WRAPPER(3)
void wrap(PyCFunctionObject *callback, int n) {
    real[n] = callback->vectorcall;
    callback->vectorcall = (vectorcallfunc[]){ on_0, on_1, on_2, on_3 }[n];
}
"""

DISPATCHED = """
import ctypes, gc, sys
counter = ctypes.PyDLL("./counter.so")
count = ctypes.c_int.in_dll(counter, "count")
def count_callbacks():
    names = ["PY_START", "PY_RESUME", "PY_RETURN", "PY_YIELD"]
    for item in gc.get_objects():
        if type(item) is type(len) and item.__name__ in names:
            counter.wrap(ctypes.py_object(item), names.index(item.__name__))
def dispatched():
    work(), work()
    before = count.value
    work()
    return count.value - before
"""
EVENTS = 16  # in one call of work()


def counting(python, source):
    """A script in which dispatched() calls work() thrice, and counts the last one's callbacks."""
    build("counter.c", COUNTER, "-shared", f"-I{python.include}")
    return WORK + DISPATCHED + write("part.py", source).read_text()


def is_direct(trace):
    return [process["direct"] for process in trace.info()["processes"]]


def check_work(trace, times, output):
    assert trace.result.stdout.split() == [str(word) for word in output]
    assert trace.tree("-F", "work") == " ".join([TREE] * times)


ONCE = "count_callbacks(); print(dispatched())"


@on_pythons(*MONITORED)
def test_the_dispatcher_is_bypassed(python):
    trace = record_python(python, counting(python, ONCE))
    check_work(trace, 3, [0])
    assert is_direct(trace) == [True] and "monitor hook, direct)" in trace.read("info")


@on_pythons("3.12", "3.14")
def test_hook_monitor_keeps_to_the_callbacks(python):
    trace = record_python(python, counting(python, ONCE), "--hook=monitor")
    check_work(trace, 3, [EVENTS])
    assert is_direct(trace) == [False] and "monitor hook)" in trace.read("info")


def record_changed_copy(python, *objcopy):
    """Runs ONCE on a copy of the binary that holds the interpreter's loop."""
    maps = succeed(python, "-c", "print(open('/proc/self/maps').read())").stdout.split()
    library = next((Path(word) for word in maps if "/libpython" in word), None)
    env = python_home(python)
    copy = Path(shutil.copy(library or python.path.resolve(), ".")).absolute()
    succeed("objcopy", *objcopy, copy)
    env["LD_LIBRARY_PATH"] = env["PYTHONHOME"] + "/lib"
    if library:
        env["LD_PRELOAD"] = str(copy)
    source = f"{ONCE}; assert {str(copy)!r} in open('/proc/self/maps').read()"
    script = write("script.py", counting(python, source))
    return record("--no-libcall", python if library else copy, script, env=env)


@on_pythons(*MONITORED)
def test_stripped_interpreter(python):
    check_work(record_changed_copy(python, "--strip-all"), 3, [0])


@on_pythons("3.12", "3.14")
def test_interpreter_without_unwind_tables_keeps_to_the_callbacks(python):
    write("empty", "\0" * 4)
    trace = record_changed_copy(python, "--update-section=.eh_frame_hdr=empty")
    check_work(trace, 3, [EVENTS])
    assert is_direct(trace) == [False]


@on_pythons("3.14")
def test_code_that_cannot_be_written_keeps_to_the_callbacks(python):
    command = [python, write("script.py", counting(python, ONCE))]
    trace = Trace(result=record_without_writable_code("--no-libcall", command=command))
    check_work(trace, 3, [EVENTS])
    assert (is_direct(trace)[-1], trace.gaps()) == (False, [])


@on_pythons(*MONITORED)
def test_other_tools_come_and_go(python):
    source = """
        import cProfile, pstats
        from sys import monitoring
        def phase():
            heard.clear()
            print(dispatched(), heard.count("leaf"))
        def hear(code, *rest): heard.append(code.co_name)
        def trace(frame, event, argument):
            if event == "call": hear(frame.f_code)
        heard, events = [], monitoring.events
        count_callbacks()
        phase()
        for setter in sys.setprofile, sys.settrace:
            setter(trace), phase(), setter(None), phase()
        monitoring.use_tool_id(0, "debugger")
        for event in events.PY_START, events.PY_RETURN:
            monitoring.register_callback(0, event, hear)
        monitoring.set_events(0, events.PY_RETURN), phase(), monitoring.set_events(0, 0)
        monitoring.set_local_events(0, leaf.__code__, events.PY_START), phase()
        monitoring.set_local_events(0, leaf.__code__, events.LINE), phase()
        profile = cProfile.Profile()
        profile.runcall(work)
        print(*(row[0] for key, row in pstats.Stats(profile).stats.items() if key[2] == "leaf"))
        phase()
        """
    alone, everything = [0, 0], [EVENTS, 9]
    returns, leaf_starts = [6, 9], [3, 9]
    output = [*alone, *(everything + alone) * 2, *returns, *leaf_starts, *alone, 3, *alone]
    check_work(record_python(python, counting(python, source)), 9 * 3 + 1, output)


@on_pythons("3.12", "3.14t", "3.15")
def test_a_tool_that_takes_the_id_of_xtrace_hears_its_events(python):
    source = """
        from sys import monitoring
        heard = []
        work()
        for tool in 4, 3:
            monitoring.use_tool_id(tool, "other")
            monitoring.register_callback(tool, 1, lambda code, offset: heard.append(code.co_name))
            monitoring.set_events(tool, 1), work(), monitoring.set_events(tool, 0)
        count_callbacks()
        print(heard.count("leaf"), dispatched())
        """
    check_work(record_python(python, counting(python, source)), 6, [6, 0])


@on_pythons("3.12", "3.14", "3.15")
def test_code_that_a_tool_runs_stays_hidden(python):
    source = """
        def on_line(code, line):
            exec("def unseen(): return leaf(0)\\nunseen()", {"leaf": leaf})
        sys.monitoring.use_tool_id(0, "debugger")
        sys.monitoring.register_callback(0, sys.monitoring.events.LINE, on_line)
        sys.monitoring.set_local_events(0, work.__code__, sys.monitoring.events.LINE)
        """
    check_work(record_python(python, counting(python, source + ONCE)), 3, [0])


@on_pythons("3.14", "3.14t")
def test_a_subinterpreter_may_give_the_id_of_xtrace_to_another_tool(python):
    inner = """if True:
        from sys import monitoring
        def inner(): pass
        monitoring.use_tool_id(4, "other")
        monitoring.register_callback(4, 1, lambda code, offset: print(code.co_name, flush=True))
        monitoring.set_local_events(4, inner.__code__, 1)
        inner(), inner()
        """
    source = f"""
        from concurrent import interpreters
        work()
        other = interpreters.create()
        other.exec({inner!r}), other.close()
        {ONCE}
        """
    trace = record_python(python, counting(python, source))
    check_work(trace, 4, ["inner", "inner", 0])
    assert trace.calls()["inner"] == 2


@on_pythons("3.12", "3.14")
def test_a_paused_recording_bypasses_the_dispatcher(python):
    script = write("script.py", counting(python, ONCE))
    assert xtrace("record", "--paused", python, script).stdout == "0\n"


@on_pythons("3.12", "3.14")
def test_a_forked_child_stays_direct(python):
    source = """
        import os
        count_callbacks(), dispatched()
        if os.fork(): os.wait()
        else: print(dispatched())
        """
    trace = record_python(python, counting(python, source))
    assert (trace.result.stdout, trace.calls()["work"]) == ("0\n", 6)
    assert is_direct(trace) == [True, True]


@on_pythons("3.12", "3.13t", "3.14", "conda")
def test_a_block_puts_the_code_back(python):
    source = """
        import xtrace
        def code():
            loop = ctypes.cast(ctypes.pythonapi._PyEval_EvalFrameDefault, ctypes.c_void_p).value
            spans = [[int(end, 16) for end in line.split()[0].split("-")]
                     for line in open("/proc/self/maps") if line.split()[-1] == path(loop)
                     and "x" in line.split()[1]]
            return b"".join(ctypes.string_at(start, end - start) for start, end in spans)
        def path(address):
            for line in open("/proc/self/maps"):
                if address < int(line.split()[0].split("-")[1], 16): return line.split()[-1]
        before = code()
        for folder in "first", "xtrace.data":
            with xtrace.record(folder, libcall=False):
                count_callbacks()
                print(dispatched(), code() == before)
                xtrace.stop(), work(), xtrace.start()
                count_callbacks()
                print(dispatched())
            print(code() == before)
        """
    trace = record_inside(python, counting(python, source))
    check_work(trace, 6, [0, False, 0, True] * 2)
    assert is_direct(trace) == is_direct(Trace("first")) == [True]


@on_pythons("3.13t", "3.14t", "3.14")
def test_blocks_begin_and_end_while_threads_run_the_same_instructions(python):
    source = """
        import threading, xtrace
        from sys import monitoring
        done, made, heard = False, 0, 0
        def watched(): pass
        def hear(*arguments):
            global heard
            heard += 1
        def spin():
            global made
            while not done:
                watched()
                made += 1
        monitoring.use_tool_id(0, "debugger")
        monitoring.register_callback(0, monitoring.events.PY_START, hear)
        monitoring.set_local_events(0, watched.__code__, monitoring.events.PY_START)
        thread = threading.Thread(target=spin)
        thread.start()
        for _ in range(8):
            with xtrace.record(libcall=False):
                for _ in range(100): work()
        done = True
        thread.join()
        print(made == heard > 0)
        """
    trace = record_inside(python, WORK + write("part.py", source).read_text())
    assert (trace.result.stdout, is_direct(trace)) == ("True\n", [True])
    assert " ".join([TREE] * 100) in trace.trees("-F", "work")


@on_pythons("3.13", "3.14")
def test_patches_elsewhere_in_the_interpreter(python):
    trace = record_python(python, counting(python, ONCE), "-P", "PyObject_GetIter@*python*")
    assert trace.result.stdout == "0\n"
    assert trace.tree("-F", "work") == " ".join([TREE.replace("(", "(PyObject_GetIter ", 1)] * 3)


@on_pythons("3.13", "3.14", "3.15")
def test_patches_on_the_dispatcher_lose_no_call(python):
    """The gates then stand in for the function that those two share."""
    patches = [
        "-P",
        "_Py_call_instrumentation@*python*",
        "-P",
        "_Py_call_instrumentation_arg@*python*",
    ]
    script = write("script.py", counting(python, ONCE))
    trace = Trace(result=xtrace("record", "--no-libcall", *patches, python, script))
    assert trace.result.stdout == "0\n"
    assert [trace.calls()[name] for name in ("work", "numbers", "leaf")] == [3, 3, 9]


@on_pythons("3.12", "3.14", "conda")
def test_values_and_backtraces_are_those_of_the_callbacks(python):
    source = WORK + "work(), work(), sorted([1, 2], key=leaf), work()"
    options = ["-A", "leaf", "-R", "leaf", "--backtrace", "leaf"]
    direct, callbacks = (
        [
            (event["event"], event.get("args"), event.get("retval"), event.get("backtrace"))
            for event in record_python(python, source, *options, hook).events("-F", "leaf")
        ]
        for hook in ("--hook=default", "--hook=monitor")
    )
    assert direct == callbacks and all(any(column) for column in zip(*direct))


@on_pythons("3.12", "3.14")
def test_unwinding_from_a_callback_that_a_gate_has_passed_on(python):
    library = """
        #include <pthread.h>
        extern "C" void *PyEval_SaveThread();
        extern "C" void leave() { PyEval_SaveThread(); pthread_exit(0); }
        struct Note { int *ended; ~Note() { ++*ended; } };
        static int ended;
        static void *body(void *function) { Note note{&ended}; ((void (*)())function)(); return 0; }
        extern "C" int run(void *function) {
            pthread_t thread;
            pthread_create(&thread, 0, body, function);
            pthread_join(thread, 0);
            return ended;
        }
        """
    build("leave.cc", library, "-shared")
    source = """
        import os
        leave = ctypes.PyDLL("./leave.so").leave
        def doomed():
            sys.setprofile(lambda *arguments: leave())
            leaf(0)
        count_callbacks()
        print(dispatched())
        print(ctypes.CDLL("./leave.so").run(ctypes.CFUNCTYPE(None)(doomed)), flush=True)
        os._exit(0)
        """
    check_work(record_python(python, counting(python, source)), 3, [0, 1])
