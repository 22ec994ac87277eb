"""Threads that are blocked when xtrace ctl start or --start-on resumes a recording."""

import contextlib
import time

from harness import XTRACE, Trace, on_pythons, succeed, wait_until, write
from targets import names, running, stacks, wait_until_blocked

MS = 1000000

SERVER = """
    import os, sys, threading
    def idle(): threading.Event().wait()
    class Server:
        def accept(self): return sys.stdin.readline()
        def serve(self):
            print(os.getpid(), flush=True)
            while self.accept():
                print("served", flush=True)
    threading.Thread(target=idle, name="idler", daemon=True).start()
    Server().serve()
    """
SERVING = ["Server.accept", "Server.serve", "<module:__main__>"]


def ctl(*words):
    return succeed(XTRACE, "ctl", *words).stdout.strip()


@contextlib.contextmanager
def server(python, *options, source=SERVER):
    write("server.py", source)
    with running(XTRACE, "record", "--no-libcall", *options, python, "server.py") as recorder:
        wait_until_blocked(recorder.said)
        yield recorder
        recorder.stdin.close()
        assert recorder.wait() == 0


def serve(recorder):
    print(file=recorder.stdin, flush=True)
    recorder.stdout.readline()
    wait_until_blocked(recorder.said)


def open_frames(*words):
    return sorted(names(thread) for thread in stacks(*words)["threads"])


@on_pythons("3.6", "3.10", "system", "3.14", "3.14t")
def test_blocked_threads_have_their_frames_and_their_time(python):
    with server(python, "--paused") as recorder:
        ctl("start")
        time.sleep(0.05)
        threads = {thread["name"] == "idler": thread for thread in stacks()["threads"]}
        assert names(threads[False]) == SERVING
        assert names(threads[True])[:3] == [
            "threading.Condition.wait",
            "threading.Event.wait",
            "idle",
        ]
        assert all(
            frame["began_earlier"] and frame["open_ns"] >= 50 * MS
            for frame in threads[True]["frames"]
        )
        assert open_frames("-d", ctl("snapshot")) == open_frames()
        serve(recorder)
        assert open_frames() == [SERVING, names(threads[True])]

    trace = Trace()
    (accept,) = [row for row in trace.functions() if row["name"] == "Server.accept"]
    assert (accept["calls"], accept["total_ns"] >= 50 * MS) == (1, True)
    assert trace.rows()["idle"]["total_ns"] >= accept["total_ns"]
    assert len({event["thread"] for event in trace.events()}) == 2
    assert trace.report()["complete"]
    for words in "summary", "graph --awaits", "info", "export -o trace.pftrace", "view -o a.html":
        trace.read(*words.split())


def test_a_pause_ends_them_and_frames_that_are_known_are_not_repeated(python):
    with server(python) as recorder:
        ctl("stop")
        serve(recorder)
        for _ in range(2):
            ctl("start")
            ctl("start")
            assert open_frames()[0] == SERVING
            assert len(open_frames()) == 2
            ctl("stop")
            time.sleep(0.2)
    events = Trace().events()
    accepts = [event for event in events if event["name"] == "Server.accept"]
    assert [event["event"] for event in accepts] == ["enter", "exit"] * 3
    assert accepts[4]["time_ns"] - accepts[3]["time_ns"] >= 200 * MS
    assert [event["name"] for event in events].count("idle") == 2


def test_a_window_of_start_on_has_them_until_its_own_end(python):
    source = """
        import os, sys, threading
        def idle(): threading.Event().wait()
        def begin(): pass
        def end(): pass
        threading.Thread(target=idle, daemon=True).start()
        print(os.getpid(), flush=True)
        input(), begin(), print(flush=True)
        input(), end()
        for _ in range(100): begin(), end()
        print(flush=True), sys.stdin.read()
        """
    with server(python, "--start-on=begin", "--stop-on=end", source=source) as recorder:
        serve(recorder)
        wait_until(lambda: "idle" in Trace().rows())
        serve(recorder)
    events = Trace().events()
    idle, begin = ([e["time_ns"] for e in events if e["name"] == n] for n in ("idle", "begin"))
    assert begin[0] < idle[0] < idle[1] <= begin[2]


def test_the_recordings_filters_hold(python):
    with server(python, "--paused", "-F", "Server.*", "-D1"):
        ctl("start")
        assert open_frames() == [["Server.serve"]]


def test_a_forked_worker_that_is_killed_in_its_sleep(python):
    source = """
        import os, signal, sys
        def work(): print(os.getpid(), flush=True); signal.pause()
        child = os.fork() or work()
        sys.stdin.read()
        os.kill(child, signal.SIGKILL)
        os.wait()
        """
    with server(python, "--paused", source=source) as recorder:
        ctl("start")
    assert open_frames("-d", "xtrace.data", "-p", recorder.said) == [["work", "<module:__main__>"]]


def test_keep_last_leaves_those_that_sleep_on(python):
    source = SERVER.replace('print("served"', 'any(0 for _ in range(500000)); print("served"')
    with server(python, "--paused", "--keep-last=3M", source=source) as recorder:
        ctl("start")
        wait_until(lambda: serve(recorder) or "dropped the oldest" in str(Trace().gaps()))
        main, idler = open_frames()
    assert (main, "idle" in idler) == (SERVING, True)
