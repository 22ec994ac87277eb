"""A program that changes its user, its root or its mounts stays traced, with all that it starts."""

import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from api import WITH_PACKAGE
from harness import (
    BUILD,
    NOBODY,
    XTRACE,
    Trace,
    as_nobody,
    as_root,
    build,
    on_pythons,
    record,
    record_default,
    run,
    succeed,
    wait_until,
    write,
    xtrace,
)

pytestmark = as_root

PRELUDE = f"""
import ctypes, os, subprocess, sys, threading
libc = ctypes.CDLL(None)
def leaf(): pass
def work():
    for _ in range(100000): leaf()
def become_nobody(): os.setgid({NOBODY}); os.setuid({NOBODY})
def own_mounts():
    assert libc.unshare(0x20000) == 0
    assert libc.mount(None, b"/", None, 1 << 18 | 1 << 14, None) == 0  # private, recursively
def hide(path): assert libc.mount(b"none", os.fsencode(path), b"tmpfs", 0, None) == 0
def overlay(path):
    os.mkdir("top"); hide("top"); os.mkdir("top/upper"); os.mkdir("top/work")
    options = f"lowerdir={{path}},upperdir=top/upper,workdir=top/work".encode()
    assert libc.mount(b"overlay", path.encode(), b"overlay", 0, options) == 0
CHILD = "def leaf(): pass\\nfor _ in range(1000): leaf()"
"""

CHANGES = {
    "setuid": "become_nobody()",
    "seteuid": f"os.seteuid({NOBODY})",
    "chroot": "os.mkdir('jail'); os.chroot('jail'); os.chdir('/')",
    "chroot-setuid": "os.mkdir('jail'); os.chroot('jail'); become_nobody()",
    "hidden": "own_mounts(); hide('xtrace.data')",
    "read-only": "own_mounts(); libc.mount(b'xtrace.data', b'xtrace.data', None, 4096, None); "
    "assert libc.mount(None, b'xtrace.data', None, 4096 | 32 | 1, None) == 0",
    "overlaid": "own_mounts(); overlay('xtrace.data')",
}

EVERYWHERE = """
work()
thread = threading.Thread(target=work); thread.start(); thread.join()
if os.fork() == 0: work(); os._exit(0)
os.wait()
"""


@pytest.mark.parametrize("change", CHANGES)
def test_later_calls_threads_and_forks(python, change):
    names = "\nfor n in range(300): exec(f'def new{n}(): pass\\nnew{n}()')"
    calls = record_default(python, PRELUDE + CHANGES[change] + EVERYWHERE + names).calls()
    assert (calls["leaf"], calls["new299"]) == (300000, 1)


@on_pythons("system", "3.14t")
def test_a_block_that_drops_privileges(python):
    body = "".join(f"\n    {line}" for line in ["become_nobody()", *EVERYWHERE.split("\n")])
    script = write(
        "script.py", PRELUDE + "import xtrace\nwith xtrace.record('xtrace.data'):" + body
    )
    assert succeed(python, script, env=WITH_PACKAGE).stderr == ""
    wait_until(lambda: "still going on" not in str(Trace().gaps()))
    assert (Trace().calls()["leaf"], Trace().gaps()) == (300000, [])


STARTS = {
    "subprocess": "subprocess.run([sys.executable, '-c', CHILD], check=True)",
    "cleared": "subprocess.run([sys.executable, '-c', CHILD], check=True, env={})",
    "grandchild": "subprocess.run(['sh', '-c', '\"$0\" -c \"$1\"; :', sys.executable, CHILD])",
    "spawn": "os.waitpid(os.posix_spawn(sys.executable, ['python', '-c', CHILD], os.environ), 0)",
}


@pytest.mark.parametrize("start", STARTS)
@pytest.mark.parametrize("change", ["setuid", "hidden", "overlaid"])
def test_later_programs(python, change, start):
    trace = record_default(python, f"{PRELUDE}{CHANGES[change]}; os.chdir('/')\n{STARTS[start]}")
    assert (trace.calls()["leaf"], trace.result.stderr) == (1000, "")


