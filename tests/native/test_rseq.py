"""A program registers an rseq area of its own, as tcmalloc does where glibc has not."""

import pytest
from harness import STYLES, Trace, build, by_cpu, record, succeed, xtrace

USUAL_SIGNATURE = by_cpu(x86_64=0x53053053, aarch64=0xD428BC00)

SOURCE = r"""
    #include <errno.h>
    #include <linux/rseq.h>
    #include <pthread.h>
    #include <signal.h>
    #include <stdio.h>
    #include <sys/syscall.h>
    #include <sys/time.h>
    #include <unistd.h>
    #define UNTRACED __attribute__((no_instrument_function))
    static __thread struct rseq area __attribute__((aligned(32))) = { .cpu_id = -1 };
    volatile long handled, leaves;
    void handler(int number) { handled++; }
    void leaf(void) { leaves++; }
    void spin(void) { for (long end = handled + 300; handled < end;) leaf(); }
    UNTRACED void ask(int flags) {
        int error = syscall(SYS_rseq, &area, 32, flags, SIGNATURE) ? errno : 0;
        fprintf(stderr, "%d %d\n", error, (int)area.cpu_id >= 0);
    }
    UNTRACED void *before_any_call(void *unused) { ask(0), leaf(), ask(0); return 0; }
    int main(void) {
        pthread_t thread;
        pthread_create(&thread, 0, before_any_call, 0);
        pthread_join(thread, 0);
        signal(SIGALRM, handler);
        setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 50 }, { 0, 50 } }, 0);
        ask(RSEQ_FLAG_UNREGISTER), ask(0), spin(), ask(RSEQ_FLAG_UNREGISTER), spin();
        signal(SIGALRM, SIG_IGN);
        printf("%ld %ld\n", leaves, handled);
    }
    """


def record_like_untraced(source, signature, by_glibc=0):
    program = build("app.c", source, "-pg", f"-DSIGNATURE={signature}")
    env = {"GLIBC_TUNABLES": f"glibc.pthread.rseq={by_glibc}"}
    trace = record(program, env=env)
    assert trace.result.stderr == succeed(program, env=env).stderr
    return trace, *map(int, trace.result.stdout.split())


@pytest.mark.parametrize("by_glibc", [0, 1])
def test_program_gets_its_area_and_signal_handlers_stay_exact(by_glibc):
    trace, leaves, handled = record_like_untraced(SOURCE, USUAL_SIGNATURE, by_glibc)
    assert trace.result.stderr.startswith("22 0\n" if by_glibc else "0 1\n")
    assert trace.calls() == {"main": 1, "spin": 2, "leaf": leaves, "handler": handled}


def test_program_with_a_signature_of_its_own_survives_signals():
    source = SOURCE.replace("void handler", "UNTRACED void handler")
    trace, leaves, _ = record_like_untraced(source, 0x12345678)
    assert trace.calls() == {"main": 1, "spin": 2, "leaf": leaves}


@pytest.mark.parametrize("style", ["pg", "cyg"])
def test_traced_handler_without_a_usable_area_is_a_gap(style):
    once = "int main(void) { ask(0), signal(SIGALRM, handler), raise(SIGALRM); }"
    source = SOURCE[: SOURCE.index("int main")] + once
    program = build("app.c", source, *STYLES[style], "-DSIGNATURE=1")
    result = xtrace("record", program, env={"GLIBC_TUNABLES": "glibc.pthread.rseq=0"})
    assert result.returncode == 0
    (gap,) = Trace().gaps()
    assert "signal handler ran on a thread where xtrace cannot use rseq" in gap
