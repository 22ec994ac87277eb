"""The bookkeeping of `make gate-history`, whose totals the manual publishes."""

from collections import Counter

import pytest
from gate import history, recordings, releases
from gate.history import Failure

STEP = "shop 1.0..1.1"


def labels_from(tmp_path, text):
    (tmp_path / "labels").write_text(text)
    return history.read_labels(tmp_path / "labels")


def failures_of(functions):
    return [Failure(function, "it rose") for function in functions.split()]


@pytest.mark.parametrize(
    "functions, expected",
    [
        ("", {}),
        ("noise query", {"failed": 1, "real": 1, "failures": 2, "false failures": 1}),
        ("noise", {"failed": 1, "false alarms": 1, "failures": 1, "false failures": 1}),
        ("noise other", {"failed": 1, "failures": 2, "false failures": 1, "unlabelled": 1}),
    ],
)
def test_a_step_is_a_false_alarm_if_all_its_failures_are_false(tmp_path, functions, expected):
    text = f"""
        # A comment.
        {STEP} | query | real | One for each row.
        {STEP} | noise | false | A test was added.
        shop 1.1..1.2 | other | real | Another step.
        """
    tally = history.tally_step(STEP, failures_of(functions), labels_from(tmp_path, text))
    assert +tally == {"steps": 1, **expected}


@pytest.mark.parametrize("line", ["f | real", "g | maybe | Why.", "g | real |", "f | false | Why."])
def test_a_bad_label_is_refused_with_its_line(tmp_path, line):
    with pytest.raises(SystemExit, match="labels:2: "):
        labels_from(tmp_path, f"{STEP} | f | real | Why.\n{STEP} | {line}\n")


@pytest.mark.parametrize(
    "functions, faults",
    [("query other", []), ("other query", ["a seed was misnamed"]), ("", ["a seed was missed"])],
)
def test_the_first_failure_must_name_a_seed(functions, faults):
    tally = history.tally_seed("an N+1", "query", failures_of(functions))
    assert history.find_faults(tally) == faults


def test_one_step_in_ten_may_be_a_false_alarm():
    assert not history.find_faults(Counter({"steps": 20, "false alarms": 2}))
    assert history.find_faults(Counter({"steps": 19, "false alarms": 2}))


def test_a_release_keeps_the_libraries_of_the_one_before():
    package = releases.Package("shop", "0.9 1.0 1.9 1.10", {"1.0": "a==1", "1.10": "a==2"})
    found = [recordings.libraries_of(package, release) for release in package.releases.split()]
    assert found == ["", "a==1", "a==1", "a==2"]


def test_the_stored_labels_are_of_steps_that_exist():
    steps = {
        f"{package.name} {old}..{new}"
        for packages in releases.SETS.values()
        for package in packages
        for old, new in zip(package.releases.split(), package.releases.split()[1:])
    }
    assert {step for step, _ in history.read_labels(history.LABELS)} <= steps
