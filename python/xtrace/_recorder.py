"""The recorder's process, which drains what the runtime writes.

Functions are imported by name, so that a test's mocks do not reach them.
"""

import atexit
import fcntl
import os
import signal
from io import open
from subprocess import DEVNULL, PIPE, Popen
from time import monotonic, sleep
from typing import Sequence

from . import _files, _runtime
from ._error import Error

# It needs milliseconds. One that is stopped must not hold up the program for ever.
_PATIENCE = 30.0

_claimed_by: "dict[int, object]" = {}


class Recorder:
    """Only the process that has started it may end it."""

    def __init__(self, directory: str, options: Sequence[str]) -> None:
        _runtime.load()
        self.owner = os.getpid()
        if _runtime.directory() or _claimed_by.setdefault(self.owner, self) is not self:
            raise Error(f"a recording is on already, into {_runtime.directory()}")
        try:
            pid, self.run_folder = _start(directory, options).split(" ", 1)
        except BaseException:
            del _claimed_by[self.owner]
            raise
        self.pid = int(pid)
        atexit.register(self.finish)

    def abandon(self) -> None:
        """For a recording that the runtime could not join."""
        os.kill(self.pid, signal.SIGKILL)
        self.finish()

    def finish(self) -> None:
        if _claimed_by.get(os.getpid()) is not self:
            return
        try:
            _runtime.end()
            atexit.unregister(self.finish)
            _wait_for_end(os.path.join(os.path.dirname(self.run_folder), "header"))
        finally:
            del _claimed_by[self.owner]


def _start(directory: str, options: Sequence[str]) -> str:
    """Returns its pid and the run folder."""
    try:
        output, errors = Popen(
            [_files.COMMAND, "record", "--in-process", "-d", directory, *options],
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=PIPE,
            env={**os.environ, "XTRACE_RUN": ""},
        ).communicate()
    except OSError as error:
        raise Error(f"cannot start the recorder: {error}") from None
    if not output[:1].isdigit():
        message = errors.decode(errors="replace").strip().partition("xtrace: ")[2]
        raise Error(message or "the recorder did not start")
    return os.fsdecode(output)


def _wait_for_end(header: str) -> None:
    """The recorder holds a lock on the header until the trace is whole."""
    deadline = monotonic() + _PATIENCE
    try:
        with open(header, "rb") as file:
            while monotonic() < deadline:
                try:
                    return fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    sleep(0.001)
    except OSError:
        pass  # The directory is gone, as reading it will say.