def private_xtrace():
    """A copy that only root can reach, as with pip install --user."""
    for part in "bin", "lib":
        shutil.copytree(BUILD / part, Path("private", part))
    os.chmod("private", 0o700)
    return Path("private/bin/xtrace").absolute()


@pytest.mark.parametrize("start", STARTS)
@pytest.mark.parametrize("change", ["become_nobody()", "own_mounts(); hide('private')"])
def test_later_programs_that_cannot_reach_the_runtime(python, change, start):
    script = write("script.py", f"{PRELUDE}{change}; os.chdir('/')\n{STARTS[start]}")
    assert succeed(private_xtrace(), "record", python, script).stderr == ""
    assert (Trace().calls()["leaf"], Trace().gaps()) == (1000, [])


def test_a_program_that_was_lent_the_runtime_has_its_own_descriptors():
    command = [*as_nobody(), "ls", "/proc/self/fd"]
    traced = succeed(private_xtrace(), "record", *command)
    assert traced.stdout == succeed(*command).stdout and Trace().gaps() == []


def test_a_shell_command_that_cannot_reach_the_runtime_is_a_gap(python):
    code = f"import os; os.setuid({NOBODY}); os.system('echo ran')"
    result = succeed(private_xtrace(), "record", python, "-c", code)
    assert result.stdout == "ran\n" and "ld.so" not in result.stderr
    (gap,) = Trace().gaps()
    assert gap.startswith("a command for system() or popen() is not traced")


def test_a_shell_command_and_a_static_launcher(public_folder, python):
    """Images drop root with a static program, which xtrace's runtime never enters."""
    source = f"""
        #include <unistd.h>
        int main(int count, char **words) {{ setuid({NOBODY}); execv(words[1], words + 1); }}
        """
    launcher = build("launcher.c", source, "-static")
    code = f"import os; os.system('''{python} -c 'def leaf(): pass\nleaf()' ''')"
    succeed(public_folder / "bin/xtrace", "record", "env", launcher, python, "-c", code)
    assert Trace().calls()["leaf"] == 1
    assert Trace().gaps() == [f"{launcher} is not traced, as it is statically linked"]


def test_a_program_in_a_root_without_xtrace_is_a_gap():
    os.mkdir("jail")
    build("jail/app.c", '#include <stdio.h>\nint main(void) { puts("ran"); }', "-static")
    assert succeed(XTRACE, "record", "chroot", "jail", "/app").stdout == "ran\n"
    (gap,) = Trace().gaps()
    assert gap.startswith("/app is not traced, as it cannot read xtrace's runtime")


@pytest.mark.parametrize("change", ["become_nobody()", "os.chroot('jail'); os.chdir('/')"])
def test_libraries_that_are_loaded_later(python, change, public_folder):
    source = "long plain(long n) { volatile long m = n; return 2 * m; }"
    library = build("jail/plain.c", source, "-shared")
    shutil.copy(library, public_folder)
    path = "/plain.so" if "jail" in change else public_folder / "plain.so"
    script = f"{PRELUDE}{change}\nprint(ctypes.CDLL('{path}').plain(4))"
    trace = record_default(python, script, "-P", "plain@plain.so")
    assert (trace.result.stdout, trace.calls()["plain"]) == ("8\n", 1)


def test_numpy_is_imported_as_nobody(python):
    script = f"{PRELUDE}become_nobody(); os.chdir('/')\nimport numpy\nnumpy.zeros(3)"
    assert record_default(python, script).calls("-F", "numpy.zeros")["numpy.zeros"] >= 1


