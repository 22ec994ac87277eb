"""xtrace graph, and the progress line of long commands."""

import collections
import json
import os
import random
import re
import subprocess
import time

import pytest
from forge import CALL, RETURN, event, function, write_trace
from forged_calls import nest, write_events
from harness import XTRACE, Trace, on_pythons, record_default, record_python, succeed, xtrace

PROGRAM = """
    def a(n):
        if n: b(n)
        else: leaf()
    def b(n): c(n)
    def c(n): a(n - 1)
    def leaf(): pass
    def numbers(): yield 1; yield 2
    def main():
        a(2); leaf(); leaf()
        for _ in numbers(): (lambda: 1)()
        (lambda: 2)()
    import gc; gc.disable(); main()
    """


def graph(*words):
    return json.loads(Trace().read("graph", "--format=json", *words))


def by_path(nodes):
    """Also checks what holds for every tree."""
    paths, inside, last = [], collections.Counter(), {}
    for node in nodes:
        parent = node["parent"]
        paths.append(node["name"] if parent is None else f"{paths[parent]} {node['name']}")
        assert node["depth"] == (0 if parent is None else nodes[parent]["depth"] + 1)
        assert node["total_ns"] <= last.get(parent, node["total_ns"])
        last[parent] = node["total_ns"]
        inside[parent] += node["total_ns"]
    for index, node in enumerate(nodes):
        own = node["total_ns"] - inside[index]
        assert own >= 0 and node.get("self_ns", own) == own
    return dict(zip(paths, nodes))


def calls(nodes):
    """A folded leaf's count is negative."""
    return {path: node["calls"] - node.get("folded", 0) for path, node in by_path(nodes).items()}


def check_sums(nodes, *options):
    sums = collections.defaultdict(collections.Counter)
    keys = ("calls", "resumes", "self_ns")
    by_path(nodes)
    for node in nodes:
        sums[node["id"]].update({key: node[key] for key in keys})
    rows = Trace().report(*options)["functions"]
    assert sums == {row["id"]: collections.Counter({key: row[key] for key in keys}) for row in rows}


def test_the_tree_merges_calls_and_agrees_with_the_report(python):
    trace = record_python(python, PROGRAM)
    for options in ([], ["-D", "3"], ["-H", "b", "-N", "leaf"]):
        document = graph(*options)
        assert document["total_ns"] == trace.report(*options)["total_ns"]
        check_sums(document["nodes"], *options)
    assert calls(graph("-F", "main", "-D", "2", "-N", "*lambda*")["nodes"]) == {
        "main": 1,
        "main a": 1,
        "main leaf": 2,
        "main numbers": 1,
    }
    text = trace.read("graph")
    assert re.search(r" 1 +2 .*numbers\n", text)
    assert len(re.findall(r"<lambda> \(.*script.py:1[01]\)\n", text)) == 2


def test_cycles_fold_and_depth_counts_what_is_shown(python):
    record_python(python, PROGRAM)
    nodes = graph("--fold-recursion", "-F", "a")["nodes"]
    assert calls(nodes) == {"a": 3, "a b": 2, "a b c": 2, "a b c a": -2, "a leaf": 1}
    check_sums(nodes, "-F", "a")
    assert calls(graph("--fold-recursion", "-F", "a", "-D", "2")["nodes"]) == {
        "a": 3,
        "a b": 2,
        "a leaf": 1,
    }


def test_callers_and_callees(python):
    rows = record_python(python, PROGRAM).rows()
    (b,) = graph("b", "-H", "<module*")["functions"]
    assert calls(b["callers"]) == {"b": 2, "b a": 2, "b a main": 1, "b a c": 1, "b a c b": 1}
    assert b["callers"][0]["total_ns"] == b["callees"][0]["total_ns"] == rows["b"]["total_ns"]
    assert list(calls(b["callees"]))[-1] == "b c a b c a leaf"

    (leaf,) = graph("-D", "2", "leaf")["functions"]
    assert calls(leaf["callers"]) == {"leaf": 3, "leaf main": 2, "leaf a": 1}
    (leaf,) = graph("leaf", "--fold-recursion", "-F", "a")["functions"]
    assert calls(leaf["callers"]) == {"leaf": 1, "leaf a": 1}
    (b,) = graph("b", "--fold-recursion")["functions"]
    assert b["callers"][0]["total_ns"] == b["callees"][0]["total_ns"] == rows["b"]["total_ns"]
    assert calls(b["callees"]) == {"b": 2, "b c": 2, "b c a": 2, "b c a leaf": 1, "b c a b": -1}


def test_text():
    times = iter(range(1000, 10**6, 1000))
    steps = [1, 2, 1, 0, 0, 3, 0, 0]
    events = [event(CALL if step else RETURN, step, next(times)) for step in steps]
    write_events(events, function(1, "f"), function(2, "g\x1b[2J"), function(3, "h"))
    assert Trace().read("graph", "--fold-recursion").split("\n") == [
        "      TOTAL TOTAL%        SELF      CALLS  FUNCTION",
        "   7.000 us 100.0%    4.000 us          2  f",
        "   2.000 us  28.6%    2.000 us          1  ├ g\\x1b[2J",
        "                                           │ └ (back to f, 1 time)",
        "   1.000 us  14.3%    1.000 us          1  └ h",
        "",
    ]
    assert succeed(XTRACE, "graph", "h", "--srcline", env={"LC_ALL": "C"}).stdout.split("\n") == [
        "      TOTAL TOTAL%                  CALLS  CALLERS",
        "   1.000 us  14.3%                      1  h (app.py)",
        "   1.000 us  14.3%                      1  `-f (app.py)",
        "",
        "      TOTAL TOTAL%        SELF      CALLS  CALLEES",
        "   1.000 us  14.3%    1.000 us          1  h (app.py)",
        "",
    ]


