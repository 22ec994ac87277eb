"""Towards a shell, a terminal and whoever sends signals, xtrace behaves as the program would.

Each test runs untraced too, which shows that what it expects is right.
"""

import contextlib
import os
import pty
import signal
import subprocess
import termios
from pathlib import Path

import pytest
from harness import XTRACE, Trace, run, wait_until, write

CONTROL_C, CONTROL_D, CONTROL_Z, CONTROL_BACKSLASH = "\x03", "\x04", "\x1a", "\x1c"

ECHO = """
import os, signal, sys
def leaf(line): print("got", line.strip(), flush=True)
{}
print("ready", os.getpid(), flush=True)
for line in sys.stdin: leaf(line)
"""


def state(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def reset_signals():
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)


class Shell:
    """An interactive bash on a terminal of its own."""

    def __init__(self):
        self.pid, self.terminal = pty.fork()
        if not self.pid:
            reset_signals()
            os.environ.update(PS1="prompt> ", HISTFILE="", TERM="dumb")
            os.execvp("bash", ["bash", "--norc", "--noprofile", "--noediting", "-i"])
        self.unread = ""
        self.expect("prompt> ")
        self.command("ulimit -c 0; set +H")

    def type(self, text):
        os.write(self.terminal, text.encode())

    def expect(self, text):
        """Returns what came before the text."""
        while text not in self.unread:
            self.unread += os.read(self.terminal, 4096).decode()
        before, _, self.unread = self.unread.partition(text)
        return before

    def command(self, line):
        self.type(line + "\n")
        return self.expect("prompt> ")

    def start(self, line):
        """Returns the pid that the program prints when it is ready."""
        self.type(line + "\n")
        self.expect("ready ")
        return int(self.expect("\r\n"))

    def status(self):
        self.expect("prompt> ")
        return int(self.command("echo $?").split()[-1])

    def converse(self, word):
        self.type(word + "\n")
        self.expect("got " + word)

    def foreground(self, pid):
        self.type("fg\n")
        wait_until(lambda: state(pid) != "T" and os.tcgetpgrp(self.terminal) != self.pid)


@pytest.fixture
def shell():
    shell = Shell()
    yield shell
    os.close(shell.terminal)
    os.waitpid(shell.pid, 0)


@pytest.fixture(params=["untraced", "traced"])
def command(request, python):
    """Gives the command for a script. Its `made` says whether the trace has so many calls."""
    traced = request.param == "traced"

    def words(source):
        return [
            *([str(XTRACE), "record"] if traced else []),
            str(python),
            str(write("a.py", source)),
        ]

    words.line = lambda source: " ".join(f"'{word}'" for word in words(source))
    words.made = lambda n: not traced or (Trace().calls()["leaf"], Trace().gaps()) == (n, [])
    return words


def test_terminal_on_stdin(shell, command):
    setup = "import termios; print(termios.tcgetattr(0)[3], os.tcgetpgrp(0) == os.getpgrp())"
    modes = termios.tcgetattr(shell.terminal)[3]
    shell.type(command.line(ECHO.format(setup)) + "\n")
    shell.expect(f"{modes} True")
    shell.converse("one")
    shell.type(CONTROL_D)
    assert shell.status() == 0 and command.made(1)


# A program that makes its own group, as `timeout` does, leads the job already when it is untraced.
@pytest.mark.parametrize("setup", ["", "os.setpgid(0, 0)"])
@pytest.mark.parametrize("key, status", [(CONTROL_C, 130), (CONTROL_BACKSLASH, 131)])
def test_keys_end_the_program(shell, command, setup, key, status):
    source = f"""
        import os, time
        {setup}
        print("ready", os.getpid(), flush=True)
        while True: time.sleep(0.01)
        """
    shell.start(command.line(source))
    shell.type(key)
    assert shell.status() == status and command.made(0)


@pytest.mark.parametrize("setup", ["", "os.setpgid(0, 0)"])
def test_suspend_background_and_foreground(shell, command, setup):
    pid = shell.start(command.line(ECHO.format(setup)))
    shell.converse("one")
    shell.type(CONTROL_Z)
    assert shell.status() == 128 + signal.SIGTSTP and state(pid) == "T"
    shell.command("bg")
    wait_until(lambda: "Stopped (tty input)" in shell.command("jobs -l"))
    shell.foreground(pid)
    shell.converse("two")
    shell.type(CONTROL_D)
    assert shell.status() == 0 and command.made(2)


def test_a_program_that_handles_the_suspend_key_goes_on(shell, command):
    setup = "signal.signal(signal.SIGTSTP, lambda *unused: leaf('key'))"
    pid = shell.start(command.line(ECHO.format(setup)))
    wait_until(lambda: state(pid) == "S")
    shell.type(CONTROL_Z)
    shell.expect("got key")
    shell.converse("one")
    shell.type(CONTROL_D)
    assert shell.status() == 0 and command.made(2)


@contextlib.contextmanager
def job(words):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    def prepare():
        reset_signals()
        os.setpgid(0, 0)

    with subprocess.Popen(words, preexec_fn=prepare, **pipes) as process:
        try:
            yield process, int(process.stdout.readline().split()[1])
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize("continued", ["job", "group", "program"])
@pytest.mark.parametrize("stopped", ["job", "program"])
def test_stop_and_continue(command, stopped, continued):
    with job(command(ECHO.format(""))) as (process, pid):
        targets = {"job": process.pid, "group": -process.pid, "program": pid}
        number = signal.SIGTSTP if stopped == "job" else signal.SIGSTOP
        os.kill(targets[stopped], number)
        assert os.WSTOPSIG(os.waitpid(process.pid, os.WUNTRACED)[1]) == number
        assert state(pid) == "T"
        os.kill(targets[continued], signal.SIGCONT)
        assert (process.communicate("one\n")[0], process.returncode) == ("got one\n", 0)
    assert command.made(1)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_each_signal_arrives_once(command, send):
    """SIGRTMAX goes to xtrace alone, so it comes after any copy of the signal before it."""
    names = "HUP INT QUIT ABRT USR1 USR2 PIPE ALRM TERM TSTP CONT URG PROF WINCH RTMIN".split()
    source = """
        import os, signal
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        print("ready", os.getpid(), flush=True)
        while True: print(signal.sigwaitinfo(signal.valid_signals()).si_signo, flush=True)
        """
    with job(command(source)) as (process, _):
        for number in (getattr(signal, "SIG" + name) for name in names):
            send(process.pid, number)
            assert int(process.stdout.readline()) == number
            os.kill(process.pid, signal.SIGRTMAX)
            assert int(process.stdout.readline()) == signal.SIGRTMAX


def test_sigterm_to_the_group_leaves_a_whole_trace(command):
    with job(command(ECHO.format(""))) as (process, _):
        print("one", file=process.stdin, flush=True)
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGTERM)
        assert process.wait() == -signal.SIGTERM
    assert command.made(1)


@pytest.mark.parametrize("action, status", [("SIG_DFL", 141), ("SIG_IGN", 1)])
def test_closed_pipe(command, action, status):
    source = f"""
        import os, signal
        signal.signal(signal.SIGPIPE, signal.{action})
        def leaf():
            while True: os.write(1, b"line\\n")
        leaf()
        """
    result = run("bash", "-c", f"{command.line(source)} | head -1; echo ${{PIPESTATUS[0]}}")
    assert result.stdout == f"line\n{status}\n" and command.made(1)
    assert ("BrokenPipeError" in result.stderr) == (status == 1) and "xtrace:" not in result.stderr
