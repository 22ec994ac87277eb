"""xtrace.record(), in an interpreter that was started without xtrace."""

import os
import signal
from pathlib import Path

import pytest
from api import WITH_PACKAGE, record_inside, record_outside, run_script
from harness import (
    BUILD,
    KEEP,
    Trace,
    build,
    interpreter,
    on_pythons,
    run,
    since,
    succeed,
    wait_until,
    write,
)


@on_pythons(*since("3.6"))
def test_block(python):
    source = """
        import functools, math, xtrace
        def logged(function):
            @functools.wraps(function)
            def wrapper(*arguments): return function(*arguments)
            return wrapper
        class Cart:
            @logged
            def add(self): math.sqrt(2)
            def __getitem__(self, key): pass
        cart = Cart()
        def use(): cart.add(), cart[0]
        def main():
            for name in "first", "xtrace.data":
                for i in range(200): use()
                with xtrace.record(name) as recording:
                    with xtrace.region("r"): use()
                    assert xtrace.recording() == recording.directory
        main()
        assert xtrace.recording() is None
        """
    trace = record_inside(python, source)
    for each in trace, Trace("first"):
        assert each.gaps() == []
        assert each.tree() == (
            "^<module:__main__>(^main(r(use("
            "logged.<locals>.wrapper(Cart.add(math.sqrt)) Cart.__getitem__))))"
        )
    assert trace.events()[-1]["clipped"]
    assert trace.info()["exit_status"] is None and not trace.info().get("unchecked_events")


@on_pythons("3.8", "system", "3.13", "3.13t", "3.14t")
def test_threads_that_already_run(python):
    source = """
        import queue, threading, xtrace
        jobs, results = queue.Queue(), queue.Queue()
        def job(): pass
        def worker():
            for each in iter(jobs.get, None):
                results.put(each())
        threads = [threading.Thread(target=worker, name="early") for i in range(3)]
        for thread in threads: thread.start()
        for count in 10, 20, 30:
            with xtrace.record(str(count), "--no-libcall"):
                for i in range(count): jobs.put(job)
                for i in range(count): results.get()
            jobs.put(job), results.get()
        for thread in threads: jobs.put(None)
        """
    run_script(python, source)
    for count in 10, 20, 30:
        trace = Trace(str(count))
        assert trace.gaps() == []
        assert trace.calls("-F", "worker", "-D", "2")["job"] == count
        assert "early" in trace.read("info")


@on_pythons("system", "3.13", "3.14t")
def test_any_number_of_times_among_busy_threads(python):
    source = """
        import os, sys, threading, xtrace, zlib
        sys.setswitchinterval(1e-4)
        running = True
        def f(): zlib.crc32(b"x" * 6000), "".upper()
        def g(): pass
        def spin():
            while running: f()
        threads = [threading.Thread(target=spin) for i in range(2)]
        for thread in threads: thread.start()
        def usage(): return len(os.listdir("/proc/self/fd")), len(list(open("/proc/self/maps")))
        for i in range(25):
            with xtrace.record():
                for _ in range(i): g()
            if i == 4: before = usage()
        after = usage()
        running = False
        assert after[0] == before[0] and after[1] < before[1] + 15, (before, after)
        """
    assert record_inside(python, source).calls()["g"] == 24
    assert Trace("xtrace.data.old").calls()["g"] == 23


@on_pythons("3.14t")
def test_it_begins_while_another_thread_is_stopping_the_world(python):
    source = """
        import threading, xtrace
        running = True
        def toggle():
            while running: xtrace.stop(), xtrace.start()
        def f(): pass
        thread = threading.Thread(target=toggle)
        thread.start()
        try:
            for i in range(8):
                with xtrace.record(): pass
        finally: running = False
        thread.join()
        with xtrace.record(): f()
        """
    assert record_inside(python, source).calls()["f"] == 1


