"""The programs in cases/ break other tracers. Each header gives the status and the call counts."""

import pytest
from harness import ROOT, Trace, on_pythons, run, since, xtrace

CASES = sorted((ROOT / "tests/cases").glob("*.py"))


@on_pythons(*since("3.8"))
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_case_runs_as_untraced_with_exact_counts(python, case):
    exit_line, calls_line = case.read_text(encoding="utf-8").split("\n")[:2]
    expected = {name: int(count) for name, count in (w.split("=") for w in calls_line.split()[2:])}
    plain = run(python, case)
    traced = xtrace("record", f"--python={python}", case)

    status = plain.returncode if plain.returncode >= 0 else 128 - plain.returncode
    assert status == int(exit_line.split()[2])
    assert traced.returncode == plain.returncode
    assert (traced.stdout, traced.stderr) == (plain.stdout, plain.stderr)
    calls = Trace().calls(key="qualname")
    assert {name: calls[name] for name in expected} == expected
    assert Trace().gaps() == []
