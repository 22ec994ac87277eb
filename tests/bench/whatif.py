"""Compares what xtrace whatif predicts with what making the function faster really gains."""

import argparse
import ast
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parent / "predictions"
SPEEDUPS = [25, 50, 90]
TOLERANCE = 5
CORES = 2

# Ten million calls each, in three threads, with more and more syncs among them.
LARGE = {
    "calls": """
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
def work():
    for _ in range(10): fib(26)
""",
    "calls and a queue": """
import queue
shared = queue.Queue()
def step(n): return n
def work():
    for n in range(150000):
        shared.put(step(n))
        step(shared.get())
""",
    "calls, most to a contended lock": """
import threading
lock = threading.Lock()
def step(n): return n
def work():
    for n in range(1120000):
        with lock: step(n)
""",
}
THREADS = """
import threading
threads = [threading.Thread(target=work) for _ in range(3)]
for thread in threads: thread.start()
for thread in threads: thread.join()
"""


def run(*command, scale=1):
    environment = {**os.environ, "TARGET_SCALE": str(scale)}
    start = time.perf_counter()
    result = subprocess.run(command, env=environment, check=True, capture_output=True, text=True)
    return time.perf_counter() - start, result.stdout


def measure(python, program, rounds):
    """Each speed-up's gain is the median over rounds of interleaved, untraced runs."""
    gains = {speedup: [] for speedup in SPEEDUPS}
    for _ in range(rounds):
        before, _ = run(python, program)
        for speedup, found in gains.items():
            found.append(100 * (1 - run(python, program, scale=1 - speedup / 100)[0] / before))
    return [statistics.median(found) for found in gains.values()]


def predict(xtrace, python, program, data):
    run(xtrace, "record", "--waits", "-d", data, f"--python={python}", program)
    whatif = [xtrace, "whatif", "-d", data, "--format=json", "--speedup"]
    return [json.loads(run(*whatif, f"target={n}")[1])["gain_percent"] for n in SPEEDUPS]


def is_limit(program):
    """These show what the model is known to get wrong."""
    return program.stem.startswith("limit_")


def compare(options, data):
    print(f"| Program | {' | '.join(f'{n}%' for n in SPEEDUPS)} |\n|---|{'---|' * len(SPEEDUPS)}")
    worst = 0
    programs = [path for path in PROGRAMS.glob(f"{options.only}.py") if path.stem != "work"]
    for program in sorted(programs, key=lambda path: (is_limit(path), path)):
        predicted = predict(options.xtrace, options.python, program, data)
        pairs = list(zip(predicted, measure(options.python, program, options.rounds)))
        cells = " | ".join(f"{ours:.1f} / {real:.1f}" for ours, real in pairs)
        title = ast.get_docstring(ast.parse(program.read_text()))
        print(f"| {'*Limit:* ' * is_limit(program)}{title} | {cells} |", flush=True)
        if not is_limit(program):
            worst = max(worst, *(abs(ours - real) for ours, real in pairs))
    print(f"\nPredicted / measured gain, in percent. The limits apart, within {worst:.1f} points.")
    return worst <= TOLERANCE


def time_rankings(options, data):
    for name, source in LARGE.items():
        run(options.xtrace, "record", "--waits", "-d", data, options.python, "-c", source + THREADS)
        report = json.loads(run(options.xtrace, "report", "-d", data, "--format=json")[1])
        calls = sum(row["calls"] for row in report["functions"])
        seconds, _ = run(options.xtrace, "whatif", "-d", data)
        print(f"Ranking {calls:,} {name} takes {seconds:.1f} s.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("xtrace")
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="*", help="a glob for the programs' names")
    options = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    with tempfile.TemporaryDirectory() as folder:
        is_close = compare(options, f"{folder}/data")
        if options.only == "*":
            time_rankings(options, f"{folder}/data")
    return not is_close


if __name__ == "__main__":
    sys.exit(main())
