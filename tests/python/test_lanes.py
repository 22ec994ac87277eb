"""Asyncio tasks and greenlets, each in a lane of its own."""

import collections
import subprocess

import pytest
from api import WITH_PACKAGE, record_inside, record_outside
from harness import Trace, on_pythons, record_default, record_python, since, write, xtrace
from lanes import GREENLETS, TASKS, groups_of

WITH_GREENLET = ("system", "wheels", "wheels-3.14")


def lanes_of(trace, *options):
    """The lanes in which each function was entered."""
    lanes = collections.defaultdict(set)
    for event in trace.events(*options):
        lanes[event.get("name") or event["text"]].add(event.get("lane"))
    return lanes


@on_pythons(*since("3.8"))
def test_each_task_has_a_lane(python):
    trace = record_default(python, TASKS)
    lanes = lanes_of(trace, "--own-code")
    (unnamed,) = lanes["in_b"]
    assert unnamed.startswith("Task-") and lanes["main"] == {"Task-1"}
    assert (lanes["in_a"], lanes["on_cancel"], lanes["in_loop"]) == ({"a"}, {"c"}, {None})
    assert not [name for name in trace.calls("-F", "repeat") if "_asyncio.current" in name]
    groups = groups_of(trace)
    places = [(groups[name]["creator"], groups[name]["line"]) for name in ("a", unnamed)]
    assert places == [("main", 15), ("main", 18)]
    assert groups["a"]["kind"] == "task" and groups["a"]["file"].endswith("script.py")


def test_running_is_told_apart_from_suspended(python):
    trace = record_python(python, TASKS)
    events = [event for event in trace.events() if event.get("lane") == "a"]
    steps = [event["time_ns"] for event in events if event["name"] == "repeat"]
    row = groups_of(trace)["a"]
    assert len(steps) == 8
    assert row["total_ns"] == row["self_ns"] == sum(steps[1::2]) - sum(steps[::2])
    assert row["suspended_ns"] == sum(steps[2::2]) - sum(steps[1:-1:2])
    assert "a (created by main at " in trace.read("report", "--group-by=task")
    text = trace.read("replay")
    assert (text.count("/* a, created by main at "), text.count("/* a */")) == (1, 3)


@pytest.mark.parametrize("options", [("-H", "repeat"), ("-F", "in_a"), ("-t", "0ns")])
def test_lane_survives_filters(python, options):
    assert lanes_of(record_python(python, TASKS), *options)["in_a"] == {"a"}


@on_pythons("system", "3.13")
@pytest.mark.parametrize("kind", ["asyncio.Task", "Subclass", "asyncio.tasks._PyTask"])
def test_task_at_an_old_address_is_new(python, kind):
    source = f"""
        import asyncio
        class Subclass(asyncio.Task):
            def get_name(self): print("not to be called")
        async def job(): await asyncio.sleep(0)
        async def main():
            for i in range(50): await {kind}(job(), name=f"job {{i}}")
        asyncio.run(main())
        """
    trace = record_python(python, source)
    assert lanes_of(trace, "-F", "job")["job"] == {f"job {i}" for i in range(50)}
    assert trace.result.stdout == ""


@on_pythons("system", "3.13")
def test_tasks_of_several_types_may_share_addresses(python):
    source = """
        import asyncio
        class OwnNew(asyncio.Task):
            __slots__ = ()
            def __new__(cls, *args, **options): return super().__new__(cls)
        async def job(): await asyncio.sleep(0)
        async def main():
            for i in range(90):
                kind = [asyncio.Task, OwnNew, asyncio.tasks._PyTask][i // 2 % 3]
                await kind(job(), name=f"job {i}")
        asyncio.run(main())
        """
    trace = record_python(python, source)
    assert lanes_of(trace, "-F", "job")["job"] == {f"job {i}" for i in range(90)}


@on_pythons("system", "3.13")
def test_a_task_has_no_weak_reference_of_ours(python):
    source = """
        import asyncio, weakref
        async def job(): return weakref.getweakrefcount(asyncio.current_task())
        print(asyncio.run(job()))
        """
    untraced = subprocess.check_output([python.path, write("plain.py", source)], text=True)
    assert record_python(python, source).result.stdout == untraced


