"""How far reported times are from the untraced program's.

Each program has phases. An untraced process and one under each tool take turns, a phase at a time.
"Misplaced" is the share of the run, in points, that a tool gives to the wrong phase.
"""

import json
import pstats
import re
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from common import HERE, Command, Judge, Worker, environments, install_peer, print_table, version_of

MAX_MISPLACED = 3
MAX_RATIO = 1.25
SPY_RATE = 500

CODE = """
import runpy, sys
prepare = runpy.run_path(sys.argv[1]).get
"""

Seconds = Mapping[str, float]


def read_xtrace(xtrace: Path, data: Path, field: str) -> Seconds:
    report = json.loads(subprocess.check_output([xtrace, "report", "-d", data, "--format", "json"]))
    return {row["qualname"]: row[field] / 1e9 for row in report["functions"]}


def read_profile(path: Path) -> Seconds:
    functions = pstats.Stats(str(path)).get_stats_profile().func_profiles
    return {name: function.cumtime for name, function in functions.items()}


def read_spy(path: Path) -> Seconds:
    seconds: dict[str, float] = {}
    for name, count in re.findall(r";(phase_\w+) .* (\d+)$", path.read_text(), re.MULTILINE):
        seconds[name] = seconds.get(name, 0) + int(count) / SPY_RATE
    return seconds


def errors(true: Seconds, said: Seconds) -> tuple[float, float]:
    """The points misplaced, and the worst ratio of a phase's time to the truth, either way up."""
    times = {name: max(said.get(name, 0), 1e-9) for name in true}
    shares = [
        abs(true[name] / sum(true.values()) - times[name] / sum(times.values())) for name in true
    ]
    return 50 * sum(shares), max(max(times[n] / true[n], true[n] / times[n]) for n in true)


def measure(
    xtrace: Path, python: Path, program: Path, rounds: int, scratch: Path
) -> dict[str, tuple[float, float]]:
    (scratch / "worker.py").write_text(CODE + Worker.LOOP)
    words: Command = ["worker.py", program]
    spy = install_peer(python, "py-spy==0.4.4") / "bin/py-spy"
    spy_options = f"record --idle --rate {SPY_RATE} --format raw -o spy".split()
    commands: list[Command] = [
        [xtrace, "record", "-d", "exact", "--", python, *words],
        [xtrace, "record", "-d", "sampled", "--clock", "sampled", "--", python, *words],
        [python, "-m", "cProfile", "-o", "profile", *words],
        [spy, *spy_options, "--", python, *words],
    ]
    plain = Worker([python, *words], scratch)
    workers = [Worker(command, scratch) for command in commands]
    true = dict.fromkeys(re.findall(r"^def (phase_\w+)", program.read_text(), re.MULTILINE), 0.0)
    for _ in range(rounds):
        for name in true:
            true[name] += plain.ask(name)
            for worker in workers:
                worker.ask(name)
    for worker in (plain, *workers):
        worker.end()
    said = {
        "Net": read_xtrace(xtrace, scratch / "exact", "net_total_ns"),
        "Net, `--clock sampled`": read_xtrace(xtrace, scratch / "sampled", "net_total_ns"),
        "Recorded": read_xtrace(xtrace, scratch / "exact", "total_ns"),
        "cProfile": read_profile(scratch / "profile"),
        "py-spy": read_spy(scratch / "spy"),
    }
    return {name: errors(true, seconds) for name, seconds in said.items()}


def run(judge: Judge, xtrace: Path, rounds: int) -> None:
    rows: list[list[str]] = []
    for python in environments():
        for program in sorted((HERE / "accuracy").glob("*.py")):
            with tempfile.TemporaryDirectory() as scratch:
                results = measure(xtrace, python, program, rounds, Path(scratch))
            rows = rows or [["Program", "Python", *results]]
            rows.append([program.stem, version_of(python)])
            for name, (misplaced, ratio) in results.items():
                cell = f"{misplaced:.1f}, {ratio:.2f}×"
                if name.startswith("Net"):
                    is_met = misplaced <= MAX_MISPLACED and ratio <= MAX_RATIO
                    cell = judge.judge(cell, f"≤ {MAX_MISPLACED}, {MAX_RATIO}×", is_met)
                rows[-1].append(cell)
    if rows:
        print_table("Points misplaced, and the worst phase against its true time", rows)
