"""Bytes in xtrace report and xtrace graph, from forged traces."""

import csv
import json
import random

import forge
import pytest
from forged_heap import HEAP, HEAP_FREE, KB, MB, RESIDENT, STEP, call, free, new, tell, tell_of_job
from harness import Trace, xtrace

COLUMNS = "allocated_bytes", "self_allocated_bytes", "retained_bytes", "peak_bytes"


def sizes(*options, unit=MB, directory="xtrace.data"):
    report = Trace(directory).report(*options)
    rows = report.get("groups") or report["functions"]
    return {row["name"]: tuple(row[column] / unit for column in COLUMNS) for row in rows}


def memory(*options):
    return Trace().report(*options)["memory"]


def graph(*options):
    document = json.loads(Trace().read("graph", "--format=json", *options))
    return [(n["name"], n["total_bytes"] // MB, n["self_bytes"] // MB) for n in document["nodes"]]


def test_rows_have_their_bytes():
    tell_of_job()
    assert sizes() == {
        "main": (18, 2, 2, 0),
        "load": (10, 8, 2, 8),
        "parse": (2, 2, 0, 0),
        "idle": (0, 0, 0, 0),
        "sort": (6, 6, 0, 6),
    }
    whole = memory()
    assert (whole["allocated_bytes"], whole["retained_bytes"]) == (18 * MB, 4 * MB)
    assert (whole["peak_bytes"], whole["peak_ns"]) == (14 * MB, 11 * STEP)
    assert not whole["sampled"] and not whole["notes"]

    rows = csv.DictReader(Trace().read("report", "--format=csv").splitlines())
    assert [row["retained_bytes"] for row in rows if row["name"] == "load"] == [str(2 * MB)]


@pytest.mark.parametrize(
    "option, names",
    [
        ("--sort=allocated", "main load sort parse idle"),
        ("--sort=self-allocated", "load sort main parse idle"),
        ("--sort=retained", "load main idle parse sort"),
        ("--at-peak", "load sort"),
    ],
)
def test_the_order(option, names):
    tell_of_job()
    lines = Trace().read("report", option).splitlines()
    assert lines[0] == "# Heap: 18.0 MB allocated, peak 14.0 MB at 11.000 us, 4.0 MB retained"
    assert ("SELF-PEAK" in lines[1]) == (option == "--at-peak")
    assert [line.split()[-1] for line in lines[2:]] == names.split()


def test_the_rows_at_the_peak_may_be_in_any_order():
    tell([call("slow", new(1, MB), 9), call("large", new(2, 2 * MB))])
    assert list(sizes("--at-peak")) == ["large", "slow"]
    assert list(sizes("--at-peak", "--sort=total")) == ["slow", "large"]


@pytest.mark.parametrize(
    "words",
    [
        "report --sort=retained",
        "report --at-peak",
        "graph --weight=allocated",
        "graph --at-peak main",
    ],
)
def test_a_trace_without_memory_says_so(words):
    tell_of_job(step=0)
    result = xtrace(*words.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == "xtrace: xtrace.data has no memory in it; record it with --memory\n"
    assert "bytes" not in Trace().read("report", "--format=json")


def test_recursion_adds_to_a_total_once():
    tell([call("f", new(1, MB), call("g", new(2, MB), call("f", new(3, MB))))])
    assert sizes() == {"f": (3, 2, 2, 2), "g": (2, 1, 1, 1)}
    assert sizes("--group-by=module") == {"__main__": (3, 3, 3, 3)}
    assert graph("--weight=allocated", "--fold-recursion") == [
        ("f", 3, 2),
        ("g", 1, 1),
        ("f", 0, 0),
    ]


@pytest.mark.parametrize(
    "options, expected",
    [
        ("-N load", {"main": (18, 12), "sort": (6, 6), "idle": (0, 0)}),
        ("-H load", {"main": (18, 10), "parse": (2, 2), "sort": (6, 6), "idle": (0, 0)}),
        ("-F load", {"load": (10, 8), "parse": (2, 2)}),
        ("-D 1", {"main": (18, 18)}),
        ("-t 5us", {"main": (18, 8), "load": (10, 10)}),
        ("-C parse", {"main": (18, 8), "load": (10, 8), "parse": (2, 2)}),
        ("-r 3500ns~7500ns", {"main": (2, 0), "load": (2, 0), "parse": (2, 2)}),
    ],
)
def test_filters_move_bytes_as_they_move_time(options, expected):
    tell_of_job()
    assert {name: row[:2] for name, row in sizes(*options.split()).items()} == expected


def test_a_time_range_has_a_peak_of_its_own():
    tell_of_job()
    assert memory("-r", "~8us")["peak_bytes"] == 10 * MB
    assert sizes("-r", "~8us")["parse"] == (2, 2, 0, 2)
    assert "only the blocks of the time range" in Trace().read("graph", "--at-peak", "-r", "8us~")
    assert (memory("-r", "12500ns~")["peak_bytes"], memory("-r", "12500ns~")["peak_ns"]) == (
        8 * MB,
        12500,
    )


def test_what_is_freed_in_the_teardown_is_retained():
    tell([call("main", new(1, MB)), call("teardown", free(1, MB), new(2, MB))], end=3)
    assert (sizes()["main"][2], sizes()["teardown"][2]) == (1, 0)


def test_any_thread_or_the_log_may_free_a_block_even_by_an_earlier_clock():
    maker = call("make", new(1, MB), new(2, 2 * MB), new(3, 4 * MB), new(4, 8 * MB))
    taker = call("take", free(2, 2 * MB), 9, free(1, MB))
    tell([maker], [taker], log=[forge.record(HEAP_FREE, [20 * STEP, 3, 4 * MB])], end=30)
    assert sizes()["make"] == (15, 15, 8, 13)
    assert sizes("--tid", forge.PID)["make"] == (15, 15, 8, 13)
    assert sizes("--group-by=thread")[str(forge.PID + 1)] == (0, 0, 0, 0)


def test_blocks_without_a_frame_have_a_row():
    tell([new(1, MB), call("main", new(2, MB))], [new(3, 4 * MB)])
    assert sizes() == {"main": (1, 1, 1, 1), "<outside calls>": (5, 5, 5, 5)}
    assert sizes("-t", "1s") == {"<outside calls>": (6, 6, 6, 6)}
    assert list(sizes("-C", "main")) == ["main"] and not sizes("-F", "main", "-t", "1s")
    assert list(sizes("-F", "main")) == list(sizes("-N", "<outside*")) == ["main"]
    assert [row[0] for row in sizes("--group-by=thread").values()] == [2, 4]
    assert Trace().rows()["<outside calls>"]["calls"] == 0


def test_samples_are_told_of():
    few = call("few", new(1, 4096, True))
    many = call("many", *[new(n, 4096, True) for n in range(2, 202)])
    tell([few, many, call("large", new(300, 5000))], step=4096)
    lines = Trace().read("report", "--sort=allocated").splitlines()
    assert "Blocks under 4096 bytes are sampled" in lines[1]
    assert [line.split()[-1] for line in lines[3:] if "~" in line] == ["few"]
    assert memory()["sampled"] and memory()["step_bytes"] == 4096
    assert "~ marks" in lines[1]
    for words in ["report", "--format=csv"], ["export", "-o", "heap.pb.gz"]:
        told = xtrace(*words).stderr
        assert "are sampled" in told and "~" not in told
    assert "~4.1 kB" in Trace().read("graph", "--weight=retained")


@pytest.mark.parametrize("step, marks", [(4096, 3), (1, 0)])
def test_totals_that_may_rest_on_few_samples_are_marked(step, marks):
    tell([call("few", new(1, 4096, step > 1))], step=step)
    assert Trace().read("report").splitlines()[0].count("~4.1 kB") == marks


def test_a_heap_that_is_mostly_untouched_is_told_of():
    tell_of_job(header=[forge.record(RESIDENT, [1, STEP, MB, 3 * MB])])
    assert memory()["processes"][0]["peak_resident_bytes"] == 3 * MB
    assert memory()["notes"][0].endswith("a heap of 14.0 MB had 3.0 MB resident")


def test_lost_frees_are_told_of():
    tell(
        [call("main", *[step for n in range(1, 21) for step in (new(n, MB), free(n, MB))])], lose=2
    )
    assert memory()["lacks_frees"]
    assert "freed ones may seem live" in Trace().read("report")


def test_a_killed_process_retains_what_was_live_last():
    tell_of_job(end=0)
    assert memory()["retained_bytes"] == 4 * MB
    assert not memory()["processes"][0]["finished"]
    assert "1 process was not seen to end" in Trace().read("report")


def test_blocks_whose_frees_may_be_dropped_are_not_live():
    steps = call("old", new(1, MB), free(9, MB)), call("recent", new(2, MB))
    tell(steps, header=[forge.record(HEAP, [1, 4 * STEP])])
    assert sizes() == {"old": (1, 1, 0, 0), "recent": (1, 1, 1, 1)}
    assert "--keep-last" in memory()["notes"][0]


def test_dropped_calls_and_pauses_are_told_of():
    paused = forge.record(forge.GAP, [0, 0, 1], ["the recording was paused for some of the run"])
    tell_of_job(header=[forge.record(6), paused])
    dropped, missed = memory()["notes"]
    assert "dropped calls are not counted" in dropped and "paused" in missed


def test_several_traces_have_heaps_of_their_own(monkeypatch):
    calls = call("first", new(1, MB), 9), call("second", new(1, 2 * MB), free(1, 2 * MB))
    for number, steps in enumerate([*calls, call("third")]):
        monkeypatch.setattr(forge, "RUN", f"run-{number}")
        tell([steps], directory=f"job/{number}", step=int(number < 2))
    assert sizes(directory="job") == {
        "first": (1, 1, 1, 1),
        "second": (2, 2, 0, 2),
        "third": (0, 0, 0, 0),
    }
    assert "Sizes leave out 1 of the 3 traces" in Trace("job").read("report")
    groups = Trace("job").report("--group-by=process")["groups"]
    assert {row["allocated_bytes"] for row in groups} == {MB, 2 * MB, None}


def test_a_graph_in_bytes():
    tell_of_job()
    assert graph("--weight=allocated") == [
        ("main", 18, 2),
        ("load", 10, 8),
        ("parse", 2, 2),
        ("sort", 6, 6),
    ]
    assert graph("--weight=retained") == [("main", 4, 2), ("load", 2, 2)]
    assert graph("--at-peak") == [("main", 14, 0), ("load", 8, 8), ("sort", 6, 6)]
    assert "PRUNED has the bytes" in Trace().read("graph", "--at-peak", "--min-share=50")

    (parse,) = json.loads(Trace().read("graph", "--weight=allocated", "--format=json", "parse"))[
        "functions"
    ]
    assert [(node["name"], node["total_bytes"]) for node in parse["callers"]] == [
        (name, 2 * MB) for name in ("parse", "load", "main")
    ]
    assert "idle" in Trace().read("graph", "--at-peak", "idle")
    for weight, status in ("retained", 2), ("time", 2), ("peak", 0):
        assert xtrace("graph", "--at-peak", "--weight", weight).returncode == status


def test_the_ledger_agrees_with_a_plain_one():
    chance, live, steps, peak = random.Random(1), {}, [], {}
    for block in range(1, 3000):
        live[block] = f"f{block % 7}", chance.randrange(1, 100) * KB
        steps += [call(live[block][0], new(block, live[block][1]))]
        if sum(size for _, size in live.values()) > sum(size for _, size in peak.values()):
            peak = dict(live)
        while live and chance.random() < (0.4 if block < 2000 else 0.55):
            gone = chance.choice(list(live))
            steps += [free(gone, live.pop(gone)[1])]
    tell(steps)
    for name, row in sizes(unit=1).items():
        expected = [sum(size for by, size in one.values() if by == name) for one in (live, peak)]
        assert list(row[2:]) == expected
