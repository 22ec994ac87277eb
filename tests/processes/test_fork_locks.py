"""A forked child never waits for a lock that one of its parent's other threads held."""

import pytest
from harness import KEEP, ROOT, build, on_pythons, record, record_python

# Forks among threads that run work(), and has each child run in_child().
FORKING = """
    import os, threading, time, warnings
    warnings.simplefilter("ignore")
    stop = False
    def loop():
        while not stop: work()
    threads = [threading.Thread(target=loop) for _ in range(8)]
    for thread in threads: thread.start()
    children = []
    for _ in range(25):
        children.append(os.fork())
        if not children[-1]:
            in_child()
            os._exit(0)
    stop = True
    for thread in threads: thread.join()
    deadline = time.time() + 20
    while children and time.time() < deadline:
        children = [pid for pid in children if not os.waitpid(pid, os.WNOHANG)[0]]
        time.sleep(0.01)
    for pid in children: os.kill(pid, 9)
    print(len(children), "children hang")
    """

NAMING = """
    def work(): eval(work.code.replace())
    work.code = (lambda: 0).__code__
    def in_child(): pass
    """


@on_pythons("3.13t", "3.14t")
def test_threads_meet_new_functions(python):
    trace = record_python(python, NAMING + FORKING)
    assert trace.result.stdout == "0 children hang\n"
    assert trace.calls()["in_child"] == 25


@on_pythons("3.14t")
def test_daemon_threads_meet_new_functions_at_exit(python):
    source = """
    import os, sys, threading, time
    def loop():
        while True: work()
    class Last:
        def __del__(self, write=os.write): write(1, b"finalised")
    sys.last = Last()
    for _ in range(8): threading.Thread(target=loop, daemon=True).start()
    time.sleep(0.1)
    """
    assert record_python(python, NAMING + source).result.returncode == 0


FORKING_IN_C = """
    #include <pthread.h>
    #include <stdio.h>
    #include <sys/wait.h>
    #include <unistd.h>
    volatile int stop;
    void *loop(void *unused) { while (!stop) work(); }
    int main(void) {
        pthread_t threads[2];
        int children[100], left = 100;
        for (int i = 0; i < 2; i++) pthread_create(&threads[i], 0, loop, 0);
        for (int i = 0; i < 100; i++) {
            usleep(1000);
            if (!(children[i] = fork())) in_child(), _exit(0);
        }
        stop = 1;
        for (int step = 0; left && step < 2000; step++, usleep(10000))
            for (int i = left; i--;)
                if (waitpid(children[i], 0, WNOHANG)) children[i] = children[--left];
        for (int i = 0; i < left; i++) kill(children[i], 9);
        printf("%d children hang\\n", left);
        return 0;
    }
    """


def test_threads_match_regular_expressions():
    source = """
    #include <stdio.h>
    #include <xtrace.h>
    void work(void) {
        static _Atomic int count;
        char name[300];
        sprintf(name, "%0200d", count++);
        xtrace_region_begin(name), xtrace_region_end(name);
    }
    void in_child(void) { xtrace_region_begin("child"), xtrace_region_end("child"); }
    """
    program = build("regions.c", source + FORKING_IN_C, f"-I{ROOT}/include")
    trace = record("--match=regex", "-F", "(0|1)*x|child", program)
    assert trace.result.stdout == "0 children hang\n"
    assert trace.calls() == {"child": 100}


@pytest.mark.parametrize(
    "work",
    ["descend(12)", "dl_iterate_phdr(dawdle, 0)"],
    ids=["threads take backtraces", "threads hold the loader's lock"],
)
def test_child_takes_a_backtrace(work):
    source = """
    KEEP void leaf(void) { EFFECT; }
    KEEP void descend(int levels) { levels ? descend(levels - 1) : leaf(); EFFECT; }
    int dawdle(void) { return usleep(100), 1; }
    KEEP void work(void) { WORK; EFFECT; }
    KEEP void in_child(void) { leaf(); EFFECT; }
    """
    program = build("trace.c", KEEP + source + FORKING_IN_C, f"-DWORK={work}")
    trace = record("-P", "leaf", "--backtrace", "leaf", program)
    assert trace.result.stdout == "0 children hang\n"
    assert trace.read("replay").count("in_child") == 100
