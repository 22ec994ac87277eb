"""The size of the pages of large traces, and how long they take to write and to open.

usage: page.py XTRACE [WORKLOAD...]

"Open" runs from asking a started browser for the file to the first frame of the drawn timeline, and
is the median of three; "CPU" is the browser's time for that, which other load changes less.
The script fails if a page is over the limits, or if its aggregates differ
from those of xtrace report.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import browser

MAX_BYTES = 20_000_000
MAX_SECONDS = 3

SHAPES = Path(__file__).parent / "programs/shapes.c"
LIBRARY = Path(__file__).resolve().parent / "many_functions.py"

WORKLOADS = {
    "recursion": ["./shapes", "recursion"],
    "python": [sys.executable, str(LIBRARY), "230"],
    "threads": ["./shapes", "threads"],
    "deep": ["./shapes", "deep"],
    "paths": ["./shapes", "paths"],
}

AGGREGATES = """[data.traces.calls[0], data.topDown.total[0], data.bottomUp.total[0],
    ...['calls', 'self', 'total'].map(key => data.functions[key].reduce((a, b) => a + b))]"""


def write_page(xtrace: str) -> tuple[float, int]:
    """Seconds of CPU time, and the most bytes of memory."""
    pid = os.posix_spawn(
        xtrace,
        [xtrace, "view", "--no-open"],
        os.environ,
        file_actions=[(os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)],
    )
    _, status, usage = os.wait4(pid, 0)
    if status:
        sys.exit("xtrace view failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


def open_page(chromium: browser.Browser) -> tuple[float, float]:
    """Seconds that passed, and that the browser's processes spent."""
    chromium.call("Page.navigate", url="about:blank")
    chromium.call("HeapProfiler.collectGarbage")
    spent, start = chromium.cpu_seconds(), time.monotonic()
    chromium.open(Path("xtrace.html"))
    chromium.settle()
    return time.monotonic() - start, chromium.cpu_seconds() - spent


def measure(xtrace: str, chromium: browser.Browser, name: str) -> bool:
    subprocess.run([xtrace, "record", *WORKLOADS[name]], check=True)
    report = json.loads(subprocess.check_output([xtrace, "report", "--format=json", "--times=net"]))
    sums = [
        sum(row[key] for row in report["functions"]) for key in ("calls", "self_ns", "total_ns")
    ]
    writing, memory = write_page(xtrace)
    size = os.path.getsize("xtrace.html")
    opening, cpu = map(statistics.median, zip(*[open_page(chromium) for _ in range(3)]))
    is_exact = chromium.evaluate(AGGREGATES) == [sums[0], sums[1], sums[1], *sums]
    paths, threads = chromium.evaluate("[data.traces.paths[0], data.timeline.tracks[0]]")
    print(
        f"{name:10}{sums[0]:12,}{paths:11,}{threads:9,}{size / 1e6:7.1f} MB{writing:7.1f} s"
        f"{memory / 1e6:6.0f} MB{opening:6.2f} s{cpu:6.2f} s  {'yes' if is_exact else 'NO'}",
        flush=True,
    )
    return is_exact and size <= MAX_BYTES and opening <= MAX_SECONDS and not chromium.problems()


def main() -> None:
    xtrace, program = os.path.abspath(sys.argv[1]), browser.find()
    if not program:
        sys.exit("Chromium is not installed; tests/install-browser installs it")
    source = SHAPES.resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        subprocess.run(["gcc", "-g", "-pg", "-pthread", source, "-o", "shapes"], check=True)
        chromium = browser.Browser(program, Path(folder, "profile"))
        print(
            f"{'':10}{'calls':>12}{'paths':>11}{'threads':>9}{'page':>10}{'write':>9}"
            f"{'memory':>9}{'open':>8}{'CPU':>8}  exact"
        )
        passed = [measure(xtrace, chromium, name) for name in sys.argv[2:] or WORKLOADS]
        chromium.close()
    sys.exit(0 if all(passed) else "a page is too large, too slow to open, or wrong")


if __name__ == "__main__":
    main()
