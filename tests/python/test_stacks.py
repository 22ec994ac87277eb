"""Under the frame hook, Python calls take C stack. The program must not notice."""

import shutil

import pytest
from api import run_script
from harness import Trace, build, on_pythons, record_default, record_python, succeed, write, xtrace

DESCEND = """
import sys, threading
def descend(levels): return descend(levels - 1) if levels else bottom()
def run(): print(descend(%d))
def in_thread():
    thread = threading.Thread(target=run)
    thread.start(), thread.join()
"""

# After a collection, one of Java's threads would enter Python at a moment of its own choosing.
JAVA = """
import jpype
never_collect = "-Xmx512m", "-XX:+UnlockExperimentalVMOptions", "-XX:+UseEpsilonGC", "-Xlog:disable"
jpype.startJVM(*never_collect, "-XX:-UsePerfData", "-XX:-CreateCoredumpOnCrash")
def bottom(): return jpype.JClass("java.lang.Integer").parseInt("7")
"""

DEEP = "sys.setrecursionlimit(10**6)\n"


@pytest.fixture
def java():
    if not shutil.which("java"):
        pytest.skip("java is not installed")
    return JAVA


def record_with_gap(python, source, *options):
    result = xtrace("record", *options, f"--python={python}", write("script.py", source))
    assert (result.returncode, result.stdout) == (0, "7\n"), result.stderr
    (gap,) = Trace().gaps()
    assert "stack that cannot be moved" in gap
    return Trace()


@on_pythons("wheels")
@pytest.mark.parametrize(
    ("depth", "start"),
    [
        (985, "in_thread()"),
        (985, "import greenlet; in_thread()"),
        (5000, DEEP + "import greenlet; in_thread()"),
        (30000, DEEP + "run()"),
    ],
    ids=["thread", "thread-with-greenlet", "deep-thread", "deep-main"],
)
def test_deep_python_calls_into_a_jvm(python, java, depth, start):
    trace = record_default(python, DESCEND % depth + java + start)
    assert trace.result.stdout == "7\n"
    assert trace.calls("-F", "run")["descend"] == depth + 1
    assert trace.calls("-F", "descend")["bottom"] == 1


@on_pythons("wheels")
def test_jvm_starts_after_the_main_stack_was_extended(python, java):
    source = DESCEND % 5000 + DEEP + "def bottom(): return 1\nrun()" + java + "run()"
    trace = record_default(python, source)
    assert trace.result.stdout == "1\n7\n"
    assert trace.calls()["descend"] == 2 * 5001


@on_pythons("wheels")
def test_jvm_that_started_before_the_recording(python, java):
    block = "import xtrace\nwith xtrace.record('xtrace.data'): run()"
    assert run_script(python, DESCEND % 5000 + DEEP + java + block).stdout == "7\n"
    assert (Trace().gaps(), Trace().calls()["descend"]) == ([], 5001)


@on_pythons("wheels")
def test_thread_that_outgrows_its_stack_under_a_jvm_is_a_gap(python, java):
    source = DESCEND % 50000 + DEEP + java + "def after(): pass\nin_thread(), after()"
    assert record_with_gap(python, source).calls()["after"] == 1


@on_pythons("wheels")
def test_thread_that_starts_below_the_end_of_the_stack_is_a_gap(python, java):
    start = "def bottom(): return threading.Thread(target=int).start() or 7\nrun()"
    record_with_gap(python, DESCEND % 5000 + DEEP + java + start)


@on_pythons("3.14.0")
@pytest.mark.parametrize("start", ["run()", "in_thread()"])
def test_interpreter_that_cannot_be_told_of_another_stack(python, start):
    rest = DEEP + "def bottom(): return 7\n" + start
    assert record_python(python, DESCEND % 5000 + rest, "--hook=frame").calls()["descend"] == 5001
    record_with_gap(python, DESCEND % 100000 + rest, "--hook=frame")


@on_pythons("wheels", "wheels-3.14")
def test_thread_keeps_its_own_stack_while_that_lasts(python):
    """A collector that scans stacks relies on that. The kernel tells where the stack is."""
    bottom = """
import greenlet, re
def stack():
    pointer = int(open("/proc/thread-self/syscall").read().split()[-2], 16)
    bounds = re.findall(r"^(\\w+)-(\\w+)", open("/proc/self/maps").read(), re.M)
    return [int(high, 16) - int(low, 16) for low, high in bounds
            if int(low, 16) <= pointer < int(high, 16)]
def bottom():
    sys.setrecursionlimit(10**6)
    return nest(5000)
def nest(levels): return nest(levels - 1) if levels else stack()[0] < 16 << 20
threading.stack_size(8 << 20)
in_thread()
"""
    assert record_python(python, DESCEND % 10 + bottom, "--hook=frame").result.stdout == "True\n"
    assert succeed(python, "script.py").stdout == "True\n"


def test_greenlets_outgrow_a_stack_that_they_already_use(python):
    source = """
import greenlet
def bottom(): return greenlet.getcurrent().parent.switch()
def run():
    sys.setrecursionlimit(10**6)
    deep = greenlet.greenlet(descend)
    deep.switch(50000)
    print(deep.switch(7))
in_thread()
"""
    record_with_gap(python, DESCEND % 0 + source)


@pytest.mark.parametrize("kilobytes, depth, needed", [(512, 400, 400), (8192, 9000, 3800)])
def test_c_code_below_deep_python_has_room(python, kilobytes, depth, needed):
    source = """
        int use(int kilobytes) {
            volatile char page[1000] = { 7 };
            return kilobytes ? use(kilobytes - 1) + page[1] : page[0];
        }
        """
    rest = f"""
import ctypes
use = ctypes.CDLL("{build("use.c", source, "-shared")}").use
def bottom(): return use({needed})
threading.stack_size({kilobytes} << 10)
in_thread()
"""
    trace = record_python(python, DESCEND % depth + DEEP + rest, "--hook=frame")
    assert (trace.result.stdout, trace.calls()["descend"]) == ("7\n", depth + 1)
