"""What tracing costs the web apps in tests/apps/, and how long their traces take to read."""

import contextlib
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import apps
from common import Command, Judge, environments, print_table, slowdown, version_of

BATCH = 100  # requests; the planted slow one comes later
READERS = ["report", "summary", "report --awaits"]


def time_batch(port: int) -> float:
    start = time.perf_counter()
    for request in range(BATCH):
        apps.fetch(port, request, pause=0)
    return time.perf_counter() - start


def time_reader(xtrace: Path, words: str, data: Path) -> float:
    start = time.perf_counter()
    subprocess.run([xtrace, *words.split(), "-d", data], check=True, capture_output=True)
    return time.perf_counter() - start


def measure(
    judge: Judge, xtrace: Path, python: Path, app: str, turns: int, data: Path
) -> list[str]:
    record: Command = [xtrace, "record", f"--project={apps.ROOT / 'tests/apps' / app}"]
    commands: list[Command] = [
        [python],
        [*record, "-d", data, python],
        [*record, "-d", data.with_name("paused"), "--paused", python],
    ]
    with contextlib.ExitStack() as stack:
        servers = [apps.serving(app, words, "--paused" not in words) for words in commands]
        ports = list(map(stack.enter_context, servers))
        rounds = [[time_batch(port) for port in ports] for _ in range(1 + turns)]
    plain, traced, paused = zip(*rounds[1:])
    requests = BATCH * len(rounds)
    info = json.loads(subprocess.check_output([xtrace, "info", "--format=json", "-d", data]))
    report, summary, awaits = zip(
        *([time_reader(xtrace, words, data) for words in READERS] for _ in range(turns))
    )
    return [
        f"{statistics.median(plain) / BATCH * 1e3:.1f} ms",
        f"{slowdown(traced, plain):.2f}×",
        f"{slowdown(paused, plain):.2f}×",
        f"{info['calls'] / requests:,.0f}",
        f"{(data / 'events').stat().st_size / requests / 1e3:.0f} kB",
        f"{statistics.median(report):.2f} s",
        judge.at_most(slowdown(summary, report), 2),
        f"{slowdown(awaits, report):.2f}×",
    ]


def run(judge: Judge, xtrace: Path, turns: int) -> None:
    rows = [["App", "Python", "A request", "Traced", "`--paused`", "Calls", "Disk"]]
    rows[0] += [f"`{words}`" for words in READERS]
    for python in environments():
        for app in apps.SERVERS:
            with tempfile.TemporaryDirectory() as scratch:
                cells = measure(judge, xtrace, python, app, turns, Path(scratch, "data"))
            rows.append([app, version_of(python), *cells])
    print_table("Servers", rows)
