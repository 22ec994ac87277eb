"""record --waits, on real programs: each kind of wait has its reason and its waker."""

import json
import os
from pathlib import Path

import pytest
from harness import (
    KEEP,
    XTRACE,
    Trace,
    build,
    on_pythons,
    record,
    record_default,
    run,
    since,
    succeed,
    write,
)

MODES = pytest.mark.parametrize("mode", [[], ["--no-switches"]], ids=["switches", "cpu-times"])

# Each wait_for_REASON() blocks, and then another thread or process lets it go on.
PROGRAM = """
    import os, queue, socket, subprocess, sys, threading, time, select, multiprocessing
    MAIN = os.getpid()
    def state():
        with open("/proc/%d/status" % MAIN) as file:
            return [line for line in file if line.startswith(("State", "voluntary"))]
    def until_asleep():
        before = None
        while before != state() or "sleeping" not in before[0]:
            before = state()
            time.sleep(0.02)
    def waker(action): until_asleep(); action()
    def in_thread(wait, action):
        thread = threading.Thread(target=waker, args=[action])
        thread.start(); wait(); thread.join()
    def in_child(wait, action):
        pid = os.fork()
        if not pid: waker(action); os._exit(0)
        wait(); os.waitpid(pid, 0)

    lock, taken, event = threading.Lock(), threading.Event(), threading.Event()
    def holder():
        with lock: taken.set(); waker(int)
    def wait_for_lock(): lock.acquire()
    thread = threading.Thread(target=holder); thread.start(); taken.wait()
    wait_for_lock(); thread.join()

    def wait_for_condition(): event.wait()
    in_thread(wait_for_condition, event.set)
    for kind in (queue.Queue, getattr(queue, "SimpleQueue", queue.Queue)):
        items = kind()
        def wait_for_queue(): items.get()
        in_thread(wait_for_queue, lambda: items.put(1))
    thread = threading.Thread(target=waker, args=[int]); thread.start()
    def wait_for_thread(): thread.join()
    wait_for_thread()

    reader, writer = os.pipe()
    def wait_for_pipe(): os.read(reader, 1)
    in_child(wait_for_pipe, lambda: os.write(writer, b"x"))
    def wait_for_pipe(): select.select([reader], [], [])
    in_child(wait_for_pipe, lambda: os.write(writer, b"x"))
    near, far = socket.socketpair()
    def wait_for_socket(): near.recv(1)
    in_child(wait_for_socket, lambda: far.send(b"x"))
    server = socket.socket(); server.bind(("127.0.0.1", 0)); server.listen()
    client = socket.create_connection(server.getsockname()); near, _ = server.accept()
    in_child(wait_for_socket, lambda: client.send(b"x"))
    semaphore = multiprocessing.get_context("fork").Semaphore(0)
    def wait_for_semaphore(): semaphore.acquire()
    in_child(wait_for_semaphore, semaphore.release)
    def wait_for_process(): os.wait()
    if not os.fork(): waker(int); os._exit(0)
    wait_for_process()
    def wait_for_sleep(): time.sleep(0.01)
    wait_for_sleep()
    """


def waits_in(trace, prefix):
    """For each call of a function with that prefix: the rest of its name, and its longest wait."""
    found, calls = [], {}
    for event in trace.events():
        if event["event"] == "enter" and event["name"].startswith(prefix):
            calls[event["tid"]] = []
        elif event["event"] == "wait" and event["reason"] not in ("gil", "preempted", "tracer"):
            calls.get(event["tid"], []).append(event)
        elif event["event"] == "exit" and event["name"].startswith(prefix):
            longest = max(calls.pop(event["tid"]), key=lambda wait: wait["duration_ns"])
            found.append((event["name"].removeprefix(prefix), longest))
    return found


def check_wakers(trace, count):
    found = waits_in(trace, "wait_for_")
    assert len(found) == count
    assert [wait["reason"] for _, wait in found] == [name for name, _ in found]
    wakers = [e["tid"] for e in trace.events() if e["event"] == "enter" and e["name"] == "waker"]
    assert [wait["waker_tid"] for name, wait in found if name != "sleep"] == wakers


def check_model_runs(trace):
    answer = json.loads(trace.read("whatif", "--format=json"))
    assert 0 < answer["baseline_ns"] <= answer["measured_ns"]
    assert not [text for text in answer["warnings"] if "contradict" in text]
    return answer


@on_pythons(*since("3.6"))
def test_each_wait_of_python_has_its_reason_and_waker(python):
    trace = record_default(python, PROGRAM, "--waits")
    check_wakers(trace, 12)
    check_model_runs(trace)
    holders = json.loads(trace.read("waits", "--format=json"))["holders"]
    assert "holder" in [row["name"] for row in holders if row["held"] == "lock"]


