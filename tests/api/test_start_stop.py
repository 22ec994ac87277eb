"""xtrace.start() and xtrace.stop(), in a program that the command records."""

import pytest
from api import WITH_PACKAGE
from harness import BUILD, KEEP, Trace, build, on_pythons, write, xtrace

HOOKED = ("3.6", "3.10", "system", "3.12", "3.14t")


def record_stopping(*words):
    result = xtrace("record", *words, env=WITH_PACKAGE)
    assert (result.returncode, result.stderr) == (0, "")
    trace = Trace(result=result)
    assert trace.report()["complete"]
    assert trace.gaps() == ["the recording was paused for some of the run"]
    return trace


def record_script(python, source, *words):
    return record_stopping(*words, f"--python={python}", write("script.py", source))


@on_pythons(*HOOKED)
def test_frames_that_began_meanwhile_are_found_and_closed(python):
    source = """
        import xtrace
        def f(): "".upper()
        def unseen(): pass
        class Late:
            def method(self): pass
        def restart():
            xtrace.start()
            f()
        def main():
            f()
            xtrace.stop()
            unseen(), "".lower()
            restart()
            Late().method()
        main()
        f()
        """
    tree = record_script(python, source).tree("-F", "<module:*", "-N", "<import>", "-N", "__build*")
    assert tree == (
        "<module:__main__>(main(f(str.upper))?)? "
        "^<module:__main__>(^main(^restart(f(str.upper)) Late.method) f(str.upper))"
    )


@on_pythons("3.10", "system", "3.13")
def test_what_is_imported_meanwhile_is_traced_afterwards(python):
    source = """
        import xtrace
        xtrace.stop()
        import decimal, fractions, zlib
        xtrace.start()
        fractions.Fraction(1).limit_denominator(), zlib.crc32(b""), decimal.Decimal(1).sqrt()
        """
    calls = record_script(python, source).calls()
    for name in "fractions.Fraction.limit_denominator", "zlib.crc32", "decimal.Decimal.sqrt":
        assert calls[name] == 1, name


@on_pythons("system", "3.13", "3.14t")
def test_stop_leaves_the_interpreter_as_it_was(python):
    source = """
        import ctypes, dis, os, sys, xtrace
        def f(): pass
        def loop():
            for i in range(2000): f()
        def state():
            loop(), loop()
            address = ctypes.pythonapi.PyCFunction_GetFunction(ctypes.py_object(os.getppid))
            names = [each.opname for each in dis.get_instructions(loop, adaptive=True)]
            print(ctypes.string_at(address, 1) == b"\\xe9", "CALL_PY_EXACT_ARGS" in names and
                  not any("INSTRUMENTED" in name for name in names))
        ctypes.pythonapi.PyCFunction_GetFunction.restype = ctypes.c_void_p
        for change in xtrace.start, xtrace.stop, xtrace.start, xtrace.stop:
            change()
            state()
        """
    trace = record_script(python, source)
    patched, specialised = zip(*map(str.split, trace.result.stdout.splitlines()))
    assert patched == ("True", "False") * 2
    assert specialised[1::2] == ("True", "True")
    assert trace.calls()["f"] == 8000


@on_pythons("system", "3.13", "3.14t")
@pytest.mark.parametrize("options", [(), ("-F", "inside")])
def test_thread_that_moves_unseen_has_its_stack_right(python, options):
    source = """
        import threading, xtrace
        turn = threading.Barrier(2)
        def f(): pass
        def outside(): turn.wait(), turn.wait()
        def inside():
            turn.wait(), turn.wait()
            f()
        def work(): outside(), inside()
        thread = threading.Thread(target=work)
        thread.start()
        turn.wait()
        xtrace.stop()
        turn.wait(), turn.wait()
        xtrace.start()
        turn.wait()
        thread.join()
        """
    trace = record_script(python, source, *options)
    assert trace.trees("-F", "inside", "-N", "threading.Barrier.*", "-H", "threading.*") == [
        "^inside(f)"
    ]
    assert trace.calls("-F", "outside")["f"] == 0


def test_it_is_for_one_process_and_the_children_that_it_then_starts(python):
    source = """
        import os, subprocess, sys, xtrace
        def child(name):
            subprocess.run([sys.executable, "-c", f"def {name}(): pass\\n{name}()"])
        def f(): pass
        def g(): pass
        child("early"), f()
        xtrace.start()
        if not os.fork():
            g()
            xtrace.stop()
            child("stopped"), g()
            os._exit(0)
        os.wait()
        child("started"), f()
        """
    calls = record_script(python, source, "--paused").calls()
    assert [calls[name] for name in ("early", "stopped", "started", "f", "g")] == [0, 0, 1, 1, 1]


@pytest.mark.parametrize("flags, options", [(["-pg"], []), ([], ["-P", "f"])])
def test_from_c(flags, options):
    source = """
        #include <xtrace.h>
        KEEP void f(void) { EFFECT; }
        int main(void) {
            f();
            xtrace_start(); f(); f(); xtrace_stop();
            f();
            xtrace_start(); f();
        }
        """
    program = build("app.c", KEEP + source, f"-I{BUILD}/include", *flags)
    assert record_stopping("--paused", *options, program).tree() == "f f f"


@on_pythons("system", "3.13")
def test_from_c_without_the_interpreter_lock(python):
    source = """
        #include <xtrace.h>
        void start(void) { xtrace_start(); }
        void stop(void) { xtrace_stop(); }
        """
    library = build("switch.c", source, f"-I{BUILD}/include", "-shared")
    script = f"""
        import ctypes
        library = ctypes.CDLL("{library}")
        def f(): pass
        for change in library.stop, library.start, library.stop, library.start:
            change()
            for i in range(2): pass
            f()
        """
    assert record_script(python, script).calls()["f"] == 2
