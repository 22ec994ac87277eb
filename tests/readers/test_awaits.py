"""--awaits: coroutines as whole calls, with their awaits and the work that they hand on."""

import json
import shutil
from pathlib import Path

import pytest
from api import WITH_PACKAGE
from harness import (
    ROOT,
    Trace,
    interpreter,
    on_pythons,
    record_default,
    record_python,
    since,
    succeed,
    xtrace,
)
from lanes import GREENLETS
from logical import logical_tree, spans

WHEELS = ("wheels", "wheels-3.14")

PRELUDE = """
    import asyncio, time
    def f(): pass
    def work(): time.sleep(0.2)
    async def tick(): await asyncio.sleep(0)
"""

HANDLER = f"""{PRELUDE}
    async def fetch():
        await tick()
        f()
    async def handler():
        await fetch()
        await asyncio.gather(fetch(), fetch())
        f()
    """
HANDLER_TREE = (
    "handler(fetch(tick(<await>) f) <await>(fetch(tick(<await>) f) fetch(tick(<await>) f)) f)"
)


def run(body, call="asyncio.run(main())"):
    return f"{PRELUDE}{body.rstrip(' ')}    {call}\n"


@on_pythons(*since("3.7"))
def test_a_coroutine_is_whole_with_the_tasks_that_it_awaits(python):
    trace = record_python(python, f"{HANDLER}asyncio.run(handler())")
    assert logical_tree(trace, "-F", "handler") == HANDLER_TREE


@pytest.mark.parametrize(
    "option",
    ["--no-libcall", "--clock=sampled", "--waits", "--call-sites", "--lines=*", "-A*", "-Fhandler"],
)
def test_the_tree_is_the_same_however_it_is_recorded(option):
    source = f"{HANDLER}async def outer(): await handler()\n    asyncio.run(outer())"
    tree = logical_tree(record_default(interpreter("system"), source, option), "-F", "handler")
    assert tree == ("handler(fetch(tick(<await>) f) <await> f)" if "-F" in option else HANDLER_TREE)


@on_pythons(*WHEELS)
@pytest.mark.parametrize("runner", ["asyncio.run", "__import__('uvloop').run"])
def test_work_in_a_pool_lies_in_the_await_for_it(python, runner):
    source = """
    async def main():
        await asyncio.to_thread(work)
        await asyncio.get_running_loop().run_in_executor(None, work)
    """
    trace = record_python(python, run(source, f"{runner}(main())"))
    assert logical_tree(trace, "-F", "main") == "main(<await>(work) <await>(work))"
    tids = {e["name"]: e["tid"] for e in trace.events("--awaits", "-F", "main")}
    assert tids["main"] == tids["<await>"] != tids["work"]


@on_pythons(*WHEELS)
@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_anyio(python, backend):
    source = """
    import anyio
    async def child():
        await anyio.sleep(0.01)
        f()
    async def group():
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(child)
            tasks.start_soon(child)
    async def in_thread(): await anyio.to_thread.run_sync(work)
    async def main():
        await group()
        await in_thread()
        await in_thread()
    """
    trace = record_python(python, run(source, f"anyio.run(main, backend={backend!r})"))
    tree = logical_tree(trace, "-F", "group", "-H", "<await>")
    assert tree == "group(child(f) child(f))"
    assert logical_tree(trace, "-F", "in_thread").count("<await>(work)") == 2
    assert trace.rows()["child"]["max_elapsed_ns"] >= 10**7


@on_pythons(*WHEELS)
def test_trio_tasks_are_told_apart(python):
    """They resume in another order than they suspend, in the same function."""
    source = """
    import trio
    def short(): pass
    def long(): pass
    async def child(seconds, before, after):
        before()
        await after[0].wait()
        before()
        after[1].set()
    async def main():
        one, two, three = trio.Event(), trio.Event(), trio.Event()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(child, 0, long, (two, three))
            await trio.sleep(0.01)
            nursery.start_soon(child, 0, short, (one, two))
            await trio.sleep(0.01)
            one.set()
    """
    trace = record_python(python, run(source, "trio.run(main)"))
    assert logical_tree(trace, "-F", "main", "-H", "<await>") == (
        "main(child(long long) child(short short))"
    )


