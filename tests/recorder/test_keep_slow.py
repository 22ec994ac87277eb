"""--keep-slow, which keeps a function's slow calls whole and drops its others."""

import json
import os
import subprocess
import textwrap
from pathlib import Path

import pytest
import rare_slow
from harness import (
    BUILD,
    KEEP,
    XTRACE,
    Trace,
    build,
    interpreter,
    on_pythons,
    succeed,
    write,
    xtrace,
)

# Only a call that sleeps for SLOW outlasts LIMIT.
LIMIT, SLOW = "1s", 1.05

PRELUDE = f"""
import time
SLOW = {SLOW}
def leaf(): pass
"""


def script(source):
    return write("script.py", PRELUDE + textwrap.dedent(source))


def keep_slow(python, source, *patterns, words=()):
    options = [f"--keep-slow={p}" if ">" in p else f"--keep-slow={p}>{LIMIT}" for p in patterns]
    return record(*options, *words, f"--python={python}", script(source))


def record(*words):
    result = xtrace("record", *words, env={"PYTHONPATH": str(BUILD / "python")})
    assert result.returncode == 0
    assert all(">1h' found no such call" in line for line in result.stderr.splitlines())
    trace = Trace(result=result)
    report = trace.report()
    assert report["complete"]
    assert any("--keep-slow" in gap["reason"] and gap["requested"] for gap in report["gaps"])
    return trace


def own_tree(trace, *options):
    return " ".join(trace.trees("-L", "script.py", "-H", "<module:*>", *options))


REQUESTS = """
    def work(): leaf(); leaf()
    def handle(slow):
        work()
        if slow: time.sleep(SLOW)
    def main():
        for slow in False, True, False: handle(slow)
        leaf()
    main()
    """


@on_pythons("2.7", "system", "3.13")
def test_a_slow_call_is_whole_and_the_others_leave_a_stand_in(python):
    trace = keep_slow(python, REQUESTS, "handle")
    assert own_tree(trace) == "main(<dropped:handle> handle(work(leaf leaf)) <dropped:handle> leaf)"


@pytest.mark.parametrize(
    "words", ["--call-sites -A * -R * --lines work", "--waits", "--clock sampled --keep-last 10M"]
)
def test_it_goes_with_other_options(python, words):
    trace = keep_slow(python, REQUESTS, "handle", words=words.split())
    assert own_tree(trace) == "main(<dropped:handle> handle(work(leaf leaf)) <dropped:handle> leaf)"
    assert not any("args" in e for e in trace.events("-F", "<dropped:*"))


def test_dropped_time_is_not_the_callers_and_takes_little_disk(python):
    source = """
        def handle(calls):
            for _ in range(calls): leaf()
        def nap(): time.sleep(0.2)
        def main():
            for _ in range(300): handle(2000)
            handle(100000)
            nap()
        main()
        """
    words = ["--keep-slow=handle>1h", "--keep-slow=nap>1h", f"--python={python}", script(source)]
    result = xtrace("record", *words)
    assert "'handle>1h' found no such call: the longest of 301 calls took" in result.stderr
    rows = Trace().rows()
    assert "leaf" not in rows
    assert rows["<dropped:handle>"]["calls"] == 301
    assert rows["<dropped:nap>"]["self_ns"] >= 0.2e9
    assert rows["main"]["self_ns"] == rows["main"]["total_ns"] - sum(
        rows[name]["total_ns"] for name in rows if name.startswith("<dropped")
    )
    assert rows["<dropped:handle>"]["net_total_ns"] < 0.99 * rows["<dropped:handle>"]["total_ns"]
    assert os.path.getsize("xtrace.data/events") < 50_000


def test_a_slow_call_keeps_the_matching_calls_around_it_and_in_it(python):
    source = """
        def query(slow): leaf(); slow and time.sleep(SLOW)
        def handle(slow): query(False); query(slow)
        def batch(): handle(False); time.sleep(SLOW)
        handle(False); handle(True); batch()
        """
    assert own_tree(keep_slow(python, source, "handle>1h", "query", "batch")) == (
        "<dropped:handle> handle(<dropped:query> query(leaf)) "
        "batch(handle(query(leaf) query(leaf)))"
    )


