"""Net and recorded times in the commands' text, JSON and CSV, and what a sampled clock changes."""

import csv
import json
import re

import forge
import pytest
from forged_waits import SLEEP, TRACER, Story, turns_at_lock
from harness import Trace, xtrace
from stories import MS, call, tell, tell_of_cost, tell_of_samples

NET = "# Net times: the tracer's cost is taken off, 16.000 ms (40.0%)"
LEGEND = "# ~ marks a rough figure: more was taken off it than is left"
ESTIMATES = "Sampled clock: times are estimates, from a sample every 250 us"
LATE = "3 samples came late: no call is lost, but a call's time may be 4.000 ms off"


def output(*words):
    result = xtrace(*words)
    assert result.returncode == 0, result.stderr
    return result.stdout


def warnings(*words):
    result = xtrace(*words)
    assert result.returncode == 0, result.stderr
    return result.stderr


def document(*words):
    return json.loads(output(*words, "--format=json"))


def times_in(text):
    """The times in each line that has some, by its last word."""
    lines = [line for line in text.splitlines() if not line.startswith("#")]
    found = {
        line.split()[-1]: re.findall(r"[~<]?[+-]?[\d.]+ [mu]s", line) for line in lines if line
    }
    return {name: times for name, times in found.items() if times}


def test_a_report_for_people_is_net_and_marks_what_is_mostly_correction():
    tell_of_cost()
    text = output("report", "--sort=self")
    assert (text.splitlines()[0], text.splitlines()[-1]) == (NET, LEGEND)
    assert times_in(text) == {
        "main": ["21.000 ms", "10.000 ms"] + ["21.000 ms"] * 5,
        "work": ["9.000 ms"] * 7,
        "run": ["24.000 ms", "3.000 ms"] + ["24.000 ms"] * 5,
        "tiny": ["~2.000 ms"] * 2 + ["~1.000 ms"] * 5,
    }
    assert re.findall(r"([\d.]+)% .* (\w+)$", text, re.M) == [
        *[("41.7", "main"), ("37.5", "work"), ("12.5", "run"), ("8.3", "tiny")]
    ]
    assert "~" not in output("report", "--top=3")


def test_a_short_call_is_rough_even_where_the_total_is_not():
    tell([call("f", time * MS, tracer=2 * MS) for time in (3, 3, 50)], header=[forge.weights()])
    spread = ["~1.000 ms", "~1.000 ms", "48.000 ms", "48.000 ms"]
    assert times_in(output("report"))["f"] == ["50.000 ms", "50.000 ms", "16.666 ms", *spread]


@pytest.mark.parametrize("command", [["report"], ["graph"], ["graph", "tiny"]])
def test_recorded_times_read_as_a_trace_of_an_earlier_release_does(command):
    tell_of_cost()
    tell_of_cost(header=[], directory="old")
    earlier = xtrace(*command, "-d", "old")
    assert "10.000 ms" in earlier.stdout and "#" not in earlier.stdout and not earlier.stderr
    assert output(*command, "--times=recorded") == earlier.stdout
    asked = xtrace(*command, "-d", "old", "--times=net")
    assert asked.stdout == earlier.stdout
    assert "--times net has no effect: old does not have the tracer's cost" in asked.stderr


def test_scripts_get_recorded_times_and_net_ones_beside_them():
    tell_of_cost()
    keys = ["total_ns", "self_ns", "net_total_ns", "net_self_ns"]
    for options, times, total, main in [
        ([], "recorded", 40, [37, 15, 21, 10]),
        (["--times=net"], "net", 24, [21, 10, 21, 10]),
    ]:
        report, graph = document("report", *options), document("graph", *options)
        table = list(csv.DictReader(output("report", "--format=csv", *options).splitlines()))
        assert list(table[0])[15:18] == ["avg_ns", "net_total_ns", "net_self_ns"]
        for whole in report, graph:
            assert (whole["times"], whole["total_ns"]) == (times, total * MS)
            assert whole["tracer_ns"] == 16 * MS and "estimated" not in whole
        for row in report["functions"][1], graph["nodes"][1], table[1]:
            assert [int(row[key]) / MS for key in keys] == main
        assert report["wall_ns"] == 40 * MS


@pytest.mark.parametrize("words", [[], ["--fold-recursion"], ["--fold-recursion", "-D2"], ["b"]])
def test_every_shape_of_the_graph_carries_the_cost(words):
    inner = call("a", 3 * MS, call("b", 2 * MS, tracer=MS), tracer=2 * MS)
    tell([call("a", MS, call("b", 7 * MS, inner, tracer=4 * MS))], header=[forge.weights()])

    def nodes(times):
        graph = document("graph", f"--times={times}", *words)
        assert graph["tracer_ns"] == 7 * MS
        return graph.get("nodes") or [
            node for tree in ("callers", "callees") for node in graph["functions"][0][tree]
        ]

    assert [(node["net_total_ns"], node.get("net_self_ns")) for node in nodes("recorded")] == [
        (node["total_ns"], node.get("self_ns")) for node in nodes("net")
    ]


