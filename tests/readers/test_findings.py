"""What xtrace summary finds, and what it keeps quiet about."""

from pathlib import Path

import pytest
from apps import record_app
from harness import ROOT, Trace, on_pythons, record_default
from stories import BUILTIN, GC, MS, call, library, tell
from summaries import findings, run_commands, summary


def found():
    """Each finding's kind, function, cause and count. Its command must work, too."""
    told = [(one["kind"], one["name"], one["cause"], one["count"]) for one in findings()]
    assert len(run_commands(Trace().read("summary", "--times=recorded"))) == len(told)
    return told


def builtin(name, time=MS):
    return library(name, time, kind=BUILTIN)


def load(package, time):
    return library("importlib._bootstrap:_load", 0, library(f"{package}:<module>", time))


SQL = builtin("sqlite3:Cursor.execute")
GET = library("orm:get", MS, library("django.db.backends.utils:CursorWrapper.execute", 0, SQL))
SLEEP = builtin("time:sleep")


def test_an_n_plus_one_names_the_caller_the_call_and_the_query():
    view = call("view", MS, GET, *[call("describe", 0, GET, call("format", MS))] * 20)
    tell([call("main", 0, *[view] * 30)])
    assert found() == [("n+1", "view", "describe", 600)]
    assert findings()[0]["text"] == (
        "view calls describe 20 times in each of its 30 calls, for 1.800 s: 600 queries in "
        "sqlite3.Cursor.execute; record --call-sites gives the line"
    )


@pytest.mark.parametrize(
    "inside, cause",
    [
        ([library("templates:render", 0, *[GET] * 12)], "sqlite3.Cursor.execute"),
        ([call("view.<locals>.<listcomp>", 0, *[GET] * 12)], "orm.get"),
        ([call("get_rate", 0, SLEEP)] * 12, "get_rate"),
        ([call("fetch_user", MS)] * 12, "fetch_user"),
        ([library("subprocess:run", MS)] * 12, "subprocess.run"),
    ],
    ids=["in-a-library", "comprehension", "waits", "named", "commands"],
)
def test_kinds_of_n_plus_one(inside, cause):
    tell([call("view", MS, *inside)])
    assert found() == [("n+1", "view", cause, 12)]


def test_a_script_s_imports_and_fetches_do_not_hide_its_n_plus_one():
    turn = SQL, builtin("sqlite3:Cursor.fetchone", 9 * MS)
    tell([call("script", 0, load("small", 0), load("big", 900 * MS), *turn * 12)])
    assert ("n+1", "script", "sqlite3.Cursor.execute", 12) in found()


@on_pythons("system")
def test_an_n_plus_one_in_a_generator_such_as_a_template(python):
    source = """
        import contextlib, sqlite3
        db = sqlite3.connect(":memory:")
        SLOW = "SELECT length(hex(randomblob(99999)))"
        def render():
            for n in range(30): yield str(db.execute(SLOW))
        @contextlib.contextmanager
        def session():
            db.execute(SLOW); yield; db.execute(SLOW)
        def view():
            with session(): "".join(render())
        for n in range(3): view()
        """
    record_default(python, source)
    assert [(one["name"], one["count"]) for one in findings(kind="n+1")] == [("render", 90)]


@on_pythons("system")
def test_a_count_is_not_put_on_one_line_if_others_have_a_part_in_it(python):
    source = """
        import sqlite3
        def view(db):
            db.execute("SELECT 1")
            for n in range(30): db.execute("SELECT length(hex(randomblob(99999)))")
        view(sqlite3.connect(":memory:"))
        """
    record_default(python, source, "--call-sites")
    (finding,) = findings(kind="n+1")
    assert " and other lines calls sqlite3.Connection.execute 31 times" in finding["text"]
    assert (
        "range(30)" in Path(finding["call_file"]).read_text().split("\n")[finding["call_line"] - 1]
    )


@pytest.mark.parametrize("queries", [1, 12])
def test_a_test_client_s_loop_is_no_n_plus_one_but_its_handler_s_is(queries):
    view = call("view", 0, *[GET] * queries)
    request = library("flask.app:Flask.wsgi_app", 0, view)
    tell([call("test", 0, *[library("werkzeug.test:Client.get", 0, request)] * 20)])
    assert found() == [("n+1", "view", "orm.get", 240)] * (queries > 1)


def test_an_n_plus_one_inside_a_request_to_the_process_itself():
    tell([call("test", 0, library("httpx._client:Client.send", 0, call("view", 0, *[GET] * 12)))])
    assert found() == [("n+1", "view", "orm.get", 12)]


