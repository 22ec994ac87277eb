"""xtrace waits, and waits in the other commands, on forged traces with exact times."""

import json
from pathlib import Path

import forged_waits as forged
import pytest
from forge import PID
from forged_waits import MS, Story, fork_and_join, turns_at_gil, turns_at_lock
from harness import XTRACE, Trace, succeed
from viewers import perfetto_rows

STATES = ["running", "gil", "lock", "io", "child", "sleep", "preempted", "other"]


def waits(*options):
    return json.loads(Trace().read("waits", "--format=json", *options))


def split(row):
    assert sum(row[f"{state}_ns"] for state in STATES) == row["total_ns"]
    times = {state: round(row[f"{state}_ns"] / MS) for state in STATES}
    return {state: time for state, time in times.items() if time}


def by_name(rows):
    return {row["name"]: row for row in rows}


def test_threads_and_functions_are_split_by_state():
    turns_at_lock().write()
    answer = waits()
    threads = [split(row) for row in answer["threads"]]
    assert threads == [{"child": 1000}, {"running": 410}, {"running": 690, "lock": 310}]
    assert split(by_name(answer["functions"])["victim"]) == {"running": 50, "lock": 310}
    assert answer["functions"][0]["name"] == "victim"


def test_self_times_leave_out_callees():
    fork_and_join().write()
    row = by_name(waits()["functions"])["finish"]
    assert (split(row), split(row["self"])) == ({"running": 100, "child": 800}, {"child": 800})


def test_filters_choose_threads_and_times():
    turns_at_lock().write()
    answer = waits("--tid", PID + 2, "-r", "50ms~200ms")
    assert [split(row) for row in answer["threads"]] == [{"running": 50, "lock": 100}]
    assert [*by_name(answer["functions"])] == ["victim", "dawdle"]


@pytest.mark.parametrize(
    "story, holders",
    [
        (turns_at_lock, {("lock", "hog"): 310}),
        (turns_at_gil, {("gil", "first"): 100, ("gil", "second"): 95}),
    ],
)
def test_holders_are_charged_with_the_time_that_others_waited(story, holders):
    story().write()
    found = {(row["held"], row["name"]): round(row["waited_ns"] / MS) for row in waits()["holders"]}
    assert {key: time for key, time in found.items() if time} == holders
    assert "WHILE OTHERS WAITED" in Trace().read("waits")


def test_the_critical_path_follows_the_wakers():
    turns_at_lock().write()
    answer = waits("--critical-path")
    steps = [(s["name"], s["tid"], round(s["total_ns"] / MS)) for s in answer["critical_path"]]
    assert [step for step in steps if step[2] > 10] == [
        ("hog", PID + 1, 400),
        ("victim", PID + 2, 50),
        ("tail", PID + 2, 540),
    ]
    assert sum(step["total_ns"] for step in answer["critical_path"]) == answer["critical_path_ns"]
    assert (round(answer["critical_path_ns"] / MS), answer["handovers"]) == (1000, 3)
    assert "dawdle" not in Trace().read("waits", "--critical-path")


def test_a_mutex_whose_release_went_unrecorded_is_no_condition():
    story = Story()
    other = story.main.start()
    story.main.sync(forged.ACQUIRE, 64)
    other.call("hold", 10)
    other.sync(forged.RELEASE, 64)
    story.main.wait(forged.LOCK, 10, 64, 1)
    story.main.join(other)
    story.write()
    assert f"for a lock, held by {PID + 1}" in Trace().read("replay")


def test_report_has_cpu_time():
    fork_and_join().write()
    rows = Trace().rows("--sort=cpu")
    assert [*rows][:2] == ["long", "short"]
    times = [rows["finish"][key] / MS for key in ("total_ns", "cpu_ns", "self_cpu_ns")]
    assert times == pytest.approx([900, 100, 0], abs=0.1)
    assert "SELF-CPU" in Trace().read("report")


def test_replay_shows_waits_in_place():
    turns_at_gil().write()
    assert f"/* waited 5.0 ms for the GIL, held by {PID + 1} */" in Trace().read("replay")


def test_replay_shows_preemption():
    story = Story()
    with story.main.inside("busy"):
        story.main.stop(3, sleeps=0)
    story.write()
    lines = Trace().read("replay").split("\n")
    assert "busy() {" in lines[1] and "/* sched-out */" in lines[2]


def test_perfetto_has_an_arrow_from_the_waker():
    turns_at_lock().write()
    succeed(XTRACE, "export", "--format=perfetto", "-o", "out")
    query = """select json_array(thread.tid, target.ts / 1000000) from flow
        join slice source on source.id = slice_out join slice target on target.id = slice_in
        join thread_track on thread_track.id = source.track_id join thread using (utid)"""
    names = "select json_array(name, dur / 1000000) from slice"
    rows = perfetto_rows(Path("out"), query, names)
    assert rows.count([PID + 1, 410]) == 2 and ["waiting for a lock", 310] in rows


@pytest.mark.parametrize("format", ["chrome", "speedscope"])
def test_other_timelines_stay_valid(format):
    turns_at_lock().write()
    succeed(XTRACE, "export", "--format", format, "-o", "out")
    assert "victim" in json.dumps(json.loads(Path("out").read_text()))
