"""xtrace report --group-by argument:NAME."""

import csv
import io
import json

from harness import record_default, record_python, xtrace

SOURCE = """
    import sqlite3
    db = sqlite3.connect(":memory:")
    def send(sql, *rest): db.execute(sql)
    def execute(sql, times=1):
        for _ in range(times): send(sql)
    execute("SELECT 1", times=5)
    execute("SELECT 2")
    send("SELECT 1")
    send("SELECT\\n  '\\x1b[2J,\\"'")
    send("SELECT " + "1 + " * 50 + "1")
    """
AWKWARD = r"""'SELECT\n  \'\x1b[2J,"\''"""
LONG = "SELECT " + "1 + " * 50 + "1"


def groups(trace, name, *options):
    report = trace.report(f"--group-by=argument:{name}", *options)
    assert report["group_by"] == f"argument:{name}"
    return {row["name"]: row for row in report["groups"]}


def counts(trace, name, *options):
    return {value: row["calls"] for value, row in groups(trace, name, *options).items()}


def test_a_value_that_is_passed_on_counts_once(python):
    options = ("-A", "send", "-A", "execute", "-A", "*.execute", "--value-size=500")
    trace = record_default(python, SOURCE, *options)
    expected = {"'SELECT 1'": 6, "'SELECT 2'": 1, AWKWARD: 1, repr(LONG): 1}
    assert counts(trace, "sql") == counts(trace, "arg1") == expected
    assert counts(trace, "sql", "-F", "execute") == {"'SELECT 1'": 5, "'SELECT 2'": 1}
    assert counts(trace, "times") == {"5": 1, "1": 1}
    assert counts(trace, "rest") == counts(trace, "*rest") == {"()": 9}
    total = sum(row["total_ns"] for row in groups(trace, "sql", "-F", "execute").values())
    assert total == trace.rows()["execute"]["total_ns"]
    assert "counts once with it; 2 did" in xtrace("report", "--group-by=argument:sql").stderr


def test_recursion_counts_each_call(python):
    source = "def f(n, tag): return n and f(n - 1, tag)\nf(3, 'a')"
    trace = record_python(python, source, "-A", "f", "--waits")
    assert counts(trace, "tag") == {"'a'": 4}
    rows = groups(trace, "n")
    assert rows["3"]["total_ns"] == rows["3"]["self_ns"] + rows["2"]["total_ns"]
    assert rows["3"]["cpu_ns"] == rows["3"]["self_cpu_ns"] + rows["2"]["cpu_ns"]


def test_cut_values_are_marked_and_all_stay_text(python):
    trace = record_python(python, SOURCE, "-A", "send")
    cut = [value for value, row in groups(trace, "sql").items() if row["cut"]]
    assert cut == [repr(LONG[:64]) + f"...(len={len(LONG)})"]
    result = xtrace("report", "--group-by", "argument:sql", "--sort", "calls")
    assert "--value-size" in result.stderr and AWKWARD in result.stdout
    text = trace.read("report", "--group-by=argument:sql", "--format=csv")
    assert AWKWARD in [row["name"] for row in csv.DictReader(io.StringIO(text))]
    assert text.count("\n") == 5


def test_a_coroutine_is_timed_whole_with_awaits(python):
    source = "import asyncio\nasync def f(sql): await asyncio.sleep(0.05)\nasyncio.run(f('a'))"
    record_python(python, source, "-A", "f")
    words = ("report", "--group-by=argument:sql", "--format=json")
    assert "--awaits times" in xtrace(*words).stderr
    result = xtrace(*words, "--awaits")
    (row,) = json.loads(result.stdout)["groups"]
    assert (result.stderr, row["calls"]) == ("", 1) and row["elapsed_ns"] >= 0.05e9


def test_an_argument_that_the_trace_lacks(python):
    record_python(python, SOURCE)
    result = xtrace("report", "--group-by=argument:sql")
    assert (result.returncode, result.stdout) == (2, "") and "record with -A" in result.stderr
    record_default(python, SOURCE, "-A", "*.execute")
    result = xtrace("report", "--group-by=argument:sql")
    assert result.returncode == 2
    assert "argument:arg1, in 9 calls, such as of sqlite3.Connection.execute" in result.stderr
    for wrong in "argument", "argument:":
        assert "argument:NAME" in xtrace("report", "--group-by", wrong).stderr


def test_among_very_many_values_the_common_and_the_slow_keep_their_rows(python):
    source = """
        import time
        def f(x):
            if x == "slow": time.sleep(0.05)
        for i in range(150000):
            f(i)
            if i >= 120000 and i % 1000 == 0: f("common")
        f("slow")
        """
    found = counts(record_python(python, source, "-A", "f"), "x")
    assert (found["'common'"], found["'slow'"]) == (30, 1)
    assert len(found) <= 10001 and sum(found.values()) == 150031
    assert found["<other values>"] > 140000
