"""The recorder's process, which drains what the runtime writes.

A test may have mocked `os`, `time` or `subprocess`, and gevent may have replaced them with
functions that run other greenlets. So this goes beneath them.

A KeyboardInterrupt may come between any two steps. Each leaves enough behind to clear up.
"""

import atexit
import ctypes
import fcntl
import os
from contextlib import suppress
from functools import lru_cache, partial
from io import open
from posix import close, getpid, kill, pipe, read, waitpid
from time import monotonic
from typing import Any, Dict, List, Optional, Sequence

from . import _files, _runtime
from ._error import Error
from ._notebook import harness_options

# It needs milliseconds. One that is stopped must not hold up the program for ever.
_PATIENCE = 30.0

_SIGKILL = 9

_libc = ctypes.CDLL(None)
_claimed_by: Dict[int, "Recorder"] = {}


@lru_cache(maxsize=None)
def _array_type(length: int) -> Any:
    """Kept, or it would be garbage for the block to collect."""
    return ctypes.c_char_p * length


def _strings(words: Sequence[str]) -> Any:
    encoded = [os.fsencode(word) for word in words]
    if any(b"\0" in word for word in encoded):
        raise ValueError("embedded null byte")
    return _array_type(len(encoded) + 1)(*encoded)


def _pipe() -> List[int]:
    """Clear of the standard descriptors, which the program may have closed."""
    low = pipe()
    try:
        return [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 3) for end in low]
    finally:
        _close_all(list(low))


def _close_all(descriptors: List[int]) -> None:
    """In one step, as a pipe whose writer was lost would never end."""
    list(map(close, map(descriptors.pop, [0] * len(descriptors))))


class _Launch:
    """The command, which leaves the recorder running and says how to join it."""

    def __init__(self) -> None:
        self._child = ctypes.c_int()
        self._readers: List[int] = []
        self._writers: List[int] = []
        self._output: List[bytes] = []
        self._errors: List[bytes] = []

    def run(self, directory: str, options: Sequence[str]) -> str:
        """Returns the recorder's pid and the run folder."""
        try:
            self._spawn([_files.COMMAND, "record", "--in-process", "-d", directory, *options])
        except OSError as error:
            raise Error(f"cannot start the recorder: {error}") from None
        finally:
            answer = self.answer()
        if not answer:
            errors = b"".join(self._errors).decode(errors="replace")
            raise Error(errors.strip().partition("xtrace: ")[2] or "the recorder did not start")
        return answer

    def _spawn(self, words: Sequence[str]) -> None:
        variables = [f"{name}={value}" for name, value in {**os.environ, "XTRACE_RUN": ""}.items()]
        arguments, environment = _strings(words), _strings(variables)
        actions = _array_type(16)()  # Room for a posix_spawn_file_actions_t.
        _libc.posix_spawn_file_actions_init(actions)
        try:
            for standard in 1, 2:
                reader, writer = _pipe()
                self._writers += [writer]
                self._readers += [reader]
                _libc.posix_spawn_file_actions_adddup2(actions, writer, standard)
            _libc.posix_spawn_file_actions_addopen(actions, 0, b"/dev/null", os.O_RDONLY, 0)
            child = ctypes.byref(self._child)
            number = _libc.posix_spawn(child, arguments[0], actions, None, arguments, environment)
        finally:
            _libc.posix_spawn_file_actions_destroy(actions)
        if number:
            raise OSError(number, os.strerror(number), words[0])

    def answer(self) -> Optional[str]:
        """Waits for it. May be called again, and loses nothing if it is interrupted."""
        _close_all(self._writers)
        for reader, pieces in zip(self._readers, (self._output, self._errors)):
            pieces.extend(iter(partial(read, reader, 4096), b""))
        _close_all(self._readers)
        try:
            if self._child.value:
                waitpid(self._child.value, 0)
        except ChildProcessError:
            pass  # The program reaps every child, or ignores SIGCHLD.
        self._child.value = 0
        output = b"".join(self._output)
        return os.fsdecode(output) if output[:1].isdigit() else None


class Recorder:
    """Only the process that has started it may end it."""

    def __init__(self) -> None:
        self.run_folder = ""
        self._launch = _Launch()
        self.has_begun = False  # From then on, whoever finds no recording on may finish it.

    def start(self, directory: str, options: Sequence[str]) -> None:
        """Call finish() even if this raises."""
        _runtime.load()
        earlier = _claimed_by.get(getpid())
        if earlier and earlier.has_begun and not _runtime.directory():
            earlier.finish()
        if _runtime.directory() or _claimed_by.setdefault(getpid(), self) is not self:
            raise Error(f"a recording is on already, into {_runtime.directory()}")
        atexit.register(self.finish)
        answer = self._launch.run(directory, [*harness_options(), *options])
        self.run_folder = answer.split(" ", 1)[1]

    def finish(self) -> None:
        if _claimed_by.get(getpid()) is not self:
            return
        is_unused = not (self.has_begun or _runtime.directory())
        self.has_begun = True
        _runtime.end()
        answer = self._launch.answer()
        if answer:
            pid, run_folder = answer.split(" ", 1)
            if is_unused:
                with suppress(ProcessLookupError):
                    kill(int(pid), _SIGKILL)
            _wait_for_end(os.path.join(os.path.dirname(run_folder), "header"))
        atexit.unregister(self.finish)
        if _claimed_by.get(getpid()) is self:
            del _claimed_by[getpid()]


def _start(directory: str, options: Sequence[str]) -> str:
    """Starts a recorder for the parent process to join. Returns its pid and the run folder."""
    return _Launch().run(directory, options)


def _wait_for_end(header: str) -> None:
    """The recorder holds a lock on the header until the trace is whole."""
    deadline = monotonic() + _PATIENCE
    try:
        with open(header, "rb") as file:
            while monotonic() < deadline:
                try:
                    return fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    _libc.usleep(1000)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        pass  # The directory is gone, as reading it will say.
