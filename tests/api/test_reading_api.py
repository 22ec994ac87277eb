"""xtrace.load()."""

import importlib
import os
import signal

import forge
import pytest
from api import WITH_PACKAGE, record_outside
from harness import BUILD, Trace, interpreter, on_pythons, record_python, succeed, write
from stories import MS, call, library, tell, tell_of_cost, tell_of_samples

PROGRAM = """
    import json, threading
    def leaf(x=1): pass
    def numbers(): yield 1
    def fail(): raise ValueError
    def main():
        for unused in range(3): leaf()
        list(numbers())
        json.dumps([])
        try: fail()
        except ValueError: pass
    main()
    thread = threading.Thread(target=leaf)
    thread.start()
    thread.join()
    """


@pytest.fixture
def xtrace(monkeypatch):
    monkeypatch.syspath_prepend(BUILD / "python")
    return importlib.import_module("xtrace")


def children():
    with open(f"/proc/self/task/{os.getpid()}/children") as file:
        return file.read().split()


def fields(rows):
    """Without those that only some traces have."""
    return [{k: v for k, v in row._asdict().items() if v is not None} for row in rows]


def test_rows_and_events_are_those_of_the_commands(xtrace, python, tmp_path):
    expected = record_python(python, PROGRAM, "-A", "leaf", "-R", "leaf", "-R", "fail")
    expected.hidden_kind = None
    report, events = expected.report(), expected.events()
    processes = expected.report("--group-by=process")["groups"]
    trace = xtrace.load()
    os.chdir("/")

    assert fields(trace.rows) == report["functions"]
    assert (trace.total_ns, trace.wall_ns) == (report["total_ns"], report["wall_ns"])
    assert (trace.complete, trace.gaps, trace.directory) == (True, [], f"{tmp_path}/xtrace.data")
    assert (trace.calls("leaf"), trace.calls("absent")) == (4, 0)
    assert fields(trace.groups("process")) == processes
    for got, event in zip(trace.events(), events, strict=True):
        assert got._replace(duration_ns=None) == xtrace.Event(**event)
    (row,) = [row for row in trace.rows if row.name == "leaf"]
    exits = [event for event in trace.events() if event.event == "exit" and event.id == row.id]
    assert {event.retval for event in exits} == {"None"}
    assert sum(event.duration_ns for event in exits) == row.total_ns


