"""Runs CPython's own regression suite under xtrace, and lists the tests that tracing changes.

Each module runs in a recording of its own. One that does not pass is run untraced too, since a
machine fails some tests by itself. No resource is enabled, so none of them uses a network.
"""

import argparse
import contextlib
import fnmatch
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

import interpreters

# The modules that come closest to what the runtime touches, and that wait for nothing.
QUICK = """
    test_builtin test_call test_code test_coroutines test_descr test_dis test_frame test_gc
    test_generators test_module test_monitoring test_sys_setprofile test_sys_settrace test_types
    test_yield_from
""".split()

# Tests that reach outside their own processes, traced or not.
LEFT_OUT = {
    "test.test_syslog.*": "writes to the system's log",
    "*VSOCK*": "in a virtual machine, goes through the hypervisor and may wait for ever",
    "*.test_sethostname": "as root, renames the machine",
    "*.test_clock_settime": "as root, sets the machine's clock",
}

SPECIALISED = (
    "shows the bytecode as it runs: sys.monitoring puts its own instructions in, and under a "
    "PEP 523 hook calls are not specialised"
)

# The tests that can tell that they are traced, and why that cannot be helped.
UNAVOIDABLE = {
    "test.test_dis.*.test_loop_quicken": SPECIALISED,
    "test.test_dis.*.test_*_specialize": SPECIALISED,
    "test.test_dis.*.test_super_instructions": SPECIALISED,
}

# The suite expects none of the variables that change how Python behaves.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}

FAILURE = re.compile(r"^(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S+) \(([\w.]+)\)", re.MULTILINE)
TOTAL = re.compile(r"^Total tests: run=([\d,]+)", re.MULTILINE)


@dataclass(frozen=True)
class Outcome:
    status: Optional[int]  # None if it ran out of time
    output: str

    @property
    def count(self) -> int:
        totals = TOTAL.findall(self.output)
        return int(totals[-1].replace(",", "")) if totals else 0

    @property
    def failures(self) -> set[str]:
        found = FAILURE.findall(self.output) if self.status != 0 else []
        return {place if place.endswith(name) else f"{place}.{name}" for name, place in found}


@dataclass(frozen=True)
class Verdict:
    count: int
    known: Sequence[str] = ()
    differences: Sequence[str] = ()
    note: str = "passes"


@dataclass(frozen=True)
class Suite:
    xtrace: Path
    python: interpreters.Interpreter
    timeout: float
    logs: Optional[Path]
    waits: bool

    def modules(self) -> list[str]:
        command = [str(self.python), "-m", "test", "--list-tests"]
        return subprocess.check_output(command, text=True).split()

    def run(self, module: str, traced: bool) -> Outcome:
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
            command = [str(self.xtrace), "record", "-d", f"{folder}/data"] if traced else []
            command += ["--waits"] if traced and self.waits else []
            command += [str(self.python), "-m", "test", "-v", f"--tempdir={folder}", module]
            command += [f"--ignore={pattern}" for pattern in LEFT_OUT]
            process = subprocess.Popen(
                command,
                cwd=folder,
                env=ENVIRONMENT,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            status = None
            with contextlib.suppress(subprocess.TimeoutExpired):
                status = process.wait(self.timeout)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            log.seek(0)
            output = log.read().decode(errors="replace")
        if self.logs:
            name = f"{self.python.name}-{module}-{'traced' if traced else 'untraced'}.txt"
            (self.logs / name).write_text(output, encoding="utf-8")
        return Outcome(status, output)

    def judge(self, module: str) -> Verdict:
        traced = self.run(module, traced=True)
        if traced.status == 0:
            return Verdict(traced.count)
        plain = self.run(module, traced=False)
        changed = sorted(traced.failures ^ plain.failures)
        known = [test for test in changed if is_unavoidable(test)]
        differences = [test for test in changed if test not in known]
        if traced.status is None and plain.status is not None:
            differences.append(f"no result within {self.timeout:.0f} s")
        elif traced.count != plain.count:
            differences.append(f"{traced.count} tests ran, not {plain.count}")
        elif traced.status != plain.status and not changed:
            differences.append(f"the status is {traced.status}, not {plain.status}")
        note = "DIFFERS" if differences else "differs as known" if known else "is as untraced"
        return Verdict(traced.count, known, differences, note)


def is_unavoidable(test: str) -> bool:
    return any(fnmatch.fnmatchcase(test, pattern) for pattern in UNAVOIDABLE)


def judge_aloud(suite: Suite, module: str) -> Verdict:
    start = time.monotonic()
    verdict = suite.judge(module)
    seconds = time.monotonic() - start
    lines = [
        f"{suite.python.name} {module} {verdict.note} ({verdict.count} tests, {seconds:.0f} s)",
        *(f"    {difference}" for difference in verdict.differences),
        *(f"    known: {test}" for test in verdict.known),
    ]
    print("\n".join(lines) + "\n", end="", flush=True)
    return verdict


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("xtrace", type=Path)
    parser.add_argument("modules", nargs="*", help="default: all")
    parser.add_argument("--python", action="append", help="default: 3.11 and 3.13")
    parser.add_argument("--quick", action="store_true", help="only a few modules")
    parser.add_argument("--waits", action="store_true", help="record with that option")
    parser.add_argument("--jobs", type=int, default=3)
    parser.add_argument("--timeout", type=float, default=900, help="seconds for each module")
    parser.add_argument("--logs", type=Path, help="a folder to keep each run's output in")
    options = parser.parse_intermixed_args()

    # A shell's background jobs ignore this, and the tests would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if options.logs:
        options.logs.mkdir(parents=True, exist_ok=True)
    work: list[tuple[Suite, str]] = []
    for name in options.python or ["3.11", "3.13"]:
        python = interpreters.find(name)
        if not python:
            sys.exit(f"Python {name} is not installed")
        suite = Suite(
            options.xtrace.resolve(), python, options.timeout, options.logs, options.waits
        )
        shipped = suite.modules()
        if "test_call" not in shipped:
            sys.exit(f"{python} comes without its regression suite; pyenv's builds have it")
        wanted = options.modules or (QUICK if options.quick else shipped)
        work += [(suite, module) for module in wanted if module in shipped]
    unknown = set(options.modules) - {module for _, module in work}
    if unknown:
        sys.exit(f"no such module: {' '.join(sorted(unknown))}")

    with ThreadPoolExecutor(options.jobs) as pool:
        verdicts = list(pool.map(lambda job: judge_aloud(*job), work))
    differing = sum(bool(verdict.differences) for verdict in verdicts)
    print(
        f"{sum(verdict.count for verdict in verdicts)} tests in {len(verdicts)} modules: "
        f"{sum(len(verdict.known) for verdict in verdicts)} tests differ as known, "
        f"and {differing} modules otherwise"
    )
    return int(differing > 0)


if __name__ == "__main__":
    sys.exit(main())