def test_a_command_keeps_all_of_a_name_that_a_terminal_can_show():
    tell([call("注文\x1b\x07一覧", MS, *[GET] * 12)])
    assert "'注文*一覧'" in findings()[0]["command"] and len(found()) == 1


def test_an_n_plus_one_in_one_call_of_many_is_not_an_outlier_too():
    usual, long = call("view", MS, GET), call("view", MS, *[GET] * 200)
    tell([library("server:run", 0, *[usual] * 299, long)])
    assert found() == [("n+1", "view", "orm.get", 499)]
    assert findings()[0]["text"].startswith("view calls orm.get up to 200 times a call, 499 in all")


@pytest.mark.parametrize(
    "inside",
    [
        [call("compute", MS)] * 1000,
        [SLEEP] * 100,
        [call("tick", 0, SLEEP)] * 100,
        [builtin("_socket:socket.recv")] * 100,
        [GET] * 9,
        [call("step", 100 * MS), *[SQL] * 10],
        [builtin("socket:socket.accept"), call("handle", 0, GET)] * 100,
        [
            library(
                "runner:run",
                0,
                *[library("unittest.case:TestCase.run", 0, call("up", 0, GET))] * 99,
            )
        ],
    ],
    ids=["computes", "polls", "paces", "streams", "few", "cheap", "serves", "tests"],
)
def test_an_ordinary_loop_is_no_finding(inside):
    tell([call("main", 0, *inside)])
    assert found() == []


def requests(slow):
    usual = call("view", 0, call("convert", MS))
    return library("server:run", 0, *[usual] * 99, slow, *[usual] * 100)


def test_an_outlier_is_told_once_with_its_cause():
    slow = call("convert", MS, call("fetch_rate", 0, builtin("time:sleep", 300 * MS)))
    tell([requests(call("view", 0, slow))])
    assert found() == [("outlier", "view", "fetch_rate", 200)]
    (finding,) = findings()
    assert finding["text"].startswith("one of 200 calls of view took 301.000 ms (median 1.00")
    assert finding["text"].endswith("mostly in fetch_rate and its time.sleep")
    assert finding["command"] == "xtrace slowest -d xtrace.data view"


def test_a_slow_request_does_not_hide_another_that_runs_meanwhile():
    def serve(name, time):
        return [library("server:run", 0, *[call(name, MS)] * 20, call(name, time))]

    tell(serve("export", 900 * MS), serve("login", 300 * MS))
    assert found() == [("outlier", "export", None, 21), ("outlier", "login", None, 21)]


@pytest.mark.parametrize(
    "inside, expected",
    [
        (load("heavy", 300 * MS), ("imports", None, None, 1)),
        (library("builtins:<gc:2>", 300 * MS, kind=GC), ("garbage-collection", "convert", None, 1)),
    ],
    ids=["import", "collection"],
)
def test_a_slow_call_with_a_known_cause_is_told_as_that(inside, expected):
    tell([requests(call("view", 0, call("convert", MS, inside)))])
    assert found() == [expected]