def test_free_threaded_3_13_says_what_it_cannot_patch():
    source = """
        import threading, xtrace
        done = threading.Event()
        threading.Thread(target=done.wait).start()
        with xtrace.record(): done.set()
        """
    run_script(interpreter("3.13t"), source)
    assert Trace().calls()["threading.Event.set"] == 1
    assert "cannot be patched while several threads run" in Trace().gaps()[0]


@on_pythons("wheels", "wheels-3.14")
def test_extensions_that_are_imported_before_between_and_during(python):
    source = """
        import numpy, xtrace
        def use(): numpy.add(numpy.zeros(2), 1).sum(), numpy.where([True], 1, 2)
        use()
        with xtrace.record("first"): use()
        import zlib
        with xtrace.record():
            import _csv
            use(), zlib.adler32(b""), _csv.list_dialects()
        """
    calls = record_inside(python, source).calls("--own-code")
    in_numpy = "numpy.add", "numpy.zeros", "numpy.ndarray.sum", "numpy.where"
    for name in *in_numpy, "zlib.adler32", "_csv.list_dialects":
        assert calls[name] == 1, name
    assert [Trace("first").calls("--own-code")[name] for name in in_numpy] == [1] * 4


def test_options_may_change(python):
    source = """
        import xtrace
        def f(): "".upper()
        for name, *options in ["a", "--no-libcall"], ["b"], ["c", "--no-libcall", "--paused"]:
            with xtrace.record(name, *options):
                f()
                xtrace.start()
                f()
        """
    run_script(python, source)
    calls = [Trace(name).calls() for name in "abc"]
    assert [(each["f"], each["str.upper"]) for each in calls] == [(2, 0), (2, 2), (1, 0)]


@on_pythons("system", "3.13")
def test_children_are_traced_during_the_block_alone(python):
    source = """
        import multiprocessing, os, shlex, subprocess, sys, xtrace
        def command(name): return [sys.executable, "-c", f"def {name}(): pass\\n{name}()"]
        def forked(): pass
        if __name__ == "__main__":
            environment = dict(os.environ)
            with xtrace.record("it's here"):
                subprocess.run(command("spawned"), env={})
                os.system(shlex.join(command("in_shell")))
                pool = multiprocessing.get_context("fork").Pool(1)
                pool.apply(forked)
            pool.apply(forked)
            pool.close(), pool.join()
            subprocess.run(command("spawned"))
            print(subprocess.getoutput("echo $LD_PRELOAD$XTRACE_RUN"), os.environ == environment)
            try: os.wait()
            except ChildProcessError: print("no child")
        """
    assert run_script(python, source).stdout == " True\nno child\n"
    trace = Trace("it's here")
    assert trace.gaps() == []
    assert [trace.calls()[name] for name in ("spawned", "in_shell", "forked")] == [1, 1, 1]


@on_pythons("3.13t", "3.14t")
def test_a_start_that_free_threaded_python_does_not_report_is_a_gap(python):
    """The program does what a thread does that has fetched the instruction too early."""
    source = """
        import ctypes, dis, xtrace
        def f(): pass
        with xtrace.record("xtrace.data", "--no-libcall"):
            f()
            code = f.__code__
            memory = ctypes.string_at(id(code), code.__sizeof__())
            place = id(code) + memory.rindex(bytes([dis._all_opmap["INSTRUMENTED_RESUME"], 0]))
            ctypes.memset(place, dis.opmap["RESUME"], 1)
            f()
        """
    run_script(python, source)
    (gap,) = Trace().gaps()
    assert "did not report the start of a call" in gap and Trace().calls()["f"] == 1


