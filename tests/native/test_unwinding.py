"""Native calls that do not simply return: exceptions, longjmp, tail calls and signals."""

import pytest
from harness import (
    CPU,
    KEEP,
    PATCHED,
    STYLES,
    Trace,
    build,
    by_cpu,
    on_pythons,
    record,
    record_python,
    xtrace,
)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_cxx_exceptions(instrument, level):
    program = instrument(
        "app.cc",
        """
        extern "C" int puts(const char *);
        struct Guard { KEEP ~Guard() { puts("released"); } };
        KEEP void thrower() { throw 1; }
        KEEP void guarded() { Guard guard; thrower(); }
        KEEP void other() { char room[300]; __asm__ volatile("" :: "r"(room)); thrower(); EFFECT; }
        KEEP void after() { puts("after"); }
        void (*volatile steps[])() = { guarded, other, guarded };
        int main() {
            for (int i = 0; i < 3; i++)
                try { steps[i](); } catch (int) {}
            after();
            EFFECT;
        }
        """,
        level,
    )
    trace = instrument.record(program)
    assert trace.result.stdout == "released\nreleased\nafter\n"
    guarded = "guarded(thrower! Guard::~Guard)!"
    expected = f"main({guarded} other(thrower!)! {guarded} after)"
    if instrument.style == "cyg":  # gcc calls the exit hook while it unwinds
        assert trace.tree().replace("!", "") == expected.replace("!", "")
    else:
        assert trace.tree() == expected


def test_longjmp(instrument):
    program = instrument(
        "app.c",
        """
        #include <setjmp.h>
        jmp_buf place;
        void deep(int n) { if (n) deep(n - 1); else longjmp(place, 1); }
        void large(void) { volatile char room[2000]; room[0] = 0; }
        void catcher(void) { if (!setjmp(place)) deep(1); }
        int main(void) {
            if (!setjmp(place)) deep(2);
            large();
            catcher();
            large();
        }
        """,
    )
    assert (
        instrument.record(program).tree()
        == "main(deep(deep(deep!)!)! large catcher(deep(deep!)!) large)"
    )


def test_a_setjmp_of_the_programs_own_returns_to_the_right_place():
    save, go_back = by_cpu(
        x86_64=(
            "mov %rbp, (%rdi); lea 8(%rsp), %rax; mov %rax, 8(%rdi);"
            "mov (%rsp), %rax; mov %rax, 16(%rdi); xor %eax, %eax; ret",
            "mov (%rdi), %rbp; mov 8(%rdi), %rsp; mov $1, %eax; jmp *16(%rdi)",
        ),
        aarch64=(
            "mov x1, sp; stp x29, x1, [x0]; str x30, [x0, 16]; mov w0, 0; ret",
            "ldp x29, x1, [x0]; mov sp, x1; ldr x30, [x0, 16]; mov w0, 1; ret",
        ),
    )
    source = r"""
        #include <stdio.h>
        __attribute__((returns_twice)) int save(void **state);
        void go_back(void **state);
        __asm__(".text; .type save, @function; save: .cfi_startproc; SAVE;"
                ".cfi_endproc; .size save, . - save; go_back: GO_BACK");
        void *state[3];
        void leave(void) { go_back(state); }
        int main(void) {
            if (save(state)) return puts("second") < 0;
            leave();
            puts("not reached");
        }
        """.replace("SAVE", save).replace("GO_BACK", go_back)
    result = xtrace("record", "-P", "save", "-P", "leave", build("app.c", source, "-O0"))
    assert (result.returncode, result.stdout) == (0, "second\n")
    assert Trace().calls() == {"save": 1, "leave": 1}


def test_tail_calls(instrument):
    program = instrument(
        "app.c",
        """
        volatile int sink;
        KEEP int last(int n) { return sink = n; }
        KEEP int middle(int n) { return last(n + 1); }
        KEEP int first(int n) { return middle(n + 1); }
        int main(void) { first(sink); last(sink); return sink != 2; }
        """,
        "-O2",
    )
    assert instrument.record(program).tree() == "main(first(middle(last)) last)"


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_endless_tail_calls_take_bounded_depth(compiler):
    source = """
        KEEP int odd(long n);
        KEEP int even(long n) { EFFECT; return n ? odd(n - 1) : 1; }
        KEEP int odd(long n) { EFFECT; return n ? even(n - 1) : 0; }
        int main(int argc, char **argv) { return !even(argc * 100000); }
        """
    trace = record(build("app.c", KEEP + source, "-O2", "-pg", compiler=compiler))
    assert trace.calls() == {"main": 1, "even": 50001, "odd": 50000}
    assert trace.calls("-D", "300") == trace.calls()