@on_pythons("3.13")
def test_eager_task_inside_another(python):
    source = """
        import asyncio
        def inner(): pass
        def after(): pass
        async def job():
            inner()
            await asyncio.sleep(0)
            inner()
        async def main():
            task = asyncio.Task(job(), loop=asyncio.get_running_loop(), name="e", eager_start=True)
            after()
            await task
        asyncio.run(main())
        """
    lanes = lanes_of(record_python(python, source))
    assert (lanes["inner"], lanes["after"]) == ({"e"}, {"Task-1"})


@on_pythons("system", "3.14t")
def test_loops_in_several_threads(python):
    source = """
        import asyncio, sys, threading
        sys.setswitchinterval(1e-5)
        async def job():
            for i in range(300): await asyncio.sleep(0)
        async def main(name): await asyncio.create_task(job(), name=name)
        for name in "abc": threading.Thread(target=asyncio.run, args=[main(name)]).start()
        """
    events = record_python(python, source).events("-F", "job", "-D", "1")
    assert sorted(collections.Counter((e["tid"], e["lane"]) for e in events).values()) == [602] * 3


@on_pythons("system", "3.13")
def test_tasks_that_began_before_the_recording(python):
    source = """
        import asyncio, xtrace
        def tick(): pass
        def inside(): pass
        async def clock():
            while True:
                tick()
                await asyncio.sleep(0)
        async def main():
            task = asyncio.create_task(clock(), name="clock")
            await asyncio.sleep(0)
            for name in "first", "xtrace.data":
                with xtrace.record(name):
                    inside()
                    await asyncio.sleep(0)
        asyncio.run(main())
        """
    lanes = lanes_of(record_inside(python, source))
    assert (lanes["tick"], lanes["inside"]) == ({"clock"}, {"Task-1"})


@on_pythons(*WITH_GREENLET)
def test_each_greenlet_keeps_its_stack(python):
    trace = record_python(python, GREENLETS)
    assert trace.tree("-F", "main", "-F", "p?ng") == (
        "main~ ping~ pong~ >ping(f) >main(f)~ >pong(f)! >main"
    )
    lanes = lanes_of(trace)
    assert [lanes[name] for name in ("main", "ping", "pong")] == [
        {None},
        {"greenlet-1"},
        {"greenlet-2"},
    ]
    row = groups_of(trace)["greenlet-2"]
    assert (row["kind"], row["line"], row["calls"]) == ("greenlet", 14, 2)


@pytest.mark.parametrize("options", [(), ("-F", "ping")])
def test_builtins_go_with_their_greenlet(python, options):
    trace = record_default(python, GREENLETS, *options)
    switch = "greenlet.greenlet.switch"
    assert trace.tree("-F", "ping") == f"ping({switch}~)~ >ping(>{switch} f)"
    assert trace.calls()["greenlet.greenlet"] == (0 if options else 2)


@on_pythons(*WITH_GREENLET)
def test_program_keeps_its_own_trace_function(python):
    source = """
        import greenlet, threading
        def f(): pass
        def main():
            events = []
            def trace(event, pair): events.append(event)
            greenlet.greenlet(f).switch()
            print(greenlet.gettrace(), greenlet.settrace(trace), greenlet.gettrace() is trace)
            greenlet.greenlet(f).switch()
            print(greenlet.settrace(None) is trace, events)
            greenlet.greenlet(f).switch()
        main()
        threading.Thread(target=main).start()
        """
    trace = record_python(python, source)
    assert trace.result.stdout == "None None True\nTrue ['switch', 'switch']\n" * 2
    assert len(lanes_of(trace)["f"] - {None}) == 6


def test_abandoned_greenlet_is_killed_in_its_own_lane(python):
    source = """
        import greenlet
        def cleanup(): pass
        def job():
            try: greenlet.getcurrent().parent.switch()
            finally: cleanup()
        for i in range(3): greenlet.greenlet(job).switch()
        """
    trace = record_python(python, source)
    assert trace.tree("-F", "job") == " ".join(["job~ >job(cleanup)!"] * 3)
    assert len(lanes_of(trace)["cleanup"]) == 3


