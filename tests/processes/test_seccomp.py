"""A program that installs a seccomp filter lives, and its trace is exact or has a gap."""

import re
import signal

import pytest
from api import WITH_PACKAGE
from harness import (
    KEEP,
    PATCHED,
    ROOT,
    XTRACE,
    Trace,
    build,
    by_cpu,
    on_pythons,
    record,
    record_default,
    run,
    succeed,
    write,
    xtrace,
)

TOO_TIGHT = "the program's seccomp filter forbids system calls that xtrace needs"

# lock(default, action, "name name ...", is_for_all_threads), through libseccomp.
LOCK = r"""
    #define _GNU_SOURCE
    #include <errno.h>
    #include <pthread.h>
    #include <seccomp.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #include <sys/prctl.h>
    #include <sys/syscall.h>
    #include <sys/wait.h>
    #include <unistd.h>
    #define KILL SCMP_ACT_KILL_PROCESS
    #define ALLOW SCMP_ACT_ALLOW
    __attribute__((no_instrument_function))
    void lock(unsigned otherwise, unsigned action, const char *names, int is_for_all) {
        scmp_filter_ctx filter = seccomp_init(otherwise);
        for (char *name = strtok(strdup(names), " "); name; name = strtok(0, " "))
            if (seccomp_rule_add(filter, action, seccomp_syscall_resolve_name(name), 0)) abort();
        seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, is_for_all);
        if (seccomp_load(filter)) abort();
    }
    KEEP int leaf(int n) { EFFECT; return n + 1; }
    KEEP void *work(void *count) {
        for (long i = 0; i < (long)count; i++) leaf(i);
        return 0;
    }
    """
MEMORY = "rt_sigprocmask mmap munmap brk mprotect"


def program(main, *flags):
    return build("app.c", KEEP + LOCK + f"int main(int count, char **words) {{ {main} }}", *flags)


def native(main):
    executes = "exec" in main  # Untraced, -pg would leave its timer running for the next program.
    return program(main, "-finstrument-functions" if executes else "-pg", "-lseccomp", "-Wl,-z,now")


def check_gap(result, cause, output="ran\n"):
    assert (result.returncode, result.stdout) == (0, output), result.stderr
    assert cause in result.stderr and not Trace().report()["complete"]


@pytest.mark.parametrize("action", ["KILL", "SCMP_ACT_TRAP", "SCMP_ACT_ERRNO(0)"])
def test_next_to_no_system_calls_lose_nothing(action):
    """The ring goes round several times, and only the recorder can make it longer or empty it."""
    allowed = f"write exit_group {MEMORY}"
    main = f'lock({action}, ALLOW, "{allowed}", 0); work((void *)1000000); _exit(0);'
    assert record(native(main)).calls()["leaf"] == 1000000


@pytest.mark.parametrize("options", [[], ["--waits"], ["--clock=monotonic"]], ids=str)
def test_a_filter_that_leaves_no_room(instrument, options):
    main = """
        work((void *)3);
        lock(KILL, ALLOW, "write exit_group", 0);
        work((void *)300000);
        write(1, "ran\\n", 4);
        _exit(0);
        """
    if options and instrument.style != "pg":
        options = [*options, "-A", "leaf"]
    app = instrument("app.c", LOCK + f"int main(void) {{ {main} }}", "-lseccomp")
    patches = ["-P", "*"] if instrument.style in PATCHED else []
    check_gap(xtrace("record", *options, *patches, app), TOO_TIGHT)
    assert Trace().calls()["leaf"] == 3


@pytest.mark.parametrize("options", [[], ["--waits"], ["--clock=monotonic"]], ids=str)
@pytest.mark.parametrize(
    "call, cause",
    [
        ("prctl(PR_SET_SECCOMP, 1)", TOO_TIGHT),
        ("syscall(SYS_seccomp, 0, 0, 0)", TOO_TIGHT),
        ("prctl(PR_SET_TSC, PR_TSC_SIGSEGV)", "gave up the CPU's clock"),
    ],
    ids=["strict", "strict-call", "clock"],
)
def test_reading_the_clock_would_kill(call, cause, options):
    main = f'leaf(0); {call}; work((void *)9); write(1, "ran\\n", 4); syscall(SYS_exit, 0);'
    check_gap(xtrace("record", *options, native(main)), cause)
    assert Trace().calls()["leaf"] == 1


