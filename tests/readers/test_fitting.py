"""Tables on a terminal, and the mark of inherited time."""

import json
import re

import pytest
from harness import Trace, record_python
from stories import HOSTILE, MS, call, tell, tell_of_shop
from terminals import on_terminal, screen, width_of

LONG = "django.db.models.fields.related_descriptors.ForwardManyToOneDescriptor.get_object"
WIDE = "商店." + "注文を処理する" * 8 + ".e\u0301nd"
FILE = "/usr/lib/python3/dist-packages/some/deep/package/views.py"


def tell_of_names(factor=1, **options):
    twins = [call("twin", MS, file=FILE, line=line) for line in (1, 2)]
    calls = [call(name, factor * MS) for name in (LONG, WIDE)] * factor
    tell([call("main", MS, *calls, *twins)], **options)


def heading(lines):
    return next(line for line in lines if not line.startswith("#")).split()


@pytest.mark.parametrize("columns", [30, 40, 60, 80, 100, 132])
def test_every_line_fits_and_ends_in_its_name(columns):
    tell_of_names(3, directory="after")
    tell_of_names()
    usage = ["usage", "--from=__main__", "--to=__main__"]
    for words in (
        ["report"],
        ["graph"],
        ["graph", "main"],
        ["diff", "xtrace.data", "after"],
        usage,
    ):
        lines = [line for line in screen(*words, columns=columns) if "xtrace: " not in line]
        assert max(map(width_of, lines[words is usage :])) <= columns, lines
        for end in ("get_object", "e\u0301nd"):
            assert any(line.endswith(end) for line in lines), lines


def test_the_least_useful_columns_go_first_and_are_named():
    tell_of_names()
    assert heading(screen("report", columns=70)) == "TOTAL SELF SELF% CALLS FUNCTION".split()
    lines = screen("report", columns=110)
    assert heading(lines) == "TOTAL SELF SELF% CALLS AVG MAX FUNCTION".split()
    assert lines[-1] == "# No room for MIN, MEDIAN, P99; a pipe gets all"
    assert screen("report", columns=80, COLUMNS="110") == lines


@pytest.mark.parametrize("key", ["total", "self", "calls", "avg", "max"])
def test_the_column_that_is_sorted_by_stays(key):
    tell_of_names()
    assert heading(screen("report", f"--sort={key}", columns=40)) == [key.upper(), "FUNCTION"]


def test_names_lose_their_middle_and_paths_their_folders():
    tell_of_names()
    text = "\n".join(screen("report", columns=92))
    assert " django…ForwardManyToOneDescriptor.get_object\n" in text
    assert re.search(r" twin \(…/.*package/views.py:2\)\n", text)
    assert "django...For" in "\n".join(screen("report", columns=94, LC_ALL="C"))


def test_a_remark_and_outer_calls_give_way_to_the_name():
    for directory, count in (("after", 2), ("xtrace.data", 1)):
        inner = call("shop.db.query", MS, *[call("shop.db.connect", MS)] * count)
        twins = [call("shop.payments.cards.authorize", MS, file=FILE, line=n) for n in (1, 2)]
        tell([call(LONG, MS, call(LONG + "2", MS, inner, *twins))], directory=directory)
    assert " " * 12 + "… > shop.db.query > shop.db.connect" in screen(
        "diff", "xtrace.data", "after", columns=60
    )
    assert (
        sum(
            line.endswith(" shop.payments.cards.authorize …")
            for line in screen("report", columns=55)
        )
        == 2
    )


@pytest.mark.parametrize("columns", [45, 60, 80])
def test_a_row_of_a_tree_keeps_its_branches_and_its_name(python, columns):
    source = """
        import json, time
        def convert_what_the_encoder_cannot_write(it): time.sleep(0.01)
        json.dumps(object(), default=convert_what_the_encoder_cannot_write, indent=1)
        """
    record_python(python, source, "--call-sites")
    lines = screen("graph", "--min-share=0", "-F", "json.dumps", "-D5", columns=columns)
    rows = [line for line in lines if not line.startswith("#")][2:]
    assert all(re.search("[├└] ", row) for row in rows) and max(map(width_of, lines)) <= columns
    assert any(re.search("[├└] .*_write ", row) for row in rows), rows


def test_waits_keeps_the_states_with_most_time(python):
    source = "import select, time\ntime.sleep(0.001); select.select([], [], [], 0.3)"
    record_python(python, source, "--waits")
    threads = json.loads(Trace().read("waits", "--format=json"))["threads"]
    most = max("running io sleep preempted other".split(), key=lambda s: threads[0][f"{s}_ns"])
    assert most.upper() in heading(screen("waits", columns=40))


def test_a_pipe_and_a_wide_terminal_get_everything():
    tell_of_shop()
    assert screen("report", columns=200) == Trace().read("report").splitlines()
    assert screen("report", "--format=csv", columns=20) == (
        Trace().read("report", "--format=csv").splitlines()
    )


def test_hostile_names_and_many_rows_stay_text_in_colour():
    names = HOSTILE + [f"f{i}" for i in range(5000)]
    tell([call(name, 10**4 - i, kind=2 - i % 2) for i, name in enumerate(names)])
    coloured = on_terminal("report", columns=60, PAGER="", LC_ALL="C.UTF-8")
    lines = re.sub("\x1b\\[\\d+m", "", coloured).split("\r\n")[:-1]
    assert lines == screen("report", columns=60) and "\x1b" not in "".join(lines)
    assert max(map(width_of, lines)) <= 60 and lines[len(names)].endswith(" f4999")


FORKING = """
    import os, time
    def work(): time.sleep(0.01)
    def serve():
        for _ in range(3):
            if not os.fork(): work(); os._exit(0)
        for _ in range(3): os.wait()
    serve()
    """


def test_a_total_less_its_inherited_time_is_that_of_the_calls(python):
    trace = record_python(python, FORKING)
    rows = trace.rows()
    serve = rows["serve"]
    assert serve["calls"] == 1 and serve["total_ns"] - serve["inherited_ns"] == serve["max_ns"]
    assert serve["inherited_ns"] > rows["work"]["total_ns"] and not rows["work"]["inherited_ns"]
    for options in ([], ["--fold-recursion"], ["--fold-interpreter", "-D2"]):
        nodes = json.loads(trace.read("graph", "--format=json", *options))["nodes"]
        assert [n["inherited_ns"] for n in nodes if n["name"] == "serve"] == [serve["inherited_ns"]]
    (focus,) = json.loads(trace.read("graph", "--format=json", "serve"))["functions"]
    for key in ("callers", "callees"):
        assert focus[key][0]["inherited_ns"] == serve["inherited_ns"]
    for command in ("report", "graph"):
        lines = screen(command)
        marked = {line.split()[-1] for line in lines if "s* " in line}
        assert marked == {"<module:__main__>", "serve"} and "INHERITED" in heading(lines)
    piped = trace.read("report")
    assert "INHERITED" not in piped and "s*" not in piped and "see inherited_ns" in piped
