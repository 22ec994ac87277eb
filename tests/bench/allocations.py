"""What record --memory costs once warm, beside memray with Python's allocators traced."""

import statistics
import tempfile
from pathlib import Path

from common import (
    HERE,
    WORKLOADS,
    Command,
    Judge,
    Worker,
    environments,
    install_peer,
    print_table,
    slowdown,
    version_of,
)

PROGRAMS = [*sorted(WORKLOADS.glob("*.py")), *sorted(HERE.glob("programs/*.py"))]

CODE = """
import runpy
def prepare(path): return lambda: runpy.run_path(path, run_name="__main__")
"""

START_PEER = """
import sys
sys.path.append({folder!r})
import memray
tracker = memray.Tracker("memray.bin", trace_python_allocators=True).__enter__()
"""

NOISE = 0.15  # of a run

OPTIONS = {"calls": [], "sampled": ["--memory"], "exact": ["--memory-step=1"]}


def start_workers(xtrace: Path, python: Path, scratch: Path) -> dict[str, Worker]:
    plain: Command = [python, "-c", CODE + Worker.LOOP]
    peer = START_PEER.format(folder=str(install_peer(python, "memray")))
    commands: dict[str, Command] = {
        "untraced": plain,
        **{
            name: [xtrace, "record", "-d", name, *words, "--", *plain]
            for name, words in OPTIONS.items()
        },
        "memray": [python, "-c", CODE + peer + Worker.LOOP],
    }
    return {name: Worker(command, scratch) for name, command in commands.items()}


def measure(judge: Judge, xtrace: Path, python: Path, turns: int, scratch: Path) -> None:
    workers = start_workers(xtrace, python, scratch)
    rows = [["Program", "Untraced", "Calls alone", "`--memory`", "`--memory-step 1`", "memray"]]
    rows[0].append("Share of memray's cost")
    for program in PROGRAMS:
        rounds = [[one.ask(str(program)) for one in workers.values()] for _ in range(1 + turns)]
        plain, *others = zip(*rounds[1:])
        ratios = [slowdown(times, plain) for times in others]
        ours, theirs = ratios[1] - 1, ratios[-1] - 1
        share = judge.at_most(ours / theirs, 0.5, "") if theirs > NOISE else "neither adds much"
        rows.append([program.stem, f"{statistics.median(plain) * 1e3:.0f} ms"])
        rows[-1] += [*(f"{ratio:.2f}×" for ratio in ratios), share]
    for worker in workers.values():
        worker.end()
    files = [*(scratch / name / "events" for name in OPTIONS), scratch / "memray.bin"]
    sizes = (f"{file.stat().st_size / (1 + turns) / 1e6:.1f} MB" for file in files)
    rows.append(["stored, for one turn of all", "", *sizes, ""])
    print_table(f"Allocations, on Python {version_of(python)}", rows)


def run(judge: Judge, xtrace: Path, turns: int) -> None:
    for python in environments():
        with tempfile.TemporaryDirectory() as scratch:
            measure(judge, xtrace, python, turns, Path(scratch))
