"""A thread has the last name that the program gave it, however the program ends."""

import signal

import pytest
from api import record_inside
from harness import Trace, build, on_pythons, record, record_python, succeed, write, xtrace

ENDINGS = {"exit(0)": 0, "_exit(0)": 0, "raise(SIGKILL)": -signal.SIGKILL}


def names(trace):
    return sorted(t["name"] for process in trace.info()["processes"] for t in process["threads"])


@pytest.mark.parametrize("ending", ENDINGS)
def test_native_threads_that_still_run_at_the_end(ending):
    source = """
        #define _GNU_SOURCE
        #include <pthread.h>
        #include <signal.h>
        #include <stdlib.h>
        #include <sys/prctl.h>
        #include <unistd.h>
        pthread_barrier_t named;
        void *work(void *how) {
            if (how == (void *)0) pthread_setname_np(pthread_self(), "first");
            if (how == (void *)0) pthread_setname_np(pthread_self(), "by itself");
            if (how == (void *)1) prctl(PR_SET_NAME, "by prctl, which cuts it short");
            pthread_barrier_wait(&named);
            for (;;) pause();
        }
        int main(void) {
            pthread_t threads[3];
            pthread_barrier_init(&named, 0, 4);
            for (long i = 0; i < 3; i++) pthread_create(&threads[i], 0, work, (void *)i);
            pthread_barrier_wait(&named);
            pthread_setname_np(threads[2], "by another");
            if (!pthread_setname_np(threads[2], "too long, and so refused")) return 1;
            prctl(PR_SET_NAME, "boss");
            ENDING;
        }
        """
    result = xtrace("record", build("threads.c", source, "-pg", f"-DENDING={ending}"))
    assert result.returncode == ENDINGS[ending]
    assert names(Trace()) == ["boss", "by another", "by itself", "by prctl, which"]


def test_name_written_to_proc():
    source = """
        #include <fcntl.h>
        #include <pthread.h>
        #include <string.h>
        void *name(void *text) {
            write(open("/proc/thread-self/comm", O_WRONLY), text, strlen(text));
        }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, 0, name, "worker");
            pthread_join(thread, 0);
            name("boss");
            return 0;
        }
        """
    assert names(record(build("threads.c", source, "-pg"))) == ["boss", "worker"]


RENAMING = """
    import ctypes, os, sys, threading
    named = threading.Barrier(5)
    def work(how):
        if how == "itself":
            threading.current_thread().name = "renamed by itself, at some length"
        if how == "ctypes":
            ctypes.CDLL("libc.so.6").prctl(15, b"through ctypes", 0, 0, 0)
        named.wait()
        threading.Event().wait()
    ended = threading.Thread(target=int, name="ended")
    ended.start()
    ended.join()
    threads = {how: threading.Thread(target=work, args=[how], name="as it began: " + how)
               for how in ("itself", "ctypes", "other", "never renamed")}
    for thread in threads.values(): thread.start()
    named.wait()
    threads["other"].name = "renamed by another thread"
    ended.name = "its ident may be another's by now"
    threading.current_thread().name = "the main thread of the program"
    os.kill(os.getpid(), 9)
    """


@on_pythons("3.6", "system", "3.12", "3.14", "3.14t", "3.15")
def test_python_threads_that_are_renamed_and_then_killed(python):
    trace = record_python(python, RENAMING, status=-signal.SIGKILL)
    assert set(names(trace)) - {"ended", "its ident may be another's by now"} == {
        "as it began: never renamed",
        "renamed by another thread",
        "renamed by itself, at some length",
        "the main thread of the program",
        "through ctypes",
    }


def test_renaming_without_end_stays_bounded_and_outlasts_a_cut(python):
    source = """
        import threading
        def work():
            for job in range(60000):
                threading.current_thread().name = "job %d of a long queue" % job
        threading.Thread(target=work).start()
        """
    script = write("script.py", source)
    assert xtrace("record", "--keep-last=1M", f"--python={python}", script).returncode == 0
    assert "job 59999 of a" in names(Trace())
    assert int(succeed("sh", "-c", "cat xtrace.data/run-*/*.log | wc -c").stdout) <= 1 << 20


def test_rename_during_a_pause_and_in_a_running_program(python):
    source = """
        import threading, xtrace
        def work():
            xtrace.stop()
            threading.current_thread().name = "renamed while paused"
            xtrace.start()
            (lambda: 0)()
        with xtrace.record("xtrace.data"):
            thread = threading.Thread(target=work, name="first")
            thread.start()
            thread.join()
            threading.current_thread().name = "recording"
        """
    assert names(record_inside(python, source)) == ["recording", "renamed while paused"]
