"""The frames of record --sample, in forged traces whose every figure is known."""

import csv
import importlib
import json
import pstats
import re
import shutil

import forge
import pytest
from forged_samples import AT_ROOT, IN_RUNTIME, add_samples, compiled, ran, tell_of_engine
from harness import BUILD, XTRACE, Trace, succeed, xtrace
from stories import HOSTILE, MS, NATIVE, call, library, tell


def in_ms(time):
    return round(time / MS, 2)


def graph(*options):
    """As in "main=10(load=5)", with self times. Checks that each total adds up."""
    document = json.loads(Trace().read("graph", "--format=json", *options))
    nodes = document["nodes"]

    def spell(parent):
        inside = [(at, node) for at, node in enumerate(nodes) if node["parent"] == parent]
        below = sum(node["total_ns"] for _, node in inside)
        if "--awaits" not in options:
            whole = document if parent is None else nodes[parent]
            assert whole["total_ns"] == below + whole.get("self_ns", 0)
        for _, node in inside:
            assert (node["calls"] is None) == (node["kind"] == "sampled")
        text = " ".join(f"{n['name']}={in_ms(n['self_ns']):g}{spell(at)}" for at, n in inside)
        return text if parent is None or not text else f"({text})"

    return spell(None)


def figures(*options):
    """By name: total, self, CPU and self CPU."""
    report = Trace().report(*options)
    keys = "total_ns", "self_ns", "cpu_ns", "self_cpu_ns"
    rows = report["groups"] if "group_by" in report else report["functions"]
    return {row["name"]: tuple(in_ms(row[key]) for key in keys) for row in rows}


FIT = "engine.fit=10(solve=15(gemm=30) <cut off>=0(kernel=5))"
COLLECT = "engine.collect=0(<thread pool-N>=0(work=0(join=70 scan=30)))"
UNATTRIBUTED = "<unattributed>=0(<thread pool-N>=0(work=0(purge=8) <spinning>=0))"


def test_samples_divide_up_self_time():
    tell_of_engine()
    assert graph() == f"main=10({COLLECT} {FIT} lib.idle=30) {UNATTRIBUTED}"
    assert graph("--no-samples") == "main=10(engine.collect=100 engine.fit=60 lib.idle=30)"


def test_a_pools_cpu_time_is_charged_to_the_call_that_waits():
    tell_of_engine()
    rows = figures()
    assert rows["main"] == (200, 10, 220, 10)
    assert rows["engine.collect"] == (100, 0, 160, 0)
    assert rows["join"] == (70, 70, 100, 100)
    assert rows["<unattributed>"] == (8, 0, 38, 0)
    assert rows["<spinning>"] == (0, 0, 30, 30)
    assert sum(row[3] for row in rows.values()) == 258
    assert Trace().report("--sort=self-cpu")["functions"][0]["name"] == "join"


def test_groupings():
    tell_of_engine()
    assert figures("--group-by=thread") == {
        "100": (200, 100, 220, 60),
        "149": (70, 70, 130, 130),
        "150": (38, 38, 68, 68),
    }
    assert "149 pool-50" in Trace().read("report", "--group-by=thread")
    assert figures("--group-by=process") == {"100": (208, 208, 258, 258)}
    assert figures("--group-by=kind")["sampled"] == (158, 158, 248, 248)
    assert figures("--group-by=module")["libblas.so"] == (35, 35, 35, 35)


