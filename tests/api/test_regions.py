"""xtrace.region() and xtrace.mark(), and the filters that go with them."""

import forge
import pytest
from api import record_outside, run_script
from harness import BUILD, KEEP, STYLES, Trace, build, on_pythons, record, succeed, xtrace

# A release for each way of hooking, and the oldest.
HOOKED = ("3.6", "3.10", "system", "3.12", "3.14t")


def main_tree(python, source, *words):
    return record_outside(python, source, "--no-libcall", *words).tree("-F", "main")


@on_pythons(*HOOKED)
def test_a_region_that_a_callee_ends_again_and_again(python):
    """Only a function's later calls take the hot path."""
    source = """
        import xtrace
        def f(): pass
        def finish(region): region.__exit__(None, None, None); f()
        def main():
            for _ in range(3):
                region = xtrace.region("r")
                region.__enter__()
                finish(region)
                f()
        main()
        """
    assert main_tree(python, source) == "main(r(finish(f)) f r(finish(f)) f r(finish(f)) f)"


@on_pythons(*HOOKED)
def test_block_and_decorator(python):
    source = """
        import xtrace
        def f(): pass
        @xtrace.region("decorated")
        def g(fail):
            if fail: raise KeyError
        def main():
            with xtrace.region("outer"):
                f()
                xtrace.mark("between")
                with xtrace.region("inner"): g(False)
            try: g(True)
            except KeyError: f()
        main()
        """
    trace = record_outside(python, source)
    assert trace.tree("-F", "main") == (
        "main(outer(f 'between' inner(decorated(g))) decorated(g!) f)"
    )
    assert trace.rows()["outer"]["kind"] == "region"
    assert trace.tree("--own-code", "-F", "inner") == "inner(decorated(g))"
    assert "/* mark: between */" in trace.read("replay")


@on_pythons(*HOOKED)
def test_region_outlives_the_function_that_opens_it(python):
    source = """
        import xtrace
        def f(): pass
        class Timer:
            def __enter__(self): self.region = xtrace.region("r").__enter__()
            def __exit__(self, *error): self.region.__exit__(*error)
        def main():
            with Timer(): f()
            f()
        main()
        """
    assert main_tree(python, source) == "main(Timer.__enter__(r~) >r(f Timer.__exit__) f)"


def test_region_in_a_context_manager_covers_the_block(python):
    source = """
        import contextlib, xtrace
        def f(): pass
        def g(): pass
        @contextlib.contextmanager
        def timed():
            with xtrace.region("r"): yield
        with timed(): f()
        g()
        """
    trace = record_outside(python, source)
    inside = trace.calls("-F", "r")
    assert (inside["r"], inside["f"], inside["g"]) == (1, 1, 0)


@pytest.mark.parametrize(
    "python, hook",
    [("3.6", "frame"), ("system", "frame"), ("system", "profile"), ("3.13", "monitor")],
    indirect=["python"],
)
def test_region_is_suspended_with_its_coroutine(python, hook):
    source = """
        import types, xtrace
        def f(): pass
        def g(): pass
        @types.coroutine
        def pause(): yield
        async def task(name, work):
            with xtrace.region(name):
                await pause()
                work()
        def main():
            tasks = [task("a", f), task("b", g)]
            for each in tasks * 2:
                try: each.send(None)
                except StopIteration: pass
        main()
        """
    assert main_tree(python, source, "--hook", hook) == (
        "main(task(a(pause~)~)~ task(b(pause~)~)~ >task(>a(>pause f)) >task(>b(>pause g)))"
    )


@on_pythons("3.6", "3.13")
def test_decorated_functions_keep_their_kind(python):
    source = """
        import asyncio, inspect, xtrace
        def f(): pass
        @xtrace.region("r")
        def numbers(): return (yield 1)
        @xtrace.region("r")
        async def coroutine():
            await asyncio.sleep(0)
            return 2
        @xtrace.region("r")
        async def stream():
            try: yield (yield 3)
            except KeyError: yield 5
        class Shop:
            @xtrace.region("r")
            @staticmethod
            def static(): return 6
        async def consume():
            items = stream()
            print(await coroutine(), await items.asend(None), await items.asend(4))
            print(await items.athrow(KeyError()), [item async for item in items])
            f()
        for number in numbers(): f()
        loop = asyncio.new_event_loop()
        loop.run_until_complete(consume())
        loop.close()
        print(Shop().static(), numbers.__name__, inspect.isgeneratorfunction(numbers),
              inspect.iscoroutinefunction(coroutine), inspect.isasyncgenfunction(stream))
        """
    expected = "2 3 4\n5 []\n6 numbers True True True\n"
    assert run_script(python, source).stdout == expected
    trace = record_outside(python, source, "--no-libcall")
    assert trace.result.stdout == expected
    inside = trace.calls("-F", "r")
    assert (inside["r"], inside["f"], inside["stream"]) == (4, 0, 1)
    assert not [name for name in inside if "xtrace" in name]


