"""What record --lines costs, and how true its times are, beside line_profiler."""

import json
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from common import (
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

PEER = "line_profiler==5.0.0"

# Real functions of the standard library, and what gives each some work.
CHOSEN = {
    "difflib.SequenceMatcher.find_longest_match": "difflib.SequenceMatcher(None, A, B).ratio()",
    "textwrap.TextWrapper._wrap_chunks": "[W._wrap_chunks(WORDS[:]) for _ in range(40)]",
    "colorsys.rgb_to_hls": "[colorsys.rgb_to_hls(n / 9e3, 0.5, 0.2) for n in range(9000)]",
    "heapq.merge": "list(heapq.merge(*[range(n, 4000) for n in range(3)]))",
    "fractions.Fraction._add": "sum([fractions.Fraction(1, 6)] * 4000)",
}

CODE = f"""
import colorsys, difflib, fractions, heapq, io, sys, textwrap
TEXT = open(textwrap.__file__).read()
A, B, W = TEXT[:2500], TEXT[2500:5000], textwrap.TextWrapper()
WORDS = W._split(TEXT[:4000])
WORKS = {CHOSEN!r}
def prepare(*words):
    if words[0] in WORKS:
        return eval("lambda: " + WORKS[words[0]])
    sys.argv[:], sys.stdout = words, io.StringIO()
    code = compile(open(words[0]).read(), words[0], "exec")
    return lambda: exec(code, {{"__name__": "__main__"}})
"""

START_PEER = """
import atexit, json
sys.path.append({folder!r})
import line_profiler
profiler = line_profiler.LineProfiler(*map(eval, WORKS))
profiler.enable_by_count()
def save():
    profiler.disable_by_count()
    timings = profiler.get_stats().timings
    json.dump({{key[2].split(".")[-1]: rows for key, rows in timings.items()}}, open("peer", "w"))
atexit.register(save)
"""

OTHERS = f"{WORKLOADS}/calls.py 24"


def start_workers(xtrace: Path, python: Path, scratch: Path) -> dict[str, Worker]:
    plain: Command = [python, "-c", CODE + Worker.LOOP]
    peer = START_PEER.format(folder=str(install_peer(python, PEER)))
    commands: dict[str, Command] = {
        "untraced": plain,
        "traced": [xtrace, "record", "-d", "traced", "--", *plain],
        "lines": [xtrace, "record", *(f"--lines={name}" for name in CHOSEN), "--", *plain],
        "peer": [python, "-c", CODE + peer + Worker.LOOP],
    }
    return {name: Worker(command, scratch) for name, command in commands.items()}


def read(xtrace: Path, scratch: Path, *words: str) -> dict[str, Any]:
    command: Command = [xtrace, *words, "--format=json", "--times=net"]
    document = json.loads(subprocess.check_output(command, cwd=scratch))
    return {function["name"]: function for function in document["functions"]}


def measure(judge: Judge, xtrace: Path, python: Path, turns: int, scratch: Path) -> None:
    workers = start_workers(xtrace, python, scratch)
    times = {}
    for work in [*CHOSEN, OTHERS]:
        rounds = [{name: one.ask(work) for name, one in workers.items()} for _ in range(turns)]
        times[work] = {name: [turn[name] for turn in rounds] for name in workers}
    for worker in workers.values():
        worker.end()

    own = read(xtrace, scratch, "annotate")
    without = read(xtrace, scratch, "report", "-d", "traced")
    peer = json.loads((scratch / "peer").read_text())
    rows = [["Function", "`--lines`", "line_profiler", "Added to a line", "Hits that differ"]]
    rows[0] += ["Net time", "line_profiler's time"]
    for name in CHOSEN:
        taken, theirs = times[name], peer[name.rpartition(".")[2]]
        hits = {row["line"]: row["hits"] for row in own[name]["lines"] if row["hits"]}
        added = statistics.median(a - b for a, b in zip(taken["lines"], taken["traced"]))
        truth = without[name]["total_ns"]
        rows.append(
            [
                f"`{name}`",
                *(f"{slowdown(taken[mode], taken['untraced']):.2f}×" for mode in ("lines", "peer")),
                f"{added * turns / sum(hits.values()) * 1e9:.0f} ns",
                str(len(hits.items() ^ {(line, count) for line, count, _ in theirs})),
                f"{own[name]['total_ns'] / truth:.2f}×",
                f"{sum(time for _, _, time in theirs) / truth:.2f}×",
            ]
        )
    print_table(f"Lines, on Python {version_of(python)}", rows)
    print("\nThe last two columns are against the function's net time without `--lines`.")
    others = times[OTHERS]
    ratio = slowdown(others["lines"], others["traced"])
    verdict = judge.at_most(ratio, 1.02) if release_of(python) != "3.11" else f"{ratio:.2f}×"
    print(f"Other functions' calls, against a trace without `--lines`: {verdict}.")
    print(f"line_profiler slows them {slowdown(others['peer'], others['untraced']):.2f}×.")


def run(judge: Judge, xtrace: Path, turns: int) -> None:
    for python in environments():
        with tempfile.TemporaryDirectory() as scratch:
            measure(judge, xtrace, python, turns, Path(scratch))
