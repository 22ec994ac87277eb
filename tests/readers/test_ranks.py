"""The views of a job: hosts and ranks, each function's spread, and the straggler."""

import csv
import importlib
import json

import forge
import pytest
from harness import BUILD, XTRACE, Trace, succeed, xtrace
from stories import MS, call, library, tell
from viewers import perfetto_rows, perfetto_tracks

EPOCH = 1_700_000_000 * 10**9
COLLECTIVE = "mpi4py.MPI:Comm.allreduce"


def tell_of_rank(rank, size, *threads, host=None):
    """Even ranks are on node0, and odd ones on node1. Each starts a millisecond after the last."""
    folder, host = f"job/rank-{rank}", host or f"node{rank % 2}"
    tell(*threads, directory=folder)
    strings = ["9.9", forge.RUN, "app\0", "", "/work", "/work", host]
    header = forge.record(forge.TRACE, [1, 0, 0, 0, EPOCH + rank * MS], strings)
    forge.path_of("header", folder).write_bytes(header + forge.record(forge.CLOCK, [10**9] * 2))
    numbers = [forge.PID, 1, 1, *[0] * 7, rank + 1, size]
    log = forge.path_of("1.log", folder)
    plain = forge.record(forge.PROCESS, numbers[:3], ["/app", "app\0"])
    ranked = forge.record(forge.PROCESS, numbers, ["/app", "app\0"])
    rest = log.read_bytes()[len(plain) :]
    log.write_bytes(forge.padded(ranked + rest, forge.PAGE))


def tell_of_job(*work, waiter=COLLECTIVE, helpers=(), **options):
    """Each rank works for so many milliseconds, and then waits for the slowest."""
    for rank, time in enumerate(work):
        solve = call("solve", 0, library("time:sleep", time * MS))
        step = call("step", 0, solve, library(waiter, (max(work) + 1 - time) * MS))
        tell_of_rank(rank, len(work), [call("main", 0, step)], *helpers, **options)


def stragglers():
    findings = json.loads(Trace("job").read("summary", "--format=json"))["findings"]
    return [finding for finding in findings if finding["kind"] == "straggler"]


def test_rows_by_rank_and_by_host():
    tell_of_job(100, 100, 400)
    rows = Trace("job").report("--group-by=rank", "--sort=name")["groups"]
    assert [(r["rank"], r["host"], r["total_ns"], r["work_ns"], r["waiting_ns"]) for r in rows] == [
        (0, "node0", 401 * MS, 100 * MS, 301 * MS),
        (1, "node1", 401 * MS, 100 * MS, 301 * MS),
        (2, "node0", 401 * MS, 400 * MS, MS),
    ]
    text = Trace("job").read("report", "--group-by=host", "--format=csv")
    rows = csv.DictReader(text.splitlines())
    assert [(row["host"], row["calls"]) for row in rows] == [("node0", "10"), ("node1", "5")]


def test_each_function_has_its_spread():
    tell_of_job(100, 100, 400)
    tell_of_rank(3, 4, [call("again", MS, call("again", 7 * MS))])
    keys = "ranks", "rank_min_ns", "rank_mean_ns", "rank_max_ns", "slowest_rank"
    rows = {row["qualname"]: [row[key] for key in keys] for row in Trace("job").functions()}
    assert rows["solve"] == [3, 0, 150 * MS, 400 * MS, 2]
    assert rows["again"] == [1, 0, 2 * MS, 8 * MS, 3]
    assert "SLOWEST" in Trace("job").read("report")


def test_the_python_api_has_the_columns_of_a_job(monkeypatch):
    monkeypatch.syspath_prepend(BUILD / "python")
    tell_of_job(100, 400)
    with pytest.warns(RuntimeWarning, match="aligned by their wall clocks"):
        trace = importlib.import_module("xtrace").load("job")
    for rows, expected in [
        (trace.rows, Trace("job").report()["functions"]),
        (trace.groups("rank"), Trace("job").report("--group-by=rank")["groups"]),
    ]:
        assert [{key: getattr(row, key) for key in expected[0]} for row in rows] == expected


def test_a_trace_without_ranks_has_no_such_columns():
    tell([call("main", MS)])
    assert "slowest_rank" not in Trace().rows()["main"]
    result = xtrace("report", "--group-by=rank")
    assert result.returncode and "has no ranks to group by" in result.stderr


@pytest.mark.parametrize(
    "waiter", [COLLECTIVE, "torch.distributed.distributed_c10d:barrier", "threading:Barrier.wait"]
)
def test_the_straggler_is_the_rank_that_waits_least(waiter):
    tell_of_job(100, 400, 110, 100, waiter=waiter)
    [found] = stragglers()
    assert (found["rank"], found["host"], found["time_ns"]) == (1, "node1", 300 * MS)
    assert found["name"] == "solve"
    assert "Straggler: rank 1 on node1 worked for 400" in Trace("job").read("summary")


def test_a_helper_thread_does_not_hide_the_straggler():
    tell_of_job(100, 400, helpers=[[call("watch", 9000 * MS)]])
    assert [found["rank"] for found in stragglers()] == [1]


def test_ranks_that_exchange_nothing_are_compared_by_all_their_threads():
    idle = [library("queue:Queue.get", 900 * MS)]
    for rank, time in enumerate([100, 100, 300]):
        tell_of_rank(rank, 3, idle, *[[call("task", time * MS)]] * 2)
    assert [(found["rank"], found["time_ns"]) for found in stragglers()] == [(2, 400 * MS)]


@pytest.mark.parametrize("work", [(100, 110, 105), (1, 5), (400,)])
def test_an_even_job_has_no_straggler(work):
    tell_of_job(*work)
    assert not stragglers()


@pytest.mark.parametrize(
    "words",
    [
        "report --group-by=process",
        "report --group-by=thread",
        "slowest solve",
        "replay",
        "export --format=chrome",
        "export --format=speedscope",
    ],
)
def test_processes_are_labelled(words):
    tell_of_job(100, 400)
    text = Trace("job").read(*words.split())
    assert "rank 0 on node0" in text and "rank 1 on node1" in text


@pytest.mark.parametrize(
    "words",
    ["summary", "report --group-by=process", "report --group-by=rank", "slowest solve", "replay"],
)
def test_a_hosts_name_stays_text(words):
    tell_of_job(100, 400, host="bad\033[2J")
    text = Trace("job").read(*words.split())
    assert "bad" in text and "\033" not in text


def test_perfetto_has_a_machine_and_a_clock_snapshot_for_each_host():
    tell_of_job(100, 100, 400)
    succeed(XTRACE, "export", "-d", "job", "-o", "job.pftrace")
    tracks = perfetto_tracks("job.pftrace")
    assert [[s.name for s in track.slices][:2] for track in tracks] == [["main", "step"]] * 3
    assert [track.slices[0].start for track in tracks] == [0, MS, 2 * MS]
    processes = """select json_array(substr(p.name, 1, 15), coalesce(m.raw_id, 0)) from process p
        left join machine m on m.id = p.machine_id where p.name like 'rank%' order by p.name"""
    clocks = """select json_array(clock_value - ts) from clock_snapshot where clock_id = 1"""
    assert perfetto_rows("job.pftrace", processes, clocks) == [
        ["rank 0 on node0", 0],
        ["rank 1 on node1", 1],
        ["rank 2 on node0", 0],
        [EPOCH + 1000],
        [EPOCH + 1000],
    ]


def test_the_page_names_the_rank(page):
    tell_of_job(100, 400)
    page.view("-d", "job")
    page.picked("ArrowDown", "]")
    assert "(rank 1 on node1)" in page.facts()["Process"]
