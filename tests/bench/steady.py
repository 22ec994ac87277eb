"""Slowdown once warm, to within a few percent on a noisy machine. Start-up is left out."""

import statistics
import sys
import tempfile
from collections.abc import Mapping, Sequence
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
    release_of,
    slowdown,
    version_of,
)

SIZES = {"arrays": 2000, "calls": 26, "library": 1, "loops": 130, "tasks": 700}

# The most that each mode may slow the workloads.
TARGETS = {
    "3.11": {"Default": 1.45, "`--no-libcall`": 1.33, "`--clock sampled`": 1.28},
    "3.14": {"Default": 1.38, "`--no-libcall`": 1.26, "`--clock sampled`": 1.18},
}

# The most that each of these may slow them, against the default.
ADDITIONS = {"`-D 1000`": 1.03, "`--call-sites`": 1.10}

# The most that each may add to the dense programs, as a share of what trace0 adds.
SHARES = {"Default": 0.6, "`--clock sampled`": 0.3}

# A process keeps its luck with addresses, which can be worth 8%, so each tool gets several.
SETS = 5

Results = dict[str, dict[str, float]]

CODE = """
import io, sys
def prepare(*words):
    sys.argv[:], sys.stdout = words, io.StringIO()
    with open(words[0]) as file:
        code = compile(file.read(), words[0], "exec")
    return lambda: exec(code, {"__name__": "__main__"})
"""


def peers_for(python: Path, scratch: Path) -> dict[str, str]:
    """The code that starts each other tracer which runs on this Python."""
    if release_of(python) == "3.14":
        folder = install_peer(python, "trace0==0.1.16")
        start = "import trace0; tracer = trace0.Tracer('trace.pb'); tracer.__enter__()"
        start += "; import atexit; atexit.register(tracer.__exit__, None, None, None)"
        return {"trace0": f"import sys; sys.path.append({str(folder)!r}); {start}"}

    # Later releases ask for a licence key.
    folder = install_peer(python, "functiontrace==0.3.10")
    server = scratch / "functiontrace-server"
    server.write_text(f"#!{sys.executable}\n{(HERE / 'sink.py').read_text()}")
    server.chmod(0o755)
    start = f"os.environ['PATH'] = {str(scratch)!r} + ':' + os.environ['PATH']"
    start += f"; os.environ['TMPDIR'] = {str(scratch)!r}; import functiontrace as f; f.trace()"
    return {"functiontrace": f"import os, sys; sys.path.append({str(folder)!r}); {start}"}


def start_workers(
    xtrace: Path, python: Path, modes: Sequence[str], scratch: Path
) -> dict[str, Worker]:
    plain: Command = [python, "-c", CODE + Worker.LOOP]
    commands = {"untraced": plain}
    for number, mode in enumerate(modes):
        options = mode.strip("`").split() if mode != "Default" else []
        commands[mode] = [xtrace, "record", "-d", f"data{number}", *options, "--", *plain]
    for name, start in peers_for(python, scratch).items():
        commands[name] = [python, "-c", start + CODE + Worker.LOOP]
    return {name: Worker(command, scratch) for name, command in commands.items()}


def measure(workers: Mapping[str, Worker], line: str, turns: int) -> dict[str, float]:
    """Each traced worker's slowdown. The first turn warms up."""
    rounds = [
        {name: worker.ask(line) for name, worker in workers.items()} for _ in range(1 + turns)
    ]
    times = {name: [turn[name] for turn in rounds[1:]] for name in workers}
    return {name: slowdown(times[name], times["untraced"]) for name in list(workers)[1:]}


def table_of(results: Results) -> tuple[list[list[str]], dict[str, float]]:
    """A row for each program, and each column's geometric mean."""
    columns = list(next(iter(results.values())))
    rows = [["Program", *columns]]
    rows += [[name, *(f"{r:.2f}×" for r in ratios.values())] for name, ratios in results.items()]
    means = {c: statistics.geometric_mean(row[c] for row in results.values()) for c in columns}
    return rows, means


def measure_set(xtrace: Path, python: Path, turns: int) -> tuple[Results, Results]:
    """The workloads' slowdowns and the dense programs', with one process for each tool."""
    with tempfile.TemporaryDirectory() as scratch:
        modes = [*TARGETS[release_of(python)], *ADDITIONS]
        workers = start_workers(xtrace, python, modes, Path(scratch))
        lines = {name: f"{WORKLOADS / name}.py {size}" for name, size in SIZES.items()}
        workloads = {name: measure(workers, line, turns) for name, line in lines.items()}
        chosen = {name: worker for name, worker in workers.items() if name not in ADDITIONS}
        paths = sorted((HERE / "dense").glob("*.py")) if "trace0" in workers else []
        dense = {path.stem: measure(chosen, str(path), turns) for path in paths}
        for worker in workers.values():
            worker.end()
    return workloads, dense


def medians_of(sets: Sequence[Results]) -> Results:
    return {
        name: {tool: statistics.median(each[name][tool] for each in sets) for tool in row}
        for name, row in sets[0].items()
    }


def print_workloads(judge: Judge, python: Path, results: Results) -> None:
    rows, means = table_of(results)
    targets = TARGETS[release_of(python)]
    cells = [
        judge.at_most(m, targets[c]) if c in targets else f"{m:.2f}×" for c, m in means.items()
    ]
    rows.append(["geometric mean", *cells])
    print_table(f"Once warm, on Python {version_of(python)}", rows)
    for mode, most in ADDITIONS.items():
        print(f"\n{mode} against none:", judge.at_most(means[mode] / means["Default"], most))


def print_dense(judge: Judge, python: Path, results: Results) -> None:
    rows, means = table_of(results)
    shares = {name: (mean - 1) / (means["trace0"] - 1) for name, mean in means.items()}
    rows.append(["geometric mean", *(f"{mean:.2f}×" for mean in means.values())])
    cells = [
        judge.at_most(s, SHARES[c], "") if c in SHARES else f"{s:.2f}" for c, s in shares.items()
    ]
    rows.append(["share of what trace0 adds", *cells])
    print_table(f"Call-heavy programs, once warm, on Python {version_of(python)}", rows)


def run(judge: Judge, xtrace: Path, turns: int) -> None:
    for python in environments():
        workloads, dense = zip(*(measure_set(xtrace, python, turns) for _ in range(SETS)))
        print_workloads(judge, python, medians_of(workloads))
        if dense[0]:
            print_dense(judge, python, medians_of(dense))
