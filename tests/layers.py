"""Fails if a folder uses one that is not below it. Usage: layers.py BUILD OBJECT...

References are read from the objects' symbols. Includes are checked too, because an inline function
leaves no symbol. Folders on one row may not use each other, so no cycle can pass.
"""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

# Lowest first. Each folder that matches a * is on its own, and may not use the others.
RUNTIME = [
    ["utils"],
    ["utils/format"],
    ["arch/*"],
    ["libmcount/os"],
    ["libmcount/core"],
    ["libmcount/code"],
    ["libmcount/cpython"],
    ["libmcount/values"],
    ["libmcount/native", "libmcount/python"],
    ["libmcount/features/*"],
    ["libmcount/entry"],
]
COMMANDS = [
    ["utils"],
    ["utils/base"],
    ["utils/format"],
    ["utils/symbols"],
    ["arch/*/helper", "arch/*/attach", "utils/sampling"],
    ["utils/patch", "utils/record", "utils/trace"],
    ["utils/source", "utils/worktree", "utils/stacks", "utils/waits", "utils/heap"],
    ["utils/analysis", "utils/whatif"],
    ["utils/gate", "utils/summary"],
    ["utils/view", "utils/export", "utils/page", "utils/tui"],
    ["cmds", "cmds/helper"],
]

# The only references that may point upward. The assembly in arch/ is the first few instructions of
# a hook or a wrapper, and names the C that does the rest, and the data that the hot path reads.
FROM_ASSEMBLY = {
    "native_enter",
    "native_exit",
    "native_is_dormant",
    "native_unwind",
    "frame_hook_evaluate_generally",
    "frame_hook_evaluate_unusual",
    "frame_hook_finish",
    "evaluator_next",
    "stack_floor",
    "gates",
    "gates_enter",
    "gates_enter_sited",
    "callers_known",
    "native_callers_known",
    "gates_enter_usual",
    "gates_leave_usual",
    "python",
    "pause_missed",
    "process",
    "recent_functions",
    "recording",
    "sampling_doubts",
    "slots_enter",
    "slots_known",
    "stubs_recent",
    "thread_current",
    "thread_generation",
    "loader_before_call",
    "fork_before_vfork",
    "fork_after_vfork",
}

# A CPU's folder may replace these, which compilers call from anywhere.
LIBC = {"memcpy", "memmove", "memset"}

# These rows of RUNTIME must link on their own, with an empty table of features.
CORE_ROWS = 5
FEATURE_BOUNDS = {"__start_xtrace_features", "__stop_xtrace_features"}

Layers = list[list[str]]


def row_of(layers: Layers, source: Path) -> int:
    for row, patterns in enumerate(layers):
        if any(fnmatch(str(source.parent), pattern) for pattern in patterns):
            return row
    sys.exit(f"{source}: its folder has no layer; add it to tests/layers.py")


def symbols(objects: dict[Path, str]) -> Iterator[tuple[Path, str, bool]]:
    """Yields each global symbol's source file, its name, and whether it is defined there."""
    sources = {path: source for source, path in objects.items()}
    for line in subprocess.check_output(["nm", "-gAP", *sources], text=True).splitlines():
        path, rest = line.split(": ")
        name, kind = rest.split()[:2]
        yield sources[path], name, kind not in "Uwv"


def references(objects: dict[Path, str]) -> Iterator[tuple[Path, str, Path]]:
    """Yields the file that uses something, what it uses, and the file that has it."""
    found = list(symbols(objects))
    homes = {name: source for source, name, is_defined in found if is_defined and name not in LIBC}
    for source, name, is_defined in found:
        is_allowed = source.suffix == ".S" and name in FROM_ASSEMBLY
        if not is_defined and name in homes and not is_allowed:
            yield source, name, homes[name]
    headers = {header for source in objects for header in source.parent.glob("*.h")}
    for source in sorted(headers | set(objects)):
        for name in re.findall(r'#include "((?:libmcount|utils|cmds)/.*)"', source.read_text()):
            yield source, "#include", Path(name)


def violations(layers: Layers, objects: dict[Path, str]) -> Iterator[str]:
    for user, what, home in references(objects):
        if user.parent != home.parent and row_of(layers, home) >= row_of(layers, user):
            yield f"{user}: uses {home} ({what}), which is not in a lower layer"


def core_links(objects: dict[Path, str]) -> bool:
    core = {source: path for source, path in objects.items() if row_of(RUNTIME, source) < CORE_ROWS}
    defined = {name for _, name, is_defined in symbols(core) if is_defined}
    absent = [f"-Wl,--defsym={name}=runtime" for name in (FROM_ASSEMBLY | FEATURE_BOUNDS) - defined]
    flags = ["-shared", "-Wl,-z,defs", "-pthread", "-ldl", "-o", os.devnull]
    return subprocess.call([*shlex.split(os.environ["CC"]), *core.values(), *absent, *flags]) == 0


def main(build: str, *paths: str) -> None:
    runtime, commands = (
        {
            Path(path).relative_to(folder).with_suffix(""): path
            for path in paths
            if Path(path).is_relative_to(folder)
        }
        for folder in (Path(build, "runtime"), Path(build, "objects"))
    )
    problems = [*violations(RUNTIME, runtime), *violations(COMMANDS, commands)]
    if not core_links(runtime):
        problems.append("core/ and os/ do not link with arch/ and utils/format/ alone")
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main(*sys.argv[1:])