def test_func_is_a_name_or_else_a_pattern():
    names = ["operator[]", "f*", *(f"f{i}" for i in range(30))]
    write_events(nest(range(1, 33)), *(function(i, name) for i, name in enumerate(names, 1)))
    for word, found in [("operator[]", names[:1]), ("f*", ["f*"]), ("f[12]", ["f1", "f2"])]:
        assert [each["name"] for each in graph(word)["functions"]] == found
    assert len(graph("--match=regex", "^f2.")["functions"]) == 10
    result = succeed(XTRACE, "graph", "*")
    assert "32 functions match" in result.stderr and result.stdout.count("CALLERS") == 20
    for words in (["absent"], ["f1", "-N", "f0"], ["f1", "f2"], ["--match=regex", "("]):
        result = xtrace("graph", *words)
        assert (result.returncode, result.stdout) == (2, "")
        assert re.search(
            "no function that was called matches|give one function|not a reg", result.stderr
        )


def test_folding_random_calls_matches_a_plain_way_of_doing_it():
    choices, events, stack = random.Random(1), [], [[]]
    expected = collections.Counter()
    while len(events) < 5000 or len(stack) > 1:
        if len(stack) > 1 and (len(events) >= 5000 or choices.random() < 0.49):
            stack.pop()
            events.append(event(RETURN, 0, len(events) + 1))
            continue
        number = choices.randint(1, 6)
        path = [*stack[-1], f"f{number}"]
        stack.append(path[: path.index(path[-1]) + 1])
        expected[" ".join(stack[-1])] += 1
        if stack[-1] != path:
            expected[" ".join(path)] -= 1
        events.append(event(CALL, number, len(events) + 1))
    write_events(events, *(function(i, f"f{i}") for i in range(1, 7)))
    nodes = graph("--fold-recursion")["nodes"]
    assert calls(nodes) == expected
    check_sums(nodes)


def test_deep_calls_and_a_long_cycle():
    write_events(nest([*range(1, 5001)] * 4), *(function(i, f"f{i}") for i in range(1, 5001)))
    nodes = graph("--fold-recursion")["nodes"]
    assert (len(nodes), nodes[-2]["calls"], nodes[-1]["folded"]) == (5001, 4, 3)
    assert Trace().read("graph").endswith("└ [19999] f5000\n")
    assert len(graph("f5000")["functions"][0]["callers"]) == 256


@on_pythons("system", "3.10")
def test_the_interpreters_frames_fold_away(python):
    record_default(python, PROGRAM, "--interpreter", "-F", "a")
    assert "native" in {node["kind"] for node in graph()["nodes"]}
    document = graph("--fold-interpreter", "-D", "3")
    assert calls(document["nodes"]) == {"a": 1, "a b": 1, "a b c": 1}
    assert document["total_ns"] == Trace().report()["total_ns"]
    folded = succeed(XTRACE, "export", "--format=folded", "--fold-interpreter").stdout
    assert set(re.findall(r"(?:^|;)(\S+) \(", folded, re.M)) <= {"a", "b", "c", "leaf"}


@pytest.mark.parametrize("output", [["-o", "fifo"], []], ids=["elsewhere", "through a pipe"])
def test_progress_appears_on_a_terminal_and_keeps_out_of_the_output(output):
    """The command is held up, past the delay, by a pipe that nobody reads."""
    write_events([event(RETURN if i % 2 else CALL, 1, i + 1) for i in range(70000)])
    os.mkfifo("fifo")
    ours, theirs = os.openpty()
    words = [XTRACE, "export", "--format=perfetto", *output]
    options = {"stdout": subprocess.PIPE, "stderr": theirs, "env": {"TERM": "xterm"}}
    with subprocess.Popen(words, **options) as process:
        with open("fifo", "rb") if output else process.stdout as pipe:
            pipe.read(1)
            time.sleep(0.6)
            pipe.read()
    os.write(theirs, b"$")
    screen = b""
    while not screen.endswith(b"$"):
        screen += os.read(ours, 1000)
    os.close(ours), os.close(theirs)
    line = rb"\rxtrace: reading +\d+% \[#* *\][^\r\n]*\x1b\[K"
    if output:
        assert re.fullmatch(rb"(%b)+\r\x1b\[K\$" % line, screen)
    else:
        assert b" 93%" not in screen and re.fullmatch(rb"((%b)+\r\x1b\[K)?\$" % line, screen)


def test_a_bad_regular_expression_is_named():
    write_trace({})
    result = xtrace("graph", "--match=regex", "(")
    assert result.returncode == 2 and "'(' is not a regular expression" in result.stderr
