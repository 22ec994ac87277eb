"""How fast the table of calls reaches SQLite, Arrow and Parquet, and in how much memory.

usage: tables.py [WORKLOAD...]

Each way runs in a new process. Its time is on the wall clock, and leaves out imports and load().
Its memory is what that process's peak gains in that time, plus the command's peak. The script fails
if a way's sum of self times is not the report's, or if a rate is under its target.
"""

import multiprocessing
import os
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import xtrace
from common import HERE, Judge, print_table
from xtrace._files import COMMAND

FIB = "def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)\n"
TASKS = """
import asyncio
async def work():
    for _ in range(10): await asyncio.sleep(0)
async def main():
    for _ in range(200): await asyncio.gather(*[work() for _ in range(100)])
asyncio.run(main())
"""

# Each has Python's arguments, the options to record it with, and whether the targets hold for it.
WORKLOADS = {
    "recursion": (["-c", FIB + "fib(33)"], [], True),
    "library": ([str(HERE / "many_functions.py"), "30"], [], True),
    "tasks": (["-c", TASKS], [], False),
    "values": (["-c", FIB + "fib(29)"], ["-A", "fib", "-R", "fib"], False),
}

# A way does the timed work, and returns a function that then gives the sum of self times.
Way = Callable[[xtrace.Trace], Callable[[], int]]


def duckdb_sum(source: str, calls: object = None) -> int:
    import duckdb

    return int(duckdb.sql(f"SELECT sum(self_ns) FROM {source}").fetchall()[0][0])


def to_sqlite(trace: xtrace.Trace) -> Callable[[], int]:
    subprocess.run([COMMAND, "export", "-o", "calls.db"], check=True)
    query = "SELECT sum(self_ns) FROM calls"
    return lambda: sqlite3.connect("calls.db").execute(query).fetchone()[0]


def to_pyarrow(trace: xtrace.Trace) -> Callable[[], int]:
    import pyarrow

    batches = pyarrow.RecordBatchReader.from_stream(trace.table())
    total = sum(batch["self_ns"].sum().as_py() for batch in batches)
    return lambda: total


def to_duckdb(trace: xtrace.Trace) -> Callable[[], int]:
    total = duckdb_sum("calls", trace.table())
    return lambda: total


def to_parquet(trace: xtrace.Trace) -> Callable[[], int]:
    trace.to_parquet("parquet")
    return lambda: duckdb_sum("'parquet/*/*.parquet'")


# With each one's target in millions of rows a second, and the files that it leaves.
WAYS: dict[str, tuple[Way, int, str]] = {
    "SQLite": (to_sqlite, 1, "calls.db"),
    "pyarrow": (to_pyarrow, 10, ""),
    "DuckDB": (to_duckdb, 0, ""),
    "Parquet": (to_parquet, 0, "parquet/*/*.parquet"),
}


def measure(name: str) -> tuple[int, float, int]:
    """Returns the rows, the seconds and the kilobytes."""
    import duckdb
    import pyarrow.compute
    import pyarrow.parquet

    pyarrow.compute.sum([0]), duckdb.sql("SELECT 1").fetchall()  # these import more
    trace = xtrace.load()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    start = time.monotonic()
    get_sum = WAYS[name][0](trace)
    seconds = time.monotonic() - start
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    assert get_sum() == trace.total_ns, f"{name} differs from the report"
    return sum(row.calls + row.resumes for row in trace.rows), seconds, memory


def command_peak(way: str) -> int:
    """In kilobytes. A child of Python would count the pages that it had before its exec."""
    words = ["export", "--format=sqlite"] if way == "SQLite" else ["table-server"]
    timed = ["time", "--format=%M", "--output=peak", COMMAND, *words]
    subprocess.run(timed, stdout=subprocess.DEVNULL, check=True)
    return int(Path("peak").read_text())


def run_workload(name: str, judge: Judge) -> list[str]:
    program, options, has_targets = WORKLOADS[name]
    subprocess.run([COMMAND, "record", *options, sys.executable, *program], check=True)
    cells = []
    for way, (_, target, files) in WAYS.items():
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            rows, seconds, memory = pool.submit(measure, way).result()
        rate = rows / seconds / 1e6
        cell = f"{rate:.1f} M/s"
        if target and has_targets:
            cell = judge.judge(cell, f"≥ {target}", rate >= target)
        cell += f", {(memory + command_peak(way)) / 1000:.0f} MB"
        if files:
            cell += (
                f", {sum(file.stat().st_size for file in Path().glob(files)) / rows:.0f} B a row"
            )
        cells.append(cell)
    return [name, f"{rows / 1e6:.1f} M", *cells]


def main() -> None:
    judge, table = Judge(), [["Trace", "Rows", *WAYS]]
    for name in sys.argv[1:] or WORKLOADS:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            table.append(run_workload(name, judge))
            os.chdir("/")
    print_table("Tables", table)
    sys.exit(judge.missed > 0)


if __name__ == "__main__":
    main()
