"""Measures what --sample adds to a recording of each program in tests/frameworks/workloads.

A recording with the option and one without it share the machine in short slices, while the other is
stopped, so that a drift in the machine's speed slows both alike. The wall time is the mean of some
turns, with its standard error. The cost's parts are also measured by themselves: the recorder's CPU
time, and the time for which a spinning thread is interrupted.
"""

import argparse
import atexit
import os
import select
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from common import print_table

WORKLOADS = Path(__file__).resolve().parents[1] / "frameworks/workloads"
SLICE = 0.05  # seconds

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


class Run:
    """A command that runs only in the slices that it is given."""

    def __init__(self, command: list[str], folder: str) -> None:
        start = time.perf_counter()
        self.process = subprocess.Popen(
            command, cwd=folder, stdout=subprocess.PIPE, start_new_session=True
        )
        os.killpg(self.process.pid, signal.SIGSTOP)
        self.seconds = time.perf_counter() - start
        self.end = os.pidfd_open(self.process.pid)
        atexit.register(self.abandon)

    def abandon(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)

    def go_on(self, seconds: float) -> None:
        start = time.perf_counter()
        os.killpg(self.process.pid, signal.SIGCONT)
        select.select([self.end], [], [], seconds)
        os.killpg(self.process.pid, signal.SIGSTOP)
        self.seconds += time.perf_counter() - start

    def finish(self) -> float:
        """The last number that the command printed."""
        os.close(self.end)
        output = self.process.communicate()[0]
        if self.process.returncode:
            raise subprocess.CalledProcessError(self.process.returncode, self.process.args)
        return float(output.split()[-1])


def compare(
    record: list[str], program: list[str], turns: int, folder: str, seconds: float = SLICE
) -> list[str]:
    walls, ratios, shares = [], [], []
    for turn in range(turns):
        plain = Run([*record, "-d", "plain", *program], folder)
        sampled = Run([*record, "-d", "sampled", "--sample", *program], folder)
        order = [plain, sampled] if turn % 2 else [sampled, plain]
        while running := [run for run in order if run.process.poll() is None]:
            for run in running:
                run.go_on(seconds)
        walls.append(plain.seconds)
        ratios.append(sampled.seconds / plain.seconds - 1)
        shares.append(sampled.finish() - plain.finish())
    return [
        f"{statistics.median(walls):.1f} s",
        f"{statistics.mean(ratios):+.1%} ± {statistics.stdev(ratios) / turns**0.5:.1%}",
        f"{statistics.median(shares):+.1%}",
    ]


def rows(record: list[str], given: argparse.Namespace, folder: str) -> Iterator[list[str]]:
    yield ["Program", "Recorded", "Wall time", "The recorder's CPU time"]
    for path in sorted(WORKLOADS.glob(f"{given.only}.py")):
        program = [f"--python={given.python}", "-c", RUNNER, str(path)]
        yield [path.stem, *compare(record, program, given.turns, folder)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("xtrace", type=Path, help="the xtrace executable")
    parser.add_argument("python", help="an interpreter that has tests/frameworks/packages.txt")
    parser.add_argument("--turns", type=int, default=9)
    parser.add_argument("--only", default="*", help="a glob for the programs' names")
    given = parser.parse_args()
    record = [str(given.xtrace.resolve()), "record"]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder:
        print_table("What --sample adds", rows(record, given, folder))
        compiler = ["cc", "-O2", "-xc", "-", "-o", "spinner"]
        subprocess.run(compiler, input=SPINNER, text=True, cwd=folder, check=True)
        added = compare(record, ["-P", "main", "./spinner"], given.turns, folder, seconds=10)[-1]
        print(f"\nInterruptions of a running thread: {added}")


if __name__ == "__main__":
    main()