def test_nothing_happens_without_a_recording(python):
    source = """
        import sys, xtrace
        xtrace.start()
        with xtrace.region("r"): xtrace.mark("m")
        xtrace.stop()
        for misuse in lambda: xtrace.region(len), lambda: xtrace.mark(b""):
            try: misuse()
            except TypeError as error: print(error)
        print(xtrace.recording(), "ctypes" in sys.modules)
        """
    assert run_script(python, source).stdout.splitlines() == [
        "xtrace.region() takes a name, not builtin_function_or_method",
        "xtrace.mark() takes a str, not bytes",
        "None False",
    ]


def test_any_text_stays_text(python):
    source = r"""
        import xtrace
        with xtrace.region("\x1b[2J\n\udcff"):
            for text in "", "\x1b[2J\n", "1234567", "a" + "é" * 1000: xtrace.mark(text)
        """
    trace = record_outside(python, source)
    texts = [event["text"] for event in trace.events() if event["event"] == "mark"]
    assert texts == ["", "\x1b[2J\n", "1234567", "a" + "é" * 511]
    assert "\x1b" not in trace.read("replay") + trace.read("report")


def test_marks_cross_chunks(python):
    source = """
        import xtrace
        for i in range(20000): xtrace.mark("number %d" % i)
        """
    events = record_outside(python, source, "--no-libcall").events("-N", "<import>")
    texts = [event["text"] for event in events if event["event"] == "mark"]
    assert texts == [f"number {i}" for i in range(20000)]


@pytest.mark.parametrize("options", [("-F", "r"), ("-N", "f"), ("-D", "2"), ("-t", "1000s")])
def test_filters_mean_the_same_when_recording(python, options):
    source = """
        from xtrace import mark, region
        def f(): mark("in f")
        def main():
            mark("outside")
            with region("r"): f()
        main()
        """
    common = ("-N", "<import>")
    read = record_outside(python, source, "--no-libcall").tree(*common, *options)
    assert "'" in read
    assert record_outside(python, source, "--no-libcall", *common, *options).tree() == read


def test_mark_that_a_kill_cut_short_is_left_out():
    events = [forge.event(forge.CALL, 1, 1), *forge.mark("whole", 2), *forge.mark("cut short", 3)]
    forge.write_trace({"events": forge.chunk(events[:-1], payload=None)})
    assert Trace().tree() == "f('whole')?"


def test_during_takes_threads_and_children(python):
    source = """
        import os, threading, xtrace
        def before(): pass
        def in_thread(): pass
        def in_child(): pass
        def elsewhere(): pass
        def after(): pass
        begun, done = os.pipe(), os.pipe()
        if not os.fork():
            os.read(begun[0], 1)
            elsewhere()
            os.write(done[1], b".")
            os._exit(0)
        for i in range(50000): before()
        with xtrace.region("test[*]"):
            os.write(begun[1], b".")
            os.read(done[0], 1)
            thread = threading.Thread(target=in_thread)
            thread.start()
            thread.join()
            if not os.fork():
                in_child()
                os._exit(0)
            os.wait(), os.wait()
        after()
        """
    trace = record_outside(python, source, "--no-libcall")
    calls = trace.calls("--during", "test[*]", "--own-code")
    assert {name for name, count in calls.items() if count and "." not in name} == {
        "test[*]",
        "in_thread",
        "in_child",
    }
    assert not trace.events("--during", "test[*]")[0].get("inherited")
    result = xtrace("report", "--during", "test*")
    assert (result.returncode, result.stdout) == (2, "")
    assert "no region named 'test*'" in result.stderr


