"""xtrace slowest, and --call with the ids that it gives."""

import json
import shlex

import pytest
from apps import record_app
from harness import Trace, interpreter, record_default, record_python, xtrace
from logical import logical_tree
from stories import HOSTILE, MS, call, tell


def slowest(*words):
    result = xtrace("slowest", "--format=json", *words)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def request(queries=1, wait=0):
    inside = [call("query", 2 * MS)] * queries + [call("retry", wait)] * bool(wait)
    return call("handle", 1 * MS, call("load", 1 * MS, *inside), call("render", 3 * MS))


@pytest.fixture
def requests():
    tell([call("serve", 0, *[request()] * 6, request(11, 40 * MS), request(2), request())])


def test_the_slowest_calls_come_first(requests):
    found = slowest("handle", "--top=3")
    assert [(c["name"], c["start_ns"], c["elapsed_ns"]) for c in found["calls"]] == [
        ("handle", 42 * MS, 67 * MS),
        ("handle", 109 * MS, 9 * MS),
        ("handle", 0, 7 * MS),
    ]
    assert {"pid", "tid", "id"} <= found["calls"][0].keys()
    assert (found["call_count"], found["median_ns"]) == (9, 7 * MS)


def test_the_difference_has_only_what_took_longer(requests):
    keys = "name depth elapsed_ns typical_elapsed_ns calls typical_calls".split()
    assert [tuple(row[key] for key in keys) for row in slowest("handle")["difference"]] == [
        ("handle", 0, 67 * MS, 7 * MS, 1, 1),
        ("load", 1, 63 * MS, 3 * MS, 1, 1),
        ("retry", 2, 40 * MS, 0, 1, 0),
        ("query", 2, 22 * MS, 2 * MS, 11, 1),
    ]
    assert "40.000 ms of the difference is in retry" in xtrace("slowest", "handle").stdout


def test_an_id_picks_that_call_in_other_commands(requests):
    first, second = slowest("handle", "-N", "render")["calls"][:2]
    assert Trace().calls("--call", first["id"]) == dict(
        handle=1, load=1, query=11, retry=1, render=1
    )
    assert Trace().tree("--call", second["id"], "-D", "2") == "handle(load render)"
    assert Trace().tree("--call", second["id"], "-F", "query") == "query query"
    assert Trace().tree("--call", first["id"], "-t", "30ms") == "handle(load(retry))"


def test_the_command_that_it_suggests_works():
    tell([request(), request(5)], directory="my trace")
    last = xtrace("slowest", "-d", "my trace", "handle").stdout.splitlines()[-1]
    result = xtrace(*shlex.split(last.partition("xtrace ")[2]))
    assert (result.returncode, result.stderr) == (0, "")
    assert " 15.000 ms " in result.stdout


def test_calls_that_begin_at_the_same_time_have_ids_of_their_own():
    source = """
        import time
        def f(n): n == 5000 and time.sleep(0.01)
        for n in range(10000): f(n)
        """
    trace = record_default(interpreter("system"), source, "--clock=sampled", "-A", "f")
    for found in slowest("f", "--top=3")["calls"]:
        assert trace.events("--call", found["id"])[0]["args"] == found["args"]


def test_a_recursion_counts_once():
    tell([call("f", MS, call("f", MS, call("f", MS))), call("f", MS)])
    assert [found["elapsed_ns"] for found in slowest("f")["calls"]] == [3 * MS, MS]


def test_one_call_has_nothing_to_be_compared_with():
    tell([request()])
    assert slowest("handle")["difference"][0]["typical_elapsed_ns"] is None
    assert "no other call to compare with" in xtrace("slowest", "handle").stdout


def test_a_deep_difference_is_cut_short():
    deep = call("leaf", 50 * MS)
    for level in range(100):
        deep = call(f"f{level}", MS, deep, file="/tmp/lib/python3.11/library.py")
    tell([call("handle", MS), call("handle", MS, deep)])
    rows = slowest("handle")["difference"]
    assert len(rows) <= 30
    assert rows[-1]["name"] == "leaf"


