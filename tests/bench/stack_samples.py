"""Measures what --sample adds to a recording of each program in tests/frameworks/workloads.

Recordings with and without the option take turns, and each figure is the median of the turns. Wall
times vary by more than the option costs, so the cost's two parts are also measured by themselves:
the recorder's CPU time, and the time for which a spinning thread is interrupted.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from common import print_table

WORKLOADS = Path(__file__).resolve().parents[1] / "frameworks/workloads"

# Runs a script, and prints the recorder's CPU time as a share of its own.
RUNNER = """
import glob, os, runpy, sys, time
runpy.run_path(sys.argv[1])
files = glob.glob(f"/proc/{os.getppid()}/task/*/schedstat")
print(sum(int(open(file).read().split()[0]) for file in files) / time.process_time_ns())
"""

# Prints the share of a second that passed in short interruptions. Its stack fills the copy.
SPINNER = r"""
#include <stdio.h>
#include <string.h>
#include <time.h>
static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}
int main(void) {
    char room[1 << 16];
    long lost = 0, start = now();
    explicit_bzero(room, sizeof(room));
    for (long last = start, next; last - start < 1000000000; last = next)
        if ((next = now()) - last > 1000 && next - last < 250000)
            lost += next - last;
    printf("%f\n", lost / 1e9);
}
"""


def measure(command: list[str], folder: str) -> tuple[float, float]:
    """The wall time, and the last number that the command prints."""
    start = time.perf_counter()
    output = subprocess.check_output(command, cwd=folder)
    return time.perf_counter() - start, float(output.split()[-1])


def compare(record: list[str], program: list[str], turns: int, folder: str) -> list[str]:
    walls, ratios, shares = [], [], []
    for turn in range(turns):
        results = {
            is_sampled: measure([*record, *["--sample"] * is_sampled, *program], folder)
            for is_sampled in (turn % 2 == 0, turn % 2 == 1)
        }
        walls.append(results[False][0])
        ratios.append(results[True][0] / results[False][0] - 1)
        shares.append(results[True][1] - results[False][1])
    return [
        f"{statistics.median(walls):.1f} s",
        f"{statistics.median(ratios):+.1%} ({min(ratios):+.0%} to {max(ratios):+.0%})",
        f"{statistics.median(shares):+.1%}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("xtrace", type=Path, help="the xtrace executable")
    parser.add_argument("python", help="an interpreter that has tests/frameworks/packages.txt")
    parser.add_argument("--turns", type=int, default=9)
    parser.add_argument("--only", default="*", help="a glob for the programs' names")
    given = parser.parse_args()
    record = [str(given.xtrace.resolve()), "record"]
    rows = [["Program", "Recorded", "Wall time", "The recorder's CPU time"]]
    with tempfile.TemporaryDirectory() as folder:
        for path in sorted(WORKLOADS.glob(f"{given.only}.py")):
            program = [f"--python={given.python}", "-c", RUNNER, str(path)]
            rows.append([path.stem, *compare(record, program, given.turns, folder)])
        print_table("What --sample adds", rows)
        compiler = ["cc", "-O2", "-xc", "-", "-o", "spinner"]
        subprocess.run(compiler, input=SPINNER, text=True, cwd=folder, check=True)
        added = compare(record, ["-P", "main", "./spinner"], given.turns, folder)[-1]
        print(f"\nInterruptions of a running thread: {added}")


if __name__ == "__main__":
    main()
