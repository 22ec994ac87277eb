"""The filters, when reading and when recording."""

import os
import random

import pytest
from harness import XTRACE, Trace, build, record, record_python, succeed, write, xtrace

SHOP = """
    import time
    def query(): pass
    def load(): query(); query()
    def price(): time.sleep(0.2); query()
    def checkout(): load(); price()
    def main(): load(); checkout()
    main()
    """

WHOLE = "main(load(query query) checkout(load(query query) price(query)))"

BOTH_WAYS = [
    (["-F", "main"], WHOLE),
    (["-F", "load"], "load(query query) load(query query)"),
    (["-F", "load", "-F", "pr*"], "load(query query) load(query query) price(query)"),
    (["-F", "main", "-N", "load"], "main(checkout(price(query)))"),
    (["-F", "query", "-N", "checkout"], "query query"),
    (["-F", "main", "-D", "2"], "main(load checkout)"),
    (["-F", "checkout", "-F", "load", "-D", "2"], "load(query query) checkout(load price)"),
    (["--match", "regex", "-F", "^(price|nothing)$", "-N", "uer"], "price"),
]


@pytest.mark.parametrize("options, tree", BOTH_WAYS, ids=str)
def test_filters_give_the_same_calls_when_recording_and_reading(python, options, tree):
    assert record_python(python, SHOP).tree(*options) == tree
    assert record_python(python, SHOP, *options).tree() == tree


def test_hide_keeps_callees_and_depth_counts_what_is_shown(python):
    trace = record_python(python, SHOP)
    assert (
        trace.tree("-F", "main", "-H", "load")
        == "main(query query checkout(query query price(query)))"
    )
    assert trace.tree("-F", "main", "-H", "main", "-H", "checkout", "-D", "1") == "load load price"


def calls_of(events):
    """(name, start, end) for each call."""
    stack, calls = [], []
    for event in events:
        if event["event"] == "enter":
            stack.append(event["time_ns"])
        else:
            calls.append((event["name"], stack.pop(), event["time_ns"]))
    return calls


