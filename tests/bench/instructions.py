"""Counts the instructions that recording adds to one call, by single steps. An emulator will do.

A warm program marks loops of two lengths. The cost is the difference between their fewest steps,
so it has neither the marks nor any slow path.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import interpreters
from common import print_table

TURNS = 2
ROUNDS = 5

NATIVE = f"""
#include <signal.h>
__attribute__((noinline)) void leaf(void) {{ __asm__ volatile("nop; nop; nop; nop; nop"); }}
__attribute__((noinline)) void loop(int turns) {{ while (turns--) leaf(); __asm__ volatile(""); }}
int main(void) {{
    loop(2000);
    for (int round = 0; round < 2 * {ROUNDS}; round++) {{
        raise(SIGUSR1);
        loop({TURNS} << round % 2);
        raise(SIGUSR2);
    }}
}}
"""

PYTHON = f"""
import os
from _signal import SIGUSR1, SIGUSR2
def leaf(number): pass
def loop(turns, function, pid=os.getpid()):
    items = [1] * turns
    os.kill(pid, SIGUSR1 if turns < 100 else 0)
    for item in items: function(item)
    os.kill(pid, SIGUSR2 if turns < 100 else 0)
for turns in [100] * 20 + [{TURNS}, 2 * {TURNS}] * {ROUNDS}: loop(turns, {{}})
"""

# Each style's flags for the compiler, and options for xtrace.
STYLES = {
    "`-P`": ([], ["-P", "*@native"]),
    "`-pg`": (["-pg"], []),
    "`-finstrument-functions`": (["-finstrument-functions"], []),
}
MODES = {"Recorded": [], "`--call-sites`": ["--call-sites"], "`--paused`": ["--paused"]}


def count(command: list[str], folder: str) -> float:
    output = subprocess.check_output(command, cwd=folder, stderr=subprocess.DEVNULL)
    steps = [int(line) for line in output.split()]
    return (min(steps[1::2]) - min(steps[::2])) / TURNS


def costs(record: list[str], plain: list[str], traced: list[str], folder: str) -> list[str]:
    untraced = count(["./count_steps", *plain], folder)
    return [
        f"{count([*record, *mode, './count_steps', *traced], folder) - untraced:g}"
        for mode in MODES.values()
    ]


def compile_c(source: str, name: str, flags: list[str], folder: str) -> None:
    Path(folder, name + ".c").write_text(source)
    subprocess.run(["gcc", "-O2", *flags, name + ".c", "-o", name], cwd=folder, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("xtrace", type=Path, help="the xtrace executable")
    record = [str(parser.parse_args().xtrace.absolute()), "record"]
    rows = [["Call", *MODES]]
    with tempfile.TemporaryDirectory() as folder:
        compile_c(
            Path(__file__).with_name("count_steps.c").read_text(),
            "count_steps",
            ["-D_GNU_SOURCE"],
            folder,
        )
        compile_c(NATIVE, "plain", [], folder)
        for name, (flags, options) in STYLES.items():
            compile_c(NATIVE, "native", flags, folder)
            rows.append([name, *costs([*record, *options], ["./plain"], ["./native"], folder)])
        for release in "system", "3.14":
            python = interpreters.find(release)
            if not python:
                sys.exit(f"Python {release} is not installed; tests/install-pythons installs it")
            for name, function in ("Python function", "leaf"), ("Builtin", "abs"):
                command = [str(python), "-IS", "-c", PYTHON.format(function)]
                rows.append([f"{name}, {release}", *costs(record, command, command, folder)])
    print_table("Instructions that recording adds to a call", rows)


if __name__ == "__main__":
    main()