@pytest.mark.parametrize("call", ["PR_SET_SECCOMP, 1", "PR_SET_TSC, PR_TSC_SIGSEGV"])
def test_a_vfork_child_gives_up_the_clock_for_itself_alone(call):
    main = f"""
        int status;
        if (!vfork()) {{ leaf(0); prctl({call}); work((void *)9); syscall(SYS_exit, 7); }}
        wait(&status);
        work((void *)5);
        return status != 7 << 8;
        """
    result = xtrace("record", native(main))
    assert result.returncode == 0 and "later calls are left out" in result.stderr
    assert Trace().calls()["leaf"] == 6


def test_the_program_is_still_punished_for_its_own_calls():
    main = 'lock(ALLOW, KILL, "getppid", 0); leaf(0); getppid();'
    assert record(native(main), status=-signal.SIGSYS).calls()["leaf"] == 1


def test_a_filter_that_is_refused_changes_nothing():
    main = """
        struct { short length; void *code; } bad = { 1, (long[]){ 0xffff } },
                                             lost = { 1, (void *)8 };
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        void *programs[] = { &bad, &lost, (void *)8, 0 };
        for (int i = 0; i < 4; i++) prctl(PR_SET_SECCOMP, 2, programs[i]), printf("%d ", errno);
        if (!fork()) _exit(work((void *)5000) != 0);
        wait(0);
        """
    app = native(main)
    trace = record(app)
    assert (trace.result.stdout, trace.calls()["leaf"]) == (succeed(app).stdout, 5000)


def test_a_filter_that_looks_at_arguments():
    """Files can be opened only to read, so new threads get theirs from the recorder."""
    main = """
        pthread_t thread;
        scmp_filter_ctx filter = seccomp_init(ALLOW);
        seccomp_rule_add(filter, KILL, SCMP_SYS(openat), 1, SCMP_A2(SCMP_CMP_MASKED_EQ, 3, 2));
        seccomp_rule_add(filter, KILL, SCMP_SYS(prctl), 1, SCMP_A0(SCMP_CMP_GT, 3));
        if (seccomp_load(filter)) abort();
        pthread_create(&thread, 0, work, (void *)200000);
        pthread_join(thread, 0);
        if (!fork()) _exit(work((void *)200000) != 0);
        wait(0);
        """
    assert record(native(main)).calls()["leaf"] == 400000


@pytest.mark.parametrize("forbidden", ["pwrite64", "prlimit64", "faccessat", "fstatfs fchmod"])
def test_a_filter_that_lacks_a_call_which_few_programs_make(forbidden):
    main = f"""
        pthread_t thread;
        if (count > 1) return work((void *)1000) != 0;
        lock(ALLOW, SCMP_ACT_ERRNO(EPERM), "{forbidden}", 0);
        pthread_create(&thread, 0, work, (void *)200000);
        pthread_join(thread, 0);
        if (!fork()) _exit(work((void *)200000) != 0);
        wait(0);
        execl(words[0], words[0], "again", NULL);
        """
    assert record(native(main)).calls()["leaf"] == 401000


def test_a_new_thread_without_files_or_sockets_is_a_gap():
    main = """
        pthread_t thread;
        lock(ALLOW, KILL, "openat socket", 0);
        pthread_create(&thread, 0, work, (void *)10);
        pthread_join(thread, 0);
        work((void *)5);
        write(1, "ran\\n", 4);
        _exit(0);
        """
    check_gap(xtrace("record", native(main)), "Operation not permitted")
    assert Trace().calls()["leaf"] == 5


BUSY = """
    pthread_barrier_t met;
    void *busy(void *unused) { pthread_barrier_wait(&met); work((void *)600000); }
    """


def test_a_filter_for_all_threads_while_they_are_busy():
    main = """
        pthread_t threads[4];
        pthread_barrier_init(&met, 0, 5);
        for (int i = 0; i < 4; i++) pthread_create(&threads[i], 0, busy, 0);
        pthread_barrier_wait(&met);
        lock(ALLOW, KILL, "openat socket pwrite64 nanosleep gettid getpid fstatfs prctl", 1);
        for (int i = 0; i < 4; i++) pthread_join(threads[i], 0);
        _exit(0);
        """
    app = build("app.c", KEEP + LOCK + BUSY + f"int main(void) {{ {main} }}", "-pg", "-lseccomp")
    assert record(app).calls()["leaf"] == 2400000


