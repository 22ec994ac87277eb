"""record --memory in Python: objects are counted once, on every release and in running programs."""

import pytest
from api import record_inside
from attaching import Attached, needs_ptrace, start_python
from harness import build, on_pythons, record, record_default, record_python, write
from plugin import run_pytest
from stored_heap import Heap

EXACT = "--memory-step=1"

# Each tuple is too long for any free list. They fill several arenas, which must not count too.
TUPLES = """
    import sys
    LENGTHS = [40, 41] * 4000
    def tuples(): return [(None,) * length for length in LENGTHS]
    def size(made): return sum(map(sys.getsizeof, made)) + sys.getsizeof(made)
    """


@on_pythons()
def test_objects_are_counted_once_and_retained_until_the_program_ends(python):
    source = """
    import atexit, mmap
    def large(): return bytearray(3000000)
    def passing(): tuples()
    def until_exit(): return [bytearray(2000000)]
    def mapped(): return mmap.mmap(-1, 1000000)
    def nothing(): pass
    def calls():
        for unused in (1,) * 200: nothing()
    kept = tuples(), large(), passing(), mapped()
    atexit.register(until_exit().pop)
    calls()
    print(size(kept[0]))
    """
    trace = record_default(python, TUPLES + source, EXACT)
    heap, expected = Heap(), int(trace.result.stdout)
    assert expected < heap.allocated("passing") < 1.25 * expected  # the list is resized
    assert heap.retained("tuples") == pytest.approx(expected, rel=0.03)
    assert heap.retained("passing") < 20000
    assert heap.retained("large") == pytest.approx(3_000_000, abs=2000)
    assert heap.allocated("mapped") == pytest.approx(1_000_000, abs=2000)
    assert heap.allocated("until_exit") > 2_000_000 > 2000 > heap.retained("until_exit")
    assert heap.allocated("nothing") < 1000
    assert not any(block.left() for block in heap.within("large") if block.size > 2000)


@on_pythons("wheels", "wheels-3.14")
def test_numpy_buffers_are_counted_once(python):
    source = """
        import numpy
        def arrays(): return numpy.zeros(1000000), numpy.ones(500000).sum()
        kept = arrays()
        """
    record_python(python, source, "--memory")
    heap = Heap()
    assert [size for size in heap.sizes("arrays") if size > 100_000] == [8_000_000, 4_000_000]
    assert heap.retained("arrays") == pytest.approx(8_000_000, abs=50_000)


@on_pythons("system", "3.13t", "3.14t")
@pytest.mark.parametrize("allocator", ["", "debug"])
def test_threads_and_forks_are_counted(python, allocator):
    source = """
    import gc, os, threading
    kept = []
    def work(): kept.append(tuples()); gc.collect()
    def in_child(): return tuples()
    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads: thread.start()
    for thread in threads: thread.join()
    print(size(kept[0]), flush=True)
    if os.fork(): os.wait()
    else: kept = in_child()
    """
    env = {"PYTHONMALLOC": allocator, "PYTHONWARNINGS": "ignore"}
    expected = int(record_python(python, TUPLES + source, "--memory", env=env).result.stdout)
    heap = Heap()
    assert heap.retained("work") == pytest.approx(3 * expected, rel=0.05)
    assert heap.retained("in_child") == pytest.approx(expected, rel=0.05)


@on_pythons("3.6", "system", "3.15")
def test_tracemalloc_may_start_and_stop_around_a_block(python):
    source = """
    import tracemalloc, xtrace
    def first(): return tuples()
    def second(): return tuples()
    tracemalloc.start()
    with xtrace.record(memory=True):
        tracemalloc.stop()
        kept = [first()]
        tracemalloc.start()
    with xtrace.record("later.data", memory=True):
        tracemalloc.stop()
        kept.append(second())
    print(size(kept[0]))
    """
    expected = int(record_inside(python, TUPLES + source).result.stdout)
    assert Heap().retained("first") == pytest.approx(expected, rel=0.05)
    assert Heap("later.data").retained("second") == pytest.approx(expected, rel=0.05)


def test_a_block_takes_its_wrappers_out(python):
    source = """
        import ctypes, xtrace
        def allocators():
            words = (ctypes.c_void_p * 5)()
            ctypes.pythonapi.PyMem_GetAllocator(2, words)
            return [*words, ctypes.cast(ctypes.CDLL("libc.so.6").malloc, ctypes.c_void_p).value]
        def make(): return bytearray(50000)
        before, older = allocators(), make()
        with xtrace.record(memory_step=1):
            assert allocators() != before
            older = make()
            freed_while_stopped = make()
            xtrace.stop()
            del freed_while_stopped
            xtrace.start()
        assert allocators() == before
        """
    record_inside(python, source)
    heap = Heap()
    assert heap.allocated("make") == pytest.approx(100_000, abs=1000)
    assert heap.retained("make") == pytest.approx(50_000, abs=1000)


@needs_ptrace
@on_pythons("3.6", "system", "3.14t")
def test_attaching_counts_what_is_new(python):
    source = """
    kept = [tuples()]
    def renew(): kept[0] = tuples(); return size(kept[0])
    """
    with start_python(python, TUPLES + source) as process:
        with Attached(process.pid, "--memory") as recording:
            expected = [int(process.ask("renew()")) for _ in range(2)][0]
        assert int(process.ask("renew()")) == expected
        process.finish()
    assert recording.trace.gaps() == []
    assert Heap().retained("tuples") == pytest.approx(expected, rel=0.05)


def test_what_a_host_allocates_counts_and_the_interpreters_start_does_not(python):
    source = """
        #include <Python.h>
        int main(void) {
            void *volatile kept = malloc(50000000);
            Py_Initialize();
            return PyRun_SimpleString("pass") || !kept;
        }
        """
    folder = python.library.parent
    host = build("host.c", source, f"-I{python.include}", python.library, f"-Wl,-rpath,{folder}")
    trace = record(EXACT, host, env={"PYTHONHOME": python.evaluate("sys.prefix")})
    assert 50_000_000 <= trace.rows()["<outside calls>"]["retained_bytes"] < 50_100_000


def test_the_pytest_plugin_takes_the_option(python):
    write("pytest.ini", "[pytest]\nxtrace_record_options = --memory\n")
    write("test_it.py", "kept = []\ndef test_it(): kept.append(bytearray(4000000))\n")
    run_pytest(python, "--xtrace")
    assert Heap().retained("test_it") == pytest.approx(4_000_000, abs=20_000)
