"""graph --min-share, and graph's defaults on a terminal."""

import json

import pytest
from harness import Trace, xtrace
from stories import MS, call, tell
from terminals import screen, width_of

US = 1000


@pytest.fixture
def shop():
    """100 ms, of which 500 quick queries take half."""
    page = call(
        "page", 9 * MS, *[call("query", 100 * US)] * 500, call("log", MS // 2, call("fmt", MS // 2))
    )
    tell([call("main", 39 * MS, page)], [call("timer", MS)])


def graph(*options):
    return json.loads(Trace().read("graph", "--format=json", *options))


def check_sums(nodes):
    for position, node in enumerate(nodes):
        inside = sum(child["total_ns"] for child in nodes if child["parent"] == position)
        assert node["total_ns"] == node["self_ns"] + inside + node["pruned_ns"]


def test_many_quick_calls_stay_and_the_rest_is_accounted_for(shop):
    assert "query" not in Trace().read("graph", "-t", "1ms")
    document = graph("--min-share=2")
    nodes = document["nodes"]
    assert [(n["name"], n["calls"], n["pruned_ns"], n["pruned_paths"]) for n in nodes] == [
        ("main", 1, 0, 0),
        ("page", 1, MS, 2),
        ("query", 500, 0, 0),
    ]
    check_sums(nodes)
    assert (document["total_ns"], document["pruned_ns"]) == (100 * MS, MS)
    text = Trace().read("graph", "--min-share=2%")
    assert "3 call paths below 2% of 100.000 ms" in text and "1.000 ms in outermost" in text


def test_a_path_with_exactly_the_share_stays(shop):
    names = {node["name"] for node in graph("--min-share=1")["nodes"]}
    assert names == {"main", "page", "query", "log", "timer"}
    assert graph("--min-share=0") == graph()
    assert graph("--min-share=100")["nodes"] == []


def test_the_share_is_of_the_function_that_is_asked_for(shop):
    (log,) = graph("--min-share=50", "log")["functions"]
    assert [node["name"] for node in log["callees"]] == ["log", "fmt"]
    assert [node["name"] for node in log["callers"]] == ["log", "page", "main"]
    (page,) = graph("--min-share=50", "page")["functions"]
    assert [node["name"] for node in page["callees"]] == ["page", "query"]
    check_sums(page["callees"])


def test_a_folded_cycle_is_still_told_of():
    tell([call("a", MS, call("b", MS, call("a", MS)))])
    assert "back to a" in Trace().read("graph", "--fold-recursion", "--min-share=10")


@pytest.mark.parametrize("share", ["-1", "101", "much", "1ms", "nan", "%"])
def test_a_bad_share_is_named(shop, share):
    result = xtrace("graph", f"--min-share={share}")
    assert result.returncode == 2 and f"such as 0.5, not '{share}'" in result.stderr


def test_a_terminal_gets_a_readable_tree_and_a_pipe_all():
    inner = call("query", 50 * MS)
    for level in range(60):
        inner = call(f"layer{level}", US, inner, call("helper", US))
    tell([call("main", MS, inner, *[call(f"small{i}", (i + 2) * US) for i in range(400)])])
    lines = screen("graph", columns=80)
    assert 62 < len(lines) < 130 and max(map(width_of, lines)) <= 80
    assert any(line.endswith("│ query") for line in lines)
    assert "--min-share 0 shows all" in " ".join(lines).replace(" # ", " ")
    for whole in (Trace().read("graph"), "\n".join(screen("graph", "--min-share=0"))):
        assert whole.count("small") == 400 and "PRUNED" not in whole
    assert len(json.loads("".join(screen("graph", "--format=json")))["nodes"]) == 522


def test_a_small_tree_is_the_same_on_a_terminal(shop):
    assert screen("graph", LC_ALL="C") == xtrace("graph", env={"LC_ALL": "C"}).stdout.splitlines()
