"""The folder of traces that xtrace.dask makes on the client."""

import os
import re
import shutil
from typing import Dict, Tuple

from ._error import Error

# See utils/format/layout.h.
_OFFSETS, _FAILURE = "clock-offsets", "failure"

# This line also tells the folder from one of the user's, which must never be replaced.
_HEADING = "# From xtrace.dask: by how much each host's clock was ahead of the scheduler's.\n"


def _is_ours(folder: str) -> bool:
    try:
        with open(os.path.join(folder, _OFFSETS), errors="replace") as file:
            return file.readline() == _HEADING
    except OSError:
        return False


def is_vacant(folder: str) -> bool:
    return not os.path.lexists(folder) or (os.path.isdir(folder) and not os.listdir(folder))


def check(folder: str) -> None:
    for path in [folder, folder + ".old"] if not is_vacant(folder) else []:
        if not (is_vacant(path) or _is_ours(path)):
            raise Error(f"{path} is in the way, and is not from xtrace.dask; give another folder")
        for name in os.listdir(path) if not is_vacant(path) else []:
            if name != _OFFSETS and not re.fullmatch(r"(\.?rank|late)-[0-9]+|\.nfs.*", name):
                stranger = os.path.join(path, name)
                raise Error(f"{stranger} is not part of a trace; move it, or give another folder")


def create(folder: str) -> None:
    """An earlier one becomes FOLDER.old."""
    try:
        if not is_vacant(folder):
            shutil.rmtree(folder + ".old", ignore_errors=True)
            os.rename(folder, folder + ".old")
        os.makedirs(folder, 0o700, exist_ok=True)
        write_offsets(folder, {})
    except OSError as error:
        raise Error(f"cannot record into {folder}: {error}") from None


def write_offsets(folder: str, offsets: Dict[str, Tuple[int, int]]) -> None:
    """Each host has its offset and the error of that."""
    lines = [f"{host}={ahead}ns +-{error}ns\n" for host, (ahead, error) in offsets.items()]
    with open(os.path.join(folder, _OFFSETS), "w", errors="surrogateescape") as file:
        file.writelines([_HEADING, *lines])


def write_failure(folder: str, reason: str) -> None:
    """Readers give the reason as a gap."""
    os.makedirs(folder, exist_ok=True)
    with open(os.path.join(folder, _FAILURE), "w", errors="backslashreplace") as file:
        file.write(reason + "\n")


def append(folder: str, name: str, data: bytes) -> None:
    """`name` comes from another host."""
    path = os.path.normpath(os.path.join(folder, name))
    if not path.startswith(folder + os.sep):
        raise Error(f"it sent a file named {name!r}")
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "ab") as file:
        file.write(data)


def move_into(source: str, folder: str) -> None:
    """Moves the files under `source`, if there is one, to the same places under `folder`."""
    for parent, _, names in os.walk(source):
        target = os.path.join(folder, os.path.relpath(parent, source))
        os.makedirs(target, exist_ok=True)
        for name in names:
            shutil.move(os.path.join(parent, name), os.path.join(target, name))