def test_calls_that_differ_by_design_are_no_outliers():
    tree = call("visit", MS)
    for _ in range(8):
        tree = call("visit", MS, tree, tree)
    steps = [call("small", 0, *[call("step", MS)] * 50), call("large", 0, call("step", 900 * MS))]
    varied = [call("job", n * n * MS // 100) for n in range(100)]
    tell([call("main", 0, tree, *steps, *varied)])
    assert found() == []


def test_slow_imports_name_the_packages_and_not_their_importer():
    app = call("<module>", MS, load("small", MS), load("big", 200 * MS), load("next", 90 * MS))
    tell([call("main", 100 * MS, library("importlib._bootstrap:_load", 0, app))])
    assert findings()[0]["text"] == "loading 4 modules took 292.000 ms (74%), led by big, next"


def test_small_modules_are_not_blamed_for_an_extension_that_is_slow_to_load():
    extension = library("importlib._bootstrap:_load", 0, builtin("_imp:exec_dynamic", 290 * MS))
    tell([call("main", 100 * MS, load("json", 6 * MS), load("socket", 4 * MS), extension)])
    assert findings()[0]["text"] == "loading 2 modules took 300.000 ms (75%)"


@on_pythons("system", "3.14")
def test_exceptions_in_a_hot_loop_but_not_those_of_iteration(python):
    source = """
        def check(n): raise ValueError
        def parse(n): check(n)
        def clean():
            for n in range(20000):
                try: parse(n)
                except ValueError: pass
        class Empty:
            def __iter__(self): return self
            def __next__(self): raise StopIteration
            def __getattr__(self, name): raise AttributeError
        def iterate():
            for n in range(20000):
                for item in Empty(): pass
                hasattr(Empty(), "absent")
                try: next(iter(()))
                except StopIteration: pass
        clean(), iterate()
        """
    record_default(python, source)
    (finding,) = findings(kind="exceptions")
    assert (
        finding["text"] == "clean catches 20000 exceptions in 20000 calls of parse, raised in check"
    )
    assert "parse" in "".join(run_commands(Trace().read("summary")))


@on_pythons("system", "3.14")
def test_a_coroutine_that_blocks_its_loop_but_not_one_that_awaits(python):
    source = """
        import asyncio, time
        def legacy(): time.sleep(0.2)
        async def inner(): legacy()
        async def blocks():
            await asyncio.sleep(0)
            await inner()
        async def awaits():
            task = asyncio.create_task(asyncio.sleep(0.01))
            await asyncio.sleep(0.1)
            await asyncio.to_thread(legacy)
        async def main(): await asyncio.gather(blocks(), awaits())
        asyncio.run(main())
        """
    record_default(python, source)
    stalls = [one for one in findings(kind="blocked-loop") if one["cause"] == "time.sleep"]
    assert [(one["name"], one["count"]) for one in stalls] == [("inner", 1)]
    assert summary()["awaits"]
    assert "legacy" in "".join(run_commands(Trace().read("summary")))


def test_an_await_that_a_filter_leaves_out_is_no_stall(python):
    source = """
        import asyncio, time
        def note(): pass
        async def awaits():
            note()
            await asyncio.sleep(0.15)
        async def polls():
            for _ in range(100): await asyncio.sleep(0.0015)
        async def blocks(): note(); time.sleep(0.15)
        async def main(): await awaits(), await polls(), await blocks()
        asyncio.run(main())
        """
    record_default(python, source)
    for words in "-C note", "-L script.py", "--own-code", "-N *.tasks.sleep", "-t 100ms":
        stalls = findings(*words.split(), kind="blocked-loop")
        assert [one["name"] for one in stalls] == ["blocks"], words


@on_pythons("system")
def test_a_coroutine_that_blocks_briefly_but_often(python):
    source = """
        import asyncio, concurrent.futures, time
        def legacy(): time.sleep(0.01)
        async def blocks(): legacy()
        async def hands_on(pool):
            pool.submit(legacy)
            await asyncio.to_thread(legacy)
            await asyncio.sleep(0.01)
        async def main(pool):
            for n in range(12): await blocks(), await hands_on(pool)
        with concurrent.futures.ThreadPoolExecutor() as pool: asyncio.run(main(pool))
        """
    record_default(python, source)
    stalls = [one for one in findings(kind="blocked-loop") if one["cause"] == "time.sleep"]
    assert [one["name"] for one in stalls] == ["blocks"]
    assert "legacy" in "".join(run_commands(Trace().read("summary")))


@on_pythons("system")
def test_a_slow_request_that_only_awaits_names_what_it_awaited(python):
    source = """
        import asyncio
        async def view(n):
            if n == 5: await asyncio.wait([asyncio.Future()], timeout=0.2)
        async def main():
            for n in range(20): await view(n)
        asyncio.run(main())
        """
    record_default(python, source)
    assert [one["cause"] for one in findings(kind="outlier")] == ["asyncio.tasks.wait"]


@on_pythons("wheels")
@pytest.mark.parametrize("app", ["django", "fastapi"])
def test_the_n_plus_one_and_the_slow_request_of_a_real_app(python, app):
    record_app(app, python, "--call-sites")
    (loop,) = findings(kind="n+1")
    assert (loop["name"], loop["cause"]) == ("shop.views.list_orders", "shop.views.describe")
    assert "20 times in each of its 50 calls" in loop["text"] and "1000 queries" in loop["text"]
    lines = ["", *(ROOT / "tests/apps" / app / "shop/views.py").read_text().splitlines()]
    assert "describe(" in lines[loop["call_line"]] and "The N+1" in lines[loop["trip_line"]]

    outliers = {one["name"]: one["cause"] for one in findings(kind="outlier")}
    assert outliers["shop.views.quote"] == "shop.rates.fetch_rate"
    waits = {"select.select", "select.epoll.poll", "uvloop.loop.Loop.run_forever"}
    document = summary()
    assert not waits & {row["name"] for row in document["functions"]}
    assert waits & {row["name"] for row in document["idle"]}
    assert "shop.rates.fetch_rate" in "".join(run_commands(Trace().read("summary")))