@on_pythons(*WHEELS)
@pytest.mark.parametrize("options", [[], ["-A*", "-R*"]], ids=["plain", "values"])
def test_trio_resumes_through_generators_and_awaitables(python, options):
    source = """
    import trio
    async def nap(): await trio.lowlevel.cancel_shielded_checkpoint()
    async def twice():
        await nap()
        f()
        await nap()
    async def items():
        await twice()
        yield 1
    class Awaitable:
        def __await__(self): return (yield from twice().__await__())
    async def child():
        async for item in items(): f()
        await Awaitable()
    async def main():
        async with trio.open_nursery() as nursery:
            nursery.start_soon(child)
            nursery.start_soon(child)
    """
    trace = record_default(python, run(source, "trio.run(main)"), *options)
    twice = "twice(nap(<await>) f nap(<await>))"
    child = f"child(items({twice})~ f >items {twice})"
    assert logical_tree(trace, "-F", "child") == f"{child} {child}"
    plain, whole = trace.calls(), trace.calls("--awaits")
    assert whole["coroutine_wrapper.send"] == plain["coroutine_wrapper.send"] == 4


@on_pythons("wheels")
def test_djangos_way_from_a_thread_back_to_the_loop(python):
    source = """
    from asgiref.sync import async_to_sync, sync_to_async
    async def view(): await sync_to_async(work)()
    def middleware(): async_to_sync(view)()
    async def main(): await sync_to_async(middleware)()
    """
    trace = record_python(python, run(source))
    assert "view(<await>(work))" in logical_tree(trace, "-F", "main")


@on_pythons("system", "3.13")
def test_a_filter_hides_the_end_of_what_is_cancelled(python):
    source = """
    async def forever(): await asyncio.Event().wait()
    async def handler():
        asyncio.get_running_loop().call_soon(asyncio.current_task().cancel)
        try: await forever()
        except asyncio.CancelledError: f()
        await tick()
    """
    trace = record_python(python, run(source, "asyncio.run(handler())"), "-F", "handler")
    assert logical_tree(trace) == "handler(forever(<await>)? f tick(<await>))"
    assert trace.rows()["forever"]["max_elapsed_ns"] > trace.rows()["forever"]["max_ns"]


@on_pythons("system", "3.13")
def test_a_generator_yields_after_a_throw_into_a_recursion(python):
    source = """
    async def items():
        asyncio.get_running_loop().call_soon(asyncio.current_task().cancel)
        try: await asyncio.Event().wait()
        except asyncio.CancelledError: yield 1
    async def down(n):
        await (down(n - 1) if n else items().__anext__())
        f()
    """
    tree = logical_tree(record_python(python, run(source, "asyncio.run(down(1))")), "-F", "down")
    assert tree == "down(down(items(<await>)~ <await> f) f)"


@on_pythons("wheels")
def test_gevents_hub_is_no_suspended_task(python):
    source = """
    import gevent
    def stuck(): gevent.sleep(600)
    gevent.spawn(stuck)
    gevent.sleep(0.01)
    """
    record_python(python, source)
    (task,) = json.loads(xtrace("report", "--format=json").stdout)["suspended_tasks"]
    assert "stuck" in task["stack"]


@on_pythons(*WHEELS)
def test_sqlalchemys_greenlet_lies_in_the_coroutine_and_holds_its_awaits(python):
    source = """
    from sqlalchemy.util import await_only, greenlet_spawn
    def query():
        await_only(tick())
        f()
        await_only(tick())
    async def handler(): await greenlet_spawn(query)
    async def main(): await asyncio.gather(handler(), handler())
    """
    trace = record_python(python, run(source))
    one = "handler(query(tick(<await>) f tick(<await>)))"
    assert logical_tree(trace, "-F", "main") == f"main(<await>({one} {one}))"
    whole = spans(trace, "--awaits", "-F", "query")["query"]
    assert trace.rows()["query"]["elapsed_ns"] == sum(end - start for start, end in whole)


@on_pythons("system")
def test_plain_greenlets(python):
    tree = logical_tree(record_python(python, GREENLETS))
    assert tree == "main(<await> f <await>) ping(<await> f) pong(<await> f)!"


@on_pythons(*since("3.7"))
def test_a_cancelled_recursion_ends_from_the_inside(python):
    source = """
    async def down(n):
        try: await (down(n - 1) if n else asyncio.Event().wait())
        finally: f()
    async def main():
        task = asyncio.create_task(down(2))
        await tick()
        task.cancel()
        await asyncio.wait([task])
    """
    tree = logical_tree(record_python(python, run(source)), "-F", "down")
    assert tree == "down(down(down(<await> f)! f)! f)!"


