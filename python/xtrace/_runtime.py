"""The runtime's functions. Until it is in the process, they do nothing."""

import os
import sys

from . import _files
from ._error import Error

is_connected = False
imported_by_process_1 = os.getpid() == 1


def begin_region(name: str) -> None: ...
def end_region(name: str) -> None: ...
def mark(text: str) -> None: ...
def start() -> None: ...
def stop() -> None: ...
def begin(run_folder: str) -> "str | None": ...
def end() -> None: ...
def directory() -> "str | None": ...
def enter_region(region: object) -> object: ...
def exit_region(region: object, *exception: object) -> None: ...
def exit_record(record: object, *exception: object) -> None: ...
def as_method(function: object) -> object: ...


def _connect(path: "str | None") -> bool:
    """Has the runtime in this file, or in the process already, replace the functions above."""
    global is_connected
    import ctypes

    # Libraries that are loaded later announce themselves to whatever is global.
    entry = getattr(ctypes.PyDLL(path, os.RTLD_GLOBAL), "xtrace_python_api_1", None)
    is_connected = bool(entry and entry(ctypes.py_object(globals())))
    return is_connected


def load() -> None:
    try:
        if is_connected or _connect(None) or _connect(_files.RUNTIME):
            return
    except (ImportError, OSError) as error:
        raise Error(f"cannot load xtrace's runtime: {error}") from None
    raise Error(f"this xtrace cannot trace Python {sys.version.split()[0]}; upgrade xtrace")


def _may_be_traced() -> bool:
    """Spares most programs the import of ctypes. The program may have cleared os.environ."""
    try:
        with open("/proc/self/environ", "rb") as first:
            return b"XTRACE_RUN=/" in first.read()
    except OSError:
        return True


if _may_be_traced():
    try:
        _connect(None)
    except ImportError:
        pass
