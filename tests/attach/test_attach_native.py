"""xtrace record -p on C programs: their frames, their blocked calls and their registers."""

import os
import signal
import time

import pytest
from attaching import Attached, needs_ptrace, start
from harness import KEEP, XTRACE, build, by_cpu, only_on, run, succeed, wait_until

pytestmark = needs_ptrace

HEAD = (
    KEEP
    + """
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <errno.h>
    #include <fcntl.h>
    #include <poll.h>
    #include <pthread.h>
    #include <semaphore.h>
    #include <signal.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #include <sys/epoll.h>
    #include <sys/single_threaded.h>
    #include <sys/socket.h>
    #include <sys/uio.h>
    #include <sys/wait.h>
    #include <time.h>
    #include <unistd.h>
    #define SAY(...) (printf(__VA_ARGS__), putchar('\\n'), fflush(stdout))
    """
)

SERVER = """
    KEEP void leaf(void) { EFFECT; EFFECT; }
    KEEP void work(int count) { EFFECT; while (count--) leaf(); EFFECT; }
    KEEP void nap(void) { EFFECT; pause(); EFFECT; }
    KEEP void *idle(void *ready) { EFFECT; sem_post(ready); nap(); return 0; }
    KEEP void serve(void) {
        for (int count; scanf("%d", &count) == 1; SAY("%d", __libc_single_threaded)) work(count);
    }
    KEEP void after(void) { EFFECT; EFFECT; }
    int main(int argc, char **argv) {
        sem_t ready;
        sem_init(&ready, 0, argc == 1);
        if (argc > 1) pthread_create(&(pthread_t){0}, 0, idle, &ready);
        sem_wait(&ready);
        SAY("ready");
        serve();
        after();
        return 0;
    }
    """


WRITE = by_cpu(x86_64=1, aarch64=64)


def wait_until_asleep(program):
    def states():
        tasks = os.listdir(f"/proc/{program.pid}/task")
        return {program.file(f"task/{tid}/stat").rpartition(")")[2].split()[0] for tid in tasks}

    wait_until(lambda: states() == {"S"})


@pytest.mark.parametrize("flags", [["-O0"], ["-O2", "-no-pie"]], ids=" ".join)
@pytest.mark.parametrize("threads", [[], ["threads"]], ids=["alone", "threads"])
def test_functions_are_patched_and_open_frames_are_found(flags, threads):
    with start(build("app.c", HEAD + SERVER, *flags), *threads) as program:
        wait_until_asleep(program)
        with Attached(program.pid, "-P", "*") as attached:
            assert program.ask(2) == str(int(not threads))
        expected = ["^main(^serve(work(leaf leaf)))", *(["^idle(^nap)"] if threads else [])]
        assert sorted(attached.trace.trees(), reverse=True) == expected
        program.ask(5)
        with Attached(program.pid, "-P", "*", "-U", "leaf") as attached:
            program.ask(1)
            program.finish()
            attached.wait()
    (tree,) = attached.trace.trees("-F", "main")
    assert tree.rstrip("?") == "^main(^serve(work) after)"
    assert attached.trace.gaps() == []


def test_a_program_built_with_pg_needs_no_patches():
    with start(build("app.c", HEAD + SERVER, "-pg")) as program:
        with Attached(program.pid) as attached:
            program.ask(2)
        program.finish()
    assert attached.trace.tree() == "work(leaf leaf)"


def test_it_says_what_a_plain_program_needs():
    with start(build("app.c", HEAD + SERVER)) as program:
        assert "add -P" in succeed(XTRACE, "record", "-p", program.pid, "--duration=1ms").stderr


# Each blocks for two seconds, and gives 0 if it has timed out as it should.
BLOCKING = {
    "nanosleep": "nanosleep(&span, 0)",
    "poll": "poll(0, 0, 2000)",
    "ppoll": "ppoll(0, 0, &span, &mask)",
    "select": "select(0, 0, 0, 0, &(struct timeval){2, 0})",
    "sem_timedwait": "!(sem_timedwait(&never, &end) && errno == ETIMEDOUT)",
    "epoll_wait": "epoll_wait(epoll_create(1), &(struct epoll_event){0}, 1, 2000)",
    "sigtimedwait": "!(sigtimedwait(&mask, 0, &span) < 0 && errno == EAGAIN)",
}


