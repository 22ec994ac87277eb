"""xtrace diff."""

import json
import re

import forge
import pytest
from forge import CALL, RETURN
from harness import XTRACE, record_python, succeed, write, xtrace

NAMES = ["main", "load", "save", "query", "old", "new"]


def make(directory, tree):
    """A trace of nested (name, microseconds of its own, callees...)."""
    events, now = [], 1

    def add(name, own, *callees):
        nonlocal now
        events.append(forge.event(CALL, NAMES.index(name) + 1, now))
        now += own * 1000
        for callee in callees:
            add(*callee)
        events.append(forge.event(RETURN, 0, now))

    add(*tree)
    names = [forge.function(number, name) for number, name in enumerate(NAMES, 1)]
    log = forge.log(*names, forge.record(forge.EXIT, [1]))
    forge.write_trace({"events": forge.chunk(events), "1.log": log}, directory)


@pytest.fixture
def traces():
    query = ("query", 1)
    make("a", ("main", 1, ("load", 9000, *[query] * 30), ("save", 1000, query), ("old", 1)))
    make("b", ("main", 1, ("load", 2000, *[query] * 30), ("save", 4000, *[query] * 9), ("new", 1)))


def diff(*words):
    return json.loads(succeed(XTRACE, "diff", "--format=json", *words).stdout)


def summary(rows, measure="calls"):
    return [(row["function"], row["status"], row[measure]["change"]) for row in rows]


def test_functions_and_edges_come_largest_first(traces):
    result = diff("a", "b")
    assert summary(result["functions"]) == [
        ("query", "changed", 8),
        ("new", "appeared", 1),
        ("old", "vanished", -1),
        ("load", "changed", 0),
        ("main", "changed", 0),
        ("save", "changed", 0),
    ]
    assert result["edges"][0] == {
        **{"status": "changed", "function": "query", "file": None, "line": None},
        **{"caller": "save", "caller_file": None, "caller_line": None},
        "calls": {"before": 1, "after": 9, "change": 8},
        "total_ns": {"before": 1000, "after": 9000, "change": 8000},
        "net_total_ns": {"before": 1000, "after": 9000, "change": 8000},
        "path": ["main", "save", "query"],
    }
    assert ("load", "query") not in [(row["caller"], row["function"]) for row in result["edges"]]


def test_the_path_is_the_one_that_changed_and_not_the_busiest():
    def tree(saves):
        load, save = (
            ("load", 1, ("old", 1, *[("query", 1)] * 30)),
            ("old", 1, *[("query", 1)] * saves),
        )
        return ("main", 1, load, ("save", 1, save))

    make("a", tree(1))
    make("b", tree(5))
    for words in ("ab", "ba"):
        assert diff(*words)["functions"][0]["path"] == ["main", "save", "old", "query"]


def test_a_slowdown_is_positive_with_or_without_colour(traces):
    by_self = diff("a", "b", "--sort=self", "--top=2")["functions"]
    assert summary(by_self, "self_ns") == [("load", "changed", -7e6), ("save", "changed", 3e6)]
    assert diff("b", "a", "--sort=total")["functions"][0]["total_ns"]["change"] == 7e6
    plain = succeed(XTRACE, "diff", "a", "b").stdout
    coloured = succeed(XTRACE, "diff", "a", "b", "--color=always").stdout
    assert re.search(r"\+3\.008 ms +\+3\.000 ms  save\n", plain)
    assert re.search(r"\033\[31m +\+3\.008 ms", coloured)
    assert re.sub(r"\033\[\d+m", "", coloured) == plain


def test_small_changes_of_time_are_overlooked(traces):
    rows = diff("a", "b", "--time-tolerance=5ms")["functions"]
    assert [row["function"] for row in rows] == ["query", "new", "old", "load"]
    assert succeed(XTRACE, "diff", "a", "a").stdout == "no differences\n"


