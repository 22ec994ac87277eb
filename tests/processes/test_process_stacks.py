"""xtrace stacks -p, which reads a running process from outside."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from attaching import children_of
from harness import (
    BRANCH_PROTECTION,
    KEEP,
    XTRACE,
    as_nobody,
    as_root,
    build,
    on_pythons,
    run,
    since,
    succeed,
    wait_until,
    write,
)
from namespaces import AS_PROCESS_1
from targets import child_of, names, running, stacks, stacks_when, wait_until_blocked

READABLE = [*since("3.6"), "3.14.0", "conda"]
THREADING = [f"threading.Thread.{name}" for name in ("run", "_bootstrap_inner", "_bootstrap")]


def places(stack, script):
    """The script's frames, each with the word in the comment on its line."""
    lines = script.read_text().split("\n")
    return " ".join(
        frame["name"] + ":" + lines[frame["line"] - 1].partition("# ")[2]
        for frame in stack["frames"]
        if frame["file"] == str(script)
    )


def read_blocked(*command, options=()):
    with running(*command) as process:
        wait_until_blocked(process.pid)
        return stacks("-p", process.pid, *options)


SERVER = """
    import asyncio, sys, threading

    class Account:
        def transfer(self, first, second):
            with first:
                barrier.wait()
                second.acquire()  # deadlock

    async def leaf(event):
        await event.wait()  # event

    async def items(event):
        await leaf(event)  # leaf
        yield

    async def consume(event):
        async for _ in items(event):  # items
            pass

    async def watch(tasks):
        await asyncio.wait(tasks)  # wait

    async def done():
        pass

    async def block():
        fresh = asyncio.ensure_future(done())
        print("ready", flush=True)
        PADDING
        sys.stdin.read()  # read

    async def main():
        event = asyncio.Event()
        finished = asyncio.ensure_future(done())
        await finished
        consumer = asyncio.ensure_future(consume(event))
        python_task = asyncio.tasks._PyTask(leaf(event))
        watcher = asyncio.ensure_future(watch([consumer]))
        blocker = asyncio.ensure_future(block())
        await asyncio.gather(watcher, blocker)  # gather

    a, b, barrier = threading.Lock(), threading.Lock(), threading.Barrier(2)
    threading.Thread(target=Account().transfer, args=(a, b), name="zw\\xf6lf").start()
    threading.Thread(target=Account().transfer, args=(b, a), name="\\u4e8c\\U0001f600").start()
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    loop.run_until_complete(main())  # loop
    """.replace("PADDING", "x = [" + "fresh, " * 200 + "]" + "\n" * 300)


@on_pythons(*READABLE)
def test_threads_and_tasks(python):
    script = write("server.py", SERVER)
    found = read_blocked(python, script)
    assert found["python"].startswith("{}.{}.{}".format(*python.version))
    assert found["lacks"] == []
    assert [thread["lacks"] for thread in found["threads"]] == [None] * 3

    main, *others = found["threads"]
    assert (main["name"], main["tid"], main["state"]) == ("MainThread", found["pid"], "blocked")
    assert places(main, script) == "block:read <module:__main__>:loop"
    assert "read" in names(main, "native")[0]
    assert {thread["name"] for thread in others} == {"zw\xf6lf", "\u4e8c\U0001f600"}
    for thread in others:
        assert places(thread, script) == "Account.transfer:deadlock"
        assert names(thread) == [*names(thread, "native"), "Account.transfer", *THREADING]

    tasks = [places(task, script) for task in found["tasks"]]
    assert {
        place: (task["state"], task["tid"], sorted(tasks[other["id"]] for other in task["awaits"]))
        for place, task in zip(tasks, found["tasks"])
    } == {
        "block:read": ("running", main["tid"], []),
        "main:gather": ("waiting", None, ["block:read", "watch:wait"]),
        "watch:wait": ("waiting", None, ["leaf:event items:leaf consume:items"]),
        "leaf:event items:leaf consume:items": ("waiting", None, []),
        "leaf:event": ("waiting", None, []),
        "done:": ("ready", None, []),
    }
    if python.version >= (3, 8):
        assert found["tasks"][tasks.index("main:gather")]["name"] == "Task-1"


@on_pythons("system", "3.13", "3.14t", "3.15")
def test_task_group_and_a_loop_that_has_changed_threads(python):
    source = """
        import asyncio, threading
        async def main():
            async with asyncio.TaskGroup() as group:
                for number in range(8):
                    group.create_task(asyncio.sleep(1000), name=f"child-{number}")
                print("ready", flush=True)
        loop = asyncio.new_event_loop()
        kept = []
        maker = threading.Thread(target=lambda: kept.append(loop.create_task(main(), name="top")))
        maker.start()
        maker.join()
        loop.run_forever()
        """
    with running(python, write("group.py", source)) as process:
        wait_until_blocked(process.pid)
        text = succeed(XTRACE, "stacks", "-p", process.pid).stdout
    children = "child-0, child-1, child-2, child-3, child-4 and 3 more"
    assert f"Task top: waiting for {children}\n" in text
    assert f"Tasks {children}: waiting\n    asyncio.tasks.sleep " in text