CONCURRENT = """
    import asyncio
    def job(): leaf()
    async def fetch(delay): await asyncio.sleep(delay); leaf()
    async def audit(done): await done.wait(); leaf()
    async def handle(delay, done):
        leaf()
        later.append(asyncio.ensure_future(audit(done)))
        await asyncio.gather(fetch(0), fetch(delay))
        await asyncio.get_event_loop().run_in_executor(None, job)
        try: await asyncio.wait_for(fetch(100), 0.001)
        except asyncio.TimeoutError: pass
    async def serve(delay, done): await handle(delay, done)
    async def main():
        done = asyncio.Event()
        await asyncio.gather(*[serve(SLOW if i == 7 else 0.001, done) for i in range(20)])
        done.set()
        await asyncio.gather(*later)
    later = []
    asyncio.run(main())
    """


@on_pythons("3.8", "system", "3.13", "3.14")
def test_coroutines_go_by_elapsed_time_with_the_work_that_they_hand_on(python):
    trace = keep_slow(python, CONCURRENT, "handle")
    rows = trace.rows("-L", "script.py")
    assert {name: row["calls"] for name, row in rows.items()} == {
        "<module:__main__>": 1,
        "main": 1,
        "serve": 20,
        "handle": 1,
        "fetch": 3,
        "job": 1,
        "audit": 20,  # It outlasts the call that began it.
        "leaf": 4 + 20,
        "<dropped:handle>": 19,
        "<dropped:fetch>": 19
        * (2 if python.evaluate("sys.version_info >= (3, 12)") == "True" else 3),
        "<dropped:job>": 19,
    } | {name: 1 for name in rows if "<listcomp>" in name}
    assert rows["handle"]["elapsed_ns"] >= SLOW * 1e9 > rows["<dropped:handle>"]["max_elapsed_ns"]
    assert own_tree(trace, "--awaits", "-F", "handle", "-N", "audit").count("leaf") == 4
    assert trace.report().get("suspended_tasks", []) == []


@on_pythons("3.8", "system", "3.13")
def test_a_cancelled_call_is_dropped_with_what_the_exception_resumes(python):
    source = """
        import asyncio
        async def inner():
            try: await asyncio.sleep(100)
            finally: leaf(); await asyncio.sleep(0); leaf()
        async def handle(): await inner()
        async def serve(): await handle()
        async def main():
            for delay in 0.001, SLOW:
                task = asyncio.ensure_future(serve())
                await asyncio.sleep(delay)
                task.cancel()
                await asyncio.wait([task])
        asyncio.run(main())
        """
    trace = keep_slow(python, source, "handle")
    assert own_tree(trace, "--awaits", "-F", "serve") == (
        "serve(<dropped:handle>!)! serve(handle(inner(leaf leaf)!)!)!"
    )


def test_regions_and_generators(python):
    source = """
        import asyncio, xtrace
        async def serve(delay):
            with xtrace.region("request"): await asyncio.sleep(delay); leaf()
        async def main(): await asyncio.gather(serve(0), serve(SLOW), serve(0))
        asyncio.run(main())
        def rows():
            for _ in "ab": leaf(); yield
        for _ in rows(): time.sleep(SLOW / 2)
        """
    result = xtrace(
        "record",
        f"--keep-slow=r[eo]*>{LIMIT}",
        "--no-libcall",
        f"--python={python}",
        script(source),
        env={"PYTHONPATH": str(BUILD / "python")},
    )
    assert result.stderr == ""
    calls = Trace().calls()
    assert (calls["request"], calls["<dropped:request>"], calls["leaf"]) == (1, 2, 1)
    assert (calls["rows"], calls["<dropped:rows>"]) == (0, 1)


def test_greenlets_take_turns():
    source = """
        import gevent
        def helper(): gevent.sleep(0); leaf()
        def handle(delay): gevent.sleep(delay); gevent.spawn(helper).join(); leaf()
        gevent.joinall([gevent.spawn(handle, SLOW if i == 2 else 0.001) for i in range(5)])
        """
    calls = keep_slow(interpreter("wheels"), source, "handle").calls()
    assert [calls[n] for n in ("handle", "<dropped:handle>", "helper", "leaf")] == [1, 4, 1, 2]


def test_dropping_what_runs_a_loop_leaves_no_false_elapsed_times(python):
    source = """
        import asyncio
        async def main():
            for _ in range(3): await asyncio.sleep(0)
            time.sleep(SLOW)
        asyncio.run(main())
        """
    trace = keep_slow(python, source, "asyncio.events.Handle._run")
    assert trace.rows()["main"].get("elapsed_ns") is None
    result = xtrace("graph", "--awaits")
    assert result.returncode == 2 and "--keep-slow" in result.stderr


