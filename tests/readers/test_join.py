"""Several traces are read as one."""

import json
import resource
import shutil
import sys
from pathlib import Path

import forge
import pytest
from api import WITH_PACKAGE
from forge import CALL, RETURN, event
from harness import XTRACE, Trace, build, succeed, write, xtrace

MS = 10**6
EPOCH = 1_700_000_000 * 10**9


def forge_rank(
    folder, rank, *, size=2, host=None, start=0, tick=1, error=0, names="f g", public=""
):
    """Its first function runs from 1 ms to 4 ms after `start`, around 1 ms of the second."""
    numbers = [1, 0, 0, 0, EPOCH + start, *[0] * 7, error]
    project = f"/home{rank}/job"
    strings = ["9.9", forge.RUN, "app\0", "", project, project, host or f"node{rank}"]
    header = forge.record(forge.TRACE, numbers, strings)
    header += forge.record(forge.CLOCK, [10**9, tick * 10**9])
    process = forge.record(forge.PROCESS, [forge.PID, 1, 1, *[0] * 7, rank + 1, size], ["/app"])
    functions = [
        forge.record(forge.FUNCTION, [id_], ["app", name, f"{project}/app.py", *[""] * 3, public])
        for id_, name in enumerate(names.split(), 1)
    ]
    steps = [(CALL, 1, 1), (CALL, 2, 2), (RETURN, 0, 3), (RETURN, 0, 4)]
    events = [event(kind, id_, time * MS // tick) for kind, id_, time in steps]
    log = forge.padded(process + b"".join(functions) + forge.record(forge.EXIT, [1]), forge.PAGE)
    forge.write_trace({"header": header, "1.log": log, "events": forge.chunk(events)}, folder)


def entries(*options):
    lines = succeed(XTRACE, "replay", "--format=json", *options).stdout.splitlines()
    events = map(json.loads, lines)
    return [(e["name"], e["time_ns"] / MS) for e in events if e["event"] == "enter"]


def test_ids_ticks_pids_and_folders_may_all_differ_or_collide():
    forge_rank("job/0", 0)
    forge_rank("job/1", 1, start=MS // 2, tick=4, names="g f")
    expected = [("app.f", 0), ("app.g", 0.5), ("app.g", 1), ("app.f", 1.5)]
    assert entries("-d", "job") == entries("-d", "job/1", "-d", "job/0") == expected
    rows = Trace("job").functions()
    assert [(row["calls"], row["total_ns"]) for row in rows] == [(2, 4 * MS)] * 2
    processes = Trace("job").info()["processes"]
    assert [(p["host"], p["rank"], p["pid"]) for p in processes] == [
        ("node0", 0, 100),
        ("node1", 1, 100),
    ]
    second = f"100#{processes[1]['process']}"
    assert entries("-d", "job", "--pid", second) == [expected[1], expected[3]]
    assert entries("-d", "job", "-r", "1.2ms~1.6ms", "-F", "app.f", "--pid", second) == expected[3:]


@pytest.mark.parametrize(
    "errors, offsets, error_ns, words",
    [
        ((MS, 2 * MS), [], 3 * MS, "at most 3.000 ms"),
        ((MS, 0), [], None, "that of node1 was not known to be synchronised"),
        ((0, 0), ["--clock-offset=node1=-1ms"], 0, "as exact as those"),
        ((0, 0), ["--clock-offset=node1=-1ms+-2ms"], 2 * MS, "given; by their own figures"),
        ((0, 0), ["--clock-offset=node0=0+-1ms", "--clock-offset=node1=1s +- 2ms"], 3 * MS, "3.0"),
    ],
)
def test_it_says_how_far_to_trust_the_clocks(errors, offsets, error_ns, words):
    for rank, error in enumerate(errors):
        forge_rank(f"job/{rank}", rank, error=error)
    assert Trace("job").report(*offsets)["clocks"]["error_ns"] == error_ns
    assert words in succeed(XTRACE, "replay", "-d", "job", *offsets).stderr


def test_an_offset_moves_a_host_and_a_merged_trace_keeps_it():
    forge_rank("a", 0)
    forge_rank("b", 1, start=10 * MS)
    assert [time for _, time in entries("-d", "a", "-d", "b")] == [0, 1, 10, 11]
    succeed(XTRACE, "merge", "-o", "all", "--clock-offset", "node1=15ms+-7us", "a", "b")
    shutil.rmtree("a"), shutil.rmtree("b")
    assert [time for _, time in entries("-d", "all")] == [0, 1, 5, 6]
    assert Trace("all").report()["clocks"]["error_ns"] == 7000
    assert [time for _, time in entries("-d", "all", "--clock-offset=node1=0")] == [0, 1, 10, 11]
    Path("all/clock-offsets").write_bytes(b"\xef\xbb\xbf# mine\r\n\tnode1 = +8ms \r\n")
    assert [time for _, time in entries("-d", "all")] == [0, 1, 2, 3]
    write("all/clock-offsets", "node1=1ms\nnode0 3\n")
    assert "all/clock-offsets:2: a clock offset is HOST=TIME" in xtrace("info", "-d", "all").stderr


@pytest.mark.parametrize("offset", ["node0=1ms+-", "node0=1ms+--2ms", "node0=+-2ms", "node0="])
def test_a_bad_offset_is_refused(offset):
    forge_rank("a", 0)
    assert "is HOST=TIME" in xtrace("info", "-d", "a", "--clock-offset", offset).stderr


def test_the_reason_for_a_lost_trace_is_a_gap_that_a_merged_trace_keeps():
    forge_rank("job/0", 0, size=1)
    write("job/1/failure", "its host burnt down\r\nand so on")
    succeed(XTRACE, "merge", "-o", "all", "job")
    for folder in "job", "all":
        (gap,) = Trace(folder).report()["gaps"]
        assert gap["reason"].endswith("1 is not read: its host burnt down")
    assert xtrace("info", "-d", "job/1").stderr == "xtrace: its host burnt down\n"


def test_an_offset_for_no_host_says_so():
    forge_rank("a", 0)
    assert "on 'node7'" in succeed(XTRACE, "report", "-d", "a", "--clock-offset=node7=1s").stderr


def test_missing_and_damaged_ranks_are_gaps():
    for rank in 0, 1, 2, 5:
        forge_rank(f"job/{rank}", rank, size=7, host="node", start=rank)
    Path("job/1/header").write_text("rubbish")
    Path("job/2/events").unlink()
    succeed(XTRACE, "merge", "-o", "all", "job")
    for trace in Trace("job"), Trace("all"):
        assert trace.calls() == {"app.f": 2, "app.g": 2}
        assert not trace.report()["complete"]
        assert "ranks 1, 3-4, 6 of the job's 7 are missing" in trace.gaps()
        assert any("header is damaged" in gap for gap in trace.gaps())
    assert "job/2: the events file is missing" in Trace("job").gaps()
    assert Trace("job/0").gaps() == []
    assert Trace("job/0").report("-d", "job/5")["complete"]


def test_no_call_is_read_twice():
    forge_rank("job/a", 0, size=1)
    forge_rank("job/a.old", 0, size=1, start=-MS)
    shutil.copytree("job/a", "job/a.1")
    assert Trace("job").calls("-d", "job/a") == {"app.f": 1, "app.g": 1}
    assert "job/a.1 is left out" in succeed(XTRACE, "report", "-d", "job").stderr


def test_a_path_that_is_named_must_have_a_trace():
    forge_rank("a", 0)
    result = xtrace("report", "-d", "a", "-d", "typo")
    assert (result.returncode, "there is no trace in typo" in result.stderr) == (2, True)


def test_a_damaged_trace_that_is_named_is_a_gap():
    forge_rank("a", 0)
    write("b/header", "rubbish")
    report = Trace("b").report("-d", "a")
    assert not report["complete"] and "b is not read" in report["gaps"][0]["reason"]
    result = xtrace("report", "-d", "b", "-d", "b")
    assert (result.returncode, "header is damaged" in result.stderr) == (2, True)


def test_a_merged_trace_keeps_the_offset_of_a_host_with_an_odd_name():
    forge_rank("a", 0)
    forge_rank("b", 1, start=10 * MS, host="x#y=z")
    succeed(XTRACE, "merge", "-o", "all", "--clock-offset", "x#y=z=15ms", "a", "b")
    assert [time for _, time in entries("-d", "all")] == [0, 1, 5, 6]


def test_merge_does_not_pass_over_a_link():
    forge_rank("a", 0)
    Path("a/events").rename("elsewhere")
    Path("a/events").symlink_to("../elsewhere")
    result = xtrace("merge", "-o", "all", "a")
    assert (result.returncode, "a/events is a symbolic link" in result.stderr) == (2, True)
    assert not Path("all").exists()


def test_a_public_name_counts_whichever_trace_has_it():
    forge_rank("a", 0)
    forge_rank("b", 1, public="tools.f")
    for first, second in "ab", "ba":
        rows = {row["name"]: row for row in Trace(first).functions("-d", second)}
        assert rows["app.f"]["public_name"] == "tools.f"


def test_a_rank_that_launches_the_ranks_is_none_itself():
    """As with `srun xtrace record torchrun ...`."""
    write(
        "launch.py",
        """
        import os, subprocess, sys
        for local in 0, 1:
            rank = 2 * int(os.environ["PMI_RANK"]) + local
            place = dict(RANK=str(rank), WORLD_SIZE="4", LOCAL_RANK=str(local))
            subprocess.run([sys.executable, "-Sc", "pass"], env={**os.environ, **place})
        """,
    )
    for node in "01":
        place = f"PMI_RANK={node}", "PMI_SIZE=2"
        result = succeed(
            "env", *place, XTRACE, "record", "-d", "job", sys.executable, "-S", "launch.py"
        )
        assert "missing" not in result.stderr
    assert "several jobs" not in succeed(XTRACE, "report", "-d", "job").stderr
    ranks = [process.get("rank") for process in Trace("job").info()["processes"]]
    assert [rank for rank in ranks if rank is not None] == [0, 1, 2, 3]
    shutil.rmtree("job/rank-0")
    assert "ranks 0-1 of the job's 4 are missing" in Trace("job").gaps()


def test_merge_overwrites_nothing():
    forge_rank("a", 0)
    write("mine/notes", "keep")
    result = xtrace("merge", "-o", "mine", "a")
    assert (result.returncode, "mine is there already" in result.stderr) == (2, True)
    assert [path.name for path in Path("mine").iterdir()] == ["notes"]


def test_many_traces_need_few_descriptors():
    for rank in range(200):
        forge_rank(f"job/{rank}", rank, size=200, host="node", start=rank)

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))

    result = succeed(XTRACE, "replay", "-d", "job", "--format=json", preexec_fn=limit)
    assert (result.stdout.count('"enter"'), result.stderr) == (400, "")


APP = """
    import asyncio, ctypes, os, sys, threading, xtrace
    def work(n): return sum(range(n))
    async def job(n):
        await asyncio.sleep(0)
        return work(n)
    async def main(): await asyncio.gather(*map(job, range(int(sys.argv[1]))))
    if len(sys.argv) > 2: import json
    with xtrace.region("step"):
        asyncio.run(main())
    thread = threading.Thread(target=work, args=[1], name="a thread with a long name")
    thread.start(), thread.join()
    if os.fork(): os.wait()
    else: work(2)
    """


def test_every_reading_command_adds_real_traces_up(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", WITH_PACKAGE["PYTHONPATH"])
    write("app.py", APP)
    Path("job").mkdir()
    native = build("native.c", "void leaf(void) {}\nint main() { leaf(); }", "-pg")
    options = ["--waits", "--call-sites", "-A", "work", "--lines", "work"]
    succeed(XTRACE, "record", "-d", "job/a", *options, "--python", "app.py", "3")
    succeed(XTRACE, "record", "-d", "job/b", *options, "--python", "app.py", "4", "json")
    succeed(XTRACE, "record", "-d", "job/c", "--waits", native)
    whole, parts = Trace("job"), [Trace(f"job/{name}") for name in "abc"]
    assert whole.gaps() == []
    for words in [], ["--awaits"], ["--own-code"]:
        assert whole.calls(*words) == sum(
            (part.calls(*words) for part in parts[1:]), parts[0].calls(*words)
        )
    assert whole.calls("--during=step")["work"] == 3 + 4 + 2
    assert len([row for row in whole.functions() if row["name"] == "work"]) == 1
    assert whole.rows()["work"]["total_ns"] == sum(p.rows()["work"]["total_ns"] for p in parts[:2])
    calls = [e for e in whole.events("-F", "work", "-D1") if e["event"] == "enter"]
    assert sorted(e["call_line"] for e in calls if e["call_file"].endswith("app.py")) == [
        *[5] * 7,
        *[13] * 2,
    ]
    assert whole.read("info").count("a thread with a long name") == 2
    commands = "summary|graph|slowest job|annotate work|waits|whatif|stacks|view -o page.html"
    for command in [*commands.split("|"), "export -o a.pftrace", "export -o a.pprof", "diff job/a"]:
        succeed(XTRACE, *command.split(), "-d", "job/a", "-d", "job/b", "-d", "job/c")
    succeed(XTRACE, "check", "--update", "base", "-d", "job")
    succeed(XTRACE, "check", "--exact", "base", "-d", "job/c", "-d", "job/b", "-d", "job/a")