LIBRARY = (
    KEEP
    + """
    volatile int spinning = 1;
    KEEP void spin(void) { puts("ready"); fflush(0); while (spinning); }
    KEEP void call_back(void (*function)(void)) { function(); EFFECT; }
    """
)


@on_pythons("3.6", "3.10", "system", "3.12", "3.14t", "3.15")
def test_thread_that_holds_the_gil_in_c(python):
    source = """
        import ctypes, sys
        library = ctypes.PyDLL(sys.argv[1])
        def inner():
            library.spin()  # spin
        def outer():
            library.call_back(ctypes.CFUNCTYPE(None)(inner))  # call
        outer()  # outer
        """
    script = write("spin.py", source)
    library = build("spin.c", "#include <stdio.h>\n" + LIBRARY, "-shared", "-O2")
    with running(python, script, library) as process:
        found = stacks_when(
            lambda found: names(found["threads"][0])[0] == "spin", "-p", process.pid
        )
        (unstopped,) = stacks("-p", process.pid, "--no-stop")["threads"]
        (whole,) = stacks("-p", process.pid, "--all-frames")["threads"]
    (thread,) = found["threads"]
    assert (thread["state"], thread["lacks"]) == ("running", None)
    assert places(thread, script) == "inner:spin outer:call <module:__main__>:outer"
    ours = ("spin", "inner", "call_back", "outer")
    assert tuple(name for name in names(thread) if name in ours) == ours
    assert (Path(thread["frames"][0]["file"]).name, thread["frames"][0]["line"]) == ("spin.c", 6)
    assert names(thread)[-1] == "<module:__main__>"
    assert any("libc_start" in name for name in names(whole))
    assert names(unstopped) == names(thread, "python")
    assert "--no-stop" in unstopped["lacks"]


NESTED = (
    KEEP
    + """
    #include <signal.h>
    #include <stdio.h>
    #include <unistd.h>
    KEEP void soil(int depth) { if (depth) soil(depth - 1); EFFECT; }
    KEEP void wait_here(int size) {
        char room[size], more[500];
        read(0, room, 1); read(0, more, 1);
    }
    KEEP void handler(int number) {
        puts("ready"); fflush(0); soil(100); wait_here(300 + number); EFFECT;
    }
    KEEP void outer(void) { raise(SIGUSR1); EFFECT; }
    int main(void) { signal(SIGUSR1, handler); outer(); EFFECT; }
    """
)


def own_names(thread):
    return [name for name in names(thread) if name in re.findall(r"(\w+)\(\w+[ \w]*\) {", NESTED)]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    "flags", ["-O0", "-O2", "-O2 -static", "-O1 -fno-asynchronous-unwind-tables"]
)
def test_native_program_in_a_signal_handler(compiler, flags):
    found = read_blocked(build("nested.c", NESTED, *flags.split(), compiler=compiler))
    (thread,) = found["threads"]
    assert (found["python"], found["tasks"], thread["lacks"]) == (None, [], None)
    assert own_names(thread) == ["wait_here", "handler", "outer", "main"]


@pytest.mark.parametrize("flags, options", [(["-pg"], []), (["-O2"], ["-P", "*"])])
def test_native_program_that_is_being_traced(flags, options):
    with running(XTRACE, "record", *options, build("nested.c", NESTED, *flags)) as recorder:
        (program,) = (
            pid
            for pid in children_of(recorder.pid)
            if Path(f"/proc/{pid}/comm").read_text() == "nested\n"
        )
        wait_until_blocked(program)
        (thread,) = stacks("-p", program)["threads"]
    assert own_names(thread) == ["wait_here", "handler", "outer", "main"]
    assert thread["lacks"] is None
    assert not any("libmcount" in frame["file"] for frame in thread["frames"])


def test_a_thread_that_is_blocked_in_a_function_without_a_frame():
    source = """
        #include <stdio.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        KEEP long wait_here(void) { char byte; return syscall(SYS_read, 0, &byte, 1) - 1; }
        KEEP long outer(void) { return 2 * wait_here(); }
        int main(void) { puts("ready"), fflush(0); return 3 * outer(); }
        """
    found = read_blocked(build("leaf.c", KEEP + source, "-O2", BRANCH_PROTECTION))
    (thread,) = found["threads"]
    assert (names(thread)[:4], thread["lacks"]) == (["syscall", "wait_here", "outer", "main"], None)