@on_pythons("system", "3.13")
def test_a_generator_that_yields_is_not_awaiting(python):
    source = """
    async def items():
        await tick()
        yield 1
    def futures():
        future = asyncio.get_running_loop().create_future()
        future.get_loop().call_soon(future.set_result, 1)
        yield future
    class Awaitable:
        def __await__(self): return (yield from tick().__await__())
    async def main():
        async for item in items(): f()
        for future in futures():
            await future
            f()
        await Awaitable()
    """
    assert logical_tree(record_python(python, run(source)), "-F", "main") == (
        "main(items(tick(<await>))~ f >items futures~ <await> f >futures tick(<await>))"
    )


@on_pythons("system", "3.13")
def test_a_coroutine_that_is_driven_by_hand(python):
    source = """
    async def quick(): f()
    async def slow(): await tick()
    def drive(coroutine):
        try: coroutine.send(None)
        except StopIteration: pass
    def main():
        drive(quick())
        first, second = slow(), slow()
        drive(first)
        drive(first)
        drive(second)
        second.close()
    """
    assert logical_tree(record_python(python, run(source, "main()")), "-F", "main") == (
        "main(drive(quick(f)) drive drive drive slow(tick(<await>)) slow(tick(<await>)!)!)"
    )


def test_work_lies_in_the_innermost_call_that_outlasts_it():
    source = """
    async def later():
        await tick()
        await tick()
    async def start(): return asyncio.create_task(later())
    async def unrelated(): await asyncio.sleep(0.01)
    async def main():
        await start()
        await unrelated()
    """
    tree = logical_tree(record_python(interpreter("system"), run(source)), "-F", "main")
    assert tree == "main(start unrelated(<await>) later(tick(<await>) tick(<await>)))"


@on_pythons("system", "3.13", "3.14t")
def test_threads_and_pools_without_a_loop(python):
    source = """
    import concurrent.futures, threading
    pool = concurrent.futures.ThreadPoolExecutor(1)
    def start(): return pool.submit(f)
    def pooled(): start().result()
    def threaded():
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    def main():
        pool.submit(work)
        pooled()
        threaded()
    """
    trace = record_python(python, run(source, "main()"))
    assert logical_tree(trace, "-F", "main") == "main(pooled(start f) threaded(work) work)"


@on_pythons("3.13")
def test_an_eager_task(python):
    source = """
    async def main():
        asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
        await asyncio.create_task(tick())
    """
    tree = logical_tree(record_python(python, run(source)), "-F", "main")
    assert tree == "main(<await>(tick(<await>)))"


@pytest.fixture
def busy():
    source = """
    async def child(n):
        await asyncio.sleep(n / 200)
        for i in range(3000): f()
    async def main():
        await asyncio.gather(*map(child, range(4)))
        await asyncio.to_thread(work)
    """
    return record_default(interpreter("system"), run(source))


@pytest.mark.parametrize("times", ["net", "recorded"])
def test_calls_and_self_times_are_those_of_the_plain_tree(busy, times):
    plain, whole = busy.rows("--times", times), busy.rows("--awaits", "--times", times)
    assert whole.pop("<await>")["kind"] == "await"
    assert {name: row["calls"] for name, row in whole.items()} == {
        name: row["calls"] for name, row in plain.items()
    }
    assert all(row["self_ns"] <= row["total_ns"] for row in whole.values())
    assert whole["child"]["resumes"] == 0
    if times == "recorded":
        for name in ("f", "work", "_contextvars.Context.run", "asyncio.events.Handle._run"):
            assert whole[name]["self_ns"] == plain[name]["self_ns"]


def test_an_await_keeps_the_time_that_no_work_covers(busy):
    found = spans(busy, "--awaits", "-F", "main")
    children, (start, end) = found["child"], found["<await>"][4]
    covered = max(end for _, end in children) - min(start for start, _ in children)
    rows = busy.rows("--awaits", "-F", "main", "-N", "*.sleep", "-N", "*.to_thread")
    assert abs(rows["<await>"]["self_ns"] - (end - start - covered)) < 10


