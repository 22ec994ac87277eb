"""The recorder's process, which drains what the runtime writes.

A test may have mocked `os`, `time` or `subprocess`, and gevent may have replaced them with
functions that run other greenlets. So this goes beneath them.

A KeyboardInterrupt may come between any two steps. Each leaves enough behind to clear up.
"""

import atexit
import fcntl
import os
import warnings
from contextlib import suppress
from functools import partial
from io import open
from numbers import Number
from posix import getpid, kill, read, unlink
from time import monotonic
from typing import Dict, Iterable, List, Optional, Sequence, Tuple

from . import _files, _runtime
from ._error import Error
from ._keeper import Keeper, close_all, libc, make_pipe, this_process
from ._notebook import harness_options

# It needs milliseconds. One that is stopped must not hold up the program for ever.
_PATIENCE = 30.0

_SIGKILL = 9

_claimed_by: Dict[Tuple[int, int], "Recorder"] = {}


# The options that take no value. As a bare word, any other would take the next word for its value.
_FLAGS = """
    call-sites interpreter logs memory no-frameworks no-libcall no-switches paused sample startup
    types-only waits
    """.split()


def words_for(keywords: Dict[str, object]) -> List[str]:
    """The options that the keywords of record() stand for. The command checks them."""
    words = []
    for name, given in keywords.items():
        option = name.replace("_", "-")
        is_many = isinstance(given, Iterable) and not isinstance(given, (str, bytes, os.PathLike))
        for value in given if is_many else [given]:  # type: ignore[attr-defined]
            if isinstance(value, bool) and f"no-{option}" in _FLAGS:
                words += [] if value else [f"--no-{option}"]
            elif value is True and option in _FLAGS:
                words += [f"--{option}"]
            elif value is True:
                raise Error(f"{name}=True: --{option} is unknown, or needs a value")
            elif isinstance(value, (str, bytes, os.PathLike)):
                words += [f"--{option}={os.fsdecode(value)}"]
            elif value is None or value is False:
                continue
            elif isinstance(value, Number):
                words += [f"--{option}={value}"]
            else:
                raise Error(f"{name}= takes text or a number, not a {type(value).__name__}")
    return words


class _Launch:
    """The command, which leaves the recorder running and says how to join it."""

    def __init__(self) -> None:
        self.keeper = Keeper()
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
        for _ in "stdout", "stderr":
            reader, writer = make_pipe()
            self._writers += [writer]
            self._readers += [reader]
        self.keeper.start(words, {"XTRACE_HOST": str(getpid())}, [-1, *self._writers])

    def answer(self) -> Optional[str]:
        """Waits for it. May be called again, and loses nothing if it is interrupted."""
        close_all(self._writers)
        for reader, pieces in zip(self._readers, (self._output, self._errors)):
            pieces.extend(iter(partial(read, reader, 4096), b""))
        close_all(self._readers)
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
        earlier = _claimed_by.get(this_process())
        if earlier and earlier.has_begun and not _runtime.directory():
            earlier.finish()
        if _runtime.directory() or _claimed_by.setdefault(this_process(), self) is not self:
            raise Error(f"a recording is on already, into {_runtime.directory()}")
        atexit.register(self.finish)
        answer = self._launch.run(directory, [*harness_options(), *options])
        self.run_folder = answer.split(" ", 1)[1]

    def finish(self) -> None:
        if not _claimed_by or _claimed_by.get(this_process()) is not self:
            return
        is_unused = not (self.has_begun or _runtime.directory())
        self.has_begun = True
        _runtime.end()
        answer = self._launch.answer()
        deadline = monotonic() + _PATIENCE
        if answer:
            pid, run_folder = answer.split(" ", 1)
            if is_unused:
                with suppress(ProcessLookupError):
                    kill(int(pid), _SIGKILL)
            _wait_for_end(os.path.join(os.path.dirname(run_folder), "header"))
        self._launch.keeper.reap(deadline)
        atexit.unregister(self.finish)
        if _claimed_by.get(this_process()) is self:
            del _claimed_by[this_process()]

    def pass_on_warnings(self) -> None:
        """After finish(): warns of the options that had no effect, as the command does."""
        path, lines = os.path.join(self.run_folder, "warnings"), []
        with suppress(OSError):
            with open(path, errors="replace") as file:
                lines = file.read().splitlines()
            unlink(path)
        for line in lines:
            warnings.warn(line, RuntimeWarning, stacklevel=3)


def _wait_for_end(header: str) -> None:
    """The recorder holds a lock on the header until the trace is whole."""
    deadline = monotonic() + _PATIENCE
    try:
        with open(header, "rb") as file:
            while monotonic() < deadline:
                try:
                    return fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    libc.usleep(1000)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        pass  # The directory is gone, as reading it will say.