DEEP = """
    import os, sys
    def down(depth):
        if depth:
            return down(depth - 1)
        print(os.getpid(), flush=True)
        sys.stdin.read()
    sys.setrecursionlimit(5000)
    down(3000)
    """


@on_pythons("3.8", "system", "3.14")
def test_python_that_is_being_traced(python):
    with running(XTRACE, "record", f"--python={python}", write("deep.py", DEEP)) as recorder:
        wait_until_blocked(recorder.said)
        (thread,) = stacks("-p", recorder.said)["threads"]
        text = succeed(XTRACE, "stacks", "-p", recorder.said).stdout
    assert names(thread) == [*names(thread, "native"), *["down"] * 3001, "<module:__main__>"]
    assert thread["lacks"] is None
    assert "... 2998 more of the same" in text


def test_blocked_calls_are_not_woken():
    source = """
        #include <pthread.h>
        #include <stdio.h>
        #include <sys/epoll.h>
        #include <unistd.h>
        static char data[1 << 20];
        void *fill(void *pipe) { printf("%zd\\n", write(((int *)pipe)[1], data, sizeof(data))); }
        int main(void) {
            int ends[2];
            pthread_t thread;
            pipe(ends);
            pthread_create(&thread, 0, fill, ends);
            puts("ready");
            fflush(0);
            return epoll_wait(epoll_create(1), (void *)data, 1, 1000000);
        }
        """
    with running(build("blocked.c", source)) as process:
        wait_until_blocked(process.pid)
        paths = sorted(Path(f"/proc/{process.pid}/task").glob("*/status"))
        before = [re.findall(".*ctxt_switches.*", path.read_text()) for path in paths]
        main, filler = stacks("-p", process.pid)["threads"]
        assert [re.findall(".*ctxt_switches.*", path.read_text()) for path in paths] == before
    assert "main" in names(main)
    assert "fill" in names(filler)


def test_a_write_that_runs_and_sleeps_by_turns_is_not_cut_short():
    source = """
        #include <stdio.h>
        #include <sys/mman.h>
        #include <unistd.h>
        int main(void) {
            static char room[1 << 16];
            size_t size = 1ul << 30;
            char *data = mmap(0, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            int ends[2];
            pipe(ends);
            if (!fork())
                for (read(ends[0], room, 1), write(1, "ready\\n", 6);;)
                    read(ends[0], room, sizeof(room)), usleep(1);
            return write(ends[1], data, size) != size;
        }
        """
    with running(build("writer.c", source, "-s")) as process:
        for _ in range(5):
            run(XTRACE, "stacks", "-p", process.pid)
        assert not process.poll()


def test_a_busy_program_sees_no_interruption_and_loses_no_signal():
    source = """
        #include <signal.h>
        #include <stdio.h>
        #include <sys/epoll.h>
        volatile long handled;
        void count(int number) { handled++; }
        int main(void) {
            struct epoll_event event = { EPOLLIN };
            int poller = epoll_create(1), result;
            long sent = 0;
            signal(SIGUSR1, count);
            epoll_ctl(poller, EPOLL_CTL_ADD, 0, &event);
            puts("ready");
            fflush(0);
            while (!(result = epoll_wait(poller, &event, 1, 1)))
                for (int i = 0; i < 300; i++, sent++)
                    raise(SIGUSR1);
            printf("%d %ld\\n", result, sent - handled);
        }
        """
    with running(build("busy.c", source, "-s")) as process:
        for _ in range(10):
            stacks("-p", process.pid)
        assert process.communicate("\n")[0] == "1 0\n"


@on_pythons("3.8", "3.14")
def test_other_mount_and_pid_namespaces(python):
    if run(*AS_PROCESS_1, "true").returncode:
        pytest.skip("PID namespaces cannot be made here")
    library = build(
        "wait.c", 'void wait_here(void) { write(1, "ready\\n", 6); pause(); }', "-shared"
    )
    source = """
        import ctypes, threading
        def work(): ctypes.CDLL("private/wait.so").wait_here()
        threading.Thread(target=work, name="worker").start()
        """
    os.mkdir("private")
    script = f'mount -t tmpfs none private && mv {library} private && exec "$@"'
    with running(*AS_PROCESS_1, "sh", "-c", script, "sh", python, write("a.py", source)) as process:
        pid = child_of(process.pid)
        wait_until_blocked(pid)
        main, worker = stacks("-p", pid)["threads"]
    assert (main["name"], main["tid"], main["inner_tid"]) == ("MainThread", pid, 1)
    assert worker["name"] == "worker"
    assert [name for name in names(worker) if name in ("wait_here", "work")] == [
        "wait_here",
        "work",
    ]


