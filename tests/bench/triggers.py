"""Measures what triggers add to the calls of a function that has none.

Figures are CPU time of the traced thread, which the program takes itself: the least of many
batches. The recordings take turns.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from common import print_table
from values import NATIVE, PYTHON

TURNS = 7

# Each pair is a recording without triggers, and the same with them.
PAIRS = {
    "Recording": ([], ["--keep-slow=other>1s", "--snapshot-on=other@raise", "--stop-on=other"]),
    "Waiting": (["--paused"], ["--start-on=other"]),
}


def measure(xtrace: Path, words: list[str], folder: str) -> float:
    command = [str(xtrace), "record", *words]
    return float(subprocess.check_output(command, cwd=folder, stderr=subprocess.DEVNULL))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("xtrace", type=Path, help="the xtrace executable")
    parser.add_argument("--python", default=sys.executable)
    given = parser.parse_args()
    python = [f"--python={given.python}", "-c"]
    programs = {
        "Python function": [*python, PYTHON.format("selected")],
        "Builtin": [*python, PYTHON.format("math.hypot")],
        "Native, `-pg`": ["./native"],
    }
    rows = [["Function", "Traced", "With triggers", "`--paused`", "Waiting for `--start-on`"]]
    options = [words for pair in PAIRS.values() for words in pair]
    with tempfile.TemporaryDirectory() as folder:
        compiler = ["cc", "-O2", "-g", "-pg", "-xc", "-", "-o", "native"]
        subprocess.run(compiler, input=NATIVE, text=True, cwd=folder, check=True)
        for label, program in programs.items():
            turns = [
                [measure(given.xtrace.resolve(), [*words, *program], folder) for words in options]
                for _ in range(TURNS)
            ]
            rows.append([label, *(f"{min(times):.1f} ns" for times in zip(*turns))])
    print_table("A call of a function without a trigger", rows)


if __name__ == "__main__":
    main()
