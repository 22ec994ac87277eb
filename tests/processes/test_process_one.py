"""xtrace, or a program that records itself, as a container's process 1 or as a subreaper."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from api import WITH_PACKAGE
from harness import PATIENCE, XTRACE, Trace, on_pythons, run, succeed, write
from namespaces import AS_PROCESS_1, MAY_UNSHARE, UNSHARE, needs_namespaces  # noqa: F401

SUBREAPER = "import ctypes; ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)\n"

# With SIGCHLD blocked, one that was ever sent is still pending.
UNDISTURBED = """
import os, signal, xtrace
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
def has_child(flags=0):
    try: return bool(os.waitpid(-1, os.WNOHANG | flags))
    except ChildProcessError: return False
def step(): pass
reader, writer = os.pipe()
for _ in range(2):
    with xtrace.record():
        step()
        assert not has_child()
        if writer:
            writer = os.close(writer)
            assert os.read(reader, 1) == b""
    assert not has_child(0x40000000)  # __WALL: nor is any of xtrace's left behind
assert not signal.sigpending()
"""


def test_orphans_are_reaped(python):
    source = """
        import os, time
        reader, writer = os.pipe()
        for _ in range(3):
            if not os.fork():
                if not os.fork(): os.write(writer, b"%9d" % os.getpid())
                os._exit(0)
            os.wait()
            orphan = int(os.read(reader, 9))
            while os.path.exists(f"/proc/{orphan}"): time.sleep(0.01)
        raise SystemExit(7)
        """
    assert run(*AS_PROCESS_1, XTRACE, "record", python, write("script.py", source)).returncode == 7
    assert Trace().info()["exit_status"] == 7


@pytest.mark.parametrize(("handler", "status"), [("lambda *_: sys.exit(3)", 3), ("0", 128 + 15)])
def test_a_container_is_stopped_from_outside(python, handler, status):
    source = f"""
        import signal, sys, time
        signal.signal(signal.SIGTERM, {handler} or signal.SIG_DFL)
        print(flush=True)
        while True: time.sleep(0.01)
        """
    command = [*AS_PROCESS_1, XTRACE, "record", python, write("script.py", source)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as outer:
        try:
            outer.stdout.readline()
            init = Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text()
            os.kill(int(init), signal.SIGTERM)
            assert outer.wait(PATIENCE) == status
        finally:
            outer.kill()
    assert Trace().report()["complete"]


def test_what_the_program_sends_to_process_1_reaches_it(python):
    source = """
        import os, signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        os.kill(1, signal.SIGTERM)
        signal.sigwait([signal.SIGTERM])
        """
    succeed(*AS_PROCESS_1, XTRACE, "record", python, write("script.py", source))


def test_the_program_may_be_process_1_and_xtrace_outside(python):
    source = "import os; print(os.getpid()); raise SystemExit(7)"
    result = run(*MAY_UNSHARE, "--pid", XTRACE, "record", python, "-c", source)
    assert (result.returncode, result.stdout, result.stderr) == (7, "1\n", "")
    assert Trace().report()["complete"]


@on_pythons("3.6", "system", "3.14t")
@pytest.mark.parametrize(
    ("within", "opening"),
    [([], ""), (AS_PROCESS_1, ""), (AS_PROCESS_1[:-1], ""), ([], SUBREAPER)],
    ids=["ordinary", "process-1", "foreign-proc", "subreaper"],
)
def test_the_recorder_never_reaches_wait_or_sigchld(python, within, opening):
    script = write("script.py", opening + UNDISTURBED)
    succeed(*within, python, script, env=WITH_PACKAGE)
    trace = Trace()
    assert (trace.calls()["step"], trace.gaps()) == (1, [])
    assert trace.info()["command"] == f"{python} {script}"


def test_nor_does_a_workers_recorder_reach_process_1(python):
    source = """
        import os, xtrace
        def work():
            with xtrace.record(): pass
            os._exit(0)
        os.waitpid(os.fork() or work(), 0)
        try: print(os.wait())
        except ChildProcessError: pass
        """
    result = succeed(*AS_PROCESS_1, python, write("script.py", source), env=WITH_PACKAGE)
    assert result.stdout + result.stderr == ""


def test_nor_do_the_plugins_processes_reach_a_test(python):
    source = """
        import os, pytest
        def step(): pass
        @pytest.mark.parametrize("turn", range(2))
        @pytest.mark.xtrace_budget("step", 1)
        def test_it(turn):
            step()
            with pytest.raises(ChildProcessError): os.waitpid(-1, os.WNOHANG)
        """
    words = ["-m", "pytest", "-p", "xtrace.pytest_plugin", write("test_it.py", source)]
    assert "2 passed" in succeed(*AS_PROCESS_1, python, *words, env=WITH_PACKAGE).stdout


def test_a_keeper_is_not_taken_for_a_worker_that_the_trace_lacks(python):
    """It is a child with the program's command, and here it ends during the block."""
    source = """
        import time, xtrace
        from xtrace._keeper import Keeper, close_all, make_pipe
        reader, writer = make_pipe()
        keeper = Keeper()
        keeper.start(["/bin/cat"], {}, [reader, 1, 2])
        with xtrace.record():
            close_all([reader, writer])
            keeper.reap(time.monotonic() + 60)
        """
    succeed(*AS_PROCESS_1, python, write("script.py", source), env=WITH_PACKAGE)
    assert Trace().gaps() == []


def test_a_child_with_its_parents_pid_does_not_end_the_recording(python):
    source = """
import os, xtrace
def step(): pass
with xtrace.record("xtrace.data", "--no-libcall"):
    unshare()
    child = os.fork()
    if child: os.waitpid(child, 0)
    step()
"""
    succeed(*AS_PROCESS_1, python, write("script.py", UNSHARE + source), env=WITH_PACKAGE)
    rows = Trace().report("-F", "step", "--group-by=process")["groups"]
    assert [(row["pid"], row["calls"]) for row in rows] == [(1, 1), (1, 1)]


def test_a_recorder_is_not_started_in_the_namespace_of_the_programs_children(python):
    source = """
import os, xtrace
unshare()
try:
    with xtrace.record(): pass
except xtrace.Error as error: print(error)
print(os.waitpid(os.fork() or os._exit(os.getpid()), 0)[1] >> 8)
"""
    result = succeed(*MAY_UNSHARE, python, write("script.py", UNSHARE + source), env=WITH_PACKAGE)
    assert result.stdout.endswith("children in another PID namespace\n1\n")
