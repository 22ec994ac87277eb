"""Bytes in the exports, the page, the summary and the gate, from forged traces."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import forge
import pytest
from forged_heap import KB, MB, RESIDENT, STEP, call, free, new, tell, tell_of_job
from harness import XTRACE, Trace, succeed, xtrace
from pages import chromium, page  # noqa: F401
from viewers import SVG, perfetto_rows, viewer

READINGS = [forge.record(RESIDENT, [1, at * STEP, size * MB]) for at, size in ((2, 5), (9, 30))]

# In microseconds and megabytes. Both end with the process.
HEAP_CURVE = [(2, 8), (4, 10), (5, 8), (11, 14), (12, 8), (13, 2), (15, 4), (16, 0)]
RESIDENT_CURVE = [(1, 5), (8, 30), (16, 0)]


def export(name, *options):
    succeed(XTRACE, "export", "-o", name, *options)
    return Path(name)


def test_folded_stacks_and_the_picture_in_bytes():
    tell_of_job()
    text = re.sub(r" \(.*?\)", "", export("heap.folded", "--at-peak").read_text())
    assert text.splitlines()[0] == "[Sizes are of the blocks live at the peak] 0"
    assert text.splitlines()[2:] == [f"main;load {8 * MB}", f"main;sort {6 * MB}"]

    boxes = ElementTree.parse(export("heap.svg", "--weight=retained")).findall(f"{SVG}svg")
    assert [int(box.get("data-total-bytes")) for box in boxes] == [4 * MB, 4 * MB, 2 * MB]
    assert "2.0 MB (50.00%)" in boxes[2].findtext(f"{SVG}title")


@pytest.mark.parametrize(
    "words, said",
    [
        ("export -o a.dot --at-peak", "are for the formats pprof, folded and flamegraph"),
        ("export -o a.pprof --weight=retained", "has no memory in it"),
        ("view --no-open --at-peak", "has no memory in it"),
        ("view --no-open --at-peak xtrace.data xtrace.data", "are for one"),
    ],
)
def test_a_weight_that_cannot_be_had(words, said):
    tell_of_job(step=0)
    result = xtrace(*words.split())
    assert result.returncode == 2 and said in result.stderr
    assert [path.name for path in Path().iterdir()] == ["xtrace.data"]


def test_pprof_has_every_weight():
    def top(*options):
        text = succeed(viewer("pprof"), "-top", "-unit=B", *options, "heap.pprof").stdout
        rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+%  (.*)", text, re.M)
        return {name: (int(flat) // MB, int(total) // MB) for flat, total, name in rows}

    tell_of_job()
    export("heap.pprof", "--at-peak")
    assert top() == {"main": (0, 14), "load": (8, 8), "sort": (6, 6)}
    assert top("-sample_index=inuse_space") == {"main": (2, 4), "load": (2, 2)}
    assert top("-sample_index=alloc_space")["load"] == (8, 10)
    export("heap.pprof")
    assert "Type: wall" in succeed(viewer("pprof"), "-top", "heap.pprof").stdout


def test_chrome_has_counters():
    tell_of_job(header=READINGS)
    events = json.loads(export("trace.json").read_text())["traceEvents"]
    for name, curve in ("Heap", HEAP_CURVE), ("Resident", RESIDENT_CURVE):
        points = [event for event in events if event["ph"] == "C" and event["name"] == name]
        assert [(point["ts"], point["args"]["bytes"] / MB) for point in points] == curve


def test_perfetto_has_counters():
    tell_of_job(header=READINGS)
    query = """select json_array(name, unit, pid, ts, value) from counter
               join (select t.*, pid from process_counter_track t join process using (upid)) t
               on track_id = t.id order by name, ts"""
    rows = perfetto_rows(export("trace.pftrace"), query)
    assert [(row[3] / STEP, row[4] / MB) for row in rows] == HEAP_CURVE + RESIDENT_CURVE
    assert {tuple(row[:3]) for row in rows} == {
        (name, "bytes", forge.PID) for name in ("Heap", "Resident")
    }


def test_a_thinned_curve_keeps_its_spike():
    steps = [step for n in range(1, 9000) for step in (new(n, MB + (n == 777)), free(n, 2 * MB))]
    tell([call("main", *steps)])
    events = json.loads(export("trace.json").read_text())["traceEvents"]
    sizes = [event["args"]["bytes"] for event in events if event["ph"] == "C"]
    assert len(sizes) <= 6000 and set(sizes) == {0, MB, MB + 1}


def test_the_page(page):  # noqa: F811
    tell_of_job(header=READINGS)
    page.view()
    assert "peak 14.0 MB" in page.text("#notices")
    x, y = page.point_of(0.0115, 0)
    page.mouse("Moved", x, y - 20)
    facts = page.facts("#tooltip dl")
    assert (facts["Heap"], facts["Resident"]) == ("14.0 MB", "30.0 MB")
    assert page.colour_at(x, y - 20)[0] == pytest.approx(217, abs=5)

    assert page.picked("2", "m", "ArrowDown", "ArrowDown") == "load"
    assert (page.facts()["Total"], page.facts()["Self"]) == ("10.0 MB (55.6%)", "8.0 MB (44.4%)")
    assert page.picked("Escape", "m", "m", "3", "ArrowDown", "ArrowRight") == "sort"
    assert page.facts()["Self"] == "6.0 MB (42.9%)"
    page.press("4")
    assert "10.0 MB\n8.0 MB\n2.0 MB\n8.0 MB" in page.text(".rows")

    page.view("--weight=retained")
    assert page.picked("ArrowDown") == "main" and page.facts()["Total"] == "4.0 MB (100.0%)"


def serve(each, *, before=(), after=(), **options):
    """The findings of 100 requests. `each` gives the steps of one, from its number."""
    requests = [call("handle", call("view", *each(n))) for n in range(1, 101)]
    tell([call("main", *before, *requests, *after)], **options)
    summary = json.loads(Trace().read("summary", "--format=json"))
    return [finding for finding in summary["findings"] if finding["kind"] == "leak"]


def leak(n):
    return [call("library.copy", new(n, 20 * KB))]


def test_the_summary_names_a_leak():
    (finding,) = serve(leak, before=[call("setup", new(999, 50 * MB))])
    assert (finding["name"], finding["cause"]) == ("view", "library.copy")
    assert (finding["retained_bytes"], finding["count"]) == (2 * MB, 100)
    assert "2.0 MB" in succeed(XTRACE, *finding["command"].split()[1:]).stdout

    text = " ".join(Trace().read("summary").split())
    assert "Leak: view leaves 2.0 MB behind in 100 calls (20.0 kB each), mostly from" in text
    assert "it may be garbage, unless the program ends with gc.collect()" in text
    assert re.search(r"HOLDER 50.0 MB 50.0 MB 50.0 MB setup .*2.0 MB view", text)


def loop(each):
    """The names of the leaks in one call, whose 100 turns each have the steps from `each`."""
    tell([call("main", *[step for n in range(1, 101) for step in each(n)])])
    summary = json.loads(Trace().read("summary", "--format=json"))
    return [finding["name"] for finding in summary["findings"] if finding["kind"] == "leak"]


def test_a_leak_may_be_in_a_loop_that_never_returns():
    work = call("work")
    assert loop(lambda n: [new(n, 20 * KB), work]) == ["main"]
    assert loop(lambda n: [new(n, 20 * KB), work, *[free(n - 50, MB)] * (n > 50)]) == []
    assert loop(lambda n: [*[new(n, 20 * KB)] * (n <= 60), work]) == []

    # A table that is built without calls, and a script that keeps a few large results.
    assert loop(lambda n: [new(n, 20 * KB), *[work] * (n == 100)]) == []
    assert loop(lambda n: [new(n, MB if n % 10 == 1 else KB), work]) == []


def test_a_holder_may_come_after_the_peak():
    tell([call("main", call("spike", new(1, 9 * MB), free(1, 9 * MB)), call("keep", new(2, MB)))])
    holders = json.loads(Trace().read("summary", "--format=json"))["holders"]
    assert [(one["name"], one["retained_bytes"]) for one in holders] == [("spike", 0), ("keep", MB)]


def test_a_leak_may_be_one_block_that_grows():
    def grow(most):
        return serve(lambda n: [free(n, MB), new(n + 1, min(n, most) * 5 * KB)])

    assert [finding["retained_bytes"] for finding in grow(100)] == [500 * KB]
    assert grow(60) == []


def test_a_leak_is_found_beside_a_cache():
    def each(n):
        return [*leak(n), new(n + 200, MB), *[free(n + 190, MB)] * (n > 10)]

    assert [finding["retained_bytes"] for finding in serve(each)] == [2 * MB]


@pytest.mark.parametrize(
    "each, options",
    [
        pytest.param(lambda n: leak(n) * (n <= 50), {}, id="a cache that fills up"),
        pytest.param(lambda n: leak(n) + [free(n - 85, MB)] * (n > 85), {}, id="one that evicts"),
        pytest.param(lambda n: leak(n) * (n > 95), {}, id="a late result"),
        pytest.param(lambda n: [new(n, KB)], {}, id="little"),
        pytest.param(leak, {"after": [call("compute")] * 900}, id="data for later"),
        pytest.param(leak, {"after": [free(n, MB) for n in range(101)]}, id="freed in the end"),
        pytest.param(leak, {"lose": 9}, id="lost events"),
        pytest.param(
            lambda n: [call("importlib._bootstrap._find_and_load", *leak(n))], {}, id="imports"
        ),
    ],
)
def test_what_is_no_leak(each, options):
    assert serve(each, **options) == []


def check(*rules, options=()):
    return xtrace("check", *[f"--budget={rule}" for rule in rules], *options)


@pytest.mark.parametrize(
    "rule, said",
    [
        ("load 10MB", None),
        ("load at most 9.9 MB allocated", "allocates too much; 'load' has 10.0 MB, and the budget"),
        ("load 9999999 bytes", "has 10000000 bytes, and the budget is 9999999 bytes"),
        ("load 2MB retained", None),
        ("load 0B retained", "retains too much; 'load' has 2.0 MB, and the budget is 0 B"),
        ("* 18MB", None),
        ("[ls]o* 15MiB", "load allocates too much; '[ls]o*' has 16.0 MB"),
        ("parse 2MB under load", None),
        ("* 7MB under [ls]o*", "has 10.0 MB in one call of load"),
        ("lode 1MB", None),
    ],
)
def test_a_budget_of_bytes(rule, said):
    tell_of_job()
    result = check(rule, "load 1")
    assert result.returncode == bool(said), result.stdout + result.stderr
    assert (said or "passed") in result.stdout
    assert ("no function matches" in result.stdout + result.stderr) == rule.startswith("lode")


def test_a_budget_is_on_each_call_of_its_scope():
    tell([call("main", *[call("f", new(n, n * MB), call("g", new(n + 9, MB))) for n in (1, 3, 2)])])
    (failure,) = json.loads(check("f 3MB under f", options=["--format=json"]).stdout)["failures"]
    assert (failure["rule"], failure["after"], failure["limit"]) == ("bytes", 4 * MB, 3 * MB)
    assert check("f 3MB under f", options=["-N", "g"]).returncode == 0


def test_a_budget_says_what_the_trace_lacks():
    tell_of_job(step=0)
    result = check("load 1MB")
    assert result.returncode == 2 and "xtrace.data has no memory in it" in result.stderr
    tell_of_job(step=4096)
    result = check("load 1GB")
    assert result.returncode == 0 and "sizes are estimates" in result.stdout + result.stderr
    assert "may miss" not in result.stderr
    assert "a budget may miss them" in check("parse 1MB", options=["-t", "5us"]).stderr
    tell_of_job(lose=0)
    assert "the trace in xtrace.data is incomplete" in check("load 1GB").stderr
    for rule in "load 10k", "load 1 5MB":
        assert "or a size such as 10MB" in check(rule).stderr