@on_pythons("system", "3.14")
def test_child_that_meets_new_functions_as_the_block_ends_leaves_none_unnamed(python):
    source = """
        import itertools, os, signal, time, types, xtrace
        def f(): pass
        for turn in range(20):
            with xtrace.record(f"turn-{turn}", "--no-libcall"):
                child = os.fork()
                for line in [] if child else itertools.count(1):
                    types.FunctionType(f.__code__.replace(co_firstlineno=line), {})()
                time.sleep(0.002)
            os.kill(child, signal.SIGKILL), os.wait()
        """
    run_script(python, source)
    assert [gap for turn in range(20) for gap in Trace(f"turn-{turn}").gaps()] == []


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_child_may_record_once_the_parent_is_done(python, method):
    source = f"""
        import multiprocessing, subprocess, sys, xtrace
        def f(): "".upper()
        def work():
            with xtrace.record():
                f()
                subprocess.run([sys.executable, "-c", "def g(): pass\\ng()"])
        if __name__ == "__main__":
            with xtrace.record("parent"):
                pool = multiprocessing.get_context("{method}").Pool(1)
                pool.apply(f)
            pool.apply(work)
            pool.close(), pool.join()
        """
    calls = record_inside(python, source).calls("-F", "f", "-F", "g")
    assert calls == {"f": 1, "str.upper": 1, "g": 1}
    assert (Trace("parent").calls()["f"], Trace("parent").gaps()) == (1, [])


def test_fork_server_from_before_is_a_gap_if_it_is_used(python):
    source = """
        import multiprocessing, xtrace
        def f(): pass
        if __name__ == "__main__":
            for name in "first", "idle", "again":
                with xtrace.record(name, "--no-libcall"):
                    if name != "idle":
                        child = multiprocessing.get_context("forkserver").Process(target=f)
                        child.start(), child.join()
        """
    run_script(python, source)
    assert (Trace("first").calls()["f"], Trace("first").gaps(), Trace("idle").gaps()) == (1, [], [])
    assert "fork server began before" in Trace("again").gaps()[0]


@on_pythons("3.9", "system", "3.13")
def test_interpreter_that_is_started_again(python):
    source = r"""
        #include <Python.h>
        int main(void) {
            for (int i = 0; i < 2; i++) {
                Py_Initialize();
                if (PyRun_SimpleString("exec(open('session.py').read())") || Py_FinalizeEx())
                    return 1;
            }
        }
        """
    session = """
        import gc, xtrace
        def f(): "".upper(), gc.collect()
        with xtrace.record(): f()
        """
    write("session.py", session)
    flags = f"-I{python.include}", python.library, f"-Wl,-rpath,{python.library.parent}"
    home = {"PYTHONHOME": python.evaluate("sys.prefix")}
    succeed(build("host.c", source, *flags), env={**WITH_PACKAGE, **home})
    for trace in Trace("xtrace.data.old"), Trace():
        trace.hidden_kind = None
        assert (trace.tree("-F", "f"), trace.gaps()) == ("f(str.upper gc.collect(<gc:2>))", [])


@on_pythons("3.7", "system", "3.14")
def test_forked_child_that_leaves_the_block_ends_nothing_and_is_no_pause(python):
    source = """
        import os, xtrace
        def inside(): pass
        def outside(): pass
        with xtrace.record():
            if os.fork(): os.wait()
            inside()
        outside()
        """
    trace = record_inside(python, source)
    assert (trace.gaps(), trace.calls()["inside"], trace.calls()["outside"]) == ([], 2, 0)


def test_instrumented_library_and_c_header(python):
    source = """
        #include <xtrace.h>
        KEEP void inner(void) { xtrace_mark("m"); }
        void outer(void) { inner(); EFFECT; }
        """
    library = build("lib.c", KEEP + source, f"-I{BUILD}/include", "-shared", "-pg")
    script = f"""
        import ctypes, xtrace
        outer = ctypes.CDLL("{library}").outer
        outer()
        with xtrace.record("xtrace.data", "--no-libcall"): outer()
        outer()
        """
    assert record_inside(python, script).tree() == "^<module:__main__>(outer(inner('m')))"


