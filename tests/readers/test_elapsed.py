"""A call's elapsed time, from its first entry to its last exit, and tasks that never finish."""

import pytest
from api import record_outside
from harness import interpreter, on_pythons, record_python, xtrace
from logical import logical_tree, spans

SOURCE = """
    import asyncio
    def plain(): pass
    async def down(n): await (down(n - 1) if n else asyncio.sleep(0.01))
    async def quick(): await down(0)
    async def slow():
        await asyncio.sleep(0.02)
        await down(2)
        plain()
    async def main(): await asyncio.gather(quick(), slow())
    asyncio.run(main())
    """


def whole_span(found, name):
    return found[name][-1][1] - found[name][0][0]


@on_pythons("3.8", "system", "3.13")
def test_it_runs_from_the_first_entry_to_the_last_exit(python):
    trace = record_python(python, SOURCE)
    rows, found = trace.rows(), spans(trace)
    for name in ("quick", "slow", "main", "plain"):
        assert rows[name]["elapsed_ns"] == rows[name]["max_elapsed_ns"] == whole_span(found, name)
    assert rows["slow"]["elapsed_ns"] >= 3 * 10**7
    assert rows["plain"]["elapsed_ns"] == rows["plain"]["total_ns"]


@pytest.mark.parametrize("grouping", ["function", "module", "task"])
def test_it_is_the_total_of_the_logical_tree(grouping):
    trace, key = (
        record_python(interpreter("system"), SOURCE),
        "functions" if grouping == "function" else "groups",
    )
    plain, whole = (
        {row["name"]: row for row in trace.report("--group-by", grouping, *options)[key]}
        for options in (["-F", "slow", "-F", "quick"], ["-F", "slow", "-F", "quick", "--awaits"])
    )
    name = {"function": "down", "module": "__main__", "task": "Task-3"}[grouping]
    assert plain[name]["elapsed_ns"] == whole[name]["total_ns"] == whole[name]["elapsed_ns"]
    assert plain[name]["max_elapsed_ns"] == whole[name]["max_elapsed_ns"]


def test_it_is_of_the_calls_that_the_filters_show():
    trace = record_python(interpreter("system"), SOURCE)
    start, end = spans(trace, "--awaits", "-F", "quick")["down"][0]
    assert trace.rows("-F", "quick")["down"]["elapsed_ns"] == end - start
    assert trace.rows("-r", f"0~{start + 5 * 10**6}ns")["down"]["elapsed_ns"] == 5 * 10**6


def test_rows_can_be_sorted_by_it():
    trace = record_python(interpreter("system"), SOURCE)
    times = [row["elapsed_ns"] for row in trace.report("--sort=elapsed")["functions"]]
    assert times == sorted(times, reverse=True)
    assert {"ELAPSED", "MAX-ELAPSED"} <= set(xtrace("report", "--sort=elapsed").stdout.split())
    piped = xtrace("report").stdout
    assert "ELAPSED" not in piped
    assert "--sort elapsed" in piped


def test_a_region_around_an_await():
    source = """
        import asyncio, xtrace
        async def handler():
            with xtrace.region("request"): await asyncio.sleep(0.02)
        asyncio.run(handler())
        """
    trace = record_outside(interpreter("system"), source)
    row = trace.rows()["request"]
    assert row["elapsed_ns"] == whole_span(spans(trace), "request") >= 2 * 10**7
    assert logical_tree(trace, "-F", "handler") == "handler(request(<await>))"


LEFT = """
    import asyncio, os
    async def inner(): await asyncio.Event().wait()
    async def stuck(): await inner()
    async def items(): yield 1
    async def main():
        tasks = [asyncio.create_task(stuck(), name=f"stuck\\033{i}") for i in range(3)]
        await asyncio.ensure_future(items().__anext__())
        await asyncio.sleep(0.02)
        os._exit(0)
    asyncio.run(main())
    """


@on_pythons("system", "3.13")
def test_a_task_that_is_still_suspended_is_listed(python):
    trace = record_python(python, LEFT)
    report = trace.report()
    first = report["suspended_tasks"][0]
    assert report["suspended_task_count"] == 3
    assert first["name"] == "stuck\0330"
    assert first["stack"] == ["stuck", "inner", "asyncio.locks.Event.wait"]
    assert first["waited_ns"] >= 2 * 10**7
    assert trace.rows()["stuck"]["max_elapsed_ns"] > first["waited_ns"]
    assert logical_tree(trace, "-F", "stuck") == " ".join(["stuck(inner(<await>?)?)?"] * 3)
    for command in ("report", "replay"):
        text = xtrace(command).stdout
        assert "so far, and 2 more with this stack" in text
        assert "\033" not in text
    assert "suspended_tasks" not in trace.report("-N", "stuck")
