"""The programs in cases/ break other tracers. Each header gives the status and the call counts.

Those in its folders cover the other ways to start, thread, fork, signal, hook and end. To save time
they run on a few interpreters, as do the slowest and the other modes; `make test-cases` runs every
combination.
"""

import os

import pytest
from harness import ROOT, Trace, run, since, xtrace

FOLDER = ROOT / "tests/cases"
MODES = {"default": [], "no-libcall": ["--no-libcall"], "waits": ["--waits"]}
MODES["memory"] = ["--memory-step=64"]

# These are slow, and try the runtime's rings and wrappers rather than its hooks into Python.
SLOW = {"close_all_fds", "empty_env_children", "exec_chain", "million_calls", "piped_stdin"}


def interpreters_for(case, mode):
    if os.environ.get("XTRACE_ALL_CASES"):
        return since("3.8")
    if case.parent == FOLDER and mode == "default":
        return ["3.8", "system", "3.14t", "3.15"] if case.stem in SLOW else since("3.8")
    if mode == "default":
        return ["system", "3.14"]
    if mode == "memory":
        return ["3.14"] if case.parent.name in ("end", "fork") else []
    if mode == "waits":
        return ["system"] if case.parent == FOLDER else []
    return ["system", "3.14"] if case.parent == FOLDER else []


RUNS = [
    pytest.param(name, case, options, id=f"{case.stem}-{name}-{mode}")
    for case in sorted(FOLDER.rglob("*.py"))
    for mode, options in MODES.items()
    for name in interpreters_for(case, mode)
]


@pytest.mark.parametrize("python, case, options", RUNS, indirect=["python"])
def test_case_runs_as_untraced_with_exact_counts(python, case, options):
    exit_line, calls_line = case.read_text(encoding="utf-8").split("\n")[:2]
    expected = {name: int(count) for name, count in (w.split("=") for w in calls_line.split()[2:])}
    plain = run(python, case)
    traced = xtrace("record", *options, f"--python={python}", case)

    status = plain.returncode if plain.returncode >= 0 else 128 - plain.returncode
    assert status == int(exit_line.split()[2]), plain.stderr
    assert traced.returncode == plain.returncode, traced.stderr
    assert (traced.stdout, traced.stderr) == (plain.stdout, plain.stderr)
    calls = Trace().calls(key="qualname")
    assert {name: calls[name] for name in expected} == expected
    assert Trace().gaps() == []
