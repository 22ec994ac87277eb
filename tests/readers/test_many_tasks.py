"""Timelines of more asyncio tasks than an export keeps in memory."""

import json
from pathlib import Path

from footprint import peak_memory
from harness import XTRACE, record_python, succeed, xtrace
from viewers import perfetto_rows, speedscope_tracks

# All tasks are alive at once, so each one's two runs lie far apart.
TASKS = """
    import asyncio
    def leaf(): pass
    async def job():
        leaf()
        await asyncio.sleep(0)
    async def main():
        await asyncio.gather(*[asyncio.create_task(job(), name=f"job {i}") for i in range(%d)])
    asyncio.run(main())
    """


def record_tasks(python, count):
    record_python(python, TASKS % count, "-F", "job")


def test_a_task_costs_an_export_little_memory(python):
    def peaks(count):
        record_tasks(python, count)
        formats = "perfetto", "chrome", "speedscope"
        return [peak_memory("export", "-o", "/dev/null", "--format", name) for name in formats]

    for few, many in zip(peaks(25000), peaks(75000)):
        assert (many - few) / 50000 < 120


def test_speedscope_has_each_task_s_events_together(python):
    record_tasks(python, 22000)
    succeed(XTRACE, "export", "-o", "t.speedscope")
    thread, *lanes = speedscope_tracks("t.speedscope")
    assert [s.name for s in thread.slices] == [f"job {i}" for i in range(22000)] * 2
    assert [lane.name for lane in lanes] == [f"job {i}" for i in range(22000)]
    names = {tuple(s.name.split(".")[-1] for s in lane.slices) for lane in lanes}
    assert names == {
        ("job", "leaf", "sleep", "__sleep0", "<suspended>", "job", "sleep", "__sleep0")
    }

    result = xtrace("export", "-o", "t.speedscope", env={"TMPDIR": "nowhere"})
    assert result.returncode == 2 and "cannot use a temporary file in nowhere" in result.stderr


def test_each_run_is_named_for_its_own_task(python):
    expected = [f"job {i}" for i in range(5000)] * 2
    record_tasks(python, 5000)
    succeed(XTRACE, "export", "-o", "t.json")
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    assert [event["name"] for event in events if event.get("cat") == "task"] == expected
    succeed(XTRACE, "export", "-o", "t.pftrace")
    query = "select json_array(name) from slice where category = 'task' order by ts"
    assert [name for (name,) in perfetto_rows("t.pftrace", query)] == expected
