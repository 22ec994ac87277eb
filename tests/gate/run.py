"""Shows that xtrace check raises no false alarm in reruns of a real package's test suite and of a
threaded program, alone and under load, and that it names every seeded regression."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import interpreters
from gate import seeds

PACKAGES = ["toolz==1.0.0", "pytest==8.3.5"]
JOBS_PER_CPU = 3

# Fills a new folder, and returns the command to run there.
Plant = Callable[[Path], list[str]]


def plant_suite(folder: Path) -> list[str]:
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

    def rerun(self, plant: Plant, folder: Path, runs: int) -> list[tuple[bool, bool]]:
        """Whether each run fails by default, and with --exact. Every tenth has no .pyc files."""
        command, alarms = plant(folder), []
        for run in range(runs):
            for cache in list(folder.rglob("__pycache__")) if run % 10 == 0 else []:
                shutil.rmtree(cache)
            failures = self.check(folder, "--", *command)
            exact_failures = self.check(folder, "--exact")
            alarms.append((bool(failures), bool(exact_failures)))
            for failure in failures or exact_failures:
                print(f"    {failure['rule']}: {failure['message']}", flush=True)
        return alarms

    def count_alarms(self, name: str, plant: Plant, runs: int) -> int:
        """The load is that of several reruns at once, each in a folder of its own."""
        first, total = self.scratch / name, 0
        if self.check(first, "--update", "--", *plant(first)):
            sys.exit(f"{name} fails by itself")
        for jobs in (1, JOBS_PER_CPU * len(os.sched_getaffinity(0))):
            folders = [self.scratch / f"{name}-{jobs}-{job}" for job in range(jobs)]
            shares = [len(range(job, runs, jobs)) for job in range(jobs)]
            with ThreadPoolExecutor(jobs) as pool:
                alarms = sum(pool.map(self.rerun, [plant] * jobs, folders, shares), [])
            usual, exact = map(sum, zip(*alarms))
            counts = f"{usual} alarms in {len(alarms)} runs, {exact} with --exact"
            print(f"{name}, {jobs} at once: {counts}", flush=True)
            total += usual + exact
        return total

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
        faults = proof.count_alarms("toolz", plant_suite, arguments.runs)
        faults += proof.count_alarms("shop", plant_shop, arguments.runs)
        return 1 if faults + proof.count_missed() else 0


if __name__ == "__main__":
    sys.exit(main())
