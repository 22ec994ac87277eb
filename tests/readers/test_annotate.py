"""xtrace annotate, on forged traces in which every time is known."""

import json
import os
import shutil
from pathlib import Path

import forge
import pytest
from forge import CALL, INHERIT, RESUME, RETURN, SUSPEND, event
from forged_lines import LINE_HIDDEN, entry, line, place, weights
from harness import ROOT, Trace, write, xtrace
from terminals import screen

F, G, REGION = 1, 2, 3
BEGAN = 10**9  # in seconds, as the forged recording did

SOURCE = "x = 1\ndef f():\n    a = 1\n    # remark\n    g()\n    return 'é'\ndef g(): pass\n"


def tell(*threads, source=None, header=()):
    path = Path("app.py").absolute()
    path.write_bytes(source or SOURCE.encode())
    os.utime(path, (BEGAN - 1, BEGAN - 1))
    first = forge.record(forge.TRACE, [1, 0, 0, 0, BEGAN * 10**9], ["9.9", forge.RUN, "app\0"])
    log = forge.log(
        forge.record(forge.FUNCTION, [F, 0, 2], ["__main__", "f", str(path)]),
        forge.record(forge.FUNCTION, [G, 0, 7], ["__main__", "g", str(path)]),
        forge.record(forge.FUNCTION, [REGION, 3, 0, 0, 1], ["", "step", ""]),
        forge.record(forge.EXIT, [1]),
    )
    chunks = [
        forge.chunk(own, number, pace=forge.UNIT_PACE) for number, own in enumerate(threads, 1)
    ]
    forge.write_trace(
        {
            "header": first + forge.record(forge.CLOCK, [10**9, 10**9]) + b"".join(header),
            "events": b"".join(chunks),
            "1.log": log,
            "control": forge.control(threads=len(threads)),
        }
    )


def call_of_f(at=1000, last=100):
    """Line 3 takes 100 ns, and line 5 takes 800, of which 600 are in g."""
    events = [event(CALL, F, at), *entry(), line(3, at + 10, 2), line(5, at + 100, 3)]
    events += [event(CALL, G, at + 200), event(RETURN, 0, at + 800), line(6, at + 900, 1)]
    return [*events, event(RETURN, 0, at + 900 + last)]


def function(*options):
    (only,) = json.loads(Trace().read("annotate", "f", "--format=json", *options))["functions"]
    return only


def figures(*options, keys=("hits", "total_ns", "self_ns")):
    rows = [row for row in function(*options)["lines"] if any(row[key] for key in keys)]
    return {row["line"]: tuple(row[key] for key in keys) for row in rows}


def test_the_text():
    tell(call_of_f())
    assert Trace().read("annotate").replace(os.getcwd(), "").splitlines() == [
        "f: 1.000 us in 1 call  /app.py:2",
        " HITS       TOTAL        SELF     PER HIT  SHARE        LINE  SOURCE",
        "                                                           2  def f():",
        "    1    0.100 us    0.100 us    0.100 us  10.0% #         3      a = 1",
        "                                                           4      # remark",
        "    1    0.800 us    0.200 us    0.800 us  80.0% ####      5      g()",
        "    1    0.100 us    0.100 us    0.100 us  10.0% #         6      return 'é'",
    ]


@pytest.mark.parametrize("columns", [80, 100])
def test_a_narrow_terminal_keeps_the_line_numbers_and_the_source(columns):
    statement = "a = first_argument + second_argument"
    tell(call_of_f(), source=SOURCE.replace("a = 1", statement).encode())
    assert any(
        row.endswith(f" 3      {statement}") for row in screen("annotate", "f", columns=columns)
    )


def test_net_times_lack_the_cost_of_lines():
    tell(call_of_f(), header=[weights(line=8, step=5, entry=4)])
    assert figures("--times=net") == {3: (1, 74, 74), 5: (1, 777, 177), 6: (1, 91, 91)}
    assert Trace().rows("--times=net")["f"]["total_ns"] == 1000 - 3 * 8 - 6 * 5 - 4
    hidden = [line(0, 1100 + 100 * n, 2, LINE_HIDDEN) for n in range(3)]
    tell([event(CALL, G, 1000), *hidden, event(RETURN, 0, 2000)], header=[weights(8, 5)])
    assert Trace().rows()["g"]["net_total_ns"] == 1000 - 3 * 18


def test_recursion_counts_each_moment_once():
    outer = [event(CALL, F, 0), *entry(), line(5, 0), event(CALL, G, 500)]
    tell([*outer, *call_of_f(), event(RETURN, 0, 2500), event(RETURN, 0, 3000)])
    assert figures() == {3: (1, 100, 100), 5: (2, 2800, 1200), 6: (1, 100, 100)}
    assert function()["total_ns"] == Trace().rows()["f"]["total_ns"] == 3000


def test_a_line_of_a_frame_that_is_recursing_counts_no_moment_twice():
    events = [event(CALL, F, 0), *entry(), line(3, 0), event(CALL, F, 100)]
    events += [place(300, frames=1), line(5, 300), event(RETURN, 0, 1000)]
    tell([*events, event(RETURN, 0, 1100)])
    assert figures(keys=("hits", "total_ns")) == {3: (1, 0), 5: (1, 200)}


