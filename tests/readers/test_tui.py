"""xtrace tui, in a tmux of its own."""

import os
import pty
import re
import shutil
import subprocess

import pytest
from harness import ROOT, XTRACE, record_python, xtrace
from stories import HOSTILE, MS, call, tell, tell_of_cost, tell_of_samples, tell_of_shop
from tmux import rows


def test_call_sites_are_kept_apart(terminal):
    shutil.copytree(ROOT / "tests/samples/format-1-sites", "xtrace.data")
    terminal.start()
    terminal.expect(
        " leaf  from line 3$", " leaf  from line 4$", " main  from sites.py:8$", keys=["+"]
    )
    terminal.expect(" bounce  at line 3$", " bounce  at line 4$", keys=["/", *"leaf", "Enter", "c"])


def test_fold_and_follow_the_hottest_path(terminal):
    tell_of_shop()
    terminal.start()
    folded = rows("- main", ". + load", ". + closing", "- worker", ".   audit")
    terminal.expect(folded, r"^ 100.000 ms  83.3%   10.000 ms +1  - main$")
    terminal.expect(rows(". . - query", ". . .   recv"), " 4/8  native", keys=["p"])
    terminal.expect(rows(". . + query", ". .   parse"), " 3/7 ", keys=["Left", "Left"])
    terminal.expect(rows("+ main", "- worker"), keys=["Home", "-"])
    terminal.expect(folded, keys=["Enter"])
    terminal.expect(rows(". . .   len", ". .   <gc>"), " 1/13 ", keys=["+"])
    terminal.expect("^status 0", keys=["q"])


def test_the_hottest_path_skips_idleness(terminal, python):
    source = """
        import asyncio, threading, time
        def block(): time.sleep(0.2)
        async def handle(): block(); await asyncio.sleep(0.4)
        loop = asyncio.new_event_loop()
        for _ in range(2):
            threading.Thread(target=asyncio.new_event_loop().run_forever, daemon=True).start()
        loop.run_until_complete(handle())
        """
    record_python(python, source)
    terminal.start("-N", "<import>", size=(150, 40))
    terminal.expect(r"FUNCTION.*\n.* - threading.Thread._bootstrap$")
    terminal.expect(r" block$", r"script.py:2$", keys=["p"])


def test_inherited_time_is_marked(terminal, python):
    record_python(python, "import os\ndef serve(): os.fork() and os.wait()\nserve()")
    terminal.start()
    terminal.expect(r"s\* *\d.* serve$", r" python  \* [\d.]+ .?s inherited ")
    terminal.expect("marks a total with inherited time", keys=["?"])


def test_sort_search_and_jump(terminal):
    tell_of_shop()
    terminal.start()
    terminal.expect("Graph by total")
    terminal.expect("Graph by self", rows(".   audit", "- main"), " 3/5 ", keys=["s"])
    terminal.expect("Report by total", rows("main", "load", "query"), keys=["Tab"])
    terminal.expect("Report by self", rows("query", "recv", "parse"), keys=["s"])
    terminal.expect("Report by name", rows("<gc>", "audit", "closing"), keys=["S", "S"])
    terminal.expect("^/RE$", keys=["/", "REX", "BSpace"])
    terminal.expect(" 9/11  native", keys=["Enter"])
    callers = r"20.000 ms  16.7% +2  \. \. - load\n.*main\n  10.000 ms .* 1  \. \. \+ save$"
    terminal.expect("Callers of recv", callers, keys=["c"])
    terminal.expect("Callees of save", rows("- save", ". + query"), keys=["End", "d"])
    terminal.expect("Callers of recv", keys=["BSpace"])
    terminal.expect("Graph", rows(". . + save") + r"\n+ 7/7 ", keys=["g"])
    terminal.expect("No function here matches", keys=["/", "nothing", "Enter"])


def test_search_goes_round_both_ways(terminal):
    tell_of_shop()
    terminal.start()
    terminal.expect("Graph")
    terminal.expect(" 3/7 ", keys=["/", "query", "Enter"])
    terminal.expect(" 7/11 ", keys=["n"])
    terminal.expect(" 3/11 ", keys=["n"])
    terminal.expect(" 7/11 ", keys=["N"])


def test_any_size(terminal):
    tell_of_shop()
    terminal.start()
    terminal.expect("TOTAL +% +SELF +CALLS +FUNCTION")
    terminal.resize(44, 7)
    terminal.expect("^ +TOTAL +FUNCTION", rows("- main", ". + load", ". + closing") + r"\n 1/5")
    terminal.expect(r"\A Keys\n Up Down", keys=["?"])
    terminal.expect("^ q +quit", keys=["End"])
    terminal.expect(rows(".   audit") + r"\n 5/5", keys=["x", "End"])
    terminal.resize(14, 2)
    terminal.expect(r"\A \.   audit$")
    terminal.resize(1, 1)
    terminal.tmux("send-keys", "?", "Down", "x", "Tab", "/", "a", "Enter", "c", "?", "x")
    terminal.resize(100, 24)
    terminal.expect("Callers of")