@on_pythons("3.9")
def test_libpython_that_has_been_replaced_on_disk(python):
    (name,) = python.library.parent.glob("libpython3*.so.1.0")
    copy = shutil.copy(name, ".")
    user = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    with running(*user, "env", f"LD_PRELOAD={copy}", python, write("deep.py", DEEP)) as process:
        wait_until_blocked(process.pid)
        os.replace(shutil.copy(XTRACE, "other"), copy)
        (thread,) = stacks("-p", process.pid, before=user)["threads"]
    assert names(thread, "python") == [*["down"] * 3001, "<module:__main__>"]
    assert thread["lacks"] is None


@on_pythons("3.14")
def test_subinterpreter(python):
    source = """
        from concurrent import interpreters
        idle = interpreters.create()
        def outer():
            interpreters.create().exec("def inner(): print(1, flush=True); input()\\ninner()")
        outer()
        """
    (thread,) = read_blocked(python, write("sub.py", source))["threads"]
    assert [name for name in names(thread) if name in ("inner", "outer")] == ["inner", "outer"]


@on_pythons("2.7")
def test_unknown_release_has_native_frames(python):
    with running(python, "-uc", "print(1); raw_input()") as process:
        wait_until_blocked(process.pid)
        result = succeed(XTRACE, "stacks", "-p", process.pid)
    assert "Py_Main" in result.stdout
    assert "there are no Python frames, as Python 2.7" in result.stderr


def test_main_thread_that_has_ended_and_a_stopped_process():
    source = """
        #include <pthread.h>
        void *linger(void *main) {
            pthread_join((pthread_t)main, 0); write(1, "ready\\n", 6); pause();
        }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, 0, linger, (void *)pthread_self());
            pthread_exit(0);
        }
        """
    with running(build("linger.c", source)) as process:
        process.send_signal(signal.SIGSTOP)
        stacks_when(
            lambda found: [t["state"] for t in found["threads"]] == ["stopped"], "-p", process.pid
        )
        (thread,) = stacks("-p", process.pid)["threads"]
    assert (thread["state"], "linger" in names(thread)) == ("stopped", True)


@on_pythons("3.8")
@pytest.mark.parametrize("damage", ["id(frame)", "8", "id(sys.modules)"])
def test_frames_that_go_round_or_nowhere(python, damage):
    source = f"""
        import ctypes, sys, threading
        def broken():
            frame = sys._getframe()
            threading.current_thread().name = "\\x1b[2J"
            ctypes.c_size_t.from_address(id(frame) + 24).value = {damage}
            print("ready", flush=True)
            sys.stdin.read()
        broken()
        """
    with running(python, write("broken.py", source)) as process:
        wait_until_blocked(process.pid)
        text = succeed(XTRACE, "stacks", "-p", process.pid).stdout
    assert "    broken " in text
    assert "some of its Python frames cannot be read" in text
    assert "\x1b" not in text


def test_a_debugger_costs_only_the_native_frames_of_running_threads():
    source = """
        import ctypes, os, sys
        def spin():
            while True: pass
        child = os.fork()
        if not child:
            spin()
        ctypes.CDLL(None).ptrace(0x4206, child, None, None)  # PTRACE_SEIZE
        print(child, flush=True)
        sys.stdin.read()
        """
    with running("/usr/bin/python3", write("debugger.py", source)) as debugger:
        found = stacks_when(lambda found: "spin" in names(found["threads"][0]), "-p", debugger.said)
    assert (
        f"a debugger has process {debugger.said} (python3, pid {debugger.pid})"
        in found["threads"][0]["lacks"]
    )


def refusal(*words, before=()):
    result = run(*before, XTRACE, "stacks", *words)
    assert (result.returncode, result.stdout) == (2, "")
    return result.stderr


def test_refusals():
    source = (
        "import threading as t; t.Thread(target=lambda: input(f'{t.get_native_id()}\\n')).start()"
    )
    with running("/usr/bin/python3", "-c", source) as process:
        assert f"is a thread of process {process.pid}" in refusal("-p", process.said)
        assert "--at is for a trace" in refusal("-p", process.pid, "--at=1s")
        assert "give a process with -p" in refusal(process.pid)
    with subprocess.Popen(["true"]) as zombie:
        wait_until(lambda: "State:\tZ" in Path(f"/proc/{zombie.pid}/status").read_text())
        assert "has ended" in refusal("-p", zombie.pid)
    assert "there is no process 2000000000" in refusal("-p", 2000000000)


@as_root
def test_another_users_process_needs_a_capability():
    with running(*as_nobody(), "sh", "-c", "echo ready; read line") as process:
        message = refusal("-p", process.pid, before=["setpriv", "--bounding-set=-sys_ptrace"])
        assert stacks("-p", process.pid)["threads"][0]["name"] == "sh"
    assert "belongs to another user" in message
    assert "SYS_PTRACE" in message
