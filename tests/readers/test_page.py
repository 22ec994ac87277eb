"""xtrace view: the file that it writes, and what is in it. test_page_browser.py uses the page."""

import base64
import collections
import itertools
import os
import random
import re
import zlib
from pathlib import Path

import pytest
from harness import KEEP, XTRACE, Trace, build, record, record_python, succeed, write, xtrace
from lanes import GREENLETS, TASKS, groups_of
from stories import MS, call, page_size, tell, tell_of_shop

TABLE = re.compile(r'<div hidden data-table="(\w+)" data-rows="\d+">(.*?)</div>', re.DOTALL)
COLUMN = re.compile(r'data-column="(\w+)" data-type="(\w+)">([^<]*)')


@pytest.fixture(autouse=True)
def no_browser(monkeypatch):
    for name in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)


def decode(kind, text):
    data = zlib.decompress(base64.b64decode(text))
    if kind == "texts":
        return data.decode().split("\0")[:-1]
    numbers = re.findall(rb"[\x80-\xff]*[\0-\x7f]", data)
    return [sum((byte & 127) << 7 * i for i, byte in enumerate(n)) for n in numbers]


def view(*options):
    """The page's tables, each as a list of rows."""
    succeed(XTRACE, "view", *options)
    tables = {}
    for name, markup in TABLE.findall(Path("xtrace.html").read_text()):
        columns = {column: decode(kind, text) for column, kind, text in COLUMN.findall(markup)}
        tables[name] = [dict(zip(columns, row)) for row in zip(*columns.values())]
    return tables


def paths_of(page, table):
    paths = [()]
    for node in page[table][1:]:
        paths.append((*paths[node["parent"]], page["functions"][node["function"]]["name"]))
    return dict(zip(paths, page[table]))


def levels_of(page, track=0):
    """The slices of each level, with their start and end."""
    slices, levels = iter(page["slices"]), []
    for level in page["levels"]:
        rows, now = list(itertools.islice(slices, level["slices"])), 0
        for row in rows:
            row["start"] = now + row["gap"]
            row["end"] = now = row["start"] + row["length"]
        levels += [rows] if level["track"] == track else []
    return levels


def sources_of(page):
    return {page["functions"][row["function"]]["name"]: row["text"] for row in page["sources"]}


def test_figures_are_those_of_the_report(python):
    source = """
        import json, threading
        def down(n): return n and down(n - 1)
        def numbers(): yield from range(5)
        thread = threading.Thread(target=down, args=[9])
        thread.start(), thread.join(), json.dumps(list(numbers()), indent=1)
        """
    trace = record(f"--python={python}", write("script.py", source))
    for filters in ([], ["-F", "down", "-D", "4"], ["--own-code", "-H", "numbers"]):
        page, report = view(*filters), trace.report("--times=net", *filters)
        keys = ["name", "kind", "line", "calls", "resumes", "total", "self", "median", "max"]
        assert sorted([row[key] for key in keys] for row in page["functions"][:-1]) == sorted(
            [row.get(key, row.get(f"{key}_ns")) for key in keys] for row in report["functions"]
        )
        outermost = [levels_of(page, track)[0] for track in range(len(page["tracks"]))]
        recorded = report["total_ns"] + report["tracer_ns"]
        assert sum(row["length"] for rows in outermost for row in rows) == recorded
        assert page["topDown"][0]["total"] == page["bottomUp"][0]["total"] == report["total_ns"]


@pytest.mark.parametrize("source", [TASKS, GREENLETS], ids=["tasks", "greenlets"])
def test_each_lane_has_a_track(python, source):
    groups = groups_of(record_python(python, source))
    page = view()
    lanes = {name: group for name, group in groups.items() if group["kind"] != "thread"}
    assert len(lanes) >= 2 and sorted(row["name"] for row in page["tracks"][1:]) == sorted(lanes)
    for number, track in enumerate(page["tracks"][1:], 1):
        group, runs = lanes[track["name"]], levels_of(page, number)[0]
        assert all(track[key] == group[key] for key in ("kind", "creator", "file", "line"))
        assert sum(run["length"] for run in runs) == track["running"] == group["total_ns"]
        assert sum(run["gap"] for run in runs[1:]) == group["suspended_ns"]


def test_trees_have_each_path():
    tell_of_shop()
    page = view()
    down, up = paths_of(page, "topDown"), paths_of(page, "bottomUp")
    query = down["main", "load", "query"]
    assert (query["calls"], query["total"], query["self"]) == (2, 40 * MS, 20 * MS)
    assert up["recv",]["total"] == 30 * MS
    assert up["recv", "query", "save", "closing", "main"]["total"] == 10 * MS


