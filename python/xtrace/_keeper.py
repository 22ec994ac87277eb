"""Starting xtrace's own processes out of reach of the program's wait() and SIGCHLD.

libmcount/entry/keeper.h says how. Like _recorder, this goes beneath what a test may have mocked.
"""

import ctypes
import errno
import fcntl
import os
from functools import lru_cache
from posix import close, getpid, pipe
from time import monotonic
from typing import Any, Dict, List, Sequence, Tuple

from . import _runtime

_PR_GET_CHILD_SUBREAPER = 37

libc = ctypes.CDLL(None)


def _is_reaper() -> bool:
    """Whether orphans come back to the program. Those of a forked worker go to its process 1."""
    flag = ctypes.c_int()
    libc.prctl(_PR_GET_CHILD_SUBREAPER, ctypes.byref(flag), 0, 0, 0)
    return getpid() == 1 or _runtime.imported_by_process_1 or bool(flag.value)


def this_process() -> Tuple[int, int]:
    """A pid is not enough, as a child in a new PID namespace may have its parent's."""
    return getpid(), libc.xtrace_fork_depth_1()


@lru_cache(maxsize=None)
def _array_type(item: Any, length: int) -> Any:
    """Kept, or it would be garbage for the block to collect."""
    return item * length


def _strings(words: Sequence[str]) -> Any:
    encoded = [os.fsencode(word) for word in words]
    if any(b"\0" in word for word in encoded):
        raise ValueError("embedded null byte")
    return _array_type(ctypes.c_char_p, len(encoded) + 1)(*encoded)


def make_pipe() -> List[int]:
    """Clear of the standard descriptors, which the program may have closed."""
    low = pipe()
    try:
        return [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 3) for end in low]
    finally:
        close_all(list(low))


def close_all(descriptors: List[int]) -> None:
    """In one step, as a pipe whose writer was lost would never end."""
    list(map(close, map(descriptors.pop, [0] * len(descriptors))))


class Keeper:
    """The parent of a command that forks, and leaves its child running."""

    def __init__(self) -> None:
        self._handle = ctypes.c_void_p()

    def start(self, words: Sequence[str], variables: Dict[str, str], streams: List[int]) -> None:
        """Raises OSError if the command cannot be run. It is left out of any recording.

        `streams` become its standard descriptors, with -1 for /dev/null.
        """
        _runtime.load()
        environment = {**os.environ, **variables, "XTRACE_RUN": ""}
        number = libc.xtrace_keeper_start_1(
            ctypes.byref(self._handle),
            _strings(words),
            _strings([f"{name}={value}" for name, value in environment.items()]),
            _array_type(ctypes.c_int, 3)(*streams),
            _is_reaper(),
        )
        if number == errno.EXDEV:
            raise OSError("the program has put its children in another PID namespace")
        if number:
            raise OSError(number, os.strerror(number), words[0])

    def reap(self, deadline: float) -> None:
        """Call it once the command's child is about to end. The deadline is in monotonic time."""
        while self._handle and not libc.xtrace_keeper_reap_1(ctypes.byref(self._handle)):
            if monotonic() >= deadline:
                return
            libc.usleep(200)