def test_tail_call_to_the_loader_keeps_its_caller():
    build("plugins/plugin.c", "int answer = 42;", "-shared")
    source = """
        #include <dlfcn.h>
        KEEP void *load(const char *name) { return dlopen(name, RTLD_NOW); }
        int main(void) { return *(int *)dlsym(load("plugin.so"), "answer"); }
        """
    program = build("app.c", KEEP + source, "-O2", "-pg", "-Wl,-rpath,$ORIGIN/plugins")
    assert record(program, status=42).tree() == "main(load)"


def test_unwinders_step_over_the_stubs():
    program = build(
        "app.c",
        r"""
        #include <execinfo.h>
        #include <pthread.h>
        #include <stdio.h>
        #include <unistd.h>
        void tidy(int *unused) { puts("tidied"); }
        void wait_here(void) { pthread_cancel(pthread_self()); pause(); }
        void *body(void *unused) { __attribute__((cleanup(tidy))) int guard; wait_here(); }
        void show(void) { void *stack[16]; backtrace_symbols_fd(stack, backtrace(stack, 16), 1); }
        int main(void) {
            pthread_t thread;
            show();
            pthread_create(&thread, 0, body, 0);
            pthread_join(thread, 0);
        }
        """,
        "-pg",
        "-fexceptions",
        "-rdynamic",
    )
    trace = record(program)
    assert "(main+" in trace.result.stdout and "(_start+" in trace.result.stdout
    assert trace.result.stdout.endswith("tidied\n")
    assert trace.trees() == ["main(show)", "body(wait_here! tidy)?"]


def test_a_profiler_unwinds_from_anywhere_in_the_hooks_and_stubs(instrument):
    """Only a trampoline has no unwind table, and there the backtrace ends at once."""
    if CPU != "x86_64" and instrument.compiler == "clang":
        pytest.skip("only on x86_64: clang 14's epilogues elsewhere crash an unwinder untraced too")
    program = instrument(
        "app.c",
        r"""
        #include <execinfo.h>
        #include <signal.h>
        #include <stdio.h>
        #include <sys/time.h>
        void *outermost;
        volatile int samples, lost;
        __attribute__((no_instrument_function)) void sample(int number) {
            void *stack[64];
            int count = backtrace(stack, 64);
            if (!number) outermost = stack[count - 1];
            lost += stack[count - 1] != outermost && count > 3;
            samples++;
        }
        KEEP void leaf(void) { EFFECT; }
        KEEP void branch(void) { leaf(); leaf(); EFFECT; }
        int main(void) {
            sample(0);
            signal(SIGALRM, sample);
            setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 100 }, { 0, 100 } }, 0);
            while (samples < 3000) branch();
            signal(SIGALRM, SIG_IGN);
            printf("%d\n", lost);
        }
        """,
    )
    options = ["-U", "sample"] * (instrument.style in PATCHED)
    assert instrument.record(*options, "-t", "1s", program).result.stdout == "0\n"


@pytest.mark.parametrize(
    "alternate, rseq", [(0, 1), (1, 1), (0, 0)], ids=["own-stack", "alternate-stack", "old-glibc"]
)
def test_signal_handlers_that_interrupt_the_hot_path(instrument, alternate, rseq):
    program = instrument(
        "app.c",
        r"""
        #include <signal.h>
        #include <stdio.h>
        #include <sys/time.h>
        volatile long handled;
        void note(void) { handled++; }
        void handler(int number) { note(); }
        void leaf(void) {}
        long spin(void) { long n = 0; for (; handled < 1000; n++) leaf(); return n; }
        int main(void) {
            char room[65536]; /* above the frames that the handler interrupts */
            sigaltstack(&(stack_t){ .ss_sp = room, .ss_size = sizeof room }, 0);
            sigaction(SIGALRM, &(struct sigaction){ handler, .sa_flags = ALT * SA_ONSTACK }, 0);
            setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 50 }, { 0, 50 } }, 0);
            long leaves = spin();
            signal(SIGALRM, SIG_IGN);
            printf("%ld %ld\n", leaves, handled);
        }
        """,
        f"-DALT={alternate}",
    )
    trace = instrument.record(program, env={"GLIBC_TUNABLES": f"glibc.pthread.rseq={rseq}"})
    leaves, handled = map(int, trace.result.stdout.split())
    assert trace.calls() == {
        "main": 1,
        "spin": 1,
        "leaf": leaves,
        "handler": handled,
        "note": handled,
    }
    assert trace.calls("-F", "spin")["leaf"] == leaves
    assert trace.calls("-F", "handler").keys() == {"handler", "note"}


