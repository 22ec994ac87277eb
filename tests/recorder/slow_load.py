"""For `make load`. They take minutes, and a few gigabytes of disk."""

import json
import shutil
import signal
from pathlib import Path

import harness
import pytest
from footprint import MEGABYTE, disk_usage, peak_memory
from harness import KEEP, XTRACE, build, on_pythons, succeed, write
from test_faults import VICTIMS, inject, kill_at_random_moments, sweep_python  # noqa: F401


@pytest.fixture(autouse=True)
def patience(monkeypatch, deadline, tmp_path):
    monkeypatch.setattr(harness, "PATIENCE", 1800)
    signal.alarm(0)
    yield
    shutil.rmtree(tmp_path / "xtrace.data", ignore_errors=True)


def check(command, expected):
    assert succeed(XTRACE, "record", *command).stderr == ""
    disk, memory = disk_usage(), peak_memory("report", "--format=json")
    report = json.loads(Path("output").read_text())
    calls = {row["name"]: row["calls"] for row in report["functions"]}
    total = sum(expected.values())
    print(f"\n{total:,} calls: {disk / total:.2f} bytes each, read in {memory // MEGABYTE} MiB")
    assert report["complete"]
    assert {name: calls[name] for name in expected} == expected
    assert disk <= 4 * total
    assert memory <= 100 * MEGABYTE


@on_pythons("3.8", "3.12", "3.14t")
def test_each_system_call_fails_in_more_pythons(inject, python):  # noqa: F811
    sweep_python(inject, python, step=1)


@pytest.mark.parametrize("language", ["c", "python"])
@pytest.mark.parametrize("victim", VICTIMS)
def test_killing_at_more_moments(victim, language, python):
    kill_at_random_moments(victim, language, python, times=25)


def test_more_native_events_than_32_bits_can_count():
    source = """
        KEEP void leaf(void) { EFFECT; }
        KEEP void batch(void) { for (int i = 0; i < 1000000; i++) leaf(); }
        int main(void) { for (int i = 0; i < 2200; i++) batch(); }
        """
    program = build("app.c", KEEP + source, "-O2", "-pg")
    check([program], {"main": 1, "batch": 2200, "leaf": 2200000000})


def test_a_billion_python_calls(python):
    script = """
        def leaf(): abs(0)
        def batch():
            for _ in range(1000000): leaf()
        for _ in range(500): batch()
        """
    expected = {"batch": 500, "leaf": 500000000, "abs": 500000000}
    check([python, write("script.py", script)], expected)
