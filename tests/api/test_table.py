"""Trace.table() and Trace.to_parquet()."""

from api import run_script
from harness import XTRACE, interpreter, on_pythons, record_python, since, succeed
from stories import HOSTILE, MS, call, tell

PROGRAM = """
    import asyncio, os, threading
    def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
    def fail(why): raise ValueError(why)
    async def nap(): await asyncio.sleep(0); fib(3)
    def main():
        fib(19)
        try: fail("é")
        except ValueError: pass
        if not os.fork(): fib(3), os._exit(0)
        os.wait()
        asyncio.run(nap())
    main()
    thread = threading.Thread(target=main.__globals__["fib"], args=[4])
    thread.start(), thread.join()
    """

SUMS = '''
    import duckdb, pyarrow, xtrace
    SUMS = """SELECT name, sum(is_call::INT), sum(self_ns), sum(total_ns * (NOT is_recursive)::INT)
        FROM {} GROUP BY name"""
    def reported(trace):
        sums = {}
        for row in trace.rows:
            calls, self, total = sums.get(row.name, (0, 0, 0))
            sums[row.name] = calls + row.calls, self + row.self_ns, total + row.total_ns
        return sorted((name, *figures) for name, figures in sums.items())
    def refusal(action):
        try: action()
        except Exception as error: return f"{type(error).__name__}: {error}"
    '''


def check(source):
    run_script(interpreter("tables"), SUMS + source)


def test_the_libraries_take_the_table_directly(python):
    options = "-F", "main", "-F", "fib", "--call-sites", "-A", "fail", "-R", "fail"
    record_python(python, PROGRAM, *options)
    succeed(XTRACE, "export", "-o", "trace.db")
    check("""
    import pandas, polars, sqlite3
    for options in {}, {"awaits": True, "times": "net"}, {"only": "nap"}, {"since": "100s"}:
        trace = xtrace.load(**options)
        calls = trace.table()
        assert sorted(duckdb.sql(SUMS.format("calls")).fetchall()) == reported(trace)
        pyarrow.table(calls).validate(full=True)

    trace = xtrace.load()
    calls, table = trace.table(), pyarrow.table(trace.table())
    assert table["name"].num_chunks > 2 and pyarrow.types.is_dictionary(table["name"].type)
    stored = sqlite3.connect("trace.db").execute("SELECT * FROM calls ORDER BY id")
    ordered = table.sort_by("id")
    for (name, *_), cells in zip(stored.description, zip(*stored)):
        assert tuple(ordered[name].to_pylist()) == cells, name
    assert polars.DataFrame(calls).filter(name="fib").height == trace.calls("fib")
    assert pandas.DataFrame.from_arrow(calls).self_ns.sum() == trace.total_ns
    """)


def test_batches_grow_with_the_dictionary_and_shrink_with_long_names(python):
    source = """
        import asyncio
        exec("\\n".join(f"def f{i}(): pass" for i in range(9000)))
        functions = [globals()[f"f{i}"] for i in range(9000)] * 4
        def main():
            for function in functions: function()
        async def task(): main()
        async def start(): await asyncio.create_task(task(), name="n" * 200)
        main(), asyncio.run(start())
        """
    record_python(python, source, "-F", "main", "-F", "start", "-F", "task")
    check("""
    trace = xtrace.load()
    calls = pyarrow.table(trace.table())
    calls.validate(full=True)
    assert sorted(duckdb.sql(SUMS.format("calls")).fetchall()) == reported(trace)
    assert calls["name"].num_chunks < 5 and len(calls["name"].chunk(0)) > 2 * 9000
    sizes = [chunk.buffers()[2].size for chunk in calls["lane"].chunks]
    assert sum(sizes) > 5e6 > max(sizes)
    """)