def test_merged_slices_keep_every_frame_and_nanosecond():
    chance = random.Random(1)

    def grow(depth):
        inside = [grow(depth - 1) for _ in range(chance.randrange(4) if depth else 0)]
        return call(f"f{chance.randrange(9)}", chance.randrange(1, 5000), *inside)

    tell([call("main", 1, *[grow(5) for _ in range(900)], call("slow", 90 * MS))])
    size = page_size(40_000)
    whole, merged = levels_of(view()), levels_of(page := view(f"--max-size={size}"))
    limit = page["timeline"][0]["mergedBelow"]
    assert limit and os.path.getsize("xtrace.html") <= size
    assert sum(map(len, merged)) < sum(map(len, whole)) / 2
    for before, after, above in zip(whole, merged, [merged[0], *merged]):
        assert sum(row["frames"] for row in after) == len(before)
        assert sum(r["length"] - r["idle"] for r in after) == sum(r["length"] for r in before)
        alone = {(row["start"], row["end"]) for row in after if row["frames"] == 1}
        assert {(r["start"], r["end"]) for r in before if r["length"] >= limit} <= alone
        parents = iter(above)
        parent = next(parents)
        for row in after:
            while parent["end"] < row["end"]:
                parent = next(parents)
            assert parent["start"] <= row["start"]

    # Though paths are left out, those that stay are exact, as is every function.
    kept, all_paths = paths_of(page, "topDown"), paths_of(view(), "topDown")
    assert 100 < len(kept) < len(all_paths)
    for path, node in kept.items():
        assert (node["total"], node["calls"]) == (
            all_paths[path]["total"],
            all_paths[path]["calls"],
        )
    calls = collections.Counter({row["name"]: row["calls"] for row in page["functions"][:-1]})
    assert calls == Trace().calls()


def test_everything_has_a_bound():
    chance = random.Random(2)
    deep = call("leaf", 1)
    for _ in range(3000):
        deep = call("down", 1, deep)
    names = [call(f"{chance.getrandbits(512):x}", 1, f"mark {i}") for i in range(3000)]
    tell([call("main", 5 * MS, deep, *names)], *[[call("worker", i)] for i in range(1, 300)])
    whole = view()
    assert (len(levels_of(whole)), whole["tracks"][0]["levels"]) == (1000, 3002)
    assert (len(whole["tracks"]), len(whole["marks"])) == (300, 3000)

    size = page_size(60_000)
    page = view(f"--max-size={size}")
    assert os.path.getsize("xtrace.html") <= size
    assert (page["timeline"][0]["tracks"], page["timeline"][0]["marks"]) == (300, 3000)
    assert 0 < len(page["tracks"]) < 300 and page["tracks"][-1]["running"] == 299
    assert 0 < len(page["marks"]) < 3000 and int(page["marks"][-1]["text"][5:]) > 2900
    assert len(page["functions"]) < 3000
    for key in ("calls", "self"):
        assert sum(r[key] for r in page["functions"]) == sum(r[key] for r in whole["functions"])


def test_longest_calls_keep_their_values(python):
    source = """
        def f(n): return n
        for n in range(6000): f(n * 1234567891 % 1000003)
        """
    events = record_python(python, source, "-A", "f", "-R", "f").events("-F", "f")
    calls = [
        (end["time_ns"] - start["time_ns"], f"n\t{start['args']['n']}\nReturned\t{end['retval']}\n")
        for start, end in zip(events[::2], events[1::2])
    ]
    page = view(f"--max-size={page_size(30_000)}")
    kept = [(row["length"], row["lines"]) for row in page["values"]]
    assert 0 < len(kept) < page["timeline"][0]["values"] == 6000
    assert kept == sorted(calls, key=lambda pair: -pair[0])[: len(kept)]
    assert "the values of 6000 calls, which --no-values" in xtrace("view").stderr
    assert view("--no-values")["values"] == []


def test_python_source_is_the_definition_alone(python):
    definitions = {
        "decorated": '@same\n# why\n@pick(\n  0)\ndef decorated(a=(\n1)):\n    """\nText\n"""',
        "continued": "def continued():\n    x = '#(' + \\\n'\\''\n# aside\n\n    return x",
        "Box.open": "    def open(self): return 1",
    }
    source = f"""SECRET = 1
def same(f): return f
def pick(n): return same
{definitions["decorated"]}
# SECRET
{definitions["continued"]}
class Box:
    SECRET = 2
{definitions["Box.open"]}
    SECRET = 3
decorated(), continued(), Box().open()
(lambda: 0)()
"""
    record_python(python, source)
    found = sources_of(view("--own-code"))
    assert {name: found[name] for name in definitions} == definitions
    assert found["<lambda>"] == "(lambda: 0)()"
    assert "SECRET" not in str(found)
    assert "the source of 6 functions, which --no-source" in xtrace("view", "--own-code").stderr
    assert view("--no-source")["sources"] == []