def test_without_the_network_namespace_the_threads_that_there_are_go_on(python):
    """The recorder's socket is in the network namespace that the program has left."""
    leave = "assert libc.unshare(0x40000000) == 0; become_nobody()\n"
    assert record_default(python, PRELUDE + leave + "work(); work()").calls()["leaf"] == 200000

    result = succeed(XTRACE, "record", python, write("script.py", PRELUDE + leave + EVERYWHERE))
    assert "Permission denied" in result.stderr and not Trace().report()["complete"]

    succeed(XTRACE, "record", "unshare", "--net", *as_nobody(), "true")
    assert Trace().gaps() == [
        "true is not traced, as it can reach neither the data directory nor the recorder"
    ]


def test_a_daemon_that_outlives_the_recorder_says_what_it_lacks(python):
    script = """
become_nobody()
if os.fork(): os._exit(0)
sys.stdin.read()
thread = threading.Thread(target=work); thread.start(); thread.join()
print("done")
"""
    command = [XTRACE, "record", python, write("script.py", PRELUDE + script)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        assert recorder.wait() == 0
        recorder.stdin.close()
        assert recorder.stdout.read() == b"done\n"
    assert any("Permission denied" in gap for gap in Trace().gaps())


def test_other_users_cannot_read_the_trace(public_folder, python):
    data = public_folder / "data"
    script = write("script.py", PRELUDE + "become_nobody()" + EVERYWHERE)
    succeed(XTRACE, "record", "-d", data, python, script)
    assert {(p.stat().st_uid, p.stat().st_mode & 0o77) for p in [data, *data.rglob("*")]} == {
        (0, 0)
    }
    result = run(*as_nobody(), public_folder / "bin/xtrace", "report", "-d", data)
    assert result.returncode == 2 and "Permission denied" in result.stderr


def test_the_recorder_gives_its_files_only_for_the_key():
    def ask(password):
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with ours, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.connect(b"\0xtrace-" + key[16:32])
            with theirs:
                socket.send_fds(sender, [password + bytes(12)], [theirs.fileno()])
            _, files, *_ = socket.recv_fds(ours, 100, 1)
        return [open(fd, "rb").read(8) for fd in files]

    command = [XTRACE, "record", "sh", "-c", "echo $XTRACE_KEY; read line"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder:
        key = recorder.stdout.readline()
        assert ask(bytes(24)) == ask(key[32:55] + b"x") == []
        assert ask(key[32:56]) == [b"xtrctrl1"]


def test_a_stopped_recorder_does_not_stop_the_program(python):
    script = """
import signal
os.kill(os.getppid(), signal.SIGSTOP)
while "T (stopped)" not in open(f"/proc/{os.getppid()}/status").read(): os.sched_yield()
os.seteuid(65534)
for _ in range(3): thread = threading.Thread(target=leaf); thread.start(); thread.join()
os.seteuid(0)
os.kill(os.getppid(), signal.SIGCONT)
"""
    result = xtrace("record", python, write("script.py", PRELUDE + script))
    assert result.returncode == 0 and "Permission denied" in json.dumps(Trace().gaps())


def test_a_native_server(instrument):
    source = f"""
        #include <pthread.h>
        #include <sys/wait.h>
        #include <unistd.h>
        KEEP void leaf(void) {{ EFFECT; }}
        KEEP void *work(void *unused) {{ for (int i = 0; i < 200000; i++) leaf(); return 0; }}
        int main(void) {{
            pthread_t thread;
            if (chroot("jail") || setuid({NOBODY})) return 1;
            pthread_create(&thread, 0, work, 0);
            pthread_join(thread, 0);
            if (!fork()) _exit(work(0) != 0);
            wait(0);
        }}
        """
    os.mkdir("jail")
    assert instrument.record(instrument("app.c", source)).calls()["leaf"] == 400000


def test_a_child_of_another_user(python):
    code = f"import subprocess; subprocess.run(['id', '-u'], user={NOBODY})"
    assert record(python, "-c", code).result.stdout == f"{NOBODY}\n"
    leaf = "def leaf(): pass\nleaf()"
    assert record(*as_nobody(), python, "-c", leaf, cwd=".").calls()["leaf"] == 1