@pytest.mark.parametrize("ending", ["raise SystemExit", "os.kill(os.getpid(), 9)"])
def test_program_that_never_leaves_the_block(python, ending):
    source = f"""
        import os, xtrace
        def f(): {ending}
        xtrace.record().__enter__()
        f()
        """
    result = run(python, write("script.py", source), env=WITH_PACKAGE)
    assert result.returncode == (-signal.SIGKILL if "kill" in ending else 0)
    wait_until(lambda: not Trace().gaps())
    assert Trace().calls()["f"] == 1


def test_refusals_name_the_cause_and_leave_it_usable(python):
    write("taken/notes.txt", "mine")
    source = """
        import xtrace
        def attempt(*arguments):
            try:
                with xtrace.record(*arguments): pass
            except xtrace.Error as error: print(error)
        attempt("taken"), attempt("d", "--nonsense"), attempt("d", "--startup"), attempt("d", "ls")
        with xtrace.record(): attempt("d")
        """
    lines = record_inside(python, source).result.stdout.splitlines()
    causes = "notes.txt is not part", "--nonsense", "--startup", "a command", "is on already"
    assert [cause in line for cause, line in zip(causes, lines)] == [True] * 5
    assert Path("taken/notes.txt").exists() and not os.path.exists("d")


def test_refused_under_the_command(python):
    source = """
        import xtrace
        try: xtrace.record("inner").__enter__()
        except xtrace.Error as error: print(error)
        """
    assert "is on already, into /" in record_outside(python, source).result.stdout


def test_deleted_directory_does_not_hurt(python):
    source = """
        import shutil, xtrace
        def f(): pass
        with xtrace.record("gone"):
            shutil.rmtree("gone", ignore_errors=True)
            for i in range(300000): f()
        with xtrace.record(): f()
        """
    assert record_inside(python, source).calls()["f"] == 1


@on_pythons("system", "3.13")
def test_program_keeps_its_own_tracer_and_the_hashes_of_builtins(python):
    source = """
        import os, sys, xtrace
        seen, known = [], {str.startswith, "".startswith, os.stat, sys.getprofile, abs}
        def f(): pass
        sys.settrace(lambda frame, *rest: seen.append(frame.f_code.co_name))
        with xtrace.record(): f()
        f()
        sys.settrace(None)
        print(seen.count("f"), all(each in known for each in list(known)))
        """
    trace = record_inside(python, source)
    assert (trace.result.stdout, trace.calls()["f"]) == ("2 True\n", 1)


# The signal arrives in an operation that does not look for one, so Python raises it in __exit__.
LATE_INTERRUPT = """
        import ctypes, functools, os, signal, xtrace
        signal.signal(signal.SIGINT, signal.default_int_handler)
        class Slow:
            __matmul__ = functools.partial(ctypes.CDLL(None).kill, os.getpid()).__call__
        slow, sigint = Slow(), int(signal.SIGINT)
"""


@on_pythons("3.8", "system", "3.13", "3.14t")
def test_interrupt_in_the_last_operation_ends_the_block(python):
    source = """
        def inside(): pass
        def after(): pass
        try:
            with xtrace.record(): result = slow @ sigint
        except KeyboardInterrupt: print(xtrace.recording())
        with xtrace.record("xtrace.data", "--no-libcall"):
            try:
                with xtrace.region("r"): result = inside(), slow @ sigint
            except KeyboardInterrupt: after()
        """
    trace = record_inside(python, LATE_INTERRUPT + source)
    assert (trace.result.stdout, trace.tree()) == ("None\n", "^<module:__main__>(r(inside) after)")
    assert Trace("xtrace.data.old").gaps() == []


def test_interrupt_at_any_step_leaves_it_usable(python):
    source = """
        import sys, xtrace
        def f(): pass
        def interrupt(frame, event, argument):
            if frame.f_globals["__name__"] not in ("xtrace._recorder", "xtrace._keeper"): return
            place = frame.f_code, frame.f_lineno
            if event == "line" and place not in seen:
                seen.add(place)
                raise KeyboardInterrupt
            return interrupt
        with xtrace.record("xtrace.data", "--no-libcall"): pass
        seen = set()
        while True:
            sys.settrace(interrupt)
            try:
                with xtrace.record("xtrace.data", "--no-libcall"): f()
                break
            except KeyboardInterrupt: assert xtrace.recording() is None
        sys.settrace(None)
        assert len(seen) > 30
        """
    assert record_inside(python, source).calls()["f"] == 1


