"""The table of calls, through xtrace sql and export --format sqlite."""

import csv
import gzip
import io
import json
import os
import sqlite3
from pathlib import Path

import pytest
from harness import ROOT, XTRACE, Trace, record_python, succeed, xtrace
from stories import HOSTILE, MS, call, tell, tell_of_cost, tell_of_shop

SUMS = """
    SELECT function, sum(is_call), sum(self_ns), sum(total_ns * NOT is_recursive)
    FROM calls GROUP BY function
    """

PROGRAM = """
    import asyncio, concurrent.futures, os
    def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
    def numbers(): yield from range(3)
    def fail(why): raise ValueError(why)
    async def nap(): await asyncio.sleep(0.01); await asyncio.sleep(0.01)
    async def serve(): await asyncio.gather(asyncio.create_task(nap(), name="first"), nap())
    def main():
        fib(5), list(numbers())
        try: fail("no")
        except ValueError: pass
        if not os.fork(): fib(3), os._exit(0)
        os.wait()
        asyncio.run(serve())
        with concurrent.futures.ThreadPoolExecutor() as pool: pool.submit(fib, 4).result()
    main()
    """


def export(*options):
    succeed(XTRACE, "export", "-o", "trace.db", *options)
    return sqlite3.connect("trace.db")


def rows(query, *options):
    return json.loads(succeed(XTRACE, "sql", "--format=json", *options, query).stdout)["rows"]


def check_sums(*options):
    report = json.loads(succeed(XTRACE, "report", "--format=json", *options).stdout)
    keys = "id", "calls", "self_ns", "total_ns"
    expected = [tuple(map(row.get, keys)) for row in report["functions"]]
    database = export(*options)
    assert sorted(database.execute(SUMS)) == sorted(row for row in expected if row[1] is not None)
    orphans = "SELECT count(*) FROM calls WHERE parent NOT IN (SELECT id FROM calls)"
    assert database.execute(orphans).fetchone() == (0,)
    return database, {row["name"]: row for row in report["functions"]}


def test_a_row_has_its_place_and_its_times():
    tell([call("main", MS, call("f", 2 * MS, call("f", 3 * MS)))], [call("g", 4 * MS)])
    query = """
        SELECT calls.id, parent, name, thread, depth, start_ns, elapsed_ns, total_ns, self_ns,
            is_recursive
        FROM calls JOIN functions ON function = functions.id ORDER BY 1
        """
    assert export().execute(query).fetchall() == [
        (1, None, "main", 1, 0, 0, 6 * MS, 6 * MS, MS, 0),
        (2, 1, "f", 1, 1, MS, 5 * MS, 5 * MS, 2 * MS, 0),
        (3, 2, "f", 1, 2, 3 * MS, 3 * MS, 3 * MS, 3 * MS, 1),
        (4, None, "g", 2, 0, 0, 4 * MS, 4 * MS, 4 * MS, 0),
    ]


def test_sums_are_those_of_the_report_under_any_filter(python):
    record_python(python, PROGRAM, "-F", "main")
    filters = "-F fib", "-N fib -D 4", "-H serve -t 20us", "-r 1ms~12ms", "-C nap", "--own-code"
    for options in "", *filters, "--awaits", "--times=net", "--awaits --times=net":
        database, report = check_sums(*options.split())
        if options in ("", "--awaits", "--times=net", "-C nap"):
            longest = f"SELECT max(elapsed_ns) FROM calls WHERE function = {report['nap']['id']}"
            assert database.execute(longest).fetchone() == (report["nap"]["max_elapsed_ns"],)


def test_a_sum_that_is_not_the_reports_gets_a_warning(python):
    def said(query, *options):
        return succeed(XTRACE, "sql", *options, query).stderr

    record_python(python, PROGRAM, "-F", "main")
    assert "use sum(is_call)" in said("SELECT COUNT(*) FROM Calls")
    assert "NOT is_recursive" in said("SELECT function, sum(total_ns) FROM calls GROUP BY 1")
    assert said(SUMS) == said("SELECT count(*) FROM calls WHERE is_call") == ""
    assert said("SELECT count(*) FROM threads") == said("SELECT max(total_ns) FROM calls") == ""
    assert said("SELECT count(*), sum(total_ns) FROM calls", "-F", "fail") == ""


def test_flags_lanes_sites_and_values(python):
    record_python(python, PROGRAM, "-F", "main", "--call-sites", "-A", "fail", "-R", "fail")
    database = export()

    def of(name, columns):
        query = f"""SELECT {columns} FROM calls JOIN functions ON function = functions.id
            WHERE name = '{name}' ORDER BY calls.id"""
        return database.execute(query).fetchall()

    assert of("fail", "flags, args, exception, call_file, call_line") == [
        ("raised", """{"why": "'no'"}""", "ValueError", os.path.abspath("script.py"), 9)
    ]
    assert set(of("fib", "flags, args, retval, lane")) == {("", None, None, None)}
    assert of("numbers", "is_call, flags") == [
        (1, "suspend"),
        *[(0, "resume,suspend")] * 2,
        (0, "resume"),
    ]
    assert of("nap", "lane, is_call, elapsed_ns >= 20000000")[::2] == [
        ("first", 1, 1),
        *[("first", 0, None)] * 2,
    ]
    assert of("main", "is_call, flags LIKE 'inherited%'") == [(1, 0), (0, 1)]
    joined = "SELECT count(*), count(DISTINCT tid) FROM calls JOIN threads ON thread = threads.id"
    assert database.execute(joined).fetchone()[0] == rows("SELECT count(*) n FROM calls")[0]["n"]


