"""Reading the memory of real programs: coroutines, threads, children, the gate and the APIs."""

import json

import pytest
from api import run_script
from harness import XTRACE, record_default, succeed, write, xtrace
from plugin import run_pytest, write_project

MB = 10**6


def megabytes(rows, column):
    return {name: row[column] // MB for name, row in rows.items() if row[column] >= MB}


def test_coroutines_and_generators_have_their_own_bytes(python):
    source = """
        import asyncio
        def items():
            for n in 1, 2: yield n
        def consume():
            for n in items(): block = b"x" * (n * 10**6)
        async def fetch(size):
            first = b"x" * size
            await asyncio.sleep(0)
            second = b"x" * size
            await asyncio.sleep(0)
        async def handle():
            await asyncio.gather(fetch(2 * 10**6), fetch(3 * 10**6))
            consume()
        asyncio.run(handle())
        """
    trace = record_default(python, source, "--memory")
    for options, handle in ([], 3), (["--awaits"], 13):
        rows = trace.rows("-F", "handle", "-F", "fetch", *options)
        assert megabytes(rows, "self_allocated_bytes") == {"fetch": 10, "consume": 3}
        assert rows["handle"]["allocated_bytes"] // MB == handle
    tasks = trace.report("--group-by=task")["groups"]
    sizes = sorted(row["allocated_bytes"] // MB for row in tasks if row["kind"] == "task")
    assert sizes[-3:] == [3, 4, 6]
    assert xtrace("check", "--budget=fetch 6.1MB under fetch").returncode == 0
    assert xtrace("check", "--budget=fetch 5.9MB under fetch").returncode == 1
    assert xtrace("check", "--budget=handle 12MB").returncode == 1


def test_children_have_heaps_of_their_own(python):
    source = """
        import os, sys
        def make(size): return b"x" * size
        def forked():
            global kept
            kept = make(30 * 10**6)
        def replaced():
            block = make(7 * 10**6)
            os.execv(sys.executable, [sys.executable, "-Sc", "pass"])
        kept = make(20 * 10**6)
        for child in forked, replaced:
            if not os.fork():
                child()
                os._exit(0)
            os.wait()
        """
    trace = record_default(python, source, "--memory")
    report = trace.report("-F", "make")
    (make,) = report["functions"]
    assert [make[f"{key}_bytes"] // MB for key in ("allocated", "retained", "peak")] == [57, 50, 50]
    assert all(process["finished"] for process in report["memory"]["processes"])

    pid = report["memory"]["processes"][-1]["pid"]
    assert megabytes(trace.rows("--pid", pid), "peak_bytes") == {"make": 7}


def test_imports_and_values_have_bytes(python):
    write("inner.py", "def make(size): return b'x' * size\nkept = make(2 * 10**6)")
    write("outer.py", "import inner\ninner.make(3 * 10**6)")
    trace = record_default(python, "import outer", "--memory", "-A", "inner.make")
    rows = {row["name"]: row for row in trace.report("--group-by=import")["groups"]}
    assert megabytes(rows, "allocated_bytes") == {"outer": 5, "inner": 2}
    assert megabytes(rows, "self_allocated_bytes") == {"outer": 3, "inner": 2}
    rows = {row["name"]: row for row in trace.report("--group-by=argument:size")["groups"]}
    assert megabytes(rows, "allocated_bytes") == {"2000000": 2, "3000000": 3}
    assert megabytes(rows, "retained_bytes") == {"2000000": 2}


def test_a_leak_among_caches_and_imports(python):
    source = """
        import decimal, functools, json
        seen = []
        @functools.lru_cache(100)
        def recent(key): return "x" * 9000 + str(key)
        @functools.lru_cache(None)
        def common(key): return "x" * 9000 + str(key)
        def audit(n): seen.append(json.loads('{"ids": %s}' % list(range(n, n + 50))))
        def handle(n):
            recent(n), common(n % 100), audit(n)
        for n in range(1000): handle(n)
        """
    record_default(python, source, "--memory")
    program = """
        import json, xtrace
        trace = xtrace.load()
        leaks = [found for found in trace.summary().findings if found.kind == "leak"]
        assert leaks[0].retained_bytes > 10**6 and trace.summary().holders[0].peak_bytes
        assert sum(row.self_allocated_bytes for row in trace.rows) == trace.memory.allocated_bytes
        assert sum(row.peak_bytes for row in trace.groups("kind")) == trace.memory.peak_bytes
        assert sum(row.retained_bytes for row in trace.rows) == trace.memory.retained_bytes
        assert trace.memory.processes[0].peak_resident_bytes > 10**6
        print(json.dumps([(found.name, found.cause) for found in leaks]))
        """
    assert json.loads(run_script(python, program).stdout) == [["audit", "json.loads"]]


def test_a_leak_in_a_coroutine_s_loop(python):
    source = """
        import asyncio
        seen = []
        async def serve():
            for n in range(200):
                await asyncio.sleep(0)
                seen.append(b"x" * (9000 + n))
        asyncio.run(serve())
        """
    assert "Leak: serve leaves 1.8 MB" in record_default(python, source, "--memory").read("summary")


def test_check_records_exact_sizes_and_keeps_its_baseline(python):
    script = write("app.py", "def load(): return [b'x' * n for n in range(300)]\nload()")
    succeed(XTRACE, "check", "--update", "calls", "--", python, script)
    result = xtrace("check", "calls", "--format=json", "--budget=load 50kB", "--", python, script)
    verdict = json.loads(result.stdout)
    (failure,) = verdict["failures"]
    assert failure["rule"] == "bytes" and not verdict["notes"]
    assert failure["after"] == pytest.approx(75000, abs=15000)


def test_the_plugin_has_budgets_of_bytes(python):
    write_project()
    write("heavy.py", "table = b'x' * (9 * 10**6 + len(__name__))")
    source = """
        import pytest
        kept = []
        def load(size, keeps=False):
            import heavy
            block = b"x" * size
            if keeps: kept.append(block)
        @pytest.mark.xtrace_budget("load", 1, allocated="2 MB", retained=10**5)
        def test_within(): load(10**6)
        @pytest.mark.xtrace_budget("load", 9)
        def test_calls(): load(10**7)
        @pytest.mark.xtrace_budget("load", allocated="2MB")
        def test_large(): load(3 * 10**6)
        def test_keeps(xtrace_budget):
            with xtrace_budget("load", retained=0): load(10**6, keeps=True)
        @pytest.mark.xtrace_budget("load", allocated="much")
        def test_bad(): pass
        """
    write("test_sizes.py", source)
    failures = run_pytest(python, status=1).failures
    assert set(failures) == {"test_large", "test_keeps", "test_bad"}
    assert "allocates too much; 'load' has 3.0 MB" in failures["test_large"]
    assert "retains too much; 'load' has 1.0 MB" in failures["test_keeps"]
    assert "such as '10MB', not 'much'" in failures["test_bad"]