def test_many_short_calls_keep_the_time_of_their_few_samples():
    tell([call("main", 0, *[compiled("add", MS // 100)] * 2000)])
    add_samples(ran(1, 0, 15, "sum"))
    assert graph() == "main=0(engine.add=5(sum=15))"


def test_samples_never_take_more_than_the_self_time():
    tell([call("main", 0, *[compiled("add", 3 * MS // 4), call("rest", MS // 4)] * 8)])
    add_samples(ran(1, 0, 4, "sum"), ran(1, 4, 6, "carry"), ran(1, 6, 8))
    assert graph() == "main=0(engine.add=1.5(sum=3 carry=1.5) rest=2)"


def test_net_times_leave_out_the_tracers_samples():
    tell([compiled("add", 20 * MS, tracer=10 * MS)], header=[forge.weights()])
    add_samples(ran(1, 0, 10, flags=IN_RUNTIME), ran(1, 10, 20, "sum"))
    assert graph("--times=recorded") == "engine.add=10(sum=10)"
    assert graph("--times=net") == "engine.add=0(sum=10)"
    assert figures("--times=net")["engine.add"] == (10, 0, 10, 0)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("-F engine.fit", FIT),
        ("-F gemm", "gemm=30"),
        ("-F engine.fit -N solve", "engine.fit=55(<cut off>=0(kernel=5))"),
        ("-F engine.fit -H solve -H <cut*", "engine.fit=25(gemm=30 kernel=5)"),
        ("-F engine.fit -D 2", "engine.fit=10(solve=45 <cut off>=5)"),
        ("-F engine.fit -t 40ms", "engine.fit=15(solve=45)"),
        ("-F engine.fit -L libblas.so@hide", "engine.fit=10(solve=45 <cut off>=5)"),
        ("-F main -N engine.*", "main=170(lib.idle=30)"),
        (
            "-F main -H engine.fit -N engine.collect -D 2",
            "main=120(solve=45 lib.idle=30 <cut off>=5)",
        ),
        ("-r 20ms~45ms", "main=0(engine.fit=0(solve=5(gemm=20)))"),
        ("--tid 100", f"main=10({COLLECT} {FIT} lib.idle=30)"),
        ("--tid 150 -F scan", "scan=30"),
        ("-C engine.fit", "main=140(engine.fit=60)"),
    ],
)
def test_filters(options, expected):
    tell_of_engine()
    assert graph(*options.split()) == expected
    Trace().report(*options.split())


def test_work_that_two_calls_may_wait_for_is_unattributed():
    tell([compiled("collect", 20 * MS)], [call("pause", 10 * MS), compiled("collect", 10 * MS)])
    add_samples(ran(50, 0, 20, "scan", flags=AT_ROOT))
    assert graph("-H", "<thread*") == (
        "engine.collect=20(scan=10) pause=10 <unattributed>=0(scan=10)"
    )


def test_a_busy_call_gets_only_the_threads_that_run_its_code():
    tell([compiled("fit", 20 * MS)])
    add_samples(
        ran(1, 0, 20, "gemm@libblas.so"),
        ran(50, 0, 20, "gemm@libblas.so", flags=AT_ROOT),
        ran(51, 0, 5, "poll@libnet-1a2b.so", flags=AT_ROOT),
        names={50: "app", 51: "app"},
    )
    assert graph() == (
        "engine.fit=0(gemm=10 <thread app: libblas>=0(gemm=10)) "
        "<unattributed>=0(<thread app: libnet>=0(poll=5))"
    )


def test_a_join_is_not_idle_while_untraced_threads_work():
    join = call("pthread_join", 50 * MS, kind=NATIVE, file="/lib/libc.so.6", module="builtins")
    tell([call("main", 0, join)])
    add_samples(ran(50, 0, 40, "scan", flags=AT_ROOT))
    summary = json.loads(Trace().read("summary", "--format=json"))
    assert (summary["busy_ns"], summary["idle_ns"]) == (40 * MS, 10 * MS)


def test_a_traced_native_function_is_not_shown_twice():
    tell([call("main", 0, call("solve", 10 * MS, kind=NATIVE))])
    add_samples(ran(1, 0, 6, "main", "solve"), ran(1, 6, 10, "main", "solve", "gemm"))
    assert graph() == "main=0(solve=6(gemm=4))"


def test_a_pools_plumbing_needs_all_frames():
    tell([compiled("collect", 10 * MS)])
    frames = "clone3@libc.so.6", "rayon_core::registry::WorkerThread::wait_until_cold", "scan"
    add_samples(ran(50, 0, 10, *frames, flags=AT_ROOT))
    assert graph() == "engine.collect=0(<thread pool-N>=0(scan=10))"
    assert "clone3=0(rayon_core::registry::WorkerThread::wait" in graph("--all-frames")


@pytest.mark.parametrize(
    ("name", "spins"),
    [
        ("rayon_core::registry::in_worker", False),
        ("tokio::runtime::park::CachedParkThread::block_on", False),
        ("<rayon_core::registry::WorkerThread>::find_work", True),
        ("<tokio::runtime::park::Inner>::park_timeout", True),
    ],
)
def test_work_that_is_inlined_in_a_pools_runtime_is_not_spinning(name, spins):
    tell([compiled("collect", 10 * MS)])
    add_samples(ran(50, 0, 10, "work", name, flags=AT_ROOT))
    assert ("<spinning>" in figures()) == spins
    assert figures()["engine.collect"][1] == (10 if spins else 0)


def test_several_traces_say_that_some_have_no_samples():
    for directory in "job/0", "job/1":
        tell([compiled("fit", 10 * MS)], directory=directory)
    first = forge.record(forge.TRACE, [1], ["9.9", forge.RUN, "app\0", "", "/", "/", "other"])
    clock = forge.record(forge.CLOCK, [10**9, 10**9])
    forge.path_of("header", "job/0").write_bytes(first + clock)
    add_samples(ran(1, 0, 10, "solve"), directory="job/1")
    assert "leave out 1 of the 2 traces" in xtrace("report", "-d", "job").stderr
    assert "leave out" not in xtrace("report", "-d", "job", "--no-samples").stderr
    assert "leave out" not in xtrace("report", "-d", "job/1").stderr
    assert Trace("job").info()["stack_samples"]["kernel"]


SHORT_NAMES = {
    "<a::Map<K,V> as b::Sink>::push::{{closure}}::{{closure}}": "a::Map::push::{closure}",
    "<&a::f<u8>::{closure#0} as core::ops::FnMut<(u8,)>>::call": "a::f::{closure#0}::call",
    "<&mut a::Sink as b::Write>::put": "a::Sink::put",
    "<&[T] as core::fmt::Debug>::fmt": "core::fmt::Debug::fmt",
    "ops::sum::<impl ops::Agg for core::Chunked<T>>::add": "core::Chunked::add",
    "core::slice::sort::<u32, fn(u32) -> bool>": "core::slice::sort",
    "at::(anonymous namespace)::loop<at::V<float>, 8>::operator()": "at::loop::operator()",
    "db::scan(int) const::{lambda(long)#1}::operator()": "db::scan::{lambda#1}::operator()",
    "std::operator<< <char>": "std::operator<<",
    "db::Less::operator<": "db::Less::operator<",
    "[jit]": "[jit]",
}


def test_long_names_are_shortened():
    tell([compiled("run", 20 * MS)])
    add_samples(*[ran(1, at, at + 1, name) for at, name in enumerate(SHORT_NAMES)])
    rows = [row for row in Trace().functions() if row["kind"] == "sampled"]
    assert {row["qualname"]: row["name"] for row in rows} == SHORT_NAMES


def test_text_and_csv_have_no_call_count():
    tell_of_engine()
    for command in "report", "graph", "summary":
        text = Trace().read(command)
        assert re.search(r"30\.000 ms .* sampled .*gemm$", text, re.MULTILINE)
        assert "Sampled frames divide up" in text
    rows = {
        r["name"]: r for r in csv.DictReader(Trace().read("report", "--format=csv").split("\n"))
    }
    assert [rows["gemm"][key] for key in ("kind", "calls", "max_ns")] == ["sampled", "", ""]
    assert rows["engine.fit"]["calls"] == "1"
    (focus,) = json.loads(Trace().read("graph", "gemm", "--format=json"))["functions"]
    callers = [(node["name"], node["calls"]) for node in focus["callers"]]
    assert callers == [("gemm", None), ("solve", None), ("engine.fit", None), ("main", None)]


def test_summary():
    tell_of_engine()
    summary = json.loads(Trace().read("summary", "--format=json"))
    tree = [(row["depth"], row["name"], in_ms(row["total_ns"])) for row in summary["tree"]]
    assert tree[:4] == [
        (0, "main", 200),
        (1, "engine.collect", 100),
        (2, "join", 70),
        (2, "scan", 30),
    ]
    assert tree[-2:] == [(0, "<unattributed>", 8), (1, "purge", 8)]
    assert sum(row["self_ns"] for row in summary["functions"]) == summary["busy_ns"] == 208 * MS
    assert "busy 208.000 ms (8.000 ms outside calls)" in Trace().read("summary")
    pools = [
        (p["charged_to"], p["threads"], p["spinning"], in_ms(p["cpu_ns"])) for p in summary["pools"]
    ]
    assert pools == [("engine.collect", 2, False, 160), (None, 1, False, 8), (None, 1, True, 30)]
    assert re.search(
        r"160\.000 ms .* 2  <thread pool-N> for engine.collect", Trace().read("summary")
    )


@pytest.mark.parametrize(
    ("calls", "is_told"),
    [
        ([compiled("fit", 400 * MS)], True),
        ([compiled("fit", 400 * MS), call("parse", 500 * MS)], False),
        ([compiled("add", MS // 2)] * 800, False),
        ([library("lib:parse", 400 * MS)], False),
    ],
)
def test_summary_points_to_sampling_only_for_a_few_long_c_calls(calls, is_told):
    tell([call("main", MS, *calls)])
    assert ("record --sample" in Trace().read("summary")) == is_told
    add_samples(ran(1, 1, 2, "gemm"))
    assert "record --sample" not in Trace().read("summary")


def test_exports():
    tell_of_engine()
    folded = dict(
        line.rsplit(" ", 1) for line in Trace().read("export", "--format=folded").splitlines()
    )
    assert sum(map(int, folded.values())) == 208 * MS
    assert [t for path, t in folded.items() if re.search(r"gemm \S+ \[sampled\]$", path)] == [
        "30000000"
    ]
    assert "gemm [sampled]" in Trace().read("export", "--format=callgrind")
    assert re.search(r"gemm.*\\nsampled", Trace().read("export", "--format=dot"))
    assert "self 30.000 ms, sampled" in Trace().read("export", "--format=flamegraph")
    Trace().read("export", "-o", "x.pstats")
    assert pstats.Stats("x.pstats").stats["/env/libblas.so", 0, "gemm [sampled]"][2] == 0.03
    assert "gemm" not in Trace().read("export", "--format=chrome")
    assert "gemm" not in Trace().read("export", "--format=folded", "--no-samples")


def test_comparisons_and_the_gate_go_by_traced_calls():
    tell_of_engine()
    shutil.copytree("xtrace.data", "plain.data")
    header = forge.path_of("header", "plain.data")
    header.write_bytes(header.read_bytes()[: forge.boundaries(header.read_bytes())[-2]])
    result = succeed(XTRACE, "diff", "plain.data", "--sort=self")
    assert "gemm" not in result.stdout and "sampled frames are not compared" in result.stderr
    assert (
        result.stdout == succeed(XTRACE, "diff", "plain.data", "plain.data", "--sort=self").stdout
    )
    assert "changes nothing" in xtrace("report", "-d", "plain.data", "--no-samples").stderr


def test_names_stay_text():
    tell([compiled("run", 20 * MS)])
    runs = [ran(50 + at, at, at + 1, name, flags=AT_ROOT) for at, name in enumerate(HOSTILE)]
    add_samples(*runs, names=dict(enumerate(HOSTILE, 50)))
    for command in "report", "graph", "summary":
        assert not re.search("[\x1b\x07\x9b\u202e]", Trace().read(command))


def test_the_summarys_tree_names_the_caller_of_libc():
    tell([compiled("fit", 20 * MS)])
    add_samples(ran(1, 0, 15, "solve", "memcpy@libc.so.6"), ran(1, 15, 20, "solve"))
    summary = json.loads(Trace().read("summary", "--format=json"))
    assert (summary["tree"][-1]["name"], summary["tree"][-1]["total_ns"]) == ("solve", 20 * MS)
    assert [row["name"] for row in summary["functions"]] == ["memcpy", "solve"]


def test_the_python_api(monkeypatch):
    monkeypatch.syspath_prepend(BUILD / "python")
    load = importlib.import_module("xtrace").load
    tell_of_engine()
    rows = {row.name: row for row in load().rows}
    assert (rows["join"].kind, rows["join"].calls, rows["join"].cpu_ns) == ("sampled", 0, 100 * MS)
    summary = load().summary()
    assert summary.functions[0].sampled and summary.pools[0].charged_to == "engine.collect"
    plain = load(samples=False)
    assert len(plain.rows) == 4 and len(list(plain.events())) == 8 and not plain.summary().pools


def test_the_terminal_browser(terminal):
    tell_of_engine()
    terminal.start()
    terminal.expect(r"30\.000 ms +sampled .* gemm$", r" 1 .* engine.fit$", keys=["+"])


def test_the_page(page):
    tell_of_engine()
    page.view()
    assert "<thread pool-N> for engine.collect" in " ".join(page.text("#digest").split())
    assert "Sampled" in page.texts("#legend > *")
    assert page.picked("4", "ArrowDown") == "join"
    assert page.facts()["CPU"] == "100.0 ms; self 100.0 ms"
    assert "sampled" in page.texts("[aria-selected=true] .cell")
    page.press("2")
    assert page.facts()["Calls"] == "unknown, as it is sampled"
