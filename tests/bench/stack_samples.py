"""Measures what --sample adds to a recording of each program in tests/frameworks/workloads.

Figures are for the whole command, the recorder included. Recordings with and without the option
take turns, and each figure is the median of the turns' ratios.
"""

import argparse
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from common import print_table

WORKLOADS = Path(__file__).resolve().parents[1] / "frameworks/workloads"


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(command: list[str]) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        wall, cpu = time.perf_counter(), cpu_of_children()
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - wall, cpu_of_children() - cpu


def compare(record: list[str], program: list[str], turns: int) -> list[str]:
    plain, sampled = [], []
    measure([*record, *program])
    for turn in range(turns):
        for is_sampled in (turn % 2 == 0, turn % 2 == 1):
            times = measure([*record, *(["--sample"] if is_sampled else []), *program])
            (sampled if is_sampled else plain).append(times)
    cells = [f"{statistics.median(wall for wall, _ in plain):.2f} s"]
    for kind in range(2):
        added = [one[kind] / other[kind] - 1 for one, other in zip(sampled, plain)]
        cells.append(f"{statistics.median(added):+.1%} ({min(added):+.0%} to {max(added):+.0%})")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("xtrace", type=Path, help="the xtrace executable")
    parser.add_argument("python", help="an interpreter that has tests/frameworks/packages.txt")
    parser.add_argument("--turns", type=int, default=9)
    parser.add_argument("--only", default="*", help="a glob for the programs' names")
    given = parser.parse_args()
    record = [str(given.xtrace.resolve()), "record", f"--python={given.python}"]
    rows = [["Program", "Recorded", "`--sample` adds, wall", "CPU"]]
    for path in sorted(WORKLOADS.glob(f"{given.only}.py")):
        rows.append([path.stem, *compare(record, [str(path)], given.turns)])
    print_table("The cost of --sample", rows)


if __name__ == "__main__":
    main()
