"""Measures what -A adds to a traced call with three simple arguments.

Figures are CPU time of the traced thread, which the program takes itself: the least of many
batches, which a busy machine disturbs the least. Runs with and without -A take turns.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

TARGET_NS = 100
TURNS = 15

PYTHON = """
import math, time
def selected(a, b, c): pass
def batch(f):
    start = time.thread_time_ns()
    for _ in range(20000): f(1000, 2.5, 3)
    return (time.thread_time_ns() - start) / 20000
print(min(batch({}) for _ in range(50)))
"""

NATIVE = r"""
#include <stdio.h>
#include <time.h>
__attribute__((noipa)) void selected(int a, double b, long c) { __asm__ volatile(""); }
static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}
int main(void) {
    double least = 1e9;
    for (int batch = 0; batch < 50; batch++) {
        double start = now();
        for (int i = 0; i < 20000; i++) selected(1000, 2.5, 3);
        double each = (now() - start) / 20000;
        least = each < least ? each : least;
    }
    printf("%f\n", least);
}
"""


def measure(xtrace: Path, words: list[str], folder: str) -> float:
    command = [str(xtrace), "record", *words]
    return float(subprocess.check_output(command, cwd=folder))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("xtrace", type=Path, help="the xtrace executable")
    xtrace = parser.parse_args().xtrace.resolve()
    python = [f"--python={sys.executable}", "-c"]
    cases = [
        ("Python function", "selected", [*python, PYTHON.format("selected")]),
        ("Builtin", "math.hypot", [*python, PYTHON.format("math.hypot")]),
        ("Native, `-pg`", "selected", ["./native"]),
    ]
    print("\n### A call with three simple arguments\n")
    print("| Function | Traced | With `-A` | Added |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        compiler = ["cc", "-O2", "-g", "-pg", "-xc", "-", "-o", "native"]
        subprocess.run(compiler, input=NATIVE, text=True, cwd=folder, check=True)
        for label, pattern, words in cases:
            turns = [
                (measure(xtrace, words, folder), measure(xtrace, ["-A", pattern, *words], folder))
                for _ in range(TURNS)
            ]
            plain, chosen = map(min, zip(*turns))
            verdict = "target" if chosen - plain <= TARGET_NS else "MISSES"
            added = f"**{chosen - plain:.0f} ns** ({verdict} ≤ {TARGET_NS} ns)"
            print(f"| {label} | {plain:.0f} ns | {chosen:.0f} ns | {added} |", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
