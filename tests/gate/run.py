"""Shows that xtrace check raises no false alarm in reruns of a real package's test suite and of a
threaded program, on a quiet machine and under load, and that it names every seeded regression."""

import argparse
import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import interpreters
from gate import seeds

PACKAGES = ["toolz==1.0.0", "pytest==8.3.5"]


def plant_suite(folder: Path) -> list[str]:
    """Copies toolz with its tests, and returns the command that runs them."""
    environment = interpreters.CACHE / "pythons/gate"
    if not (environment / "bin/pytest").exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([environment / "bin/pip", "install", "-q", *PACKAGES], check=True)
    (package,) = environment.glob("lib/*/site-packages/toolz")
    shutil.copytree(package, folder / "toolz", ignore=shutil.ignore_patterns("__pycache__"))
    return [str(environment / "bin/python"), "-m", "pytest", "-q", "toolz/tests"]


def plant_shop(folder: Path) -> list[str]:
    seeds.plant(folder)
    return ["env", "PYTHONHASHSEED=random", sys.executable, "app.py"]


@contextlib.contextmanager
def load() -> Iterator[None]:
    """A spinning process for each CPU."""
    command = [sys.executable, "-c", "while True: pass"]
    spinners = [subprocess.Popen(command) for _ in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


class Proof:
    def __init__(self, xtrace: str, scratch: Path) -> None:
        self.xtrace = xtrace
        self.scratch = scratch
        self.baseline = scratch / "baseline"

    def check(self, folder: Path, *words: str) -> list[dict[str, Any]]:
        result = subprocess.run(
            [self.xtrace, "check", "--format=json", self.baseline, *words],
            cwd=folder,
            capture_output=True,
            text=True,
        )
        if not result.stdout:
            sys.exit(result.stderr)
        return list(json.loads(result.stdout)["failures"])

    def count_alarms(self, title: str, folder: Path, command: list[str], runs: int) -> int:
        """Judges each run twice, and makes every tenth start with no .pyc files."""
        alarms = exact_alarms = 0
        for run in range(runs):
            for cache in list(folder.rglob("__pycache__")) if run % 10 == 0 else []:
                shutil.rmtree(cache)
            failures = self.check(folder, "--", *command)
            exact_failures = self.check(folder, "--exact")
            alarms += bool(failures)
            exact_alarms += bool(exact_failures)
            for failure in failures or exact_failures:
                print(f"    {failure['rule']}: {failure['message']}", flush=True)
        print(f"{title}: {alarms} alarms in {runs} runs, {exact_alarms} with --exact", flush=True)
        return alarms + exact_alarms

    def rerun(self, name: str, runs: int) -> int:
        """The baseline is from another folder than the reruns."""
        plant = {"toolz": plant_suite, "shop": plant_shop}[name]
        first, second = self.scratch / f"{name}-1", self.scratch / f"{name}-2"
        if self.check(first, "--update", "--", *plant(first)):
            sys.exit(f"{name} fails by itself")
        command = plant(second)
        alarms = self.count_alarms(name, second, command, runs)
        with load():
            return alarms + self.count_alarms(f"{name}, under load", second, command, runs)

    def count_missed(self) -> int:
        missed = 0
        for name, seed in seeds.REGRESSIONS.items():
            folder = seeds.plant(self.scratch / name, seed)
            failures = self.check(folder, "--", sys.executable, "app.py")
            named = [(failure["function"], failure["caller"]) for failure in failures[:1]]
            missed += named != [(seed.function, seed.caller)]
            print(f"{name}: {failures[0]['message'] if failures else 'not caught'}", flush=True)
        return missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("xtrace", type=os.path.abspath, help="the xtrace executable")
    parser.add_argument("--runs", type=int, default=100, help="of each kind (default: 100)")
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as scratch:
        proof = Proof(arguments.xtrace, Path(scratch))
        faults = proof.rerun("toolz", arguments.runs) + proof.rerun("shop", arguments.runs)
        return 1 if faults + proof.count_missed() else 0


if __name__ == "__main__":
    sys.exit(main())
