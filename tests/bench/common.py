"""What the parts of the benchmark share."""

import os
import statistics
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Optional, Union

import interpreters

HERE = Path(__file__).resolve().parent
WORKLOADS = HERE / "workloads"
ENVIRONMENT = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
ENVIRONMENT.pop("PYTHONDONTWRITEBYTECODE", None)

Command = Sequence[Union[str, Path]]


class Judge:
    def __init__(self) -> None:
        self.missed = 0

    def judge(self, figure: str, target: str, met: bool) -> str:
        self.missed += not met
        return f"**{figure}** ({'target' if met else 'MISSES'} {target})"

    def at_most(self, ratio: float, target: float, unit: str = "×") -> str:
        return self.judge(f"{ratio:.2f}{unit}", f"≤ {target:.2f}{unit}", round(ratio, 2) <= target)


def slowdown(times: Sequence[float], plain: Sequence[float]) -> float:
    """The median of each turn's ratio, which holds up when the machine's own speed changes."""
    return statistics.median(traced / untraced for traced, untraced in zip(times, plain))


def print_table(title: str, rows: Iterable[Sequence[str]]) -> None:
    """Prints each row as soon as it comes. The first has the headings."""
    print(f"\n### {title}\n")
    for index, row in enumerate(rows):
        print("| " + " | ".join(row) + " |", flush=True)
        if index == 0:
            print("| --- " * len(row) + "|")


def environment_for(name: str) -> Optional[Path]:
    found = interpreters.find(name)
    if not found:
        print(f"\nThe environment {name} is missing; tests/install-packages makes it.")
    return found.path if found else None


def environments() -> list[Path]:
    return list(filter(None, map(environment_for, ["wheels", "wheels-3.14"])))


def version_of(python: Path) -> str:
    return subprocess.check_output([python, "-V"], text=True).split()[1]


def release_of(python: Path) -> str:
    return version_of(python).rpartition(".")[0]


def install_peer(python: Path, requirement: str) -> Path:
    """Returns a folder with the package, which stays out of the environment that the tests use."""
    folder = python.parent.parent / "peers" / requirement
    if not folder.exists():
        pip: Command = [python, "-m", "pip", "install", "-q", "--disable-pip-version-check"]
        subprocess.run([*pip, "--target", folder, requirement], check=True)
    return folder


class Worker:
    """A process that stays alive, and answers each line with the seconds that some work took.

    All workers take the same core. Since they take short turns, a drift in its speed slows all
    alike. A tracer's other processes and threads have the other cores.
    """

    LOOP = """
import os, sys, time
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
for line in sys.stdin:
    work = prepare(*line.split())
    start = time.perf_counter()
    work()
    print("took", time.perf_counter() - start, file=sys.__stdout__, flush=True)
"""

    def __init__(self, command: Command, folder: Path) -> None:
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            bufsize=1,
            cwd=folder,
            env=ENVIRONMENT,
        )

    def ask(self, line: str) -> float:
        assert self.process.stdout
        print(line, file=self.process.stdin)
        for answer in self.process.stdout:
            if answer.startswith("took "):
                return float(answer.split()[1])
        raise RuntimeError(f"this worker ended early: {self.process.args!r}")

    def end(self) -> None:
        self.process.communicate()
