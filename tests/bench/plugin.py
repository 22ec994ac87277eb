"""What the pytest plugin adds to each test. Usage: plugin.py XTRACE [--python EXE] [--turns N]"""

import argparse
import contextlib
import ctypes
import os
import re
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from common import ENVIRONMENT, Judge, environment_for, print_table, version_of

TARGET_MS = 5.0
PR_SET_CHILD_SUBREAPER = 36

SHOP = "def query(n): return str(n)\ndef checkout(): return [query(n) for n in range(10)]\n"
CONFTEST = """
import os, pytest
def pytest_collection_modifyitems(items):
    for item in items if os.environ.get("BUDGET") else ():
        item.add_marker(pytest.mark.xtrace_budget("*", 10**9))
"""
NETWORKX_TESTS = ["networkx/algorithms/shortest_paths", "networkx/algorithms/traversal"]

# The update comes before the check, which needs its baselines.
MODES = {
    "plain": [],
    "`--xtrace-update`": ["--xtrace-update"],
    "`--xtrace-check`": ["--xtrace-check"],
    "A budget": [],
    "`--xtrace`": ["--xtrace"],
}


class Cost(NamedTuple):
    cpu: float
    wall: float
    tests: int


def make_small(folder: Path, python: Path) -> list[str]:
    (folder / "shop.py").write_text(SHOP)
    tests = "".join(f"def test_{n}(): assert shop.checkout()\n" for n in range(200))
    (folder / "test_shop.py").write_text(f"import shop\n{tests}")
    return ["test_shop.py"]


def make_networkx(folder: Path, python: Path) -> list[str]:
    """A copy, so that NetworkX is the project and all its calls are judged."""
    code = "import networkx; print(networkx.__path__[0])"
    installed = subprocess.check_output([python, "-c", code], text=True).strip()
    shutil.copytree(installed, folder / "networkx")
    return NETWORKX_TESTS


def cpu_of_children() -> float:
    """The plugin's own processes are orphans, which come back to this one."""
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(command: list[str], folder: Path, environment: dict[str, str]) -> Cost:
    cpu, start = cpu_of_children(), time.perf_counter()
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    wall = time.perf_counter() - start
    passed = re.search(r"(\d+) passed", result.stdout)
    if result.returncode or not passed:
        sys.exit(result.stdout + result.stderr)
    return Cost(cpu_of_children() - cpu, wall, int(passed[1]))


def take_turns(
    python: Path, package: Path, folder: Path, tests: list[str], turns: int
) -> dict[str, list[Cost]]:
    (folder / "pytest.ini").write_text("[pytest]\n")
    (folder / "conftest.py").write_text(CONFTEST)
    pytest = [str(python), "-m", "pytest", "-q", "-p", "xtrace.pytest_plugin", *tests]
    environment = {
        **ENVIRONMENT,
        "PYTHONPATH": str(package),
        "PYTHONHASHSEED": "0",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    measure([*pytest, "--xtrace-update"], folder, environment)  # which fills the caches
    costs: dict[str, list[Cost]] = {mode: [] for mode in MODES}
    for _ in range(turns):
        for mode, words in MODES.items():
            budget = {"BUDGET": "1" if mode == "A budget" else ""}
            costs[mode].append(measure([*pytest, *words], folder, {**environment, **budget}))
    return costs


def added_ms(costs: list[Cost], plain: list[Cost], field: str) -> float:
    return statistics.median(
        (getattr(cost, field) - getattr(base, field)) * 1000 / base.tests
        for cost, base in zip(costs, plain)
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("xtrace", type=Path)
    parser.add_argument("--python", type=Path, help="one with pytest, NetworkX and NumPy")
    parser.add_argument("--turns", type=int, default=5)
    arguments = parser.parse_args()
    python = arguments.python or environment_for("wheels")
    if not python:
        return 1
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    package = arguments.xtrace.absolute().parent.parent / "python"
    judge = Judge()
    for title, make in ("small tests", make_small), ("of NetworkX's tests", make_networkx):
        with tempfile.TemporaryDirectory() as name:
            tests = make(Path(name), python)
            costs = take_turns(python, package, Path(name), tests, arguments.turns)
        plain = costs.pop("plain")
        rows = [["Added to each test", "CPU time of all processes", "Wall time"]]
        for mode, turns in costs.items():
            figures = [added_ms(turns, plain, field) for field in ("cpu", "wall")]
            if "check" in mode:
                rows.append([mode, *(judge.at_most(ms, TARGET_MS, " ms") for ms in figures)])
            else:
                rows.append([mode, *(f"{ms:.2f} ms" for ms in figures)])
        print_table(f"{plain[0].tests} {title}, on Python {version_of(python)}", rows)
    return bool(judge.missed)


if __name__ == "__main__":
    sys.exit(main())