def test_one_threads_filter_does_not_bind_an_older_thread():
    source = """
        void *confined(void *unused) { lock(ALLOW, KILL, "openat socket", 0); work((void *)7); }
        int main(void) {
            pthread_t thread;
            pthread_create(&thread, 0, confined, 0);
            pthread_join(thread, 0);
            if (!fork()) _exit(work((void *)3) != 0);
            wait(0);
        }
        """
    assert record(build("app.c", KEEP + LOCK + source, "-pg", "-lseccomp")).calls()["leaf"] == 10


LEAF = "def leaf(): pass\nfor _ in range(1000): leaf()"
UNUSED_BY_PYTHON = "fstatfs clone get_robust_list memfd_create readlinkat madvise"


@pytest.mark.parametrize(
    "start",
    [
        "{lock}; execv(words[1], words + 1);",
        'if (!vfork()) {{ {lock}; execv(words[1], words + 1); }} wait(0); system("true");',
        '{lock}; execlp("env", "env", "-i", words[1], words[2], words[3], NULL);',
    ],
    ids=["exec", "vfork", "twice"],
)
def test_a_program_inherits_the_filter(python, start):
    app = native(start.format(lock=f'lock(ALLOW, KILL, "{UNUSED_BY_PYTHON}", 0)'))
    succeed(app, python, "-c", LEAF)
    assert record(app, python, "-c", LEAF).calls()["leaf"] == 1000


def test_a_shell_command_inherits_the_filter(python):
    app = native('lock(ALLOW, KILL, "fstatfs get_robust_list", 0); return system(words[1]) != 0;')
    assert record(app, f"{python} -c '{LEAF}'").calls()["leaf"] == 1000


def test_a_shell_command_after_the_environment_is_restored():
    main = """
        char *saved = strdup(getenv("LD_PRELOAD"));
        if (count > 1) return work((void *)5) != 0;
        lock(ALLOW, KILL, "get_robust_list", 0);
        setenv("LD_PRELOAD", saved, 1);
        return system("./app again") != 0;
        """
    assert record(native(main)).calls()["leaf"] == 5


def test_a_program_under_a_filter_that_leaves_no_room_runs_untraced():
    hello = build("hello.c", '#include <stdio.h>\nint main(void) { puts("ran"); }')
    app = native('lock(ALLOW, KILL, "rt_sigprocmask", 0); execv(words[1], words + 1);')
    check_gap(xtrace("record", app, hello), TOO_TIGHT)


BOX = """
    import ctypes, math, os, struct, sys
    def lock(numbers, action):
        step = lambda *fields: struct.pack("HBBI", *fields)
        code = step(0x20, 0, 0, 0)
        code += b"".join(step(0x15, 0, 1, n) + step(6, 0, 0, action) for n in numbers)
        code += step(6, 0, 0, 0x7fff0000)
        held = ctypes.create_string_buffer(code)
        program = struct.pack("HP", len(code) // 8, ctypes.addressof(held))
        libc, long = ctypes.CDLL(LIBRARY), ctypes.c_long
        assert libc.prctl(38, long(1), long(0), long(0), long(0)) == 0
        assert INSTALL == 0
    def leaf(n): return math.sqrt(1) > 0
    def main():
        lock(NUMBERS, ACTION)
        print(sum(leaf(n) for n in range(200000)), flush=True)
        os._exit(0)
    """


# open, where there is one, and openat, clone, execve and socket
FORBIDDEN = by_cpu(x86_64=[2, 257, 56, 59, 41], aarch64=[56, 220, 221, 198])
SYS_SECCOMP = by_cpu(x86_64=317, aarch64=277)


def box(library=None, install="libc.prctl(22, long(2), program)", action=0x80000000):
    source = BOX.replace("LIBRARY", repr(library)).replace("INSTALL", install)
    return source.replace("NUMBERS", str(FORBIDDEN)).replace("ACTION", str(action))


@on_pythons("3.8", "system", "3.13", "3.14t", "3.15")
def test_a_python_worker(python):
    calls = record_default(python, box() + "main()").calls()
    assert (calls["leaf"], calls["math.sqrt"]) == (200000, 200000)


