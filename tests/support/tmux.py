"""A terminal that tests can type into and read, in a tmux of its own."""

import os
import re
import shlex
import shutil
import tempfile
import time

import pytest
from harness import PATIENCE, XTRACE, succeed


class Terminal:
    def __init__(self, socket):
        self.socket = socket

    def tmux(self, *words):
        return succeed("tmux", "-u", "-f", os.devnull, "-S", self.socket, *words).stdout

    def start(self, *options, command="tui", env=(), size=(100, 24)):
        line = shlex.join(
            ["env", "-uNO_COLOR", "-uLINES", "-uCOLUMNS", *env, str(XTRACE), command, *options]
        )
        script = f"trap : INT; {line}; echo status $?; read line"
        self.tmux("new-session", "-d", f"-x{size[0]}", f"-y{size[1]}", "sh", "-c", script)

    def expect(self, *patterns, keys=(), styled=False):
        """Presses keys, and waits for a screen that matches all the patterns."""
        if keys:
            self.tmux("send-keys", *keys)
        deadline = time.monotonic() + PATIENCE
        while True:
            screen = self.tmux("capture-pane", "-pe" if styled else "-p")
            if all(re.search(pattern, screen, re.MULTILINE) for pattern in patterns):
                return screen
            assert time.monotonic() < deadline, screen
            time.sleep(0.03)

    def resize(self, columns, rows):
        self.tmux("resize-window", f"-x{columns}", f"-y{rows}")


def rows(*names):
    """A pattern for consecutive rows that end in these."""
    return r"\n.*".join(f" {re.escape(name)}" for name in names) + "$"


@pytest.fixture
def terminal():
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed; tests/install-browser installs it")

    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as folder:
        terminal = Terminal(f"{folder}/socket")
        yield terminal
        terminal.tmux("kill-server")
