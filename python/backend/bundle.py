"""Making an installed tree, and then its wheel, independent of the system's libraries."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Dict, Iterable, List, Tuple

from libraries import GLIBC, LIBRARIES, Library, Use
from notices import CannotBundle, output, write_notices
from target import Target

# Older Pythons get an auditwheel that knows no recent glibc.
TOOLS = ["auditwheel>=6", "patchelf>=0.14.5"] if sys.version_info >= (3, 8) else []

LDD_LINE = r"\tlib(\S+)\.so\S* => (.+) \("


def run_tool(*command: str) -> str:
    try:
        return output(*command)
    except OSError as error:
        raise CannotBundle(f"cannot run {command[0]}: {error.strerror}") from None
    except subprocess.CalledProcessError as error:
        raise CannotBundle(f"{' '.join(command)} failed:\n{error.stderr}") from None


def locate(file: str, target: Target) -> Path:
    """Finds a library where the linker does."""
    path = Path(run_tool(*target.compiler, f"-print-file-name={file}"))
    if not path.is_absolute():
        raise CannotBundle(f"the compiler does not find {file}")
    return path


def dependencies(binaries: List[Path], target: Target) -> List[Tuple[str, Path]]:
    """Each library that these need, directly or not: its name as in -lNAME, and its path."""
    if not target.is_cross:
        listing = run_tool("ldd", *map(str, binaries))
        return [(name, Path(path)) for name, path in re.findall(LDD_LINE, listing)]
    # Another CPU's loader cannot be run, so the linker's search stands in for it.
    found: Dict[str, Path] = {}
    waiting = list(binaries)
    while waiting:
        needed = run_tool("patchelf", "--print-needed", str(waiting.pop()))
        for file, name in re.findall(r"^(lib(\S+)\.so\S*)$", needed, re.M):
            if name not in found:
                found[name] = locate(file, target)
                waiting.append(found[name])
    return list(found.items())


def find_libraries(binaries: List[Path], target: Target) -> Dict[Library, Path]:
    """All that the wheel will hold, with what those need in turn."""
    found = {
        row: locate(row.file, target) for row in LIBRARIES if row.use in (Use.ON_DEMAND, Use.STATIC)
    }
    shared = [*binaries, *(path for row, path in found.items() if row.use is Use.ON_DEMAND)]
    rows = {row.name: row for row in LIBRARIES}
    for name, path in dependencies(shared, target):
        if name in rows:
            found[rows[name]] = path
        elif name not in GLIBC:
            raise CannotBundle(f"python/backend/libraries.py has no row for {path}")
    return {row: found[row] for row in LIBRARIES if row in found}


def add_to_tree(tree: Path, notices: Path, target: Target) -> Iterable[Path]:
    """Adds the notices, and the libraries that auditwheel will not. Returns all the libraries."""
    private = tree / "lib/xtrace"
    commands = [tree / "bin/xtrace", private / "xtrace-helper"]
    libraries = find_libraries(commands, target)
    write_notices(libraries, notices, target.root)
    for row, path in libraries.items():
        if row.use in (Use.ASSUMED, Use.ON_DEMAND):
            shutil.copy(path, private / run_tool("patchelf", "--print-soname", str(path)))
    # Unlike RUNPATH, RPATH also serves the libraries' own needs, and wins over LD_LIBRARY_PATH.
    for command in commands:
        search = "$ORIGIN/" + os.path.relpath(private, command.parent)
        run_tool("patchelf", "--force-rpath", "--set-rpath", search, str(command))
    return libraries.values()


def repair(wheel: Path, folder: Path, libraries: Iterable[Path]) -> Path:
    """Returns the wheel with the other libraries, and the widest manylinux tag that is true."""
    folders = sorted({str(path.parent.resolve()) for path in libraries})
    os.environ["AUDITWHEEL_LD_LIBRARY_PATH"] = ":".join(folders)
    run_tool(sys.executable, "-m", "auditwheel", "repair", "--wheel-dir", str(folder), str(wheel))
    (repaired,) = folder.iterdir()
    return repaired
