"""What each reader makes of a trace from record --call-sites."""

import csv
import json
import re
import shutil
from pathlib import Path

import forge
import pytest
from apps import record_app
from forge import CALL, RETURN, event
from harness import ROOT, XTRACE, Trace, record_default, succeed, write, xtrace
from sites import lines_of, marked
from viewers import read_callgrind, read_pprof, viewer

SHOP = """
    import textwrap
    def query(n): return n
    def describe(n):
        return query(n)  # @each
    def main():
        query(0)  # @first
        for n in range(5):
            describe(n)  # @loop
        query(query(1))  # @last
        sorted([1, 2], key=query)  # @sort
        textwrap.indent("a", "", describe)  # @library
    main()  # @main
    """


@pytest.fixture
def line(python):
    record_default(python, SHOP, "--call-sites", "-F", "main")
    return marked("script.py")


def nodes(*options, key="nodes"):
    document = json.loads(Trace().read("graph", "--format=json", *options))
    found = document["nodes"] if key == "nodes" else document["functions"][0][key]
    return sorted((n["depth"], n["name"], n.get("call_line", 0), n["calls"]) for n in found)


def test_replay_names_the_file_unless_the_line_is_in_the_call_shown(line):
    text = Trace().replay()
    assert f"  query(); /* line {line['each']} */" in text
    assert f"  query(); /* script.py:{line['sort']} */" in text
    assert re.search(r"describe\(\) { /\* textwrap.py:\d+ \*/", Trace().replay("--own-code"))
    assert f"query(); /* script.py:{line['each']} */" in Trace().replay("-H", "describe")


def test_graph_keeps_lines_apart(line):
    assert [node for node in nodes("-D", "2") if node[1] == "query"] == [
        (1, "query", line["first"], 1),
        (1, "query", line["last"], 2),
    ]
    assert f" query  from line {line['last']}\n" in Trace().read("graph")


def test_callers_have_the_line_at_which_they_call(line):
    assert nodes("query", "-D", "2", key="callers") == [
        (0, "query", 0, 11),
        (1, "describe", line["each"], 6),
        (1, "list.sort", line["sort"], 2),
        (1, "main", line["first"], 1),
        (1, "main", line["last"], 2),
    ]
    assert nodes("describe", key="callees") == [
        (0, "describe", 0, 6),
        (1, "query", line["each"], 6),
    ]
    assert f" describe  at line {line['each']}\n" in Trace().read("graph", "query")


def test_recursion_is_folded_whatever_its_lines(python):
    source = "def f(n):\n if n:\n  f(n - 1)\n  f(n - 1)\nf(3)"
    record_default(python, source, "--call-sites", "-F", "f")
    assert nodes("--fold-recursion") == [(0, "f", 5, 15), (1, "f", 3, 0), (1, "f", 4, 0)]


def test_report_by_line(line):
    rows = Trace().report("--group-by=line", "--own-code", "--sort=name")["groups"]
    assert [(row["name"], row["caller"], row["calls"]) for row in rows] == [
        ("<outside the project>", "", 1),
        (f"script.py:{line['each']}", "describe", 6),
        (f"script.py:{line['first']}", "main", 1),
        (f"script.py:{line['loop']}", "main", 5),
        (f"script.py:{line['last']}", "main", 2),
        (f"script.py:{line['sort']}", "main", 3),
        (f"script.py:{line['library']}", "main", 1),
        (f"script.py:{line['main']}", "<module:__main__>", 1),
    ]
    assert (rows[1]["file"], rows[1]["line"]) == (str(Path("script.py").absolute()), line["each"])
    sort = Trace().rows()["sorted"]["total_ns"]
    assert rows[5]["total_ns"] == rows[5]["self_ns"] == sort
    text = Trace().read("report", "--group-by=line")
    assert f" script.py:{line['each']} in describe\n" in text and " textwrap.py:" in text
    table = csv.DictReader(Trace().read("report", "--group-by=line", "--format=csv").splitlines())
    assert next(table)["line"] == str(line["main"])


def test_report_by_line_says_how_to_record_lines(python):
    record_default(python, SHOP)
    result = xtrace("report", "--group-by=line")
    assert (result.returncode, result.stdout) == (2, "")
    assert "record it with --call-sites" in result.stderr
    assert "call_line" not in Trace().read("graph", "--format=json")


def test_usage_lists_each_line(python):
    source = "import math\ndef f():\n math.sqrt(1)\n math.sqrt(math.sqrt(1))\nf()"
    record_default(python, source, "--call-sites")
    words = "usage", "--from=__main__", "--to=math"
    (function,) = json.loads(Trace().read(*words, "--format=json"))["functions"]
    found = [(c["name"], c["line"], c["call_line"], c["calls"]) for c in function["callers"]]
    assert found == [("f", 2, 4, 2), ("f", 2, 3, 1)]
    assert re.search(r"2 +from f +\S*script.py:4\n", Trace().read(*words))


def export(format):
    succeed(XTRACE, "export", "--format", format, "-o", "out")
    return "out"


