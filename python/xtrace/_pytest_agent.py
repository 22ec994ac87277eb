"""The process that records and judges the tests; cmds/pytest_server.h has the protocol.

A test is recorded and judged while its fixtures are active, and those may mock anything from
subprocess to the file system. So pytest's own process only writes to a pipe and reads from one.
"""

import itertools
import os
import tempfile
from contextlib import suppress
from json import loads
from os import fsdecode, fsencode
from posix import getpid, read, write
from threading import Lock
from time import monotonic
from typing import Any

from ._error import Error
from ._files import COMMAND
from ._keeper import Keeper, close_all, make_pipe

_PATIENCE = 5.0  # seconds for it to end
_READ_SIZE = 1 << 16

_MEMORY_FOLDER = "/dev/shm"
_LEAST_MEMORY = 1 << 30


def _temporary_folder() -> str:
    """To make and remove a recording's files on a disk takes longer than to judge a small test."""
    with suppress(OSError):
        space = os.statvfs(_MEMORY_FOLDER)
        has_room = space.f_bavail * space.f_frsize >= _LEAST_MEMORY
        if has_room and not os.environ.get("TMPDIR") and os.access(_MEMORY_FOLDER, os.W_OK):
            return _MEMORY_FOLDER
    return tempfile.gettempdir()


def _encode(word: str) -> bytes:
    if "\0" in word:
        raise Error(f"{word!r} holds a NUL")
    try:
        return fsencode(word)
    except UnicodeError:  # The locale is not UTF-8, but the trace's names are.
        return word.encode("utf-8", "backslashreplace")


class Agent:
    def __init__(self, root: str, baselines: str) -> None:
        """Relative paths in its tasks start from `root`."""
        self._lock = Lock()
        self._keeper = Keeper()
        self._numbers = itertools.count()
        self._problem = "the process that judges the tests has died"
        (its_input, self._requests), (self._answers, its_output) = make_pipe(), make_pipe()
        try:
            # It forks, so that no test finds a child that it did not start.
            words = [COMMAND, "serve-pytest", root, _temporary_folder(), baselines]
            self._keeper.start(words, {}, [its_input, its_output, -1])
        except (Error, OSError) as error:
            self._problem = f"cannot start the process that judges the tests: {error}"
        finally:
            close_all([its_input, its_output])

    def _send(self, *words: str) -> bytes:
        """Returns what the answer will start with."""
        ticket = f"{getpid()}.{next(self._numbers)} "
        unsent = b"\0".join(map(_encode, [str(len(words)), ticket, *words, ""]))
        while unsent:
            unsent = unsent[write(self._requests, unsent) :]
        return ticket.encode()

    def _receive(self, ticket: bytes) -> bytes:
        """Passes over the answers that nobody has waited for, as after a timeout or Ctrl-C."""
        text = b""
        while True:
            piece = read(self._answers, _READ_SIZE)
            if not piece:
                raise EOFError
            *answers, text = (text + piece).split(b"\0")
            if answers and answers[-1].startswith(ticket):
                return answers[-1][len(ticket) :]

    def tell(self, *words: str) -> None:
        """Starts a task, and does not wait."""
        with suppress(OSError), self._lock:
            self._send(*words)

    def ask(self, *words: str) -> Any:
        """Returns the task's path, or its JSON."""
        try:
            with self._lock:
                answer = self._receive(self._send(*words))
        except (OSError, EOFError):
            raise Error(self._problem) from None
        # A block begins faster in a process that has no child, not even one that has ended.
        self._keeper.reap(0)
        if not answer.startswith(b"{"):
            return fsdecode(answer)
        document = loads(answer)
        if "error" in document:
            raise Error(document["error"])
        return document

    def close(self) -> None:
        with suppress(Error):  # It has died, as the tests have said.
            self.ask("clean-up")
        close_all([self._requests, self._answers])
        self._requests = self._answers = -1
        self._keeper.reap(monotonic() + _PATIENCE)
