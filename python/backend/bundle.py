"""Making an installed tree, and then its wheel, independent of the system's libraries."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Dict, List

from libraries import GLIBC, LIBRARIES, Library, Use
from notices import CannotBundle, output, write_notices

# Older Pythons get an auditwheel that knows no recent glibc.
TOOLS = ["auditwheel>=6", "patchelf>=0.14.5"] if sys.version_info >= (3, 8) else []


def run_tool(*command: str) -> str:
    try:
        return output(*command)
    except OSError as error:
        raise CannotBundle(f"cannot run {command[0]}: {error.strerror}") from None
    except subprocess.CalledProcessError as error:
        raise CannotBundle(f"{' '.join(command)} failed:\n{error.stderr}") from None


def locate(file: str) -> Path:
    """Finds a library where the linker does."""
    compiler = shlex.split(os.environ.get("CC") or "cc")
    path = Path(run_tool(*compiler, f"-print-file-name={file}"))
    if not path.is_absolute():
        raise CannotBundle(f"the compiler does not find {file}")
    return path


def find_libraries(binaries: List[Path]) -> Dict[Library, Path]:
    """All that the wheel will hold, with what those need in turn."""
    suffixes = {Use.STATIC: "a", Use.ON_DEMAND: "so"}
    found = {
        row: locate(f"lib{row.name}.{suffixes[row.use]}")
        for row in LIBRARIES
        if row.use in suffixes
    }
    shared = [*binaries, *(path for row, path in found.items() if row.use is Use.ON_DEMAND)]
    rows = {row.name: row for row in LIBRARIES}
    for name, path in re.findall(
        r"\tlib(\S+)\.so\S* => (.+) \(", run_tool("ldd", *map(str, shared))
    ):
        if name in rows:
            found[rows[name]] = Path(path)
        elif name not in GLIBC:
            raise CannotBundle(f"python/backend/libraries.py has no row for {path}")
    return {row: found[row] for row in LIBRARIES if row in found}


def add_to_tree(tree: Path, notices: Path) -> None:
    """Adds the notices, and the libraries that auditwheel will not."""
    private = tree / "lib/xtrace"
    commands = [tree / "bin/xtrace", private / "xtrace-helper"]
    libraries = find_libraries(commands)
    write_notices(libraries, notices)
    for row, path in libraries.items():
        if row.use in (Use.ASSUMED, Use.ON_DEMAND):
            shutil.copy(path, private / run_tool("patchelf", "--print-soname", str(path)))
    # Unlike RUNPATH, RPATH also serves the libraries' own needs, and wins over LD_LIBRARY_PATH.
    for command in commands:
        search = "$ORIGIN/" + os.path.relpath(private, command.parent)
        run_tool("patchelf", "--force-rpath", "--set-rpath", search, str(command))


def repair(wheel: Path, folder: Path) -> Path:
    """Returns the wheel with the other libraries, and the widest manylinux tag that is true."""
    run_tool(sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", str(folder), str(wheel))
    (repaired,) = folder.iterdir()
    return repaired