def test_blocked_calls_keep_their_deadlines():
    """A call that began again would end at least as long after the attach as it had to wait."""
    cases = "".join(f'if (!strcmp(name, "{k}")) return {v};' for k, v in BLOCKING.items())
    source = f"""
        static double now(void) {{
            struct timespec time;
            clock_gettime(CLOCK_MONOTONIC, &time);
            return time.tv_sec + time.tv_nsec / 1e9;
        }}
        KEEP int block(const char *name) {{
            struct timespec span = {{2, 0}}, end;
            sigset_t mask;
            sem_t never;
            sigemptyset(&mask);
            sigaddset(&mask, SIGUSR1);
            sem_init(&never, 0, 0);
            clock_gettime(CLOCK_REALTIME, &end);
            end.tv_sec += 2;
            {cases}
        }}
        void *report(void *name) {{
            sigset_t before = {{0}}, after = {{0}};
            double began = now();
            pthread_sigmask(SIG_BLOCK, 0, &before);
            int failed = block(name);
            pthread_sigmask(SIG_BLOCK, 0, &after);
            flockfile(stdout);
            SAY("%s %d %f %f", name, failed || memcmp(&before, &after, 8), began, now());
            funlockfile(stdout);
            return 0;
        }}
        int main(int argc, char **argv) {{
            SAY("ready");
            for (int i = 2; i < argc; i++) pthread_create(&(pthread_t){{0}}, 0, report, argv[i]);
            report(argv[1]);
            return getchar() != EOF;
        }}
        """
    app = build("app.c", HEAD + source)

    def find_late(commands):
        programs, late = [start(app, *names) for names in commands], []
        time.sleep(1)
        attached_at = time.monotonic()
        for program in programs:
            succeed(XTRACE, "record", "-p", program.pid, "-P", "block", "--duration=1ms")
        for program, names in zip(programs, commands):
            with program:
                reports = [program.read().split() for _ in names]
                program.finish()
            for name, failed, began, ended in reports:
                assert failed == "0" and float(ended) - float(began) >= 1.999, name
            if any(float(report[-1]) >= attached_at + 2 for report in reports):
                late.append(names)
        return late

    # A loaded machine can make a call late too, but not every time.
    late = [[name] for name in BLOCKING] + [list(BLOCKING)]
    for _ in range(4):
        late = late and find_late(late)
    assert late == []


# Each gives the count for `data`, or for `parts`, which is the same in three pieces.
TRANSFERS = {
    "write": ("write(fd, data, SIZE)", "recv(fd, data, SIZE, MSG_WAITALL)"),
    "send": ("send(fd, data, SIZE, 0)", "recvmsg(fd, &message, MSG_WAITALL)"),
    "writev": ("writev(fd, parts, 3)", "recv(fd, data, SIZE, MSG_WAITALL)"),
    "sendmsg": ("sendmsg(fd, &message, 0)", "recvmsg(fd, &message, MSG_WAITALL)"),
}

STREAM = """
    #define SIZE 1000003
    #define BUFFERS char *data = malloc(SIZE); \\
        struct iovec parts[] = {{data, 7}, {data + 7, 500000}, {data + 500007, SIZE - 500007}}; \\
        struct msghdr message = {.msg_iov = parts, .msg_iovlen = 3}
    static char pattern[SIZE];
    KEEP void *give(void *end) {
        BUFFERS;
        memcpy(data, pattern, SIZE);
        for (long fd = (long)end;; usleep(100)) if (GIVE != SIZE) abort();
    }
    KEEP void *take(void *end) {
        BUFFERS;
        for (long fd = (long)end;;) if (TAKE != SIZE || memcmp(data, pattern, SIZE)) abort();
    }
    int main(void) {
        int ends[2];
        for (int i = 0; i < SIZE; i++) pattern[i] = i % 251;
        socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
        setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){8192}, sizeof(int));
        pthread_create(&(pthread_t){0}, 0, give, (void *)(long)ends[0]);
        pthread_create(&(pthread_t){0}, 0, take, (void *)(long)ends[1]);
        SAY("ready");
        return getchar() != EOF;
    }
    """