def test_cpu_times_find_the_same_waits_as_switches(python):
    trace = record_default(python, PROGRAM, "--waits", "--no-switches", "--no-libcall")
    check_wakers(trace, 12)
    assert not any(
        t["switches"] for t in json.loads(trace.read("waits", "--format=json"))["threads"]
    )


NATIVE = r"""
    #include <pthread.h>
    #include <semaphore.h>
    #include <stdio.h>
    #include <string.h>
    #include <unistd.h>
    #define PLAIN __attribute__((no_instrument_function))
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, guard = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    pthread_barrier_t barrier;
    sem_t semaphore;
    pthread_t thread;
    volatile int stage;
    int ends[2];
    PLAIN void until_asleep(void) {
        for (int times = 0; times < 3; usleep(10000)) {
            char text[512] = "";
            FILE *file = fopen("/proc/self/stat", "r");
            fgets(text, sizeof(text), file); fclose(file);
            times = strstr(text, ") S") ? times + 1 : 0;
        }
    }
    KEEP void *waker(void *which) {
        if (which == &mutex) pthread_mutex_lock(&mutex);
        stage = 1;
        until_asleep();
        if (which == &mutex) pthread_mutex_unlock(&mutex);
        if (which == &condition) pthread_cond_signal(&condition);
        if (which == &barrier) pthread_barrier_wait(&barrier);
        if (which == &semaphore) sem_post(&semaphore);
        if (which == ends) { FILE *out = fdopen(ends[1], "w"); fputs("x", out); fflush(out); }
        return 0;
    }
    KEEP void wait_for_lock(void) { pthread_mutex_lock(&mutex); }
    KEEP void wait_for_condition(int is_barrier) {
        if (is_barrier) { pthread_barrier_wait(&barrier); return; }
        pthread_mutex_lock(&guard); pthread_cond_wait(&condition, &guard);
    }
    KEEP void wait_for_semaphore(void) { sem_wait(&semaphore); }
    KEEP void wait_for_pipe(void) { fgetc(fdopen(ends[0], "r")); }
    KEEP void wait_for_thread(void) { pthread_join(thread, 0); }
    PLAIN void start(void *which) {
        stage = 0; pthread_create(&thread, 0, waker, which); while (!stage);
    }
    int main(void) {
        pthread_barrier_init(&barrier, 0, 2); sem_init(&semaphore, 0, 0); pipe(ends);
        start(&mutex); wait_for_lock();
        start(&condition); wait_for_condition(0);
        start(&barrier); wait_for_condition(1);
        start(&semaphore); wait_for_semaphore();
        start(ends); wait_for_pipe();
        start(0); wait_for_thread();
        return 0;
    }
    """


@MODES
def test_each_wait_of_c_has_its_reason_and_waker(mode):
    trace = record("--waits", *mode, build("native.c", KEEP + NATIVE, "-pg"))
    check_wakers(trace, 6)
    check_model_runs(trace)


@on_pythons("3.6", "3.9", "system", "3.13", "3.15")
@MODES
def test_the_gil_has_a_holder(python, mode):
    source = """
        import threading
        turn = 0
        def take_turns(own):
            global turn
            while turn < 20:
                if turn % 2 == own: turn += 1
        def first(): take_turns(0)
        def second(): take_turns(1)
        threads = [threading.Thread(target=function) for function in (first, second)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        """
    trace = record_default(python, source, "--waits", *mode)
    events = trace.events("-F", "take_turns")
    tids = {event["tid"] for event in events}
    pairs = {(e["tid"], e.get("waker_tid")) for e in events if e.get("reason") == "gil"}
    assert {(a, b) for a in tids for b in tids - {a}} <= pairs and len(tids) == 2
    holders = json.loads(trace.read("waits", "--format=json"))["holders"]
    assert {"first", "second"} <= {row["name"] for row in holders if row["held"] == "gil"}


def test_the_critical_path_crosses_processes(python):
    source = """
        import multiprocessing, subprocess, sys, time
        def in_worker(_): subprocess.run([sys.executable, __file__, "child"])
        def in_child(): time.sleep(0.5)
        if sys.argv[1:]: in_child()
        else:
            with multiprocessing.Pool(2) as pool: pool.map(in_worker, [0])
        """
    trace = record_default(python, source, "--waits")
    path = json.loads(trace.read("waits", "--critical-path", "--format=json"))["critical_path"]
    assert ["in_child", "time.sleep"] in [step["stack"][-2:] for step in path]
    assert path[0]["start_ns"] == 0
    check_model_runs(trace)


