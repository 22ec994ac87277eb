"""Recording with --clock sampled. Each program goes on until its times do come from samples."""

import signal

import pytest
import stored
from api import run_script
from harness import Trace, build, on_pythons, record, record_default, xtrace

SAMPLED = ["--clock", "sampled"]
MILLISECOND = 1_000_000

# Around each long call it prints the least and the most that the call can have taken.
TIMED = r"""
    #include <signal.h>
    #include <stdio.h>
    #include <time.h>
    #include <unistd.h>
    #define QUIET __attribute__((no_instrument_function))
    static long inner;
    QUIET long now(void) {
        struct timespec t;
        clock_gettime(CLOCK_MONOTONIC, &t);
        return t.tv_sec * 1000000000L + t.tv_nsec;
    }
    void leaf(void) {}
    void dense(void) { for (int i = 0; i < 100000; i++) leaf(); }
    void nap(void) { long start = now(); usleep(12000); inner = now() - start; }
    void spin(void) { long start = now(); while ((inner = now() - start) < 12000000); }
    void crowd(void) { long start = now(); while ((inner = now() - start) < 12000000) leaf(); }
    int main(void) {
        void (*calls[])(void) = { nap, spin, crowd };
        pid_t recorder = getppid();
        for (int i = 0; i < 15; i++) {
            dense();
            if (i == 9 && SIGNAL) kill(recorder, SIGNAL);
            long start = now();
            calls[i % 3]();
            printf("%ld %ld\n", inner, now() - start);
        }
        if (SIGNAL == SIGSTOP) kill(recorder, SIGCONT);
    }
    """


def long_calls(trace):
    events = trace.events("-N", "leaf", "-N", "dense")
    times = [event["time_ns"] for event in events if event["depth"] == 1]
    return [end - start for start, end in zip(times[::2], times[1::2])]


def has_samples():
    return any(not chunk.clock for chunk in stored.chunks())


@pytest.mark.parametrize("fate", ["0", "SIGSTOP", "SIGKILL"])
def test_long_calls_are_timed_whatever_becomes_of_the_recorder(fate):
    result = xtrace("record", *SAMPLED, build("app.c", TIMED, "-pg", f"-DSIGNAL={fate}"))
    assert result.returncode == (-signal.SIGKILL if fate == "SIGKILL" else 0)
    trace = Trace()
    report = trace.report()
    assert report["estimated"]
    assert report["gaps"] == []
    assert trace.calls("-F", "dense") == {"dense": 15, "leaf": 1500000}
    bounds = [map(int, line.split()) for line in result.stdout.splitlines()]
    assert len(bounds) == 15

    # A busy machine can hold up the recorder too.
    error = 2 * MILLISECOND + (fate == "0") * report["sampling"]["longest_miss_ns"]
    for (least, most), duration in list(zip(bounds, long_calls(trace)))[9 * (fate != "0") :]:
        assert least - error <= duration <= most + error


def test_a_recorder_that_stalls_is_disclosed():
    source = """
        #include <signal.h>
        #include <unistd.h>
        void leaf(void) {}
        void dense(void) { for (int i = 0; i < 100000; i++) leaf(); }
        void stall(void) { kill(getppid(), SIGSTOP); usleep(20000); }
        int main(void) {
            for (int i = 0; i < 10; i++) { dense(); dense(); stall(); kill(getppid(), SIGCONT); }
        }
        """
    trace = record(*SAMPLED, build("app.c", source, "-pg"))
    assert trace.calls()["leaf"] == 2000000
    assert trace.report()["sampling"]["misses"] > 0
    assert "came late" in trace.read("report")


def test_a_sleep_that_no_thread_has_checked_is_disclosed():
    """nap() has always been quick, and samples come again before the thread's next check."""
    source = """
        #include <signal.h>
        #include <unistd.h>
        void nap(int time) { if (time) usleep(time); }
        int main(void) {
            for (int i = 0; i < 3000000; i++) nap(0);
            kill(getppid(), SIGSTOP);
            for (int i = 0; i < 3000; i++) nap(0);
            nap(200000);
            kill(getppid(), SIGCONT);
            usleep(50000);
        }
        """
    trace = record(*SAMPLED, build("app.c", source, "-pg"))
    error = 2 * MILLISECOND + trace.report()["sampling"]["longest_miss_ns"]
    assert trace.rows()["nap"]["max_ns"] + error >= 200 * MILLISECOND