def test_deep_recursion(terminal):
    deep = call("bottom", MS)
    for _ in range(20000):
        deep = call("down", 1, deep)
    tell([deep])
    terminal.start()
    terminal.expect("Graph")
    terminal.expect(r"\.   bottom$", " 20001/20001  python  level 20001", keys=["p"])


def test_options_are_those_of_graph(terminal):
    tell([call("a", MS, call("b", MS, call("a", MS, call("hidden", MS))))])
    terminal.start("--fold-recursion", "-N", "hidden")
    terminal.expect("Graph")
    terminal.expect(rows("- a", ". - b", ". .   (back to a, 1 time)") + "\n\n", keys=["+"])


def test_hostile_and_wide_names(terminal):
    calls = [call(name, (20 - i) * MS, file=name) for i, name in enumerate(HOSTILE)]
    tell([*calls, call("字" * 99, MS)], gap="lost\x1b[2J")
    terminal.start()
    escaped = r"new\nline\x1b[2J\x1b]0;title\x07\u009b\u202e"
    terminal.expect(rows(*HOSTILE[:3], escaped, *HOSTILE[4:6]), " (long)+l?o?n?>$", " 字{27} ?>$")
    assert terminal.tmux("display-message", "-p", "#{pane_title}") != "title\n"
    terminal.expect(r" 5/8  python  漢字", keys=["/", "漢字字", "BSpace", "Enter"])
    terminal.expect(r"\d  pt><script>window", keys=[">"])
    terminal.expect("INCOMPLETE")
    terminal.expect(r"What the trace lacks\n in process 100, lost\\x1b\[2J", keys=["?"])
    terminal.expect("xtrace: the trace is incomplete", "^status 0", keys=["x", "q"])


def test_terminal_without_utf8(terminal):
    tell([call("漢😀", MS)])
    terminal.start(env=["LC_ALL=C"])
    terminal.expect(r" \\u6f22\\U0001f600$")


@pytest.mark.parametrize("env", [[], ["NO_COLOR=1"]])
def test_colour(terminal, env):
    tell_of_shop()
    terminal.start(env=env)
    terminal.expect("Graph")
    screen = terminal.expect("recv", " 1/13 ", keys=["+"], styled=True)
    assert bool(re.search(r"\x1b\[[\d;]*\b3[1-6]m", screen)) == (not env)


def test_no_calls(terminal):
    tell_of_shop()
    terminal.start("-F", "nothing")
    terminal.expect("There are no calls to show")
    keys = "Down End Left Right Enter + - p c d s n / a Enter N Tab Enter s c p BSpace q"
    terminal.expect("^status 0", keys=keys.split())


def test_needs_a_terminal():
    tell_of_shop()
    result = xtrace("tui")
    assert result.returncode == 2 and "needs a terminal" in result.stderr


def start_on_pty(kind):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [XTRACE, "tui"],
        stdin=theirs,
        stdout=theirs,
        stderr=subprocess.PIPE,
        env={**os.environ, "TERM": kind},
        text=True,
    )
    os.close(theirs)
    return process, ours


@pytest.mark.parametrize("kind", ["dumb", "no-such-terminal"])
def test_terminal_that_will_not_do(kind):
    process, ours = start_on_pty(kind)
    assert f"'{kind}'" in process.communicate()[1] and process.returncode == 2
    os.close(ours)


def test_ends_when_its_terminal_does():
    tell_of_shop()
    process, ours = start_on_pty("xterm")
    assert os.read(ours, 4096)
    os.close(ours)
    assert process.communicate()[1] == "" and process.returncode == 0


def test_times_are_net_and_rough_ones_are_marked(terminal):
    tell_of_cost()
    terminal.start(size=(140, 24))
    first = terminal.expect(r"cost is taken off, 16.000 ms \(40.0%\)", r"24.000 ms 100.0% .* run$")
    assert "~" not in first
    terminal.expect(r"~2.000 ms +8.3% +~2.000 ms +2 +~1.000 ms +~1.000 ms +tiny$", keys=["r"])
    terminal.expect(r"FUNCTION +\[~ rough: \?\]")
    terminal.expect("~ marks a rough figure", keys=["?"])


def test_estimates_are_marked(terminal):
    tell_of_samples(misses=3)
    terminal.start("--times=recorded", size=(140, 24))
    assert "Net times" not in terminal.expect("times are estimates", "3 samples came late")
    terminal.expect(r"~62.500 us +<1 ms +short$", r" 40.000 ms +long$", keys=["r"])