@on_pythons("system", "wheels-3.14")
def test_greenlets_that_move_while_stopped(python):
    source = """
        import greenlet, xtrace
        def f(): pass
        def early(): home.switch()
        def late():
            home.switch()
            f()
        def job(): early(), late()
        home, other = greenlet.getcurrent(), greenlet.greenlet(job)
        other.switch()
        xtrace.stop()
        other.switch()
        xtrace.start()
        other.switch()
        """
    script = write("script.py", source)
    result = xtrace("record", "--no-libcall", f"--python={python}", script, env=WITH_PACKAGE)
    assert (result.returncode, result.stderr) == (0, "")
    assert Trace().tree("-F", "job") == "job(early~)~ ^job(^late(f))"
    assert lanes_of(Trace())["f"] == {"greenlet-1"}


def test_region_stays_with_its_greenlet(python):
    source = """
        import greenlet, xtrace
        def f(): pass
        def job():
            with xtrace.region("r"):
                greenlet.getcurrent().parent.switch()
                xtrace.mark("m")
        other = greenlet.greenlet(job)
        other.switch(), f(), other.switch()
        """
    trace = record_outside(python, source, "--no-libcall")
    assert trace.tree("-F", "job", "-F", "f") == "job(r~)~ f >job(>r('m'))"
    assert lanes_of(trace)["m"] == {"greenlet-1"}


@on_pythons(*WITH_GREENLET)
def test_task_keeps_its_lane_across_a_greenlet_switch(python):
    source = """
        import asyncio, greenlet, xtrace
        def query(): greenlet.getcurrent().parent.switch()
        def in_job(): pass
        def in_main(): pass
        async def execute():
            child = greenlet.greenlet(query)
            child.switch(), in_job()
            await asyncio.sleep(0)
            child.switch(), in_job()
        async def job():
            with xtrace.region("r"): await execute()
        async def main():
            with xtrace.record():
                greenlet.greenlet(int).switch(), in_main()
                await asyncio.create_task(job(), name="job")
        asyncio.run(main())
        """
    lanes = lanes_of(record_inside(python, source))
    assert (lanes["in_job"], lanes["in_main"]) == ({"job"}, {"Task-1"})


@on_pythons("system")
def test_greenlets_in_a_thread_that_began_while_stopped(python):
    source = """
        import greenlet, threading, xtrace
        def leaf(): pass
        def child():
            while True: leaf(), greenlet.getcurrent().parent.switch()
        def step(other): other.switch()
        def work():
            other = greenlet.greenlet(child)
            step(other), xtrace.start(), step(other), step(other)
        xtrace.stop()
        thread = threading.Thread(target=work)
        thread.start(), thread.join()
        """
    result = xtrace("record", python, write("script.py", source), env=WITH_PACKAGE)
    assert (result.returncode, Trace().calls()["leaf"]) == (0, 2)


def test_loop_that_moves_to_another_thread(python):
    source = """
        import asyncio, threading
        entered, done = threading.Event(), threading.Event()
        def here(): pass
        async def hold(): entered.set(), done.wait()
        async def work(): here()
        def run(loop, coroutine, name):
            loop.run_until_complete(loop.create_task(coroutine, name=name))
        loop = asyncio.new_event_loop()
        run(loop, work(), "first")
        threading.Thread(target=run, args=(loop, hold(), "other")).start()
        entered.wait()
        run(asyncio.new_event_loop(), work(), "second")
        done.set()
        """
    assert lanes_of(record_python(python, source))["here"] == {"first", "second"}


def test_lane_is_known_during_a_late_region(python):
    source = """
        import asyncio, xtrace
        def early(): pass
        def late(): pass
        async def main():
            for i in range(100000): early()
            with xtrace.region("r"): late()
        asyncio.run(main())
        """
    assert lanes_of(record_outside(python, source), "--during", "r")["late"] == {"Task-1"}