def test_a_program_with_few_calls_has_exact_times(python):
    trace = record_default(python, "def f(): pass\nf()", *SAMPLED)
    assert not has_samples()
    assert trace.rows()["f"]["total_ns"] > 0


STORM = r"""
    #include <pthread.h>
    #include <signal.h>
    #include <stdatomic.h>
    #include <stdio.h>
    #include <sys/time.h>
    #include <sys/wait.h>
    #include <unistd.h>
    static atomic_long handled;
    KEEP void quiet(void) { EFFECT; }
    KEEP void leaf(void) { quiet(); EFFECT; }
    KEEP void tick(void) { quiet(); handled++; }
    KEEP void on_alarm(int number) { tick(); EFFECT; }
    KEEP void *work(void *none) { for (int i = 0; i < 300000; i++) leaf(); return none; }
    int main(void) {
        pthread_t other;
        signal(SIGALRM, on_alarm);
        setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 100 }, { 0, 100 } }, 0);
        pthread_create(&other, 0, work, 0);
        work(0);
        pthread_join(other, 0);
        signal(SIGALRM, SIG_IGN);
        if (!fork()) { work(0); _exit(0); }
        wait(0);
        printf("%ld\n", (long)handled);
    }
    """


@pytest.mark.parametrize("options", [[], ["-N", "quiet"]], ids=str)
def test_calls_stay_exact_among_threads_signals_and_forks(instrument, options):
    trace = instrument.record(*SAMPLED, *options, instrument("app.c", STORM))
    calls, handled = trace.calls(), int(trace.result.stdout)
    assert calls["leaf"] == 900000
    if options:
        # A handler that interrupts a hidden call is hidden with it.
        assert calls["on_alarm"] == calls["tick"] <= handled
        assert "quiet" not in calls
    else:
        assert calls["on_alarm"] == calls["tick"] == handled
        assert calls["quiet"] == 900000 + handled
    assert trace.calls("-F", "tick").keys() <= {"tick", "quiet"}


PYTHON = """
    import sys
    def pairs():
        for i in range(50): yield i, abs(i)
    def step(): return sum(a * b for a, b in pairs())
    def main():
        for _ in range(4000): step()
    main()
    """


@on_pythons("2.7", "3.8", "system", "3.12", "3.14", "3.14t")
def test_python_has_the_same_calls_under_either_clock(python):
    def counts(trace):
        return {
            row["name"]: (row["calls"], row["resumes"]) for row in trace.functions("-F", "main")
        }

    exact = counts(record_default(python, PYTHON))
    assert not has_samples()
    assert counts(record_default(python, PYTHON, *SAMPLED)) == exact
    assert has_samples()


def test_blocks_with_either_clock_follow_each_other(python):
    source = """
        import xtrace
        def leaf(): pass
        for name in ("sampled", "auto", "sampled"):
            with xtrace.record(name + ".data", clock=name):
                for _ in range(500000): leaf()
        """
    run_script(python, source)
    for name in ("sampled", "auto"):
        trace = Trace(f"{name}.data")
        assert trace.calls()["leaf"] == 500000
        assert trace.report().get("estimated", False) == (name == "sampled")
        assert any(not chunk.clock for chunk in stored.chunks(f"{name}.data")) == (
            name == "sampled"
        )


def test_waits_are_refused():
    result = xtrace("record", *SAMPLED, "--waits", "true")
    assert result.returncode == 125
    assert "--waits needs the exact order" in result.stderr


def test_a_threshold_that_is_too_short_gets_a_warning():
    program = build("app.c", "#include <unistd.h>\nint main(void) { return usleep(5000); }", "-pg")
    assert "by chance" in xtrace("record", *SAMPLED, "-t", "10us", program).stderr
    record(*SAMPLED, "-t", "2ms", program)
