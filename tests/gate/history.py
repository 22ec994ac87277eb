"""Runs xtrace check from each release of real packages to the next, and on regressions seeded in
their last releases. It fails if a failure has no label, if more than one step in ten is a false
alarm, or if the first failure of a seed does not name its function."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Optional

from gate import recordings, releases
from gate.releases import Package

LABELS = Path(__file__).with_suffix(".labels")
STEPS_PER_FALSE_ALARM = 10

COLUMNS = [
    "steps",
    "failed",
    "real",
    "false alarms",
    "failures",
    "false failures",
    "unlabelled",
    "seeds",
    "caught",
    "named",
]

# Whether each failure is a real rise, by its step and function.
Labels = dict[tuple[str, str], bool]


class Failure(NamedTuple):
    function: str  # "-" if it has none
    message: str


def read_labels(path: Path) -> Labels:
    labels: Labels = {}
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        fields = [" ".join(field.split()) for field in line.split("|", 3)]
        if fields == [""] or fields[0].startswith("#"):
            continue
        if len(fields) != 4 or not all(fields) or fields[2] not in ("real", "false"):
            sys.exit(f"{path}:{number}: expected STEP | FUNCTION | real or false | WHY")
        step, function, verdict, _ = fields
        if (step, function) in labels:
            sys.exit(f"{path}:{number}: {function} already has a label in {step}")
        labels[step, function] = verdict == "real"
    return labels


def describe(failure: dict[str, Any]) -> Failure:
    message = f"{failure['rule']}: {failure['message']}"
    return Failure(failure["function"] or "-", message)


def check(xtrace: str, baseline: Path, trace: Path, *options: str) -> list[Failure]:
    """A check that cannot judge stops a build too, so it counts as a failure."""
    command = [xtrace, "check", "--format=json", "-d", str(trace), *options, str(baseline)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode not in (0, 1):
        return [Failure("-", f"status {result.returncode}: {result.stderr.strip()}")]
    return [describe(failure) for failure in json.loads(result.stdout)["failures"]]


def update(xtrace: str, baseline: Path, trace: Path) -> None:
    failures = check(xtrace, baseline, trace, "--update")
    if failures:
        sys.exit(f"cannot make a baseline of {trace}: {failures[0].message}")


def tally_step(step: str, failures: list[Failure], labels: Labels) -> Counter[str]:
    """A step that fails is real if any of its failures is, and a false alarm if all are false."""
    verdicts = [labels.get((step, failure.function)) for failure in failures]
    print(f"{step}: {'failed' if failures else 'passed'}")
    for failure, verdict in zip(failures, verdicts):
        word = {True: "real", False: "false", None: "UNLABELLED"}[verdict]
        print(f"    {step} | {failure.function} | {word}\n        {failure.message}")
    functions = {failure.function for failure in failures}
    for labelled_step, function in labels:
        if labelled_step == step and function not in functions:
            print(f"    note: {function} has a label, but no longer fails")
    return Counter(
        {
            "steps": 1,
            "failed": int(bool(failures)),
            "real": int(True in verdicts),
            "false alarms": int(set(verdicts) == {False}),
            "failures": len(failures),
            "false failures": verdicts.count(False),
            "unlabelled": verdicts.count(None),
        }
    )


def tally_seed(name: str, function: Optional[str], failures: list[Failure]) -> Counter[str]:
    is_named = bool(failures) and failures[0].function == function
    outcome = "named" if is_named else f"{'MISNAMED' if failures else 'MISSED'}, wanted {function}"
    print(f"{name}: {outcome}")
    for failure in failures:
        print(f"        {failure.message}")
    return Counter(seeds=1, caught=int(bool(failures)), named=int(is_named))


def judge(xtrace: str, package: Package, labels: Labels) -> Counter[str]:
    order = package.releases.split()
    traces = [recordings.record(xtrace, package, release) for release in order]
    seeded = [recordings.record(xtrace, package, order[-1], name) for name in package.seeds]
    tally: Counter[str] = Counter()
    jobs = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(jobs) as pool:
        baselines = [Path(scratch, release) for release in order]
        list(pool.map(partial(update, xtrace), baselines, traces))
        steps = pool.map(partial(check, xtrace), baselines, traces[1:])
        seeds = pool.map(partial(check, xtrace, baselines[-1]), seeded)
        for old, new, failures in zip(order, order[1:], steps):
            tally += tally_step(f"{package.name} {old}..{new}", failures, labels)
        for (name, seed), failures in zip(package.seeds.items(), seeds):
            tally += tally_seed(f"{package.name} with {name}", seed.function, failures)
    return tally


def print_totals(rows: dict[str, Counter[str]]) -> None:
    width = max(map(len, rows))
    print("\n" + " " * width, *COLUMNS, sep="  ")
    for name, tally in rows.items():
        print(name.ljust(width), *(f"{tally[key]:{len(key)}}" for key in COLUMNS), sep="  ")


def find_faults(total: Counter[str]) -> list[str]:
    faults = {
        "a failure has no label": total["unlabelled"] > 0,
        f"more than one step in {STEPS_PER_FALSE_ALARM} is a false alarm": (
            total["false alarms"] * STEPS_PER_FALSE_ALARM > total["steps"]
        ),
        "a seed was missed": total["caught"] < total["seeds"],
        "a seed was misnamed": total["named"] < total["caught"],
    }
    return [fault for fault, is_found in faults.items() if is_found]


def main() -> int:
    names = [*releases.SETS, *(each.name for group in releases.SETS.values() for each in group)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("xtrace", type=os.path.abspath, help="the xtrace executable")
    parser.add_argument(
        "--only", action="append", choices=names, help="this set or package; it may be repeated"
    )
    parser.add_argument(
        "--labels",
        type=Path,
        default=LABELS,
        help="default: history.labels, beside this script",
    )
    arguments = parser.parse_args()
    labels = read_labels(arguments.labels)
    chosen = arguments.only or names
    rows: dict[str, Counter[str]] = {}
    total: Counter[str] = Counter()
    for set_name, packages in releases.SETS.items():
        tallies = {
            package.name: judge(arguments.xtrace, package, labels)
            for package in packages
            if set_name in chosen or package.name in chosen
        }
        subtotal = sum(tallies.values(), Counter[str]())
        rows.update(tallies)
        if len(tallies) == len(packages):
            rows[f"all {set_name}"] = subtotal
        total += subtotal
    print_totals({**rows, "total": total})
    faults = find_faults(total)
    for fault in faults:
        print(f"failed: {fault}")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
