"""Measures the Python API: what is left after stop(), and what each function costs."""

import argparse
import statistics
import subprocess
import tempfile
from pathlib import Path

from common import ENVIRONMENT, WORKLOADS, Command, environments, print_table, slowdown, version_of
from run import Bench

# The workload runs once as `before` has it, and then prints the best of three CPU times.
TIMED = """
import contextlib, runpy, sys, time, xtrace
path = sys.argv.pop()
def work():
    start = time.process_time()
    with contextlib.redirect_stdout(None): runpy.run_path(path)
    return time.process_time() - start
{before}
print(min(work() for _ in range(3)))
"""

COSTS = """
import time, timeit, xtrace
def best(statement, number):
    return min(timeit.repeat(statement, number=number, repeat=5, globals=globals())) / number
start = time.perf_counter()
with xtrace.record(): pass
print(time.perf_counter() - start, best("with xtrace.record(): pass", 5))
with xtrace.record():
    print(best("with xtrace.region('r'): pass", 100000), best("xtrace.mark('text')", 100000))
    print(best("xtrace.stop(); xtrace.start()", 100))
"""


def figures(command: Command, package: Path) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        environment = {**ENVIRONMENT, "PYTHONPATH": str(package)}
        output = subprocess.check_output(command, cwd=folder, env=environment, text=True)
    return [float(word) for word in output.split()]


def after_stopping(bench: Bench, python: Path, package: Path) -> list[str]:
    commands: list[Command] = [
        [python, "-c", TIMED.format(before="work()")],
        [bench.xtrace, "record", python, "-c", TIMED.format(before="work(); xtrace.stop()")],
        [python, "-c", TIMED.format(before="with xtrace.record(): work()")],
    ]
    ratios = []
    for workload in sorted(WORKLOADS.glob("*.py")):
        turns = [
            [figures([*command, workload], package)[0] for command in commands]
            for _ in range(bench.runs)
        ]
        plain, *others = zip(*turns)
        ratios.append([slowdown(times, plain) for times in others])
    return [bench.at_most(statistics.geometric_mean(each), 1.02) for each in zip(*ratios)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("xtrace", type=Path, help="the xtrace executable of a build")
    parser.add_argument("--runs", type=int, default=5, help="of each command (default: 5)")
    arguments = parser.parse_args()
    bench = Bench(arguments.xtrace.resolve(), arguments.runs, Path())
    package = bench.xtrace.parent.parent / "python"
    rows = [["Python", "After `stop()`", "After a block", "First block", "Later ones"]]
    rows[0] += ["Region", "Mark", "`stop()` and `start()`"]
    for python in environments():
        first, later, region, mark, cycle = figures([python, "-c", COSTS], package)
        rows.append([version_of(python), *after_stopping(bench, python, package)])
        rows[-1] += [f"{first * 1e3:.0f} ms", f"{later * 1e3:.0f} ms", f"{region * 1e9:.0f} ns"]
        rows[-1] += [f"{mark * 1e9:.0f} ns", f"{cycle * 1e3:.1f} ms"]
    print_table("The API", rows)


if __name__ == "__main__":
    main()