def test_generators_are_told_apart_also_in_another_thread():
    def run(kind, at, generator, number, end):
        lines = [line(number, at)] if kind == CALL else []
        begin = [event(kind, F, at), *entry(generator, 0 if lines else number)]
        return [*begin, *lines, event(end, 0, at + 10)]

    first = run(CALL, 100, 8, 3, SUSPEND) + run(CALL, 200, 16, 5, SUSPEND)
    first += run(CALL, 300, 24, 5, SUSPEND) + run(RESUME, 5000, 8, 3, RETURN)
    tell(run(CALL, 50, 32, 6, RETURN) + run(RESUME, 1000, 16, 5, RETURN), first)
    expected = {3: (1, 20, 4890), 5: (2, 30, 790), 6: (1, 10, 0)}
    assert figures(keys=("hits", "total_ns", "suspended_ns")) == expected


def test_a_region_is_no_callee():
    events = [event(CALL, F, 0), *entry(), line(3, 0), event(CALL, REGION, 50)]
    events += [place(100, frames=1), line(5, 100), event(CALL, G, 200), event(RETURN, 0, 300)]
    tell([*events, event(RETURN, 0, 400), event(RETURN, 0, 500)])
    assert figures() == figures("-H", "step") == {3: (1, 100, 100), 5: (1, 400, 300)}


def test_filters_choose_the_calls():
    tell(call_of_f() + call_of_f(3000, last=5000))
    assert figures("-t", "2us") == {3: (1, 100, 100), 5: (1, 800, 800), 6: (1, 5000, 5000)}
    assert figures("-r", "300ns~950ns") == {5: (0, 600, 100), 6: (1, 50, 50)}
    assert figures("-N", "g")[5] == (2, 1600, 1600)


def test_time_before_an_inherited_frames_next_line_is_on_none():
    tell([event(INHERIT, F, 0), line(6, 700), event(RETURN, 0, 1000)])
    assert (figures(), function()["unplaced_ns"]) == ({6: (1, 300, 300)}, 700)
    assert "0.700 us is on no line" in Trace().read("annotate")


@pytest.mark.parametrize(
    "source",
    [
        SOURCE.encode("utf-8-sig"),
        SOURCE.replace("\n", "\r\n").encode(),
        SOURCE.replace("\n", "\r").encode(),
        SOURCE.replace("x = 1", "# -*- coding: latin-1 -*-").encode("latin-1"),
        SOURCE.replace("x = 1", "# vim: fileencoding=euc_jp").encode("euc_jp"),
        SOURCE.rstrip().encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(source):
    tell(call_of_f(), source=source)
    assert [row["text"] for row in function()["lines"]] == SOURCE.splitlines()[1:6]


def test_source_stays_text():
    tell(call_of_f(), source=SOURCE.encode().replace(b"    a = 1", b"\ta = '\x1b[2J\xff'\t# b"))
    assert "3          a = '\\x1b[2J\\xff'     # b\n" in Trace().read("annotate")
    assert function()["lines"][1]["text"] == "\ta = '\x1b[2J\\xff'\t# b"


@pytest.mark.parametrize(
    "text, state, said",
    [
        (SOURCE.replace("a = 1", "a = 2"), "newer", "has changed since the recording began"),
        ("import os\n" + SOURCE, "different", "does not have the function on these lines"),
        (SOURCE.replace("    g()\n", ""), "different", "does not have the function on these lines"),
        (None, "missing", "app.py does not exist"),
    ],
)
def test_a_changed_file_is_told_of(text, state, said):
    tell(call_of_f())
    expected = figures()
    write("app.py", text) if text else os.remove("app.py")
    assert (function()["source"], figures()) == (state, expected)
    shown = Trace().read("annotate")
    assert said in shown and ("return" in shown) == (state == "newer")


@pytest.mark.parametrize(
    "words, said",
    [
        (["g"], "the lines of g were not recorded; record with --lines 'g'"),
        (["ff"], "no function that was called matches 'ff'"),
        (["-N", "f"], "no call that is shown has its lines"),
        (["f", "g"], "give one function"),
    ],
)
def test_nothing_to_show_is_an_error(words, said):
    tell(call_of_f())
    result = xtrace("annotate", *words)
    assert (result.returncode, result.stdout) == (2, "") and said in result.stderr


def test_a_line_that_is_too_long_for_a_terminal_only_loses_its_end():
    long = "    a = total/count/2 > limit and " + "x" * 80
    tell(call_of_f(), source=SOURCE.replace("    a = 1", long).encode())
    (row,) = [row for row in screen("annotate", columns=80) if "…" in row]
    assert len(row) == 80 and row.endswith("…") and " 3      a = total/count/2 > limit" in row


def test_stored_sample():
    shutil.copytree(ROOT / "tests/samples/format-1-lines", "xtrace.data")
    document = json.loads(Trace().read("annotate", "--format=json", "--times=net"))
    lines = {f["name"]: {row["line"]: row for row in f["lines"]} for f in document["functions"]}
    assert document["complete"] and document["tracer_ns"] > 0
    assert {n: row["hits"] for n, row in lines["main"].items()} == {6: 4, 7: 3, 8: 1}
    assert lines["numbers"][4]["suspended_ns"] > 30 * 10**6 < lines["main"][7]["total_ns"]