def test_replay_shows_the_tracers_work_and_has_net_durations_on_request():
    tell_of_cost()
    assert "   5.000 ms [   100] |     /* xtrace's own work */\n" in output("replay")
    assert times_in(output("replay"))["tiny();"] == ["5.000 ms"]
    net = output("replay", "--times=net")
    assert times_in(net)["tiny();"] == ["~1.000 ms"] and net.splitlines()[-2:] == [NET, LEGEND]

    recorded, net = Trace().events(), Trace().events("--times=net")
    assert {event["event"] for event in recorded} == {"enter", "exit"}
    (stretch,) = [event for event in net if event["event"] == "tracer"]
    assert (stretch["time_ns"], stretch["duration_ns"]) == (23 * MS, 5 * MS)
    net.remove(stretch)
    assert [event["time_ns"] for event in net] == [event["time_ns"] for event in recorded]
    assert net[-1]["duration_ns"] == 24 * MS


def test_a_short_stretch_is_taken_off_but_not_shown():
    tell([call("f", 2 * MS, MS // 2)], header=[forge.weights()])
    assert output("replay").splitlines()[1:] == ["   2.500 ms [   100] | f();"]
    assert document("report")["tracer_ns"] == MS // 2


def test_a_trace_of_an_earlier_release_shows_no_work_of_the_tracers():
    tell_of_cost(header=[])
    assert "own work" not in output("replay")
    assert "<xtrace>" not in output("export", "--format=chrome")


@pytest.mark.parametrize("sleeps", [1, 0], ids=["blocked", "preempted"])
def test_net_cpu_time_lacks_the_tracers_work_but_not_its_waiting(sleeps):
    story = Story(weights={})
    main = story.main
    with main.inside("load"):
        main.work(30)
        main.stop(until=130, sleeps=sleeps)
        main.work(10)
        main.sync(TRACER, 110 * MS)
        main.wait(SLEEP, 160)
    story.write()
    for times, total, cpu in ("recorded", 160, 40), ("net", 50, 30):
        row = Trace().rows(f"--times={times}")["load"]
        figures = [row[key] / MS for key in ("total_ns", "cpu_ns", "self_cpu_ns")]
        assert figures == pytest.approx([total, cpu, cpu], abs=0.1)


def test_net_cpu_time_is_never_below_self_cpu_time():
    story = Story(weights={})
    main = story.main
    with main.inside("outer"):
        main.work(10)
        with main.inside("inner"):
            main.stop(until=110, sleeps=0)
            main.words.append(forge.overhead("ticks", 15 * MS))
    story.write()
    row = Trace().rows("--times=net")["outer"]
    assert [row["cpu_ns"] / MS, row["self_cpu_ns"] / MS] == pytest.approx([10, 10], abs=0.1)


def test_diff_is_not_misled_by_a_change_in_the_tracers_cost():
    for directory, cost in ("a", 2 * MS), ("b", 8 * MS):
        tell(
            [call("f", 10 * MS + cost, tracer=cost)], header=[forge.weights()], directory=directory
        )
    note = "the tracer's cost is taken off, 2.000 ms (16.7%) before and 8.000 ms (44.4%) after"
    assert output("diff", "a", "b") == f"# Net times: {note}\nno differences\n"
    assert f"\nNet times: {note}.\n" in output("diff", "a", "b", "--format=markdown")
    assert times_in(output("diff", "a", "b", "--times=recorded"))["f"] == ["+6.000 ms"]
    result = document("diff", "a", "b")
    (row,) = result["functions"]
    assert (result["times"], result["tracer_ns"]["change"]) == ("recorded", 6 * MS)
    assert (row["total_ns"]["change"], row["net_total_ns"]["change"]) == (6 * MS, 0)
    assert row["net_self_ns"] == {"before": 10 * MS, "after": 10 * MS, "change": 0}


@pytest.mark.parametrize("sides", [["old", "new"], ["new", "old"]])
def test_net_times_are_never_compared_with_recorded_ones(sides):
    tell_of_cost(directory="old", header=[])
    tell_of_cost(directory="new")
    result = xtrace("diff", *sides)
    assert result.stdout == "no differences\n"
    assert "only one of the traces knows the tracer's cost" in result.stderr
    tell_of_cost(20 * MS, directory="new")
    result = document("diff", *sides, "--times=net")
    assert (result["times"], result["tracer_ns"]) == ("recorded", None)
    assert {row["net_total_ns"] for row in result["functions"]} == {None}


@pytest.mark.parametrize(
    "words",
    [
        ["info"],
        ["usage", "--from=__main__", "--to=__main__"],
        ["waits"],
        ["whatif"],
        ["export", "--format=chrome"],
        ["check", "--all-code", "--update", "base"],
    ],
    ids=lambda words: words[0],
)
def test_a_command_says_where_times_have_no_effect(words):
    turns_at_lock().write()
    plain, asked = xtrace(*words), xtrace(words[0], "--times=net", *words[1:])
    assert (asked.returncode, asked.stdout) == (0, plain.stdout)
    assert asked.stderr.count("--times net has no effect: ") == 1 and "--times" not in plain.stderr


def test_info_gives_the_cost_of_each_kind_of_call():
    tell([call("f", MS, tracer=MS // 4)], header=[forge.weights(call=40, builtin=24, native=12)])
    info = Trace().info()
    costs = {"python_call_ns": 40, "builtin_call_ns": 24, "native_call_ns": 12, "sync_ns": 0}
    assert info["overhead"] == costs | {"costs_are_timed": False}
    assert info["tracer_ns"] == document("report")["tracer_ns"] > MS // 4
    assert "typically 40 ns a Python call, 24 ns a builtin, 12 ns a native call\n" in output("info")
    tell([call("f", MS)])
    assert Trace().info()["overhead"] is None and "overhead" not in output("info")


def test_a_sampled_clock_shows_no_short_time_as_exact():
    tell_of_samples()
    report = times_in(output("report"))
    assert report["short"] == ["~250.000 us"] * 2 + ["~62.500 us"] + ["<1 ms"] * 4
    assert (report["middle"], report["long"]) == (["~3.000 ms"] * 7, ["40.000 ms"] * 7)
    assert times_in(output("graph"))["middle"] == ["~3.000 ms"] * 2
    replay = output("replay")
    assert replay.count("      <1 ms [   100] |   short();\n") == 4
    assert times_in(replay)["middle();"] == ["~3.000 ms"]
    assert replay.endswith("# ~ marks a rough figure: it rests on few samples\n")


@pytest.mark.parametrize("words", [["report"], ["graph"], ["info"], ["diff", "xtrace.data"]])
def test_estimates_and_late_samples_are_disclosed_and_are_no_gap(words):
    tell_of_samples(misses=3)
    assert ESTIMATES in output(*words) and LATE in output(*words) and not warnings(*words)
    result = document(*words)
    assert (result["estimated"], result["complete"], result["gaps"]) == (True, True, [])
    assert result["sampling"].get("after", result["sampling"]) == {
        **{"period_ns": MS // 4, "resolution_ns": MS, "sampled_ns": 100 * MS},
        **{"misses": 3, "longest_miss_ns": 4 * MS, "final": True},
    }


def test_csv_and_events_say_that_they_are_estimates():
    tell_of_samples(misses=3)
    table = csv.DictReader(output("report", "--format=csv").splitlines())
    assert {row["estimated"] for row in table} == {"true"}
    assert {event["estimated"] for event in Trace().events()} == {True}
    for words in ["report", "--format=csv"], ["replay", "--format=json"]:
        assert warnings(*words) == f"xtrace: {ESTIMATES}\nxtrace: {LATE}\n"


def test_without_samples_times_are_exact_unless_the_recorder_died():
    tell_of_samples(time=0)
    text = output("report")
    assert "no time had to be estimated" in text and "~" not in text and "<" not in text
    assert document("report")["estimated"] is False
    tell_of_samples(time=0, ended=False)
    assert "The recorder did not see the end" in output("report") and "<1 ms" in output("report")
    report = document("report")
    assert (report["estimated"], report["sampling"]["final"]) == (True, False)


def test_a_threshold_that_samples_cannot_judge_is_warned_of():
    tell_of_samples()
    assert "chance decides which of those pass a -t of 10.000 us" in warnings("report", "-t10us")
    assert warnings("report", "-t2ms") == ""


def test_a_change_that_sampling_could_explain_is_rough():
    sampling = forge.record(forge.SAMPLING, [MS // 4, 100 * MS])
    for directory, slight, great in ("a", 40, 40), ("b", 50, 200):
        calls = [call("slight", slight * MS), call("great", great * MS)]
        tell(calls, header=[sampling], ended=True, directory=directory)
    assert times_in(output("diff", "a", "b")) == {
        "great": ["+160.000 ms"],
        "slight": ["~+10.000 ms"],
    }


def test_a_change_to_a_time_that_no_sample_hit_is_rough():
    sampling = forge.record(forge.SAMPLING, [MS // 4, 100 * MS])
    tell([call("missed", MS // 5)], directory="a")
    tell([call("missed", 0)], header=[sampling], ended=True, directory="b")
    changes = output("diff", "a", "b", "--time-tolerance=1%+1us")
    assert times_in(changes) == {"missed": ["~-200.000 us"]}
