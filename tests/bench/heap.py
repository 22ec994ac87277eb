"""Compares the totals of record --memory with memray's and tracemalloc's, on real programs."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Optional, Union

from common import ENVIRONMENT, HERE, Judge, environments, install_peer, print_table, version_of

MOST_APART = 5  # percent


def totals(python: Path, package: Path, *words: Union[str, Path]) -> list[Optional[int]]:
    environment = {**ENVIRONMENT, "PYTHONHASHSEED": "0", "PYTHONPATH": str(package)}
    with tempfile.TemporaryDirectory() as scratch:
        command = [python, HERE / "heap_totals.py", *words]
        return list(json.loads(subprocess.check_output(command, cwd=scratch, env=environment)))


def compare(judge: Judge, xtrace: Path, python: Path) -> None:
    package, memray = xtrace.parent.parent / "python", install_peer(python, "memray")
    rows = [["Program", "Bytes", "`--memory`", "`--memory-step 1`", "memray", "tracemalloc"]]
    rows[0].append("Furthest")
    for program in sorted(HERE.glob("heaps/*.py")):
        columns = [
            totals(python, package, program, "xtrace", xtrace, "--memory"),
            totals(python, package, program, "xtrace", xtrace, "--memory-step=1"),
            totals(python, memray, program, "memray"),
            totals(python, memray, program, "tracemalloc"),
        ]
        for label, sizes in zip(["allocated", "at the peak", "retained"], zip(*columns)):
            apart = max(abs(sizes[0] / size - 1) for size in sizes[2:] if size)
            cells = [f"{size / 1e6:.2f} MB" if size else "" for size in sizes]
            rows.append([program.stem, label, *cells, judge.at_most(100 * apart, MOST_APART, "%")])
    print_table(f"Totals on Python {version_of(python)}", rows)


def main() -> int:
    judge = Judge()
    for python in environments():
        compare(judge, Path(sys.argv[1]).resolve(), python)
    print(f"\nTargets missed: {judge.missed}")
    return judge.missed > 0


if __name__ == "__main__":
    sys.exit(main())
