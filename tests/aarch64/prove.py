"""Runs parts of the tests on the emulated arm64 machine, as many at once as there are cores.

Usage: prove.py BUILD [PART...] [-- PYTEST_FLAG...], from the top of the tree. A -k among the flags
replaces the part's own choice from its files.
"""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from parts import PARTS, SMOKE, Part

HERE = Path(__file__).resolve().parent
PYTEST = ["-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider"]


def command_of(part: Part, build: str, flags: list[str]) -> list[str]:
    choice = " or ".join(f"({Path(file).name} and ({text}))" for file, text in part.tests.items())
    pytest = [*PYTEST, *(f"tests/{file}" for file in part.tests), "-k", choice, *flags]
    if part.machine is None:
        return ["env", "PYTHONPATH=tests", sys.executable, *pytest]
    # This leaves the tests compiled, with their assertions rewritten, for the guest.
    subprocess.run([sys.executable, *pytest, "--collect-only"], stdout=subprocess.DEVNULL)
    machine = [sys.executable, str(HERE / "machine.py"), "--build", build, *part.machine.split()]
    return [
        *machine,
        "env",
        "XTRACE_NO_SKIPS=1",
        "XTRACE_ALL_CASES=1",
        "python3",
        *pytest,
        "--pythons=system,3.14,wheels,wheels-3.14",
    ]


def run_part(name: str, build: str, flags: list[str]) -> bool:
    start = time.monotonic()
    command = command_of(SMOKE if name == "smoke" else PARTS[name], build, flags)
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert process.stdout
    output = process.stdout.read().decode(errors="replace")
    _, status, usage = os.wait4(process.pid, 0)
    times = f"{time.monotonic() - start:.0f} s, {usage.ru_utime + usage.ru_stime:.0f} s of CPU"
    print(f"==== {name}: {times}\n{output}", flush=True)
    return status == 0


def main(build: str, *words: str) -> None:
    end = words.index("--") if "--" in words else len(words)
    names, flags = words[:end] or tuple(PARTS), list(words[end + 1 :])
    if unknown := set(names) - {*PARTS, "smoke"}:
        sys.exit(f"no part is named {min(unknown)}; there are: smoke {' '.join(PARTS)}")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda name: run_part(name, build, flags), names))
    failed = [name for index, name in enumerate(names) if not passed[index]]
    sys.exit(f"failed on aarch64: {' '.join(failed)}" if failed else None)


if __name__ == "__main__":
    main(*sys.argv[1:])