@on_pythons("3.8", "system", "3.14", "3.14t")
def test_the_model_runs_through_the_standard_librarys_ways_to_wait(python):
    source = """
        import asyncio, concurrent.futures as futures, queue, threading, time
        async def echo(reader, writer):
            writer.write(await reader.readline()); await writer.drain(); writer.close()
        async def ask(port, answers):
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            writer.write(b"x\\n"); await answers.put(await reader.read())
        async def tick():
            while True: await asyncio.sleep(0.001)
        async def main():
            ticker, answers = asyncio.ensure_future(tick()), asyncio.Queue()
            port = (await asyncio.start_server(echo, "127.0.0.1", 0)).sockets[0].getsockname()[1]
            await asyncio.gather(*(ask(port, answers) for _ in range(5)), answers.get())
            await asyncio.get_running_loop().run_in_executor(None, time.sleep, 0.01)
        def worker(items, barrier):
            barrier.wait()
            while items.get(): items.task_done()
        if __name__ == "__main__":
            with futures.ProcessPoolExecutor(2) as pool: list(pool.map(abs, range(20)))
            asyncio.run(main())
            items, barrier = queue.Queue(2), threading.Barrier(3)
            for _ in range(3):
                threading.Thread(target=worker, args=[items, barrier], daemon=True).start()
            for _ in range(100): items.put(1)
            items.join()
        """
    trace = record_default(python, source, "--waits")
    assert check_model_runs(trace)["functions"]
    region = json.loads(trace.read("whatif", "--region=ask", "--format=json"))
    assert region["count"] == 5
    assert not [text for text in region["warnings"] if "contradict" in text]


@on_pythons(*since("3.7"))
@pytest.mark.parametrize("hook", [[], ["--hook=frame"]], ids=["default", "frame"])
def test_a_loop_that_waits_for_its_timer_is_asleep(python, hook):
    source = """
        import asyncio
        def wait_for_sleep(loop): loop.run_until_complete(asyncio.sleep(0.5))
        wait_for_sleep(asyncio.new_event_loop())
        """
    write("script.py", source)
    succeed(XTRACE, "record", "--waits", "--no-libcall", *hook, python, "script.py")
    assert [wait["reason"] for _, wait in waits_in(Trace(), "wait_for_")] == ["sleep"]


def test_a_wait_is_followed_through_a_fork_server(python):
    source = """
        import multiprocessing, time
        def in_child(): time.sleep(0.5)
        if __name__ == "__main__":
            child = multiprocessing.get_context("forkserver").Process(target=in_child)
            child.start(); child.join()
        """
    trace = record_default(python, source, "--waits")
    path = json.loads(trace.read("waits", "--critical-path", "--format=json"))["critical_path"]
    assert any(step["name"] == "time.sleep" for step in path)


def test_switches_need_no_privilege(python):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("this kernel keeps perf_event_open from unprivileged users")
    drop = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []
    result = run(*drop, XTRACE, "record", "--waits", python, "-c", "import time; time.sleep(0.01)")
    assert result.returncode == 0, result.stderr
    (thread,) = json.loads(Trace().read("waits", "--format=json"))["threads"]
    assert thread["switches"] and thread["sleep_ns"] > 0


def test_nothing_is_wrapped_without_the_option():
    source = """
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <pthread.h>
        #include <stdio.h>
        int main(void) { Dl_info in; dladdr(pthread_mutex_lock, &in); puts(in.dli_fname); }
        """
    program = build("where.c", source, "-pg", "-ldl")
    assert "libmcount" not in record(program).result.stdout
    assert "libmcount" in record("--waits", program).result.stdout


def test_cancellation_and_errno_pass_through_the_wrappers():
    source = """
        #include <errno.h>
        #include <pthread.h>
        #include <stdio.h>
        #include <unistd.h>
        int ends[2];
        struct Guard { ~Guard() { puts("unwound"); } };
        void *stuck(void *) { Guard guard; char byte; read(ends[0], &byte, 1); return 0; }
        int main() {
            pthread_t thread; void *result;
            pipe(ends);
            pthread_create(&thread, 0, stuck, 0);
            pthread_cancel(thread); pthread_join(thread, &result);
            errno = EDOM; write(ends[1], "x", 1);
            printf("%d %d ", result == PTHREAD_CANCELED, errno == EDOM);
            read(-1, 0, 0); printf("%d", errno == EBADF);
        }
        """
    assert record("--waits", build("cancel.cc", source, "-pg")).result.stdout == "unwound\n1 1 1"


def test_calls_in_libc_after_a_threads_end_do_not_keep_it_running():
    source = """
        #include <pthread.h>
        #include <stdlib.h>
        #include <unistd.h>
        void *brief(void *unused) { return malloc(1); }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, 0, brief, 0); pthread_join(thread, 0);
            return usleep(1000);
        }
        """
    trace = record("--waits", "--libcall=libc.so*", build("brief.c", source))
    (sleep,) = [event for event in trace.events() if event.get("reason") == "sleep"]
    later = json.loads(trace.read("waits", "--format=json", f"--range={sleep['time_ns']}ns~"))
    assert [thread["tid"] for thread in later["threads"]] == [sleep["tid"]]
