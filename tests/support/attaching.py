"""Programs that run by themselves, and xtrace record -p on them."""

import contextlib
import os
import signal
import subprocess
import textwrap
from pathlib import Path

import pytest
from harness import PATIENCE, XTRACE, Trace, write

YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
MAY_ATTACH = not YAMA.exists() or int(YAMA.read_text()) <= (0 if os.geteuid() else 2)

needs_ptrace = pytest.mark.skipif(not MAY_ATTACH, reason="Yama forbids attaching")

# Put after a script: it evaluates each line of its input, and answers with one line.
SERVE = """
import sys
def serve():
    for line in iter(sys.stdin.readline, ""):
        print(eval(line), flush=True)
print("ready", flush=True)
serve()
"""


class Process:
    """A command in a session of its own, which ends with the `with` block."""

    def __init__(self, *command, **options):
        self.process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            start_new_session=True,
            **options,
        )
        self.pid = self.process.pid

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.communicate()

    def read(self):
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        return line.rstrip("\n")

    def tell(self, line):
        print(line, file=self.process.stdin, flush=True)

    def ask(self, line):
        self.tell(line)
        return self.read()

    def finish(self):
        """Closes its input, checks that it ends well and silently, and returns its last output."""
        out, err = self.process.communicate(timeout=PATIENCE)
        assert (self.process.returncode, err) == (0, "")
        return out

    def file(self, name):
        return Path(f"/proc/{self.pid}/{name}").read_text()

    def children(self):
        return children_of(self.pid)


def children_of(pid):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if stat.read_text().rpartition(")")[2].split()[1] == str(pid):
                found.append(int(stat.parent.name))
    return found


def start(*command, **options):
    """Starts a program whose first line says that it is ready."""
    program = Process(*command, **options)
    assert program.read() == "ready"
    return program


def start_python(python, source, *before, **options):
    script = write("script.py", textwrap.dedent(source) + SERVE)
    return start(*before, python, script, **options)


class Attached(Process):
    """Records a process during a `with` block. Afterwards `trace` has what it recorded."""

    def __init__(self, pid, *options, command=(XTRACE,), directory="xtrace.data"):
        super().__init__(*command, "record", "-d", directory, "-p", pid, *options)
        self.trace = Trace(directory)
        self.said = ""

    def __enter__(self):
        while "xtrace: recording process" not in self.said:
            line = self.process.stderr.readline()
            assert line, self.said
            self.said += line
        return self

    def __exit__(self, kind, *exception):
        if not kind and self.process.returncode is None:
            self.process.send_signal(signal.SIGINT)
            self.wait()
        super().__exit__()

    def wait(self):
        self.said += self.process.stderr.read()
        self.process.communicate(timeout=PATIENCE)
        assert self.process.returncode == 0, self.said

    def kill(self):
        self.process.kill()
        self.process.communicate()