def test_harness_is_hidden_with_the_library_calls_that_it_makes(python):
    source = """
        import json, xtrace
        def test(): json.dumps(1)
        def runner():
            json.loads("1")
            with xtrace.region("r"): test()
        def main(): runner()
        main()
        """
    trace = record_outside(python, source, "--harness", "run*")
    assert trace.tree("-F", "main", "-D", "4") == "main(r(test(json.dumps)))"
    assert trace.tree("-F", "main", "-D", "3", "--all-frames") == "main(runner(json.loads r))"


C_PROGRAM = (
    KEEP
    + """
    #include <setjmp.h>
    #include <xtrace.h>
    static jmp_buf out;
    KEEP void f(void) { EFFECT; }
    KEEP void begin(void) { xtrace_region_begin("r"); EFFECT; }
    KEEP void leave(void) { xtrace_region_begin("left"); longjmp(out, 1); }
    int main(void) {
        begin();
        xtrace_mark("m");
        f();
        xtrace_region_end("r");
        xtrace_region_end("never begun");
        if (!setjmp(out)) leave();
        f();
        return 0;
    }
    """
)


@pytest.mark.parametrize("style", STYLES)
def test_from_c(style):
    program = build("app.c", C_PROGRAM, f"-I{BUILD}/include", *STYLES[style])
    assert record(program).tree() == "main(begin(r~) >r('m' f) leave(left!)! f)"


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", "-O2"),
        ("gcc", "-fno-pic -no-pie -masm=intel"),
        ("clang", "-O2 -fno-pic -no-pie"),
    ],
)
def test_header_needs_no_library_and_no_instrumentation(compiler, flags):
    source = """
        #include <xtrace.h>
        int main() {
            try {
                xtrace_region outer("outer");
                xtrace_mark("m");
                throw 1;
            } catch (int) {}
            xtrace_region last("last");
        }
        """
    program = build("app.cc", source, f"-I{BUILD}/include", *flags.split(), compiler=compiler)
    succeed(program)
    assert record(program).tree() == "outer('m') last"


@pytest.mark.parametrize("flags", ["-x c -std=c89", "-x c++ -std=c++98", "-x c++ -std=c++20"])
def test_header_is_clean(flags):
    warnings = "-Wall -Wextra -Werror -pedantic -fsyntax-only".split()
    for compiler in "gcc", "clang":
        succeed(
            compiler,
            *flags.split(),
            *warnings,
            f"-I{BUILD}/include",
            "-",
            stdin="#include <xtrace.h>\n",
        )


def test_decorated_generators_work_in_an_event_loop(python):
    source = """
        import asyncio, types, xtrace
        @xtrace.region("rows")
        async def rows():
            try: yield 1
            finally: print(await asyncio.sleep(0, "closed"))
        @xtrace.region("step")
        @types.coroutine
        def step(): yield
        kept = rows()
        async def main():
            await step()
            await kept.__anext__()
            await rows().__anext__()
            for i in range(5): await step()
        asyncio.run(main())
        """
    assert run_script(python, source).stdout == "closed\nclosed\n"


@pytest.mark.parametrize("style", ["pg", "cyg"])
def test_a_million_regions_that_never_end(style):
    """A search through them at each call, or at each stray end, would take a quarter of an hour."""
    source = """
        #include <xtrace.h>
        KEEP void leaf(void) { EFFECT; }
        int main(void) {
            xtrace_region_begin("stray");
            xtrace_region_end("stray");
            for (int i = 0; i < 1000000; i++) {
                xtrace_region_begin("leaked");
                leaf();
                xtrace_region_end("stray");
            }
        }
        """
    program = build("app.c", KEEP + source, *STYLES[style], f"-I{BUILD}/include")
    assert record(program).calls() == {"main": 1, "stray": 1, "leaked": 10**6, "leaf": 10**6}


def test_region_that_was_ended_in_vain_can_still_begin_and_end(python):
    source = """
        from xtrace import region
        def f(): pass
        def main():
            with region("b"): pass
            with region("a"):
                region("b").__exit__()
                with region("b"), region("c"):
                    region("never").__exit__()
                    f()
                f()
            f()
        main()
        """
    assert main_tree(python, source) == "main(b a(b(c(f)) f) f)"