def test_gaps_and_failures_are_disclosed_and_no_process_is_left():
    tell([call("main", MS, *[call(name, 1) for name in HOSTILE] * 20000)], gap="it was lost")
    check(f"""
    import json, os, warnings
    def children(): return open(f"/proc/self/task/{{os.getpid()}}/children").read().split()
    def open_stream(): return pyarrow.RecordBatchReader.from_stream(calls)
    with warnings.catch_warnings(record=True) as said:
        calls = xtrace.load().table()
    assert "it was lost" in str(said[0].message)
    assert not calls.complete and calls.gaps[0].reason == "it was lost"
    about = json.loads(open_stream().schema.metadata[b"xtrace"])
    assert about["gaps"][0]["reason"] == "it was lost"

    descriptors = len(os.listdir("/proc/self/fd"))
    stream = open_stream()
    assert children() == []
    batch = stream.read_next_batch()
    assert len(children()) == 1
    del stream
    assert children() == [] and len(os.listdir("/proc/self/fd")) == descriptors
    assert batch["name"][:{len(HOSTILE)}].to_pylist() == {HOSTILE!a}

    stream = open_stream()
    stream.read_next_batch()
    os.kill(int(children()[0]), 9)
    assert "killed by signal 9" in refusal(stream.read_all)

    os.truncate("xtrace.data/events", os.path.getsize("xtrace.data/events") - 100)
    assert "gaps that it did not have" in refusal(lambda: pyarrow.table(calls))
    os.rename("xtrace.data", "moved")
    assert "replaced or removed" in refusal(lambda: pyarrow.table(calls))
    """)


@on_pythons(*since("3.6"))
def test_the_stream_needs_no_package(python):
    tell([call("main", MS)])
    source = """
        import sys, xtrace
        trace = xtrace.load()
        print(repr(trace.table().__arrow_c_stream__()))
        sys.modules["pyarrow"] = None
        try: trace.to_parquet("calls")
        except xtrace.Error as error: print(error)
        """
    capsule, refusal = run_script(python, source).stdout.splitlines()
    assert '"arrow_array_stream"' in capsule and "needs pyarrow" in refusal


def test_traces_share_a_folder_of_parquet_files(python):
    for name in "ab":
        record_python(python, PROGRAM.replace("19", "10"), "-F", "main", "-F", "fib")
        succeed("mv", "xtrace.data", name)
    check("""
    import json, os, pyarrow.parquet, shutil
    def query(text): return sorted(duckdb.sql(text.format("'calls/**/*.parquet'")).fetchall())
    a, b, both = xtrace.load("a"), xtrace.load("b"), xtrace.load(["a", "b"])
    assert len(xtrace.load("a", only="nap").to_parquet("calls")) == 1
    files = a.to_parquet("calls")
    assert files == ["calls/process=1/part-0.parquet", "calls/process=2/part-0.parquet"]
    assert query(SUMS) == reported(a)

    assert "has the number 0" in refusal(lambda: b.to_parquet("calls", number=0))
    assert b.to_parquet("calls") == b.to_parquet("calls", number=1)
    assert query(SUMS) == reported(both)
    assert query('''SELECT count(*) - count(DISTINCT id), count(DISTINCT process),
        count(DISTINCT thread), count(*) FILTER (parent NOT IN (SELECT id FROM {0})) FROM {0}
        ''') == [(0, 4, 6, 0)]
    table = pyarrow.parquet.read_table("calls")
    assert sorted(table.column_names) == sorted(pyarrow.table(a.table()).column_names)
    manifest = json.load(open("calls/_traces/1.json"))
    named = {(function["id"], function["name"]) for function in manifest["functions"]}
    assert manifest["complete"]
    assert named == set(query("SELECT function, name FROM {} WHERE process > 1000000"))

    shutil.copytree("calls/process=1", "copied/process=1")
    copied = open("copied/process=1/part-0.parquet", "rb").read()
    assert "has the number 0" in refusal(lambda: b.to_parquet("copied", number=0))
    assert b.to_parquet("copied")[0] == "copied/process=1000001/part-0.parquet"
    assert open("copied/process=1/part-0.parquet", "rb").read() == copied

    assert "has calls of this trace already" in refusal(lambda: both.to_parquet("calls"))
    assert refusal(lambda: a.to_parquet("script.py")).startswith("Error: cannot convert")
    os.truncate("b/events", 100)
    for folder in "calls", "other":
        assert "load it again" in refusal(lambda: b.to_parquet(folder))
    assert query(SUMS) == reported(both) and os.listdir("other/_traces") == []
    """)
