"""xtrace stacks -d, which finds the frames that are open at the end of a trace."""

import time

from harness import KEEP, XTRACE, Trace, build, on_pythons, record_default, succeed, write, xtrace
from stories import MS, call, tell
from targets import by_name, names, running, stacks, stacks_when


def test_times_at_a_moment():
    tell([call("main", 2 * MS, call("load", 5 * MS), call("save", 4 * MS))])
    (start,) = [
        e["time_ns"] for e in Trace().events() if (e["event"], e["name"]) == ("enter", "save")
    ]
    (thread,) = stacks(f"--at={start + MS}ns")["threads"]
    opened = [(frame["name"], frame["open_ns"]) for frame in thread["frames"]]
    assert opened == [("save", MS), ("main", start + MS)]
    assert stacks()["threads"] == []
    assert "No frame was open" in succeed(XTRACE, "stacks").stdout
    late = succeed(XTRACE, "stacks", "--at=1s")
    assert "lasts only 11.000 ms" in late.stderr and "into the run" not in late.stdout


@on_pythons("3.8", "system", "3.14")
def test_a_crash_is_explained(python):
    source = """
        import ctypes, threading, time
        def idle(): started.set(); time.sleep(1000)
        def parse():
            ctypes.string_at(0)
        def main():
            time.sleep(0.05)
            parse()
        started = threading.Event()
        threading.Thread(target=idle, name="idler").start()
        started.wait()
        main()
        """
    record_default(python, source, "--call-sites", status=-11)
    found = stacks()
    main, idler = found["threads"]
    frames = by_name(main["frames"])
    assert (found["signal"], found["exit_status"]) == (11, None)
    assert names(main, "python") == [
        "ctypes.string_at",
        "parse",
        "main",
        "<module:__main__>",
    ]
    assert (frames["parse"]["line"], frames["main"]["line"]) == (4, 7)
    assert frames["main"]["open_ns"] >= frames["parse"]["open_ns"] + 50 * MS
    assert (idler["name"], names(idler, "python")[0]) == ("idler", "idle")
    assert "killed by signal 11" in succeed(XTRACE, "stacks").stdout


def test_a_native_crash_in_a_child_after_exec():
    source = (
        KEEP
        + """
        KEEP void fail(void) { abort(); }
        KEEP void again(char *path) { execl(path, path, "child", 0); }
        int main(int count, char **words) {
            count > 1 ? fail() : fork() ? wait(0) : again(*words);
            return 0;
        }
        """
    )
    assert xtrace("record", build("app.c", source, "-pg")).returncode == 0
    (thread,) = stacks()["threads"]
    assert names(thread) == ["fail", "main"]
    assert stacks("-d", "xtrace.data", "-p", thread["pid"])["threads"] == [thread]
    assert stacks("-d", "xtrace.data", "-p", Trace().info()["processes"][0]["pid"])["threads"] == []


@on_pythons("3.8", "3.14")
def test_an_uncaught_exception_is_followed_to_its_source(python):
    source = """
        import contextlib
        @contextlib.contextmanager
        def managed(): yield
        class Guard:
            def __enter__(self): pass
            def __exit__(self, *error): pass
        def harmless(): raise KeyError
        def parse(): raise ValueError
        def main():
            try: harmless()
            except KeyError: pass
            with Guard(), managed(): parse()
        main()
        """
    record_default(python, source, status=1)
    (thread,) = stacks()["threads"]
    assert (thread["state"], names(thread)) == ("raised", ["parse", "main", "<module:__main__>"])
    record_default(python, "import sys; sys.exit(0)")
    assert stacks()["threads"] == []


@on_pythons("system", "3.14")
def test_a_live_trace_has_its_tasks_and_its_times_go_on(python):
    source = """
        import asyncio, sys
        async def leaf():
            await asyncio.sleep(0.05)
            await asyncio.sleep(1000)
        async def child(): await leaf()
        async def main():
            await asyncio.create_task(asyncio.sleep(0))
            task = asyncio.create_task(child(), name="child")
            await asyncio.sleep(0)
            await asyncio.sleep(0.06)
            print("ready", flush=True)
            sys.stdin.read()
        asyncio.run(main())
        """
    with running(XTRACE, "record", f"--python={python}", write("app.py", source)):
        first = stacks_when(lambda found: "read" in names(found["threads"][0])[0])
        time.sleep(0.1)
        second = stacks()
    (thread,) = second["threads"]
    assert (thread["state"], thread["lacks"]) == ("live", None)
    assert thread["frames"][0]["open_ns"] >= first["threads"][0]["frames"][0]["open_ns"] + 99 * MS

    running_task, waiting = second["tasks"]
    assert (running_task["tid"], names(running_task, "python")) == (thread["tid"], ["main"])
    assert names(waiting) == ["asyncio.tasks.sleep", "leaf", "child"]
    sleep, leaf, _ = waiting["frames"]
    assert leaf["open_ns"] >= sleep["open_ns"] + 49 * MS
    assert not leaf["began_earlier"]