@pytest.mark.parametrize(
    "how",
    [
        {"action": 0x50001},
        {"library": "libc.so.6"},
        {"library": "libc.so.6", "install": f"libc.syscall({SYS_SECCOMP}, 1, 0, program)"},
    ],
    ids=["errno", "libc-by-name", "syscall"],
)
def test_the_ways_to_install_a_filter_from_python(python, how):
    assert record_default(python, box(**how) + "main()").calls()["leaf"] == 200000


def test_a_filter_inside_a_recorded_block(python):
    source = box() + "import xtrace\n    with xtrace.record('xtrace.data'): main()"
    assert succeed(python, write("script.py", source), env=WITH_PACKAGE).stdout == "200000\n"
    run("flock", "--shared", "xtrace.data/header", "true")
    assert (Trace().calls()["leaf"], Trace().gaps()) == (200000, [])


# Docker's default profile allows each of these without any capability, and many more. It allows
# clone too, but for the flags that make namespaces.
DOCKER_ALLOWS = """
    accept4 access arch_prctl bind brk chdir chmod clock_gettime clock_nanosleep close close_range
    connect copy_file_range dup dup2 dup3 epoll_create1 execve execveat exit exit_group faccessat
    faccessat2 fadvise64 fallocate fchmod fcntl fgetxattr flock fstat fstatfs ftruncate futex
    get_robust_list getcwd getdents64 getegid geteuid getgid getpeername getpgid getpgrp getpid
    getppid getrandom getrusage getsid getsockname getsockopt gettid getuid ioctl kill lseek madvise
    membarrier memfd_create mincore mkdir mmap mprotect mremap munmap nanosleep newfstatat open
    openat pause pidfd_open pidfd_send_signal pipe2 poll ppoll prctl pread64 prlimit64
    process_vm_readv pselect6 pwrite64 read readlink readlinkat recvfrom recvmsg rename
    restart_syscall rmdir rseq rt_sigaction rt_sigpending rt_sigprocmask rt_sigreturn
    rt_sigsuspend rt_sigtimedwait sched_getaffinity sched_setaffinity sched_yield seccomp sendfile
    sendmsg sendto set_robust_list set_tid_address setpgid setsid setsockopt shutdown sigaltstack
    signalfd4 socket socketpair statfs statx symlink sysinfo tgkill truncate umask uname unlink
    unlinkat vfork wait4 waitid write writev
    """.split()


def test_docker_allows_every_system_call_of_the_runtime():
    sources = "".join(path.read_text() for path in (ROOT / "libmcount").rglob("*.[ch]"))
    made = set(re.findall(r"\bsys\((\w+)[,)]", sources))
    assert len(made) > 40 and made - set(DOCKER_ALLOWS) == set()


@pytest.mark.parametrize("options", [[], ["--waits"], ["--keep-last=1G", "-A", "leaf"]], ids=str)
def test_recording_and_reading_under_dockers_profile(python, options):
    """Where Docker would refuse a call, this kills. It spares two that xtrace can do without."""
    main = f"""
        lock(ALLOW, SCMP_ACT_ERRNO(EPERM), "perf_event_open", 0);
        lock(ALLOW, SCMP_ACT_ERRNO(ENOSYS), "clone3", 0);
        scmp_filter_ctx filter = seccomp_init(KILL);
        char names[] = "perf_event_open clone3 {" ".join(DOCKER_ALLOWS)}";
        for (char *name = strtok(names, " "); name; name = strtok(0, " "))
            seccomp_rule_add(filter, ALLOW, seccomp_syscall_resolve_name(name), 0);
        seccomp_rule_add(filter, ALLOW, SCMP_SYS(clone), 1,
                         SCMP_A0(SCMP_CMP_MASKED_EQ, 0x7e020000, 0));
        if (seccomp_load(filter)) abort();
        execv(words[1], words + 1);
        """
    script = """
        import math, os, subprocess, sys, threading
        def leaf(): math.sqrt(2)
        def work():
            for _ in range(200000): leaf()
        thread = threading.Thread(target=work); thread.start(); thread.join()
        if not os.fork(): work(); os._exit(0)
        os.wait()
        subprocess.run([sys.executable, "-c", "def leaf(): pass\\nleaf()"])
        """
    docker = program(main, "-lseccomp")
    result = succeed(docker, XTRACE, "record", *options, python, write("script.py", script))
    assert result.stderr == "" and Trace().calls()["leaf"] == 400001
    for command in ["report"], ["replay", "-D", "1"], ["check", "--budget", "leaf 400001"]:
        assert succeed(docker, XTRACE, *command).stdout