def test_builtins_and_children(python):
    source = """
        import os
        def child():
            for delay in 0, SLOW, 0: time.sleep(delay)
        time.sleep(0)
        if not os.fork(): child(); os._exit(0)
        os.wait()
        """
    calls = keep_slow(python, source, "time.sleep", words=["--call-sites"]).calls()
    assert (calls["time.sleep"], calls["<dropped:time.sleep>"]) == (1, 3)


@pytest.mark.parametrize("flags, words", [(["-pg"], []), ([], ["-P", "*"])], ids=["pg", "patched"])
def test_native_functions(flags, words):
    source = f"""{KEEP}
        #include <unistd.h>
        KEEP void leaf(void) {{ EFFECT; }}
        KEEP void handle(int slow) {{ leaf(); if (slow) usleep({SLOW} * 1e6); }}
        int main() {{ handle(0); handle(1); handle(0); }}
        """
    trace = record(f"--keep-slow=handle>{LIMIT}", *words, build("app.c", source, *flags))
    assert trace.tree("-F", "main") == "main(<dropped:handle> handle(leaf) <dropped:handle>)"


def test_a_call_that_never_ends_is_kept(python):
    source = """
        import os
        def handle(last): leaf(); last and os._exit(0)
        handle(False); handle(True)
        """
    xtrace(
        "record",
        "--keep-slow=handle>1h",
        f"--python={python}",
        script(source),
    )
    assert own_tree(Trace()) == "<dropped:handle> handle(leaf)?"


def test_an_asynchronous_generator_that_never_ends_is_kept(python):
    source = """
        import asyncio, os
        async def rows(): leaf(); os._exit(0); yield
        async def main():
            async for _ in rows(): pass
        asyncio.run(main())
        """
    xtrace("record", "--keep-slow=rows>1h", f"--python={python}", script(source))
    assert own_tree(Trace()) == "main(rows(leaf)?)?"


def test_slowest_summary_and_check_know_of_the_dropped_calls(python):
    source = """
        def step(slow): slow and time.sleep(SLOW)
        def handle(slow): step(slow)
        for i in range(50): handle(i == 20)
        """
    trace = keep_slow(python, source, "handle")
    slowest = json.loads(trace.read("slowest", "handle", "--format=json"))
    assert [slowest[f"{n}_count"] for n in ("call", "dropped", "typical")] == [50, 49, 0]
    assert slowest["median_ns"] < 1e9 < slowest["calls"][0]["elapsed_ns"]
    assert "# The only kept call" in trace.read("slowest", "step")
    assert "one of 50 calls of handle took 1." in trace.read("summary")
    verdict = xtrace("check", "--budget", "step 10")
    assert verdict.returncode == 2 and "its counts are too low" in verdict.stderr


def test_a_snapshot_has_the_calls_under_way_and_the_trace_drops_them_later(python):
    source = """
        import sys
        def leaf(): pass
        def handle(waits):
            for _ in range(80000): leaf()
            if waits: print(flush=True); sys.stdin.readline()
        handle(False); handle(True)
        """
    words = [XTRACE, "record", "--keep-slow=handle>1h", f"--python={python}", write("a.py", source)]
    pipes = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
    with subprocess.Popen(words, **pipes) as recorder:
        recorder.stdout.readline()
        succeed(XTRACE, "ctl", "snapshot", "-o", "copy")
        recorder.communicate(b"\n")
    names = "handle", "<dropped:handle>", "leaf"
    assert [Trace("copy").calls()[name] for name in names] == [1, 1, 80000]
    assert [Trace().calls()[name] for name in names] == [0, 2, 0]
    assert Trace("copy").report()["complete"] and Trace().report()["complete"]


def test_in_a_block(python):
    source = f"""
        import time, xtrace
        def handle(delay): time.sleep(delay)
        for slow in 0, {SLOW}:
            with xtrace.record(keep_slow="handle>{LIMIT}") as recording:
                handle(0); handle(slow)
            print(*(recording.load().calls(name) for name in ("handle", "<dropped:handle>")))
        """
    result = succeed(python, write("block.py", source), env={"PYTHONPATH": str(BUILD / "python")})
    assert result.stdout == "0 2\n1 1\n"
    assert result.stderr.count("found no such call: the longest of 2 calls") == 1


@pytest.mark.parametrize("app", rare_slow.HANDLERS)
def test_a_server_keeps_its_one_slow_request(app):
    load = rare_slow.Load(requests=100, rate=200, rarity=100)
    counts = rare_slow.check(app, rare_slow.record(app, Path("xtrace.data").absolute(), load), load)
    assert counts["kept"] >= counts["slow"] == 1 and counts["dropped"]