@pytest.mark.parametrize("name", TRANSFERS)
def test_a_stream_of_long_transfers_is_never_cut_short(name):
    give, take = TRANSFERS[name]
    source = STREAM.replace("GIVE", give).replace("TAKE", take)
    with start(build("app.c", HEAD + source)) as program:
        for _ in range(3):
            succeed(XTRACE, "record", "-p", program.pid, "-P", "*", "--duration=1ms")
        program.finish()


@pytest.mark.parametrize("threads", [[], ["threads"]], ids=["alone", "threads"])
def test_a_write_that_is_stuck_half_done_has_its_frames_and_goes_on(threads):
    source = """
        static char data[1 << 20];
        void *idle(void *unused) { pause(); }
        KEEP int flood(void) { return write(1, data, sizeof(data)) != sizeof(data); }
        int main(int argc, char **argv) {
            for (int i = 0; i < sizeof(data); i++) data[i] = 'a' + i % 23;
            if (argc > 1) pthread_create(&(pthread_t){0}, 0, idle, 0);
            SAY("ready");
            getchar();
            return flood();
        }
        """
    with start(build("app.c", HEAD + source), *threads) as program:
        program.tell("")
        wait_until(lambda: program.file("syscall").startswith(f"{WRITE} 0x1 "))
        for _ in range(2):
            with Attached(program.pid, "-P", "main", "-P", "flood") as attached:
                pass
            assert (attached.trace.tree(), attached.trace.gaps()) == ("^main(^flood)", [])
        assert program.finish() == ("abcdefghijklmnopqrstuvw" * 50000)[: 1 << 20]


def test_a_signal_still_cuts_a_write_short():
    source = """
        static char data[1 << 20];
        static void ignore(int number) {}
        void *idle(void *unused) { pause(); }
        int main(void) {
            int ends[2], size;
            sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore}, 0);
            pthread_create(&(pthread_t){0}, 0, idle, 0);
            pipe(ends);
            size = fcntl(ends[1], F_GETPIPE_SZ);
            SAY("ready");
            return write(ends[1], data, sizeof(data)) != size;
        }
        """
    with start(build("app.c", HEAD + source)) as program:
        wait_until(lambda: program.file("syscall").startswith(f"{WRITE} 0x4 "))
        succeed(XTRACE, "record", "-p", program.pid, "-P", "main", "--duration=1ms")
        wait_until_asleep(program)
        os.kill(program.pid, signal.SIGUSR1)
        program.finish()


SUMS = """
    static volatile sig_atomic_t is_done;
    static void stop(int number) { is_done = 1; }
    KEEP double sum(void) {
        double wide = 0;
        long double longer = 0;
        for (int i = 1; i < 100000; i++) wide += 1.0 / i, longer += 1.0L / i;
        return wide + longer;
    }
    int main(void) {
        double first = sum();
        signal(SIGUSR1, stop);
        SAY("ready");
        errno = 77;
        while (!is_done) {
            asm volatile("" ::: "memory");
            if (sum() != first || errno != 77) return 1;
        }
        return 0;
    }
    """


def test_a_running_thread_keeps_its_registers_and_errno():
    with start(build("app.c", HEAD + SUMS, "-O2", "-fno-ipa-pure-const")) as program:
        for _ in range(10):
            succeed(XTRACE, "record", "-p", program.pid, "-P", "sum", "--duration=1ms")
        os.kill(program.pid, signal.SIGUSR1)
        program.finish()


