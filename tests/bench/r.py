"""Measures R untraced, under xtrace and under Rprof. Usage: r.py XTRACE [TURNS]

Each tool has an R process of its own, and they take short turns on one core. That leaves out R's
start-up and the naming of functions, so whole runs are timed too.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import Command, Worker, print_table, slowdown

SCRIPT = """
library(survival)
invisible(parallel::mcaffinity(max(parallel::mcaffinity())))
fib <- function(n) if (n < 2) n else fib(n - 1) + fib(n - 2)
area <- function(shape) UseMethod("area")
area.square <- function(shape) 1
square <- structure(1, class = "square")
work <- list(
  fib = function() fib(24),
  s3 = function() for (i in 1:30000) area(square),
  closures = function() for (i in 1:10000) tryCatch(vapply(1:3, function(x) x, 1L), error = c),
  frames = function() for (i in 1:20) aggregate(. ~ cyl, merge(mtcars, mtcars[1:8, 1:2]), mean),
  coxph = function() for (i in 1:20) coxph(Surv(time, status) ~ age + sex + ph.ecog, lung)
)
interval <- as.numeric(commandArgs(TRUE))
input <- file("stdin", "r")
while (length(name <- readLines(input, 1))) {
  if (interval) Rprof("Rprof.out", interval = interval)
  start <- Sys.time()
  work[[name]]()
  took <- as.numeric(Sys.time()) - as.numeric(start)
  if (interval) Rprof(NULL)
  cat("took", took, "\\n")
}
"""

WORKLOADS = {
    "fib": "`fib(24)`, which does nothing but call",
    "s3": "S3 dispatch to an empty method",
    "closures": "`tryCatch` around `vapply` of a new closure",
    "frames": "`merge` and `aggregate` of data frames",
    "coxph": "`survival::coxph` on `lung`",
}

FIB_CALLS = 150049
WARMING_TURNS = 3
WHOLE_TURNS = 9

WHOLE_RUNS = {
    "Starting and ending R": "invisible(identity(1))",
    "Loading survival, and 200 fits": "library(survival); "
    "for (i in 1:200) coxph(Surv(time, status) ~ age + sex + ph.ecog, lung)",
}


def time_whole(command: Command, folder: str) -> float:
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True)
    return time.perf_counter() - start


def whole_runs(xtrace: str, folder: str) -> list[list[str]]:
    rows = [["Whole run", "Untraced", "xtrace"]]
    for label, code in WHOLE_RUNS.items():
        commands = [["Rscript", "-e", code], [xtrace, "record", "Rscript", "-e", code]]
        turns = [[time_whole(command, folder) for command in commands] for _ in range(WHOLE_TURNS)]
        plain, traced = zip(*turns)
        rows.append([label, f"{statistics.median(plain):.2f} s", f"{slowdown(traced, plain):.2f}×"])
    return rows


def main(xtrace: str, turns: str = "41") -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "work.R").write_text(SCRIPT)
        tools: dict[str, Command] = {
            "Untraced": ["Rscript", "work.R", "0"],
            "xtrace": [os.path.abspath(xtrace), "record", "Rscript", "work.R", "0"],
            "Rprof, every 20 ms": ["Rscript", "work.R", "0.02"],
            "Rprof, every 10 ms": ["Rscript", "work.R", "0.01"],
        }
        workers = [Worker(command, Path(folder)) for command in tools.values()]
        rows = [["Workload", *tools]]
        for name, label in WORKLOADS.items():
            rounds = [[worker.ask(name) for worker in workers] for _ in range(int(turns))]
            plain, *others = zip(*rounds[WARMING_TURNS:])
            ratios = [slowdown(times, plain) for times in others]
            seconds = statistics.median(plain)
            rows.append([label, f"{seconds * 1e3:.0f} ms", *(f"{ratio:.2f}×" for ratio in ratios)])
            if name == "fib":
                cost = (ratios[0] - 1) * seconds / FIB_CALLS
        for worker in workers:
            worker.end()
        print_table("R", rows)
        print_table("R, from start to end", whole_runs(os.path.abspath(xtrace), folder))
    print(f"\nxtrace adds {cost * 1e9:.0f} ns to a call of `fib`.")


if __name__ == "__main__":
    main(*sys.argv[1:])
