"""Which processes xtrace record -p reaches, and what it says of those that it refuses."""

import os
import signal
from pathlib import Path

import pytest
from attaching import Attached, needs_ptrace, start, start_python
from harness import BUILD, XTRACE, as_nobody, as_root, build, interpreter, run, wait_until

pytestmark = needs_ptrace

WORK = """
    import math, subprocess, threading
    def leaf(n): return math.sqrt(n)
    def work(count):
        thread = threading.Thread(target=lambda: [leaf(n) for n in range(count)])
        thread.start()
        thread.join()
    """

WAITER = """
    #include <stdio.h>
    int main(void) { SET_UP; puts("ready"); fflush(stdout); return getchar() != EOF; }
    """


def waiter(set_up="", *flags, head=""):
    return build("waiter.c", head + WAITER.replace("SET_UP", set_up), *flags)


def check_recorded(program, pid, **options):
    for count in 3, 4:
        with Attached(pid, **options) as attached:
            program.ask(f"work({count})")
        calls = attached.trace.calls()
        assert (calls["leaf"], calls["math.sqrt"], attached.trace.gaps()) == (count, count, [])
    program.finish()


def refusal(pid, *options, command=(XTRACE,)):
    result = run(*command, "record", "-p", pid, "--duration=1ms", *options)
    assert result.returncode == 125 and not Path("xtrace.data").exists(), result.stderr
    return result.stderr


def check_refused(program, message, *options, **rest):
    maps = program.file("maps")
    assert message in refusal(program.pid, *options, **rest)
    assert "libmcount" not in set(program.file("maps").split()) - set(maps.split())
    program.finish()


def container(*hidden):
    """Put before a command: it gets its own pids, mounts and network, and loses these folders."""
    unshare = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "--net"]
    if run(*unshare, "true").returncode:
        pytest.skip("namespaces cannot be made here")
    mounts = "".join(f"mount -t tmpfs none {folder} && " for folder in hidden)
    return [*unshare, "sh", "-c", mounts + 'exec "$@"', "sh"]


def test_a_process_in_a_container_needs_nothing_installed(python):
    os.mkdir("traces")
    with start_python(python, WORK, *container(BUILD, "traces")) as program:
        (pid,) = program.children()
        check_recorded(program, pid, directory="traces/data")


def test_a_binary_that_only_the_container_has_is_named():
    os.mkdir("private")
    source = """
        #include <stdio.h>
        __attribute__((noinline)) void answer(void) { puts("ready"); fflush(stdout); }
        int main(void) { do answer(); while (getchar() != EOF); }
        """
    script = f"cp {build('app.c', source)} private/app && exec private/app"
    with start(*container("private"), "sh", "-c", script) as program:
        for _ in range(2):
            with Attached(*program.children(), "-P", "answer") as attached:
                program.ask("")
            assert (attached.trace.calls()["answer"], attached.trace.gaps()) == (1, [])
        program.finish()


@as_root
def test_root_records_the_process_of_another_user(python, public_folder, monkeypatch):
    monkeypatch.chdir(public_folder)
    with start_python(python, WORK, *as_nobody()) as program:
        check_recorded(program, program.pid)


@as_root
def test_a_user_records_a_rootless_container(python, public_folder, monkeypatch):
    monkeypatch.chdir(public_folder)
    public_folder.chmod(0o777)
    os.mkdir("traces")
    os.chmod("traces", 0o777)
    before = [*as_nobody(), *container("traces")]
    command = [*as_nobody(), "env", "-u", "XDG_CACHE_HOME", "-u", "HOME", "bin/xtrace"]
    with start_python(python, WORK, *before) as program:
        check_recorded(program, *program.children(), command=command, directory="traces/data")


@as_root
def test_another_users_process_is_refused_with_the_capability_that_it_takes(public_folder):
    command = [*as_nobody(), public_folder / "bin/xtrace"]
    with start(waiter()) as program:
        check_refused(program, "CAP_SYS_PTRACE", command=command)