@only_on("aarch64", "each system call clears these registers")
def test_a_running_thread_keeps_its_scalable_vectors():
    source = r"""
        #include <sys/auxv.h>
        static volatile int is_done;
        static void stop(int number) { is_done = 1; }
        int main(void) {
            long differences = 0;
            signal(SIGUSR1, stop);
            SAY("ready");
            while (!is_done && getauxval(AT_HWCAP) & HWCAP_SVE && !differences)
                asm volatile(".arch_extension sve; ptrue p0.b; index z31.b, 1, 1; ptrue p15.h;"
                             "mov x9, 0x100000; 1: subs x9, x9, 1; b.ne 1b; index z0.b, 1, 1;"
                             "cmpeq p1.b, p0/z, z0.b, z31.b; cntp %0, p15, p1.b; dech %0"
                             : "=r"(differences) :: "x9", "v0", "v31", "cc");
            while (!is_done) asm volatile("");
            return differences != 0;
        }
        """
    with start(build("app.c", HEAD + source, "-O2")) as program:
        for _ in range(3):
            succeed(XTRACE, "record", "-p", program.pid, "--duration=1ms")
        os.kill(program.pid, signal.SIGUSR1)
        program.finish()


@pytest.mark.parametrize("flags, expected", [("0", "-1"), ("SA_RESTART", "1")])
def test_a_signal_that_comes_while_the_thread_is_borrowed_acts_on_its_call(flags, expected):
    """The runtime reads the modules as it begins, and here that raises the signal."""
    source = """
        static int is_armed;
        static void tell(int number) { write(1, "handled\\n", 8); }
        int dl_iterate_phdr(void *visit, void *data) {
            int (*real)(void *, void *) = dlsym(RTLD_NEXT, "dl_iterate_phdr");
            if (is_armed) is_armed = 0, kill(getpid(), SIGUSR1);
            return real(visit, data);
        }
        int main(void) {
            sigaction(SIGUSR1, &(struct sigaction){.sa_handler = tell, .sa_flags = FLAGS}, 0);
            is_armed = 1;
            SAY("ready");
            SAY("%zd", read(0, &(char){0}, 1));
            while (getchar() != EOF) continue;
        }
        """
    with start(build("app.c", HEAD + source, "-rdynamic", f"-DFLAGS={flags}")) as program:
        wait_until_asleep(program)
        succeed(XTRACE, "record", "-p", program.pid, "--duration=1ms")
        assert program.read() == "handled"
        program.tell("")
        assert program.read() == expected
        program.finish()


# Kills xtrace after so many of its calls of ptrace.
KILLER = """
    #define _GNU_SOURCE
    #include <signal.h>
    #include <stdlib.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    long ptrace(long request, long pid, long address, long data) {
        static _Atomic int calls;
        long result = syscall(SYS_ptrace, request, pid, address, data);
        if (++calls == atoi(getenv("LAST_CALL"))) kill(getpid(), SIGKILL);
        return result;
    }
    """


@pytest.mark.parametrize("source", [SERVER, SUMS], ids=["blocked", "running"])
def test_the_program_survives_if_xtrace_is_killed_at_any_step(source):
    app, killer = build("app.c", HEAD + source, "-O2"), build("killer.c", KILLER, "-shared")
    sure = by_cpu(x86_64=28, aarch64=64)
    for last in range(1, sure + 9):
        with start(app) as program:
            env = {"LD_PRELOAD": str(killer), "LAST_CALL": str(last)}
            env["ASAN_OPTIONS"] = "verify_asan_link_order=0"
            result = run(XTRACE, "record", "-p", program.pid, "-P*", "--duration=1ms", env=env)
            assert result.returncode == -signal.SIGKILL or last > sure
            if source == SUMS:
                os.kill(program.pid, signal.SIGUSR1)
            else:
                assert program.ask(1) == "1"
                assert "SigBlk:\t0000000000000000" in program.file("status")
            program.finish()