def test_filters(xtrace, python):
    expected = record_python(python, PROGRAM)
    expected.hidden_kind = None
    events = expected.events()
    middle, tids = events[len(events) // 2]["time_ns"], sorted({event["tid"] for event in events})
    everything = xtrace.load().rows
    for filters, words in [
        ({"only": "main", "exclude": ["leaf", "fail"]}, "-F main -N leaf -N fail"),
        ({"hide": "^ma", "regex": True}, "-H ^ma --match regex"),
        ({"depth": 2}, "-D 2"),
        ({"threshold": "20us"}, "-t 20us"),
        ({"threshold": 20000}, "-t 20us"),
        ({"since": middle}, f"-r {middle}ns~"),
        ({"since": 0, "until": middle}, f"-r ~{middle}ns"),
        ({"tid": tids[1], "pid": [events[0]["pid"]]}, f"--tid {tids[1]}"),
        ({"own_code": True}, "--own-code"),
        ({"all_frames": True}, "--all-frames"),
    ]:
        trace = xtrace.load(**filters)
        assert trace.rows != everything
        assert fields(trace.rows) == expected.report(*words.split())["functions"]
        assert len(list(trace.events())) == len(expected.events(*words.split()))
    with pytest.warns(RuntimeWarning, match="--absent"):
        assert xtrace.load(only="--absent").rows == []


def test_during(xtrace, python):
    record_outside(python, "import xtrace\ndef f(): pass\nf()\nwith xtrace.region('-r'): f()")
    assert xtrace.load(during="-r").calls("f") == 1
    with pytest.raises(xtrace.Error, match="no region named 'absent'"):
        xtrace.load(during="absent")


def test_marks_odd_names_and_gaps(xtrace):
    name = 'a\n" \x1b'
    events = [forge.event(forge.CALL, 1, 1), *forge.mark(name, 2), forge.event(forge.RETURN, 0, 5)]
    files = {"events": forge.chunk(events) + b"damage" * 30}
    forge.write_trace({**files, "1.log": forge.log(forge.function(1, name))}, "-odd \udcff")
    with pytest.warns(RuntimeWarning, match="the trace is incomplete") as caught:
        trace = xtrace.load("-odd \udcff")
    assert caught[0].filename == __file__
    assert not trace.complete and "incomplete" in repr(trace)
    assert [gap._asdict() for gap in trace.gaps] == Trace(trace.directory).report()["gaps"] != []
    assert [
        (event.event, event.name, event.text, event.duration_ns) for event in trace.events()
    ] == [
        ("enter", name, None, None),
        ("mark", None, name, None),
        ("exit", name, None, 4),
    ]


def test_errors_name_their_cause(xtrace, python):
    with pytest.raises(xtrace.Error, match="nowhere"):
        xtrace.load("nowhere")
    record_python(python, PROGRAM)
    with pytest.raises(xtrace.Error, match="a time with a unit"):
        xtrace.load(threshold=0.5)
    trace = xtrace.load()
    with pytest.raises(xtrace.Error, match="package"):
        trace.groups("colour")
    record_python(python, "pass")
    with pytest.raises(xtrace.Error, match="replaced"):
        next(trace.events())


def test_reader_ends_with_its_iterator_and_its_death_is_an_error(xtrace, python):
    record_python(python, "def f(): pass\nfor unused in range(20000): f()")
    trace, before = xtrace.load(), children()
    events = trace.events()
    next(events)
    del events
    assert children() == before

    events = trace.events()
    next(events)
    (reader,) = set(children()) - set(before)
    os.kill(int(reader), signal.SIGKILL)
    with pytest.raises(xtrace.Error, match="killed by signal 9"):
        list(events)


def run_with_package(python, source):
    script = write("use.py", source)
    return succeed(python, "-B", script, env=WITH_PACKAGE).stdout


@on_pythons("3.6", "3.15")
def test_oldest_and_newest_python(python):
    record_python(interpreter("system"), PROGRAM)
    source = """
        import sys, xtrace
        assert "subprocess" not in sys.modules
        trace = xtrace.load(only=["leaf"])
        print(trace.calls("leaf"), len(list(trace.events())), len(trace.groups("thread")))
        """
    assert run_with_package(python, source) == "4 8 2\n"


def test_pandas(python):
    record_python(python, PROGRAM)
    source = """
        import pandas, xtrace
        trace = xtrace.load()
        rows, events = pandas.DataFrame(trace.rows), pandas.DataFrame(trace.events())
        times = events[events.event == "exit"].groupby("name").duration_ns.sum()
        assert times["leaf"] == rows.set_index("name").total_ns["leaf"]
        print(xtrace.load(tid=events.tid.iloc[0], since=events.time_ns.min()).calls("leaf"))
        """
    assert run_with_package(interpreter("wheels"), source) == "3\n"


def test_times_are_recorded_unless_net_ones_are_asked_for(xtrace):
    tell_of_cost()
    for times, total, kinds in [(None, 40, set()), ("net", 24, {"tracer"})]:
        trace = xtrace.load(times=times)
        assert (trace.times, trace.total_ns) == (times or "recorded", total * MS)
        assert (trace.tracer_ns, trace.estimated, trace.sampling) == (16 * MS, False, None)
        for row in trace.rows[0], trace.groups("thread")[0]:
            assert (row.total_ns, row.net_total_ns) == (total * MS, 24 * MS)
        events = list(trace.events())
        assert (events[-1].time_ns, events[-1].duration_ns) == (40 * MS, total * MS)
        assert {event.event for event in events} == {"enter", "exit"} | kinds
    tell_of_cost(header=[])
    with pytest.warns(RuntimeWarning, match="--times net has no effect"):
        assert xtrace.load(times="net").times == "recorded"


def test_the_summary(xtrace):
    tell([call("view", MS, *[library("sqlite3:Cursor.execute", MS)] * 12), call("other", MS)])
    summary = xtrace.load(only="view").summary()
    (finding,) = summary.findings
    assert (finding.kind, finding.name, finding.count) == ("n+1", "view", 12)
    assert [(row.depth, row.total_ns) for row in summary.tree] == [(0, 13 * MS), (1, 12 * MS)]
    assert (summary.busy_ns, summary.idle, summary.functions[0].self_ns) == (13 * MS, [], 12 * MS)


def test_a_sampled_clock(xtrace):
    tell_of_samples(misses=3)
    trace = xtrace.load()
    assert trace.estimated and all(event.estimated for event in trace.events())
    assert trace.sampling == xtrace.Sampling(MS // 4, MS, 100 * MS, 3, 4 * MS, True)


def test_imports_inherited_time_timestamps_and_suggestions(xtrace, python):
    record_python(python, "import os, colorsys\ndef serve(): os.fork() and os.wait()\nserve()")
    trace = xtrace.load()
    (serve,) = [row for row in trace.rows if row.name == "serve"]
    assert serve.total_ns - serve.max_ns == serve.inherited_ns > 0
    assert [(g.name, g.imported_by, g.failures) for g in trace.groups("import")] == [
        ("colorsys", None, 0)
    ]
    events = list(trace.events(timestamps=True))
    assert len({event.unix_ns - event.time_ns for event in events}) == 1 and events[0].timestamp
    with pytest.warns(RuntimeWarning, match="did you mean 'serve'"):
        xtrace.load(only="sreve")


@pytest.mark.filterwarnings("ignore:.*hosts")
def test_several_traces_are_loaded_as_one(xtrace, tmp_path):
    for host in "ab":
        strings = ["9.9", forge.RUN, "app\0", "", "/job", "/job", host]
        tell([call("main", MS, call(host, MS))], directory=f"job/{host}")
        header = forge.record(forge.TRACE, [1, 0, 0, 0, 10**18], strings)
        (tmp_path / f"job/{host}/header").write_bytes(
            header + forge.record(forge.CLOCK, [10**9, 10**9])
        )
    folder, listed = xtrace.load("job"), xtrace.load([tmp_path / "job/a", "job/b"])
    assert folder.rows == listed.rows and (folder.calls("main"), folder.calls("b")) == (2, 1)
    assert listed.directories == [f"{tmp_path}/job/a", f"{tmp_path}/job/b"]
    assert "job/a' and 1 more: 4 calls" in repr(listed)
    for offset in -5 * MS, "-5ms":
        events = xtrace.load("job", clock_offsets={"b": offset}).events()
        starts = {event.name: event.time_ns for event in events if event.event == "enter"}
        assert (starts["a"], starts["b"]) == (MS, 6 * MS)
    with pytest.raises(xtrace.Error, match="no data directory"):
        xtrace.load([])
    os.rename("job/b", "job/b.old")
    for trace in folder, listed:
        with pytest.raises(xtrace.Error, match="replaced or removed"):
            trace.groups("process")