@as_root
def test_a_network_that_xtrace_may_not_enter_is_explained():
    os.mkdir("traces")
    before = ["unshare", "--net", "--mount", "sh", "-c", 'mount -t tmpfs none traces && exec "$0"']
    command = ["setpriv", "--bounding-set=-sys_admin", XTRACE]
    container()
    with start(*before, waiter()) as program:
        assert "--network container:" in refusal(program.pid, "-d", "traces/data", command=command)
        program.finish()


def test_a_static_program_is_refused():
    with start(waiter("", "-static")) as program:
        check_refused(program, "is statically linked")


def test_musl_is_refused():
    """musl's loader is known by a function that it exports."""
    with start(waiter("", "-rdynamic", head="void __dls3(void) {}")) as program:
        check_refused(program, "uses musl")


def test_python_2_is_refused():
    source = "import sys; print('ready'); sys.stdout.flush(); sys.stdin.read()"
    with start(interpreter("2.7"), "-c", source) as program:
        assert "Python 3.6 to 3.15" in refusal(program.pid)
        program.finish()


def test_a_process_that_has_a_debugger_is_refused():
    set_up = """
        if (!fork()) ptrace(PTRACE_TRACEME, 0, 0, 0);
        else return wait(0) < 0;
        """
    with start(waiter(set_up, head="#include <sys/ptrace.h>\n")) as program:
        assert f"(waiter, pid {program.pid}); detach it first" in refusal(*program.children())
        program.finish()


def test_a_stopped_process_is_refused_and_stays_stopped():
    with start(waiter()) as program:
        os.kill(program.pid, signal.SIGSTOP)
        wait_until(lambda: "T (stopped)" in program.file("status"))
        assert "send it SIGCONT" in refusal(program.pid)
        assert "T (stopped)" in program.file("status")
        os.kill(program.pid, signal.SIGCONT)
        program.finish()


def test_another_version_of_xtrace_is_refused():
    runtime = bytearray((BUILD / "lib/xtrace/libmcount.so").read_bytes())
    runtime[runtime.index(b"GNU\0") + 4] ^= 1  # the build id
    Path("other.so").write_bytes(runtime)
    with start("env", "LD_PRELOAD=./other.so", waiter()) as program:
        check_refused(program, "another version of xtrace")


def test_a_process_that_xtrace_has_started_is_refused():
    with start(XTRACE, "record", "-d", "first", "-P", "main", waiter()) as program:
        (pid,) = [
            c for c in program.children() if Path(f"/proc/{c}/comm").read_text() == "waiter\n"
        ]
        assert "is being recorded already" in refusal(pid)
        program.finish()


FILTER = """
    #include <linux/filter.h>
    #include <linux/seccomp.h>
    #include <sys/prctl.h>
    #include <sys/syscall.h>
    void forbid(int number, int verdict) {
        struct sock_filter code[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
            BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
            BPF_STMT(BPF_RET | BPF_K, verdict),
            BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        };
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code});
    }
    """

reads_filters = pytest.mark.skipif(
    os.geteuid() != 0 or "Seccomp:\t0" not in Path("/proc/self/status").read_text(),
    reason="only an unconfined root can read seccomp filters",
)


@reads_filters
def test_a_seccomp_filter_is_refused_only_if_it_could_kill():
    with start(waiter("forbid(SYS_socket, SECCOMP_RET_KILL)", head=FILTER)) as program:
        check_refused(program, "the system call socket")
    set_up = "forbid(SYS_reboot, SECCOMP_RET_KILL); forbid(SYS_socket, SECCOMP_RET_ERRNO | 1)"
    with start(waiter(set_up, head=FILTER)) as program:
        with Attached(program.pid):
            pass
        program.finish()


@reads_filters
def test_a_seccomp_filter_that_cannot_be_read_needs_a_promise():
    command = ["setpriv", "--bounding-set=-sys_admin", XTRACE]
    with start(
        "setpriv",
        "--bounding-set=-sys_admin",
        waiter("forbid(SYS_reboot, SECCOMP_RET_ERRNO | 1)", head=FILTER),
    ) as program:
        assert "add --ignore-seccomp" in refusal(program.pid, command=command)
        with Attached(program.pid, "--ignore-seccomp", "-P", "main", command=command) as attached:
            pass
        assert attached.trace.tree() == "^main"
        program.finish()