def test_switching_stacks_runs_right_and_is_reported():
    program = build(
        "app.c",
        r"""
        #include <stdio.h>
        #include <ucontext.h>
        ucontext_t home, away;
        char room[65536];
        void give_way(void) { swapcontext(&away, &home); }
        void task(void) { give_way(); puts("resumed"); }
        void visit(void) { swapcontext(&home, &away); }
        int main(void) {
            getcontext(&away);
            away.uc_stack = (stack_t){ .ss_sp = room, .ss_size = sizeof room };
            away.uc_link = &home;
            makecontext(&away, task, 0);
            visit();
            visit();
        }
        """,
        "-pg",
    )
    result = xtrace("record", program)
    assert (result.returncode, result.stdout) == (0, "resumed\n")
    assert "switched stacks" in result.stderr
    assert Trace().calls() == {"main": 1, "visit": 2, "task": 1, "give_way": 1}


@on_pythons("system", "3.14")
def test_exception_caught_by_untraced_code_on_the_way_back_to_python(python):
    thrower = build("thrower.cc", "void a() { throw 1; } void b() { a(); }", "-pg", "-shared")
    catcher = build(
        "catcher.cc",
        'void b(); extern "C" void guard() { try { b(); } catch (int) {} }',
        "-shared",
        thrower,
    )
    trace = record_python(
        python,
        f"""
        import ctypes
        guard = ctypes.CDLL("{catcher}").guard
        def after(): pass
        def main(): guard(); after(); guard()
        main()
        """,
    )
    assert trace.tree("-F", "main") == "main(b(a!)! after b(a!)!)"


def test_longjmp_out_of_inlined_functions():
    source = """
        #include <setjmp.h>
        jmp_buf place;
        KEEP void leave(void) { longjmp(place, 1); }
        static inline void step(void) { leave(); }
        KEEP void after(void) { EFFECT; }
        int main(void) {
            for (volatile int i = 0; i < 2; i++) if (!setjmp(place)) step();
            after();
        }
        """
    program = build("app.c", KEEP + source, "-O2", "-D_FORTIFY_SOURCE=2", *STYLES["cyg"])
    assert record(program).tree() == "main(step(leave!)! step(leave!)! after)"


def test_callback_from_deep_in_untraced_code_after_a_catch():
    source = """
        KEEP void thrower() { throw 1; }
        KEEP void relay() { thrower(); EFFECT; }
        KEEP void after() { EFFECT; }
        KEEP __attribute__((no_instrument_function)) void via() {
            char room[20000];
            __asm__ volatile("" :: "r"(room)); after(); EFFECT;
        }
        int main() { try { relay(); } catch (int) {} via(); EFFECT; }
        """
    program = build("app.cc", KEEP + source, "-O2", "-pg")
    assert record(program).tree() == "main(relay(thrower!)! after)"


def test_first_event_on_a_small_alternate_stack():
    source = """
        #include <signal.h>
        #include <sys/auxv.h>
        #include <sys/mman.h>
        void handler(int number) {}
        __attribute__((no_instrument_function)) int main(void) {
            size_t size = getauxval(AT_MINSIGSTKSZ) + 5000;
            char *room = mmap(0, 4096 + size, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            mprotect(room, 4096, PROT_NONE);
            sigaltstack(&(stack_t){ .ss_sp = room + 4096, .ss_size = size }, 0);
            sigaction(SIGUSR1, &(struct sigaction){ handler, .sa_flags = SA_ONSTACK }, 0);
            return raise(SIGUSR1);
        }
        """
    assert record(build("app.c", source, "-pg", "-Wl,-z,now")).tree() == "handler"
