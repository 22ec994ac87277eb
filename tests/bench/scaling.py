"""Whether free-threaded Python scales as well traced as untraced.

Prints a thread's CPU time for each turn of a loop, alone and beside a thread on every other core.
A lock or a shared cache line on the path of a call makes the second larger. CPU time, unlike
elapsed time, does not count waiting for a core. Runs in which the threads did not overlap show
nothing, so the overlap is printed too.
"""

import os
import statistics
import subprocess
import sys
import tempfile

import interpreters

TURNS = 7

PROGRAM = """
import sys, threading, time
from collections import deque
LOOPS = 1500000
def leaf(): pass
def python_calls():
    for _ in range(LOOPS): leaf()
def builtin_calls():
    for _ in range(LOOPS): abs(0)
def method_calls():
    own = {}
    for _ in range(LOOPS): own.get(0)
def constructions():
    for _ in range(LOOPS): deque()
def body():
    barrier.wait()
    start = time.thread_time_ns()
    globals()[sys.argv[1]]()
    times.append(time.thread_time_ns() - start)
count, times = int(sys.argv[2]), []
barrier = threading.Barrier(count)
threads = [threading.Thread(target=body) for _ in range(count)]
start = time.monotonic_ns()
for thread in threads: thread.start()
for thread in threads: thread.join()
print(sum(times) / count / LOOPS, sum(times) / (time.monotonic_ns() - start))
"""

WORKLOADS = ["python_calls", "builtin_calls", "method_calls", "constructions"]


def measure(command: list[str], threads: int) -> tuple[float, float]:
    """Nanoseconds a turn, and how many threads ran at once on average."""
    cost, overlap = map(float, subprocess.check_output([*command, str(threads)]).split())
    return cost, overlap


def main() -> None:
    python = interpreters.find("3.14t")
    if not python:
        sys.exit("Python 3.14t is not installed; tests/install-pythons installs it")
    cores = len(os.sched_getaffinity(0))
    print(f"{'':24}{'1 thread':>10}{f'{cores} threads':>12}{'ratio':>8}{'overlap':>9}")
    with tempfile.TemporaryDirectory() as folder:
        modes = {"untraced": [], "traced": [sys.argv[1], "record", "-d", f"{folder}/data"]}
        for workload in WORKLOADS:
            for mode, prefix in modes.items():
                command = [*prefix, str(python), "-c", PROGRAM, workload]
                runs = [(measure(command, 1)[0], *measure(command, cores)) for _ in range(TURNS)]
                alone, together, overlap = map(statistics.median, zip(*runs))
                print(
                    f"{workload:15}{mode:9}{alone:7.1f} ns{together:9.1f} ns"
                    f"{together / alone:8.2f}{overlap:9.2f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
