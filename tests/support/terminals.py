"""Running xtrace on a pseudo-terminal."""

import fcntl
import os
import pty
import struct
import subprocess
import termios
import unicodedata

from harness import XTRACE


def run_on_terminal(command, columns=200, cwd=None, **variables):
    """All that it writes, to both streams."""
    controller, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 50, columns, 0, 0))
    env = {**os.environ, "TERM": "xterm", "NO_COLOR": "", "COLUMNS": "", **variables}
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, env=env, cwd=cwd):
        os.close(terminal)
        output = b""
        try:
            while chunk := os.read(controller, 4096):
                output += chunk
        except OSError:  # the last writer has gone
            os.close(controller)
    return output.decode()


def on_terminal(*words, **options):
    return run_on_terminal([XTRACE, *words], **options)


def screen(*words, **options):
    """The lines, without colour or a pager, in a UTF-8 locale."""
    usual = {"PAGER": "", "NO_COLOR": "1", "LC_ALL": "C.UTF-8"}
    return on_terminal(*words, **usual | options).split("\r\n")[:-1]


def width_of(line):
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in line
    )