def test_recursion_adds_to_a_total_once():
    make("a", ("main", 1))
    make("b", ("main", 1, ("load", 1, ("load", 1, ("load", 1, ("load", 1))))))
    result = diff("a", "b")
    assert result["functions"][0]["total_ns"]["after"] == 4000
    assert result["edges"][0]["total_ns"]["after"] == 3000


def test_filters_apply_to_both_sides(traces):
    assert summary(diff("a", "-d", "b", "-F", "save", "-H", "save")["functions"]) == [
        ("query", "changed", 8)
    ]


def test_markdown(traces):
    lines = succeed(XTRACE, "diff", "a", "b", "--format=markdown", "--top=1").stdout.split("\n")
    assert lines[:7] == [
        "### xtrace diff: `a` → `b`",
        "",
        "| Calls change | Before | After | Total change | Self change | Function | Path |",
        "|--:|--:|--:|--:|--:|---|---|",
        "| +8 | 31 | 39 | +8.000 us | +8.000 us | `query` | `main` → `save` → `query` |",
        "",
        "... and 5 more; --top shows them",
    ]


def test_baselines_and_traces_in_any_order(python):
    source = "import json\ndef f(): json.dumps(1)\ndef main():\n for _ in range({}): f()\nmain()"
    for name, count in (("one", 1), ("seven", 7)):
        record_python(python, source.format(count))
        succeed(XTRACE, "check", "--update", name)
    for words, sign in ((["one", "seven"], 1), (["one"], 1), (["xtrace.data", "one"], -1)):
        rows = diff(*words)["functions"]
        assert sorted(summary(rows)) == [
            (name, "changed", 6 * sign) for name in ("f", "json.dumps")
        ]
        assert {row["total_ns"] for row in rows} == {None}
        paths = {row["function"]: row["path"] for row in rows}
        assert paths["json.dumps"] == ["<module:__main__>", "main", "f", "json.dumps"]

    def changed(*words):
        return {row["function"] for row in diff("xtrace.data.old", *words)["functions"]}

    assert "json.encoder.JSONEncoder.encode" in changed() - changed("--own-code")
    result = succeed(XTRACE, "diff", "one", "-N", "f")
    assert "one has --no-libcall, and xtrace.data has --no-libcall --notrace=f" in result.stderr


def test_a_loss_is_told_of(traces):
    forge.path_of("1.log", "a").write_bytes(b"")
    result = succeed(XTRACE, "diff", "a", "b", "--format=json")
    assert "incomplete" in result.stderr and not json.loads(result.stdout)["complete"]
    for sides in (["a", "b"], ["b", "a"]):
        result = succeed(XTRACE, "diff", *sides, "--format=markdown")
        note = "a is incomplete, so its figures may be too low"
        assert note in result.stderr and "b is incomplete" not in result.stderr
        assert re.findall("Note: `(.*)`", result.stdout) == [note]


def test_markdown_says_that_the_options_differ():
    write("one", "xtrace baseline 1\noptions --no-libcall\n-> f 1\n")
    write("two", "xtrace baseline 1\n-> f 1\n")
    page = succeed(XTRACE, "diff", "one", "two", "--format=markdown").stdout
    assert "one has --no-libcall, and two has none`\n\nNo differences.\n" in page


@pytest.mark.parametrize(
    "words, message",
    [
        ([], "give BEFORE and AFTER"),
        (["a", "b", "a"], "give BEFORE and AFTER"),
        (["a", "absent"], "cannot read absent: No such file"),
        (["a", "empty"], "there is no trace in empty"),
        (["notes", "b"], "notes:1: this is not a baseline"),
        (["a", "b", "--time-tolerance=5"], "'5' is not a tolerance, such as 10%"),
        (["a", "b", "--during=x"], "no region named 'x'"),
    ],
    ids=str,
)
def test_bad_usage(traces, words, message):
    write("notes", "hello"), write("empty/notes", "hello")
    result = xtrace("diff", *words)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