@pytest.mark.parametrize("format, read", [("pprof", read_pprof), ("callgrind", read_callgrind)])
def test_exports_keep_their_totals(line, format, read):
    rows = Trace().rows()
    found = {entry.name: entry for entry in read(export(format))}
    for name in "query", "describe", "main":
        assert (found[name].total, found[name].self) == (
            rows[name]["total_ns"],
            rows[name]["self_ns"],
        )


def test_pprof_lists_the_lines(line):
    words = viewer("pprof"), "-sample_index=calls", "-list=^main$", export("pprof")
    listed = re.findall(r"^ +\S+ +(\d+) +(\d+):", succeed(*words).stdout, re.MULTILINE)
    below = {int(number): int(calls) for calls, number in listed}
    assert [below[line[name]] for name in ("first", "loop", "last", "sort")] == [1, 10, 2, 4]


def test_callgrind_annotates_the_lines(line):
    result = succeed(viewer("callgrind_annotate"), export("callgrind"))
    assert result.stderr == ""
    for name, call in ("loop", r"describe \(5x"), ("last", r"query \(2x"), ("sort", r"sorted \(1x"):
        assert re.search(rf"# @{name}\n.*=> \S+:{call}", result.stdout)


def test_the_page_shows_each_line_s_calls(line, page):
    page.view()
    page.press("/", *"main", "Enter")
    counts = [re.search(r"(\d+)×|$", text)[1] for text in page.texts("#source .calls")]
    assert counts == [None, "1", None, "5", "2", "4", "1"]


def check(*words, python, source):
    command = ["--format=json", *words, "--", python, write("script.py", source)]
    return json.loads(xtrace("check", *command).stdout)


def test_check_points_to_the_line_and_judges_without_it(python):
    check("--update", "plain", python=python, source=SHOP)
    check("--update", "--call-sites", "base", python=python, source=SHOP)
    assert Path("base").read_text() == Path("plain").read_text()
    moved = SHOP.replace("query(query(1))", "query(1)\n        query(1)")
    verdict = check("--exact", "--call-sites", "base", python=python, source=moved)
    assert (verdict["result"], verdict["notes"]) == ("passed", [])

    slower = SHOP.replace("query(0)", "for n in range(9): query(n)")
    (failure,) = check("base", python=python, source=slower)["failures"]
    line = marked("script.py")
    assert (failure["call_file"], failure["call_line"]) == ("script.py", line["first"])
    assert (
        f" at script.py:{line['first']} (9), script.py:{line['last']} (2) and "
        in failure["message"]
    )
    xtrace("record", "--", python, "script.py")
    (plain,) = json.loads(xtrace("check", "--format=json", "base").stdout)["failures"]
    assert {**failure, "message": ""}.items() > {**plain, "message": ""}.items()


def test_a_budget_points_to_the_project_s_line(line):
    result = xtrace("check", "--forbid=str.splitlines", "--format=json")
    (failure,) = json.loads(result.stdout)["failures"]
    assert (failure["call_file"], failure["call_line"]) == ("script.py", line["library"])


def test_damaged_sites_and_hostile_files_stay_harmless():
    site, has_sites, file = 31, 33, "/work/a\x1b[2J\n.py"
    records = [forge.record(forge.FUNCTION, [1, 0, 1], ["__main__", "f", file])]
    fields = [[2, 1, 1, 7], [3, 1, 99, 7], [4, 4, 4, 7, 4], [5, 1, 1, 0, 2**40], [2**40, 1, 1, 7]]
    records += [forge.record(site, numbers) for numbers in fields]
    events = [word for id_ in range(2, 6) for word in (event(CALL, id_, 9), event(RETURN, 0, 9))]
    files = {"events": forge.chunk(events), "1.log": forge.log(*records)}
    forge.write_trace(files | {"header": forge.header(forge.record(has_sites))})
    assert lines_of(Trace(), "f") == [7, None, None]
    for words in ["replay"], ["graph"], ["report", "--group-by=line"]:
        assert "a\\x1b[2J\\n.py:7" in Trace().read(*words)


def test_stored_sample_with_call_sites_opens_whole():
    shutil.copytree(ROOT / "tests/samples/format-1-sites", "xtrace.data")
    trace = Trace()
    assert trace.gaps() == []
    found = {name: lines_of(trace, name) for name in ("numbers", "abs", "bounce", "leaf")}
    assert found == {"numbers": [5, 5], "abs": [6], "bounce": [7], "leaf": [3, 4]}


@pytest.mark.parametrize(
    "app, python, query",
    [
        ("django", "wheels", "ManyToOneDescriptor.__get__"),
        ("fastapi", "wheels-3.14", "AsyncSession.get"),
    ],
    indirect=["python"],
)
def test_the_line_of_a_web_app_s_n_plus_one(app, python, query):
    record_app(app, python, "--call-sites", "-F", "shop.views.list_orders", requests=8)
    views = ROOT / "tests/apps" / app / "shop/views.py"
    (line,) = [n for n, text in enumerate(views.read_text().splitlines(), 1) if "# The N+1" in text]
    found = [node[2:] for node in nodes("--own-code") if node[1].endswith(query)]
    assert found == [(line, 40)]
    rows = Trace().report("--group-by=line", "--own-code")["groups"]
    assert {row["name"]: row["calls"] for row in rows}[f"shop/views.py:{line}"] >= 40