@on_pythons("wheels")
def test_under_gevent_it_runs_no_other_greenlet_and_works_in_any_thread(python):
    source = """
        from gevent import monkey; monkey.patch_all()
        import gevent, xtrace
        def f(): gevent.sleep(0)
        def main(directory):
            waiting = gevent.spawn(f)
            with xtrace.record(directory): gevent.spawn(f).join()
            waiting.join()
        main("xtrace.data")
        gevent.get_hub().threadpool.apply(main, ["other"])
        """
    assert record_inside(python, source).calls()["f"] == Trace("other").calls()["f"] == 2


def test_program_without_standard_descriptors_that_ignores_its_children(python):
    source = """
        import os, signal, xtrace
        def f(): pass
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        os.closerange(0, 3)
        with xtrace.record(): f()
        """
    assert record_inside(python, source).calls()["f"] == 1


def test_notebook_hides_its_kernel_and_what_launched_it(python):
    kernel = """
        import builtins, queue, threading
        builtins.__IPYTHON__ = True
        messages = queue.Queue()
        def serve():
            while messages.get(): messages.task_done()
        def send(): messages.put(1), messages.join()
        def start(cell):
            threading.Thread(target=serve, daemon=True).start()
            send()
            exec(cell, {"__name__": "__main__", "display": send})
        """
    write("lib/site-packages/ipykernel.py", kernel)
    source = """
        import sys
        sys.path.append("lib/site-packages")
        import ipykernel
        ipykernel.start('''if True:
            import xtrace
            def f(): display(), "".upper()
            with xtrace.record(): f()''')
        """
    trace = record_inside(python, source)
    assert trace.tree() == "^<string:__main__>(f(str.upper))"
    assert trace.calls("--all-frames")["ipykernel.send"] == 1


@on_pythons("3.13")
def test_subinterpreter_is_refused(python):
    source = """
        import _interpreters, xtrace
        def f(): pass
        other = _interpreters.create("legacy")
        _interpreters.exec(other, '''if True:
            import xtrace
            try: xtrace.record().__enter__()
            except xtrace.Error as error: print(error, flush=True)''')
        _interpreters.destroy(other)
        with xtrace.record(): f()
        """
    trace = record_inside(python, source)
    assert "only the main interpreter" in trace.result.stdout and trace.calls()["f"] == 1


def test_recording_loads_its_own_trace_or_none(python):
    source = """
        import xtrace
        def f(): pass
        def calls(recording):
            try: return recording.load().calls("f")
            except xtrace.Error as error: return error
        with xtrace.record() as first: f()
        with xtrace.record() as second: f(), f()
        third = xtrace.record()
        print(calls(first), calls(second), calls(third))
        with third: f(), f(), f()
        print(calls(second), calls(third), calls(first))
        """
    before, after = run_script(python, source).stdout.splitlines()
    assert before.startswith("1 2 nothing has been recorded yet")
    assert after.startswith("2 3 this recording's trace in ") and "was replaced" in after


def test_idle_thread_does_not_keep_later_blocks_from_the_directory(python):
    """On FUSE, the first trace's folder cannot be removed while the thread maps its ring."""
    source = """
        import threading, xtrace
        def f(): pass
        started, ended = threading.Event(), threading.Event()
        with xtrace.record():
            threading.Thread(target=lambda: (started.set(), ended.wait()), daemon=True).start()
            started.wait()
        for i in range(5):
            with xtrace.record(): [f() for _ in range(i)]
        assert "/control" not in open("/proc/self/maps").read()
        ended.set()
        """
    assert record_inside(python, source).calls()["f"] == 4
    assert Trace("xtrace.data.old").calls()["f"] == 3
