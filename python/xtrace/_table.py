"""The table of calls as an Arrow stream, which cmds/arrow/stream.c implements."""

import functools
import os
from typing import TYPE_CHECKING, Any, Dict, List, Optional

from ._error import Error
from ._files import ARROW, COMMAND

if TYPE_CHECKING:
    from ._reading import Gap, Trace


class Table:
    """A row for each call, for anything that takes Arrow's PyCapsule interface.

    Each consumer reads the trace anew, a batch at a time. xtrace-sql(1) describes the columns.
    """

    complete: bool
    gaps: "List[Gap]"

    def __init__(self, trace: "Trace") -> None:
        self._trace = trace
        self.complete = trace.complete
        self.gaps = trace.gaps

    def __repr__(self) -> str:
        return f"<xtrace.Table of {self._trace!r}>"

    def __arrow_c_stream__(self, requested_schema: Optional[object] = None) -> object:
        """The interface lets a producer ignore `requested_schema`, and this one does."""
        import json

        self._trace._check_unchanged()
        words = [COMMAND, "table-server", *self._trace._words]
        words += [f"--known-gaps={len(self.gaps)}"] if self.gaps else []
        environment = {**os.environ, "XTRACE_RUN": ""}  # which keeps it out of any recording
        return _open_stream(
            words,
            [f"{name}={value}" for name, value in environment.items()],
            _encode_metadata(b"xtrace", json.dumps(describe(self._trace)).encode()),
        )


def describe(trace: "Trace") -> Dict[str, Any]:
    """What has to stay with the rows, wherever they go."""
    return {
        "version": 1,
        "complete": trace.complete,
        "gaps": [gap._asdict() for gap in trace.gaps],
        "times": trace.times,
        "estimated": trace.estimated,
    }


def _encode_metadata(key: bytes, value: bytes) -> bytes:
    import struct

    return struct.pack("=ii", 1, len(key)) + key + struct.pack("=i", len(value)) + value


@functools.lru_cache(maxsize=None)
def _load_library() -> Any:
    import ctypes

    try:
        return ctypes.PyDLL(ARROW)
    except OSError as error:
        raise Error(f"cannot load {error}") from None


def _open_stream(words: List[str], environment: List[str], metadata: bytes) -> object:
    import ctypes

    def listed(texts: List[str]) -> object:
        return (ctypes.c_char_p * (len(texts) + 1))(*map(os.fsencode, texts))

    names = "PyCapsule_New", "PyCapsule_GetPointer", "PyErr_NoMemory"
    api = (ctypes.c_void_p * len(names))(
        *(ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p) for name in names)
    )
    function = _load_library().xtrace_arrow_open
    function.restype = ctypes.py_object
    size = ctypes.c_size_t(len(metadata))
    return function(api, listed(words), listed(environment), metadata, size)