def test_native_source_is_the_definition_alone():
    definitions = {
        "ns::Box<int>::Box": "Box(T n) : a{n}, b{n} {\n    EFFECT; }",
        "ns::twice<int>": 'T twice(T n)\n{ // }\n    /* } */ return n + \'}\' + *"\\"}";\n}',
    }
    source = f"""{KEEP}namespace ns {{ template <class T> struct Box {{ T a, b;
{definitions["ns::Box<int>::Box"]}
}}; int SECRET; template <class T>
{definitions["ns::twice<int>"]}
int SECRET2; }}
int main() {{ ns::Box<int> box(1); ns::twice(2); }}
"""
    record(build("app.cc", source.replace("    ", "\t"), "-pg"))
    found = sources_of(view())
    assert {name: found[name] for name in definitions} == definitions
    assert "SECRET" not in str(found)


def test_trace_cannot_bring_other_text_into_the_page():
    private = "def key(): SECRET\n"
    write("private.txt", private)
    write("id_key", private)
    os.symlink("private.txt", "link.py")
    os.mkfifo("pipe.py")
    write("settings.py", "key = 'SECRET'\nclass key(SECRET): pass\ndef other(): SECRET\n")
    write("uses.c", "int key(SECRET);\nint f() { if (key(SECRET)) { } }\n#define key SECRET\n")
    write("good.py", "def key(): pass\n")
    files = ["private.txt", "id_key", "link.py", "pipe.py", "settings.py", "uses.c", "gone.py", "."]
    calls = [
        call(name, 1, file=os.path.abspath(file), line=line)
        for name in ("key", "<module>", "<lambda>", "")
        for file in [*files, "good.py"]
        for line in (1, 2, 3, 4, 2**32 - 1)
    ]
    tell(calls)
    assert [row["text"] for row in view()["sources"]] == ["def key(): pass"]


def test_functions_of_two_traces_match_though_their_lines_move():
    def lambdas(line, time):
        return [call("<lambda>", time, line=line), call("<lambda>", 7, line=line + 5)]

    tell([call("main", 1, *lambdas(10, 100), call("old", 5))], directory="before")
    tell([call("main", 1, call("new", 6), *lambdas(20, 300))], directory="after")
    page = view("before", "after")
    assert sorted((r["name"], r["selfBefore"], r["self"]) for r in page["functions"][:-1]) == [
        ("<lambda>", 7, 7),
        ("<lambda>", 100, 300),
        ("main", 1, 1),
        ("new", 0, 6),
        ("old", 5, 0),
    ]
    main = paths_of(page, "difference")["main",]
    assert (main["totalBefore"], main["total"]) == (113, 314)


@pytest.mark.parametrize(
    "words, complaint",
    [
        (["missing"], "missing"),
        (["missing", "xtrace.data"], "missing"),
        (["a", "b", "c"], "one data directory, or two"),
        (["-o", "no/folder.html"], "cannot write no/folder.html"),
        (["--max-size=1k"], "raise --max-size"),
        (["--during=nothing"], "nothing"),
    ],
)
def test_failure_names_its_cause_and_keeps_the_old_page(words, complaint):
    tell_of_shop()
    write("xtrace.html", "old")
    result = xtrace("view", *words)
    assert result.returncode == 2 and complaint in result.stderr
    assert sorted(os.listdir()) == ["xtrace.data", "xtrace.html"]
    assert Path("xtrace.html").read_text() == "old"


def test_page_goes_to_the_browser():
    tell_of_shop()
    write("mock", '#!/bin/sh\nprintf "%s\\n" "$@" >>opened').chmod(0o755)
    name = "-a $(b) 'c'.html"
    for browser, words in [("./mock", []), ("false:./mock %s new", []), ("./mock", ["--no-open"])]:
        succeed(XTRACE, "view", "-o", name, *words, env={"BROWSER": browser})
    piped = succeed(XTRACE, "view", "-o", "-", env={"BROWSER": "./mock"})
    assert piped.stdout.startswith("<!DOCTYPE html>")
    assert Path("opened").read_text().splitlines() == [os.path.realpath(name)] * 2 + ["new"]
    assert "cannot open xtrace.html" in succeed(XTRACE, "view", env={"BROWSER": "false"}).stderr


def test_desktop_opens_the_page():
    tell_of_shop()
    os.mkfifo("opened")
    write("bin/xdg-open", '#!/bin/sh\necho "$@" >opened').chmod(0o755)
    path = f"{os.getcwd()}/bin:{os.environ['PATH']}"
    succeed(XTRACE, "view", "-o", "first.html", env={"PATH": path})
    succeed(XTRACE, "view", env={"PATH": path, "DISPLAY": "mock"})
    assert Path("opened").read_text() == os.path.realpath("xtrace.html") + "\n"