def test_a_task_that_waits_for_another_is_not_the_cause():
    source = """
    import asyncio
    async def view(seconds, done):
        await asyncio.sleep(seconds)
        done.set()
    async def middleware(done):
        await done.wait()
    async def handle(seconds):
        done = asyncio.Event()
        await asyncio.gather(middleware(done), view(seconds, done))
    async def main():
        for seconds in (0.001, 0.001, 0.001, 1): await handle(seconds)
    asyncio.run(main())
    """
    record_python(interpreter("system"), source)
    assert "awaiting in asyncio.tasks.sleep, called from view" in xtrace("slowest", "handle").stdout


def test_a_coroutine_is_timed_with_its_awaits():
    source = """
        import asyncio, time
        def work(): time.sleep(0.3)
        async def rare(): await asyncio.to_thread(work)
        async def handle(n): await (rare() if n == 7 else asyncio.sleep(0))
        async def main(): await asyncio.gather(*map(handle, range(20)))
        asyncio.run(main())
        """
    trace = record_python(interpreter("system"), source, "-A", "handle")
    found = slowest("handle")
    assert found["calls"][0]["args"] == {"n": "7"}
    assert found["calls"][0]["elapsed_ns"] == trace.rows()["handle"]["max_elapsed_ns"]
    assert "work" in [row["name"] for row in found["difference"]]
    assert logical_tree(trace, "--call", found["calls"][0]["id"]) == "handle(rare(<await>(work)))"
    assert trace.calls("--call", found["calls"][0]["id"])["work"] == 1
    (job,) = slowest("work")["calls"]
    assert job["tid"] != job["pid"]
    assert trace.calls("--call", job["id"]) == {"work": 1}


@pytest.mark.parametrize("name", HOSTILE[:5], ids=range(5))
def test_names_stay_text(name):
    tell([call(name, MS), call(name, 5 * MS, call(name + "2", MS))])
    assert slowest("--", name)["calls"][0]["name"] == name
    assert "\x1b" not in xtrace("slowest", "--", name).stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["slowest"], "needs a function's name"),
        (["slowest", "handel"], "did you mean 'handle'"),
        (["slowest", "handle", "-N", "serve"], "no call of 'handle' begins"),
        (["slowest", "(", "--match=regex"], "not a regular expression"),
        (["report", "--call", "0-3-0-000"], "has no call with the id"),
        (["report", "--call", "nonsense"], "has no call with the id"),
    ],
)
def test_mistakes_are_named(requests, words, message):
    result = xtrace(*words)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("app", "python", "cause"),
    [("django", "wheels-3.14", "time.sleep"), ("fastapi", "wheels", "<await>")],
)
def test_it_explains_a_servers_slow_request(app, python, cause):
    record_app(app, interpreter(python), "-A", "shop.views.quote", requests=130)
    calls = slowest("shop.views.quote", "--top=130")["calls"]
    (planted,) = [found for found in calls if found["args"]["currency"] == "'CHF'"]
    assert planted["elapsed_ns"] >= 400 * MS
    names = [
        row["name"] for row in slowest("shop.views.quote", "--call", planted["id"])["difference"]
    ]
    assert names.index("shop.rates.fetch_rate") < names.index(
        cause, names.index("shop.rates.fetch_rate")
    )

    # The logical tree has the same calls, and its totals are the elapsed times.
    plain, whole = Trace().rows(), Trace().rows("--awaits")
    assert all(whole[name]["calls"] == row["calls"] for name, row in plain.items())
    for name in ("shop.views.quote", "shop.views.list_orders", "shop.views.describe"):
        assert whole[name]["total_ns"] == plain[name]["elapsed_ns"]


def test_calls_that_the_recording_dropped_are_blamed_on_it(python):
    record_python(python, "import os\ndef quick(): pass\nquick()\nos._exit(0)", "-t", "1h")
    result = xtrace("slowest", "quick")
    assert result.returncode == 2 and "record -t" in result.stderr