def test_filters_go_by_the_logical_tree(busy):
    assert busy.calls("--awaits", "-F", "main")["f"] == 12000
    assert "f" not in busy.calls("-F", "main")
    assert "f" not in busy.calls("--awaits", "-N", "main")
    assert logical_tree(busy, "-F", "main", "-D", "3").count("child") == 4
    assert "work" in busy.calls("--awaits", "--own-code")
    assert busy.calls("--awaits", "-t", "14ms")["child"] >= 1
    start, end = spans(busy, "--awaits")["child"][-1]
    row = busy.rows("--awaits", "-r", f"{start + 1000}ns~{start + 3000}ns")["main"]
    assert (row["calls"], row["total_ns"]) == (0, 2000)


@pytest.mark.parametrize(
    "words",
    [
        "graph",
        "graph child",
        "info",
        "usage --from __main__ --to asyncio",
        "diff xtrace.data xtrace.data",
        "view -o page.html",
        *(
            f"export --format {name} -o out"
            for name in ("perfetto", "speedscope", "pprof", "folded")
        ),
    ],
)
def test_every_reading_command_takes_it(busy, words):
    result = xtrace(*words.split(), "--awaits")
    assert result.returncode == 0
    assert "--awaits" not in result.stderr


def test_each_track_of_a_timeline_is_in_order(busy):
    assert xtrace("export", "--awaits", "--format=chrome", "-o", "out.json").returncode == 0
    tracks = {}
    for event in json.loads(Path("out.json").read_text())["traceEvents"]:
        if event["ph"] in "BE":
            tracks.setdefault(event["tid"], []).append(event)
    for events in tracks.values():
        assert [event["ts"] for event in events] == sorted(event["ts"] for event in events)
    names = [[event.get("name") for event in events] for events in tracks.values()]
    assert [each.count("<await>") >= 1 for each in names if each[0] == "child"] == [True] * 4


def test_tasks_are_not_said_to_be_suspended_for_no_time(busy):
    assert "SUSPENDED" in xtrace("report", "--group-by=task").stdout
    assert "SUSPENDED" not in xtrace("report", "--group-by=task", "--awaits").stdout


@on_pythons("system", "3.13")
def test_it_says_when_it_changes_nothing(python):
    record_python(python, "import types\nasync def unused(): pass\nunused().close()")
    assert "--awaits changes nothing" in xtrace("report", "--awaits").stderr


def test_a_trace_without_short_calls_cannot_be_made_whole():
    trace = record_python(interpreter("system"), f"{HANDLER}asyncio.run(handler())", "-t", "1us")
    result = xtrace("graph", "--awaits")
    assert result.returncode == 2
    assert "record it without -t" in result.stderr
    assert trace.rows()["handler"]["elapsed_ns"] is None


def test_a_trace_from_the_first_release():
    shutil.copytree(ROOT / "tests/samples/format-1-rich", "xtrace.data")
    plain, whole = Trace().calls(), Trace().calls("--awaits")
    assert whole.pop("<await>") > 0
    assert whole == plain


def test_stored_sample_with_links_opens_whole():
    shutil.copytree(ROOT / "tests/samples/format-1-links", "xtrace.data")
    assert Trace().gaps() == []
    assert (
        logical_tree(Trace()) == "main(handle(<await>(<await>(work) tick(<await>))) tick(<await>))"
    )


def test_the_python_api_has_it(busy):
    code = """if True:
        import xtrace
        plain = xtrace.load()
        (call,) = plain.slowest("main")
        (row,) = [row for row in plain.rows if row.name == "main"]
        assert call.elapsed_ns == row.max_elapsed_ns > row.max_ns
        assert plain.suspended_tasks == []
        assert xtrace.load(call=call.id).calls("f") == 12000
        events = xtrace.load(awaits=True, only="main").events()
        assert [event.duration_ns for event in events][-1] == call.elapsed_ns
        """
    succeed(interpreter("system").path, "-c", code, env=WITH_PACKAGE)


@pytest.mark.parametrize("options", [[], ["--fold-recursion"], ["-D", "2"]], ids=str)
def test_a_functions_graph_keeps_its_total_beside_concurrent_children(busy, options):
    document = json.loads(xtrace("graph", "--awaits", "--format=json", "main", *options).stdout)
    (found,) = document["functions"]
    total = busy.rows()["main"]["elapsed_ns"]
    assert found["callers"][0]["total_ns"] == found["callees"][0]["total_ns"] == total


def test_a_graphs_whole_is_its_outermost_frames(busy):
    graph = json.loads(xtrace("graph", "--awaits", "--format=json", "-F", "main").stdout)
    assert graph["total_ns"] == busy.rows()["main"]["elapsed_ns"]