def test_functions_are_patched_under_running_threads():
    source = """
        #define F(n) KEEP int f##n(int x) { asm volatile("nop;nop;nop;nop;nop;nop"); return x + 1; }
        F(1) F(2) F(3) F(4)
        void *spin(void *unused) { for (;;) if (f1(f2(f3(f4(0)))) != 4) abort(); }
        int main(void) {
            for (int i = 0; i < 2; i++) pthread_create(&(pthread_t){0}, 0, spin, 0);
            SAY("ready");
            return getchar() != EOF;
        }
        """
    with start(build("app.c", HEAD + source, "-O1", "-fno-ipa-pure-const")) as program:
        for _ in range(5):
            with Attached(program.pid, "-P", "f?", "--max-size=50k") as attached:
                attached.wait()
            assert set(attached.trace.calls()) == {"f1", "f2", "f3", "f4"}
            assert not [gap for gap in attached.trace.gaps() if "patched" in gap]
        program.finish()


@only_on("x86_64", "elsewhere a patch is one aligned instruction")
def test_a_patch_across_two_cache_lines_stays_until_the_threads_are_stopped():
    """No one store takes such a patch out, so a running thread could fetch half of it."""
    source = r"""
        #define AT(offset, name) void name(void); asm(".text; .balign 64; .skip " #offset ",204;" \
            ".type " #name ", @function;" #name ": .cfi_startproc; mov $1, %eax; ret;" \
            ".cfi_endproc; .size " #name ", . - " #name);
        AT(13, within) AT(59, last) AT(60, across)
        void *idle(void *unused) { pause(); }
        int main(void) {
            pthread_create(&(pthread_t){0}, 0, idle, 0);
            for (SAY("ready"); getchar() != EOF;) {
                within(), last(), across();
                SAY("%d %d %d", *(char *)within == '\xe9', *(char *)last == '\xe9',
                    *(char *)across == '\xe9');
            }
        }
        """
    names = ["within", "last", "across"]
    with start(build("app.c", HEAD + source)) as program:
        for chosen in names, names, ["last"]:
            with Attached(program.pid, *(f"-P{name}" for name in chosen)) as attached:
                assert program.ask("") == ("1 1 1" if chosen == names else "0 1 0")
            assert program.ask("") == ("0 0 1" if chosen == names else "0 0 0")
            assert (attached.trace.tree(), attached.trace.gaps()) == (" ".join(chosen), [])
        program.finish()


def test_no_child_is_forked_while_a_recording_is_half_begun():
    """The runtime reads the modules as it begins, and here that makes another thread fork."""
    source = """
        static sem_t asked;
        static _Atomic int is_armed;
        static pid_t child;
        KEEP void in_child(void) { EFFECT; EFFECT; }
        int dl_iterate_phdr(void *visit, void *data) {
            int (*real)(void *, void *) = dlsym(RTLD_NEXT, "dl_iterate_phdr");
            char maps[1 << 16] = "";
            FILE *file = is_armed ? fopen("/proc/self/maps", "r") : 0;
            if (file) fread(maps, 1, sizeof(maps) - 1, file), fclose(file);
            if (strstr(maps, "/second/")) is_armed = 0, sem_post(&asked), usleep(50000);
            return real(visit, data);
        }
        void *forks(void *unused) {
            sem_wait(&asked);
            if (!(child = fork())) in_child(), _exit(0);
            waitpid(child, 0, 0);
            SAY("forked");
        }
        int main(void) {
            sem_init(&asked, 0, 0);
            pthread_create(&(pthread_t){0}, 0, forks, 0);
            for (SAY("ready"); getchar() != EOF; SAY("armed")) is_armed = 1;
        }
        """
    with start(build("app.c", HEAD + source, "-rdynamic")) as program:
        succeed(XTRACE, "record", "-p", program.pid, "-P", "forks", "--duration=1ms")
        program.ask("")
        with Attached(program.pid, "-P", "in_child", directory="second") as attached:
            assert program.read() == "forked"
        program.finish()
    assert attached.trace.calls() == {"in_child": 1}