def test_threshold_when_reading(python):
    trace = record_python(python, "import json, argparse")
    calls = calls_of(trace.events())
    durations = sorted(end - start for _, start, end in calls)
    for limit in (durations[len(durations) // 2], durations[-20], durations[-1] + 1):
        expected = [call for call in calls if call[2] - call[1] >= limit]
        assert calls_of(trace.events("-t", f"{limit}ns")) == expected


def test_threshold_when_recording_keeps_unfinished_calls(python, tmp_path):
    source = """
        import os, time
        def quick(): pass
        def slow(): time.sleep(0.3)
        def leave(): os._exit(0)
        for _ in range(300000): quick()
        slow()
        leave()
        """
    trace = record_python(python, source, "-t", "250ms")
    assert trace.tree("-N", "quick", "-N", "<import>") == "<module:__main__>(slow leave?)?"
    assert all(row["min_ns"] >= 250e6 for name, row in trace.rows().items() if name != "leave")
    assert (tmp_path / "xtrace.data/events").stat().st_size < 20000


def test_time_range_clips_frames_and_splits_the_totals(python):
    trace = record_python(python, SHOP)
    ((_, start, end),) = [call for call in calls_of(trace.events()) if call[0] == "price"]
    cut = start + 100_000_000
    events = trace.events("-r", f"{cut}ns~{cut + 1000}ns")
    assert calls_of(events) == [
        (name, cut, cut + 1000) for name in ("price", "checkout", "main", "<module:__main__>")
    ]
    assert all(event["clipped"] for event in events)

    before, after = ["-r", f"~{cut}ns"], ["-r", f"{cut}ns~"]
    assert trace.calls(*before) + trace.calls(*after) == trace.calls()
    totals = [trace.report(*part)["total_ns"] for part in (before, after, [])]
    assert totals[0] + totals[1] == totals[2]
    assert trace.events("-r", "1h~") == []


def test_import_frames_fold_into_one(python):
    write("outer.py", "import inner")
    write("inner.py", "")
    source = "def main(): import outer\nmain()"
    options = ["-F", "main", "-N", "*.find_spec", "-D", "4"]
    folded = "main(<import>(<module:outer>(<import>)))"
    assert record_python(python, source, *options).tree() == folded
    trace = record_python(python, source)
    assert trace.tree(*options) == folded
    assert trace.tree("-F", "main", "-N", "<import>") == "main"
    everything = trace.calls("--all-frames")
    assert everything["importlib._bootstrap._find_and_load"] == 2
    assert "<import>" not in everything


def test_own_code_is_the_project_and_its_direct_calls(python):
    succeed("git", "init", "-q", "project")
    write("project/src/shop.py", "import vendored\ndef pay(): vendored.outer(fee)\ndef fee(): pass")
    write(
        "project/env/lib/python3.0/site-packages/vendored.py",
        "def outer(back): inner(back)\ndef inner(back): back()",
    )
    write("elsewhere/run.py", "import shop\ndef main(): shop.pay()\nmain()")
    words = [
        "--no-libcall",
        "-d",
        "../../xtrace.data",
        f"--python={python}",
        "../../elsewhere/run.py",
    ]
    place = {"cwd": "project/src", "env": {"PYTHONPATH": ".:../env/lib/python3.0/site-packages"}}
    shown = ["--own-code", "-F", "main"]
    assert record(*words, **place).tree(*shown) == "main(shop.pay(vendored.outer(shop.fee)))"
    assert record("--project=../../elsewhere", *words, **place).tree(*shown) == "main(shop.pay)"


def test_own_code_sees_through_dots_and_links(python):
    write("project/shop.py", "def pay(): fee()\ndef fee(): pass")
    write("vendor/tax.py", "def due(): rate()\ndef rate(): pass")
    os.symlink("project", "link")
    source = "import shop, tax\ndef main(): shop.pay(); tax.due()\nmain()"
    env = {"PYTHONPATH": "link"}
    prelude = "import os, sys; sys.path.append(os.getcwd() + '/project/../vendor')\n"
    trace = record_python(python, prelude + source, "--project=project", env=env)
    assert trace.tree("--own-code", "-F", "main") == "main(shop.pay(shop.fee) tax.due)"
    live = succeed(
        XTRACE, "--own-code", "-F", "tax.due", f"--python={python}", "script.py", env=env
    )
    assert "tax.due" in live.stdout


def test_what_matches_nothing_gets_a_warning(python):
    record_python(python, SHOP.replace("0.2", "0"))
    result = xtrace("report", "-F", "mian", "-N", "load", "--tid", "1", "--pid", "1")
    assert result.returncode == 0
    assert result.stderr.count("xtrace:") == 3
    assert "no function matches 'mian'" in result.stderr


def random_program(seed):
    """C functions that call later ones, and the tree that a call of the first makes."""
    chooser = random.Random(seed)
    callees = [chooser.choices(range(n + 1, 12), k=chooser.randint(1, 3)) for n in range(11)] + [[]]
    functions = [
        f"void f{n}(void) {{ {''.join(f'f{c}();' for c in callees[n])} }}" for n in range(12)
    ]

    def tree(n):
        return f"f{n}({' '.join(map(tree, callees[n]))})" if callees[n] else f"f{n}"

    return "\n".join([*reversed(functions), "int main(void) { f0(); }"]), f"main({tree(0)})"


@pytest.mark.parametrize("seed", range(12))
def test_random_native_program_under_random_filters(seed):
    source, tree = random_program(seed)
    program = build("app.c", source, "-pg" if seed % 2 else "-finstrument-functions")
    chooser = random.Random(seed)
    options = ["-F", f"f[0-{chooser.randrange(9)}]", "-N", f"f{chooser.randrange(1, 12)}"]
    options += ["-D", chooser.randint(1, 4)]
    whole = record(program)
    assert whole.tree() == tree
    read = whole.trees(*options)
    assert xtrace("record", *options, program).returncode == 0
    assert Trace().trees() == read
