"""report's numbers, checked against the events, and the forms they take."""

import collections
import csv
import io
import math

import pytest
from harness import build, record_python

COLUMNS = (
    "id name module qualname kind file line calls resumes "
    "total_ns self_ns min_ns median_ns p99_ns max_ns avg_ns net_total_ns net_self_ns "
    "inherited_ns elapsed_ns max_elapsed_ns public_name"
).split()


@pytest.fixture
def trace(python):
    library = build("lib.c", "void tick(void) {}", "-pg", "-shared")
    trace = record_python(
        python,
        f"""
        import ctypes, json.tool, os, threading
        def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
        def work(): fib(14); ctypes.CDLL("{library}").tick()
        thread = threading.Thread(target=work)
        thread.start(); thread.join()
        child = os.fork()
        work()
        if child: os.waitpid(child, 0)
        """,
    )
    trace.hidden_kind = None
    return trace


def add_up(events, key):
    """What report should say, worked out from replay."""
    sums = collections.defaultdict(lambda: {"calls": 0, "total_ns": 0, "self_ns": 0, "times": []})
    stacks = collections.defaultdict(list)
    for event in events:
        stack = stacks[event["tid"]]
        if event["event"] == "enter":
            stack.append({**event, "key": key(event), "inside": 0})
            continue
        frame = stack.pop()
        duration = event["time_ns"] - frame["time_ns"]
        row = sums[frame["key"]]
        row["self_ns"] += duration - frame["inside"]
        row["total_ns"] += 0 if any(f["key"] == frame["key"] for f in stack) else duration
        row["calls"] += not (frame.get("resume") or frame.get("inherited"))
        row["times"] += [] if frame.get("inherited") else [duration]
        if stack:
            stack[-1]["inside"] += duration
    return sums


def assert_agree(rows, sums, key):
    assert {row[key] for row in rows} == set(sums)
    for row in rows:
        expected = sums[row[key]]
        times = sorted(expected.pop("times"))
        assert {name: row[name] for name in expected} == expected
        assert (row["min_ns"], row["max_ns"]) == (times[0], times[-1])
        assert row["avg_ns"] == sum(times) // len(times)
        for column, share in (("median_ns", 50), ("p99_ns", 99)):
            exact = times[math.ceil(len(times) * share / 100) - 1]
            assert row[column] == pytest.approx(exact, rel=0.01)


def test_every_number_follows_from_the_events(trace):
    events, report = trace.events(), trace.report()
    assert_agree(report["functions"], add_up(events, lambda event: event["id"]), "id")
    assert report["wall_ns"] == events[-1]["time_ns"] - events[0]["time_ns"]
    members = ["version", "complete", "gaps", "total_ns", "wall_ns", "times", "tracer_ns"]
    assert list(report) == [*members, "functions"]


@pytest.mark.parametrize("group", ["module", "package", "kind", "thread", "process"])
def test_groups_add_up_exactly(trace, group):
    rows = {row["id"]: row for row in trace.report()["functions"]}

    def key(event):
        module = rows[event["id"]]["module"] or "<no module>"
        return {
            "module": module,
            "package": module if event["kind"] == "native" else module.split(".")[0],
            "kind": event["kind"],
            "thread": str(event["tid"]),
            "process": str(event["pid"]),
        }[group]

    report = trace.report("--group-by", group)
    assert_agree(report["groups"], add_up(trace.events(), key), "name")
    assert report["total_ns"] == trace.report()["total_ns"]
    assert trace.read("report", "--group-by", group).split("\n")[1].endswith(group.upper())


def test_sort_and_top(trace):
    for key in ("total", "self", "calls", "avg", "max"):
        rows = trace.report("--sort", key)["functions"]
        values = [row[key if key == "calls" else f"{key}_ns"] for row in rows]
        assert values == sorted(values, reverse=True)
        assert trace.report("--sort", key, "--top", "3")["functions"] == rows[:3]
    names = [row["name"] for row in trace.report("--sort", "name")["functions"]]
    assert names == sorted(names)
    assert trace.report() == trace.report("--sort", "total")
    assert trace.report("--top", "1")["total_ns"] == trace.report()["total_ns"]


def test_csv_has_the_columns_and_values_of_json(trace):
    table = list(csv.DictReader(io.StringIO(trace.read("report", "--format", "csv"))))
    rows = trace.report()["functions"]
    for row in rows:
        row.pop("former_name", None)  # Only some rows have it, so it is no column.
    assert list(table[0]) == list(rows[0]) == COLUMNS
    assert table == [{key: str(value) for key, value in row.items()} for row in rows]


def test_text_table(trace):
    header, line = trace.read("report", "--times=recorded", "-F", "fib").splitlines()
    assert header.split() == "TOTAL SELF SELF% CALLS AVG MIN MEDIAN P99 MAX FUNCTION".split()
    words = line.split()
    assert (words[4], words[5], words[-1]) == ("100.0%", str(3 * 1219), "fib")
    scale = {"us": 1e3, "ms": 1e6, "s": 1e9}[words[1]]
    total = trace.rows("-F", "fib")["fib"]["total_ns"]
    assert float(words[0]) * scale == pytest.approx(total, abs=scale / 1000)