@pytest.mark.parametrize(
    "sample", sorted(ROOT.glob("tests/samples/format-*")), ids=lambda p: p.name
)
def test_stored_traces_have_tables(sample):
    if (sample / "stack-samples").exists():
        expected = Trace(sample).report("--no-samples")["total_ns"]
        assert rows("SELECT sum(self_ns) n FROM calls", "-d", sample) == [{"n": expected}]
    else:
        check_sums("-d", sample)


def test_rows_span_batches():
    tell([call("main", 1, *[call("f", 2, call("g", 3))] * 20000)], [call("g", 5)])
    database, _ = check_sums()
    assert database.execute("SELECT count(*), max(id) FROM calls").fetchone() == (40002, 40002)
    assert database.execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_gaps_and_net_times_are_disclosed():
    tell_of_cost(gap="the disk was full")
    database = export("--times=net")
    assert database.execute("SELECT reason, requested FROM gaps").fetchall() == [
        ("the disk was full", 0)
    ]
    info = dict(database.execute("SELECT * FROM info"))
    assert (info["complete"], info["times"], info["tracer_ns"]) == (0, "net", 16 * MS)
    result = succeed(XTRACE, "sql", "--format=json", "SELECT 1")
    assert "the disk was full" in result.stderr and not json.loads(result.stdout)["complete"]


def test_text_stays_text():
    names = [*HOSTILE, "=1+1", "'); DROP TABLE calls; --"]
    tell([call(name, MS) for name in names])
    query = "SELECT name FROM calls JOIN functions ON function = functions.id ORDER BY calls.id"
    assert [name for (name,) in export().execute(query)] == names
    assert [row["name"] for row in rows(query)] == names
    text = succeed(XTRACE, "sql", query).stdout
    assert "\x1b" not in text and len(text.splitlines()) == 1 + len(names)
    table = list(csv.reader(io.StringIO(succeed(XTRACE, "sql", "--format=csv", query).stdout)))
    assert table[-2] == ["'=1+1"]


def test_each_type_of_cell_in_each_format():
    tell_of_shop()
    query = """SELECT 'é' 'a"b', -10 n, 0.1 + 0.2 n, NULL z, x'0aff' blob
        UNION ALL SELECT 'long', 2, 1e999, 'z', NULL"""
    assert succeed(XTRACE, "sql", query).stdout.splitlines() == [
        'a"b     n  n:1  z  blob',
        "é     -10  0.3     0aff",
        "long    2  inf  z",
    ]
    assert succeed(XTRACE, "sql", "--format=csv", query).stdout.splitlines()[:2] == [
        '"a""b",n,n:1,z,blob',
        "é,-10,0.30000000000000004,,0aff",
    ]
    first, second = rows(query)
    assert first == {'a"b': "é", "n": -10, "n:1": 0.1 + 0.2, "z": None, "blob": "0aff"}
    assert second["n:1"] == float("inf")
    many = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 1500) SELECT i FROM n"
    assert succeed(XTRACE, "sql", many).stdout.split() == ["i", *map(str, range(1, 1501))]


@pytest.mark.parametrize(
    "words, message",
    [
        ([], "sql needs a query"),
        (["SELECT", "1"], "put the query in quotes"),
        ([" -- nothing"], "the query is empty"),
        (["SELECT nmae FROM functions"], "no such column: nmae"),
        (["SELECT 1; SELECT 2"], "sql runs one query"),
        (["DELETE FROM calls"], "sql only reads"),
        (["ATTACH 'other.db' AS other"], "sql only reads"),
        (["SELECT json('{')"], "the query failed: malformed JSON"),
        (["-d", "absent", "SELECT 1"], "absent"),
    ],
)
def test_a_bad_query_is_explained(words, message):
    tell_of_shop()
    result = xtrace("sql", *words)
    assert result.returncode == 2 and message in result.stderr


def test_the_database_is_written_like_any_export():
    tell_of_shop()
    os.mkdir("temporary")
    succeed(XTRACE, "export", "-o", "trace.sqlite.gz", env={"TMPDIR": "temporary"})
    succeed("sh", "-c", f"{XTRACE} export --format sqlite | cat > piped")
    assert gzip.open("trace.sqlite.gz").read() == Path("piped").read_bytes()
    assert os.listdir("temporary") == []
    result = xtrace("export", "--format=sqlite", "-o", "piped", env={"TMPDIR": "absent"})
    assert result.returncode == 2 and "in absent: No such file" in result.stderr
    assert sqlite3.connect("piped").execute("SELECT count(*) FROM threads").fetchone() == (2,)
