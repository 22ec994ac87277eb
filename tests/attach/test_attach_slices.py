"""A program runs on between the slices in which its builtins are hooked."""

import pytest
from attaching import Attached, needs_ptrace, start_python
from harness import on_pythons, wait_until, write
from test_attach import code_of

pytestmark = needs_ptrace

# The classes take many slices, and the modules' turn comes after theirs.
CROWDED = """
    import ctypes, gc, math, os, sys, threading, time, weakref
    crowd = [type("Crowd", (), {}) for _ in range(30000)]
    def await_beginning():
        entry = ctypes.cast(ctypes.pythonapi.PyType_Ready, ctypes.c_void_p).value
        unhooked = ctypes.string_at(entry, 16)
        print("waiting", flush=True)
        while ctypes.string_at(entry, 16) == unhooked: pass
    def start_thread():
        threading.Thread(target=time.sleep, args=[999], daemon=True).start()
    def meddle():
        global decimal
        await_beginning()
        if not os.fork():
            for n in range(7): math.cos(n)
            os._exit(0)
        import decimal
        references = [weakref.ref(each) for each in crowd]
        crowd.clear()
        gc.collect()
        return sum(each() is not None for each in references), os.wait()[1]
    def work():
        return sum(math.sin(0) + int(decimal.Decimal(4).sqrt()) for _ in range(5))
    def kill_recorder():
        await_beginning()
        while not os.path.exists("pid") or not open("pid").read(): pass
        os.kill(int(open("pid").read()), 9)
    """


@on_pythons("system", "3.8", "3.14", "3.14t")
@pytest.mark.parametrize("before", ["None", "start_thread()"])
def test_it_may_fork_import_and_free_types(python, before):
    with start_python(python, CROWDED, "env", "PYTHONWARNINGS=ignore") as program:
        program.ask(before)
        assert program.ask("meddle()") == "waiting"
        with Attached(program.pid) as attached:
            assert program.read() == "(0, 0)"
            assert program.ask("work()") == "10.0"
        calls = attached.trace.calls()
        assert (calls["math.cos"], calls["math.sin"], calls["decimal.Decimal.sqrt"]) == (7, 5, 5)
        assert attached.trace.gaps() == []
        program.finish()


@on_pythons("system", "3.7", "3.8", "3.12")
def test_no_child_inherits_a_lock_from_a_slice(python):
    source = """
    def fork_often():
        await_beginning()
        for _ in range(60):
            if not os.fork(): os._exit(0)
            os.wait()
        return "forked"
    def count_states():
        api = ctypes.pythonapi
        first, following = api.PyInterpreterState_ThreadHead, api.PyThreadState_Next
        first.restype = following.restype = api.PyInterpreterState_Head.restype = ctypes.c_void_p
        state, count = first(ctypes.c_void_p(api.PyInterpreterState_Head())), 0
        while state: state, count = following(ctypes.c_void_p(state)), count + 1
        return count
    """
    with start_python(python, CROWDED + source, "env", "PYTHONWARNINGS=ignore") as program:
        program.ask("start_thread()")
        assert program.ask("fork_often()") == "waiting"
        with Attached(program.pid):
            assert program.read() == "forked"
        assert program.ask("count_states()") == "2"
        program.finish()


@on_pythons("system")
def test_it_takes_the_patches_out_if_xtrace_is_killed_meanwhile(python):
    with start_python(python, CROWDED) as program:
        code = code_of(program)
        assert program.ask("kill_recorder()") == "waiting"
        attached = Attached(program.pid)
        write("pid", str(attached.pid))
        program.read()
        attached.kill()
        work = "len([abs(n) for n in range(100000)])"
        wait_until(lambda: program.ask(work) and code_of(program) == code)
        program.finish()


@on_pythons("system")
def test_it_may_end_its_interpreter_and_linger(python):
    source = """
    class Lingerer:
        def __del__(self, read=os.read, write=os.write):
            write(1, b"ending\\n"), read(0, 1)
    sys.lingerer = Lingerer()
    """
    with start_python(python, CROWDED + source) as program:
        assert program.ask("await_beginning(), sys.exit()") == "waiting"
        with Attached(program.pid).process as recorder:
            assert "its interpreter is shutting down" in recorder.stderr.read()
        assert program.read() == "ending"
        program.finish()


@on_pythons("system", "3.8")
def test_no_finalizer_runs_in_a_slice(python):
    source = """
    class Cycle:
        def __init__(self): self.me = self
        def __del__(self): finalized.append(1)
    finalized = []
    def litter():
        sys.modules.update(("m%d" % n, type(sys)("m")) for n in range(5000))
        gc.collect()
        gc.set_threshold(4000)
        Cycle()
    """
    with start_python(python, CROWDED + source) as program:
        program.ask("litter()")
        with Attached(program.pid):
            assert program.ask("finalized, gc.isenabled()") == "([], True)"
        program.finish()


@on_pythons("system")
def test_an_abandoned_search_keeps_no_references(python):
    source = """
    def kill_recorder_among_modules():
        modules = [type(sys)("m") for _ in range(50000)]
        sys.modules.update(("m%d" % n, each) for n, each in enumerate(modules))
        global last
        last = modules[-1]
        print("waiting", flush=True)
        recorder = int(input())
        while not weakref.getweakrefcount(last): pass
        os.kill(recorder, 9)
    """
    with start_python(python, CROWDED + source) as program:
        assert program.ask("kill_recorder_among_modules()") == "waiting"
        attached = Attached(program.pid)
        program.ask(attached.pid)
        attached.kill()
        work = "len([abs(n) for n in range(100000)]) and weakref.getweakrefcount(last)"
        wait_until(lambda: program.ask(work) == "0")
        program.finish()


@on_pythons("3.6")
def test_the_recording_may_end_as_the_interpreter_does(python):
    with start_python(python, CROWDED) as program:
        program.ask("start_thread()")
        assert program.ask("await_beginning(), sys.exit()") == "waiting"
        with Attached(program.pid).process as recorder:
            recorder.stderr.read()
        program.finish()
