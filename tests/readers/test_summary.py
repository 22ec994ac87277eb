"""xtrace summary: its tree, its idle time, and its shape. test_findings.py has the findings."""

import json
import re

import pytest
import stories
from harness import XTRACE, Trace, build, record, record_default, succeed, write, xtrace
from stories import BUILTIN, HOSTILE, MS, call, library, tell
from summaries import findings, run_commands, summary
from terminals import screen, width_of


def tree(*options):
    """Each row as its indented name, its calls and its milliseconds."""
    return [
        (" " * row["depth"] + (row["name"] or "..."), row["calls"], row["total_ns"] / MS)
        for row in summary(*options)["tree"]
    ]


def idle():
    return {(wait["waiter"], wait["name"]): wait["idle_ns"] / MS for wait in summary()["idle"]}


def sleep(time):
    return library("time:sleep", time, kind=BUILTIN)


def query(time=MS):
    driver = library("sqlite3:Cursor.execute", time // 2, kind=BUILTIN)
    return library("orm.query:Query.get", time // 4, library("orm.sql:compile", time // 4), driver)


def test_a_run_of_library_frames_is_one_row():
    view = call("view", MS, query(8 * MS), query(8 * MS), line=7)
    handle = library("web.core:handle", MS, library("web.core:dispatch", MS, view))
    tell([library("server:main", 5 * MS, *[handle] * 5)])
    assert tree() == [("server.main", 1, 100), (" view", 5, 85), ("  orm.query.Query.get", 10, 80)]
    assert Trace().read("summary").split("\n\n")[2].splitlines() == [
        "       BUSY  SHARE   CALLS  CALL TREE",
        " 100.000 ms 100.0%       1  [server, web] > dispatch (5x)",
        "  85.000 ms  85.0%       5  └ view  app.py:7",
        "  80.000 ms  80.0%      10    └ [orm, sqlite3] Query.get > sqlite3.Cursor.execute",
    ]


def test_a_run_ends_in_the_caller_of_the_project_though_that_starts_idle_threads(python):
    source = """
        import copy, queue, threading, time
        def serve(jobs): jobs.get()
        def main():
            jobs = queue.Queue()
            threads = [threading.Thread(target=serve, args=[jobs]) for unused in range(4)]
            for thread in threads: thread.start()
            time.sleep(0.2)
            for thread in threads: jobs.put(None)
            for thread in threads: thread.join()
        class Item:
            def __reduce_ex__(self, protocol): return main, ()
        copy.deepcopy([Item(), *[{} for unused in range(300)]])
        """
    record_default(python, source)
    assert "[copy] deepcopy > _reconstruct\n" in Trace().read("summary")


def test_recursion_and_comprehensions_fold_into_their_function():
    items = call("walk.<locals>.<genexpr>", 2 * MS, call("leaf", MS))
    inner = call("walk", MS, library("builtins:sum", 0, items, kind=BUILTIN))
    tell([call("walk", MS, call("visit", MS, inner, inner))])
    assert tree() == [("walk", 3, 10), (" leaf", 2, 2), (" visit", 1, 1)]


def test_small_siblings_share_a_row():
    tell([call("suite", 0, *[call(f"test{n}", MS + n) for n in range(200)])])
    *rows, rest = summary()["tree"]
    assert [row["name"] for row in rows] == ["suite", "test199", "test198", "test197"]
    assert (rest["kind"], rest["others"], rest["calls"]) == ("rest", 197, 197)
    assert sum(row["total_ns"] for row in [*rows[1:], rest]) == rows[0]["total_ns"]


def test_a_long_chain_gives_way_to_what_it_leads_to():
    chain = call("work", 0, call("left", 60 * MS), call("right", 40 * MS))
    for level in range(100):
        chain = call(f"layer{level}", 0, chain)
    tell([chain])
    assert [name.strip() for name, _, _ in tree()] == ["layer99", "layer0", "work", "left", "right"]
    assert "(98 deeper) layer0" in Trace().read("summary")


def test_the_busiest_package_stands_in_for_the_project():
    lex = library("tool.lexer:lex", 7 * MS, library("other:match", MS, library("other:step", MS)))
    tell([library("runner:run", MS, library("tool.cli:main", 0, lex))])
    assert summary()["adopted"] == "tool"
    names = ["runner.run", " tool.cli.main", "  tool.lexer.lex", "   other.match"]
    assert [name for name, _, _ in tree()] == names


def test_a_server_is_idle_between_requests_and_not_within_them():
    def poll(time):
        return library("select:select", time, kind=BUILTIN)

    view = call("view", MS, sleep(10 * MS), library("client:get", 0, poll(20 * MS)))
    worker = library("gunicorn.workers.sync:SyncWorker.run", 0, *[poll(100 * MS), view] * 2)
    tell([library("gunicorn.arbiter:Arbiter.run", 0, sleep(500 * MS))], [worker])
    assert idle() == {
        ("gunicorn.arbiter.Arbiter.run", "time.sleep"): 500,
        ("gunicorn.workers.sync.SyncWorker.run", "select.select"): 200,
    }
    document = summary()
    assert (document["busy_ns"], document["idle_ns"]) == (62 * MS, 700 * MS)
    functions = [(row["name"], row["calls"], row["self_ns"] / MS) for row in document["functions"]]
    assert functions == [("select.select", 2, 40), ("time.sleep", 2, 20), ("view", 2, 2)]


def test_the_self_time_of_uvloop_is_idle():
    tell([library("uvloop.loop:Loop.run_forever", 90 * MS, call("step", 10 * MS), kind=BUILTIN)])
    assert idle() == {(None, "uvloop.loop.Loop.run_forever"): 90}
    assert tree() == [("uvloop.loop.Loop.run_forever", 1, 10), (" step", 1, 10)]


@pytest.mark.parametrize("options", [[], ["--no-libcall"]], ids=["builtins", "python-only"])
def test_real_pools_and_loops_are_idle(python, options):
    source = """
        import asyncio, concurrent.futures, queue, threading, time
        def consume(jobs):
            while jobs.get(): pass
        def nap(): time.sleep(0.05)
        async def serve(): await asyncio.sleep(0.05)
        jobs = queue.Queue()
        threading.Thread(target=consume, args=[jobs]).start()
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            pool.submit(nap).result()
            asyncio.run(serve())
        jobs.put(None)
        """
    record_default(python, source, *options)
    waits = idle()
    assert waits["consume", "queue.Queue.get"] > 0
    assert sum(time for names, time in waits.items() if "selectors." in names[1]) > 0
    assert sum(time for names, time in waits.items() if "_worker" in str(names)) > 0
    assert max(row["total_ns"] for row in summary("-F", "nap")["tree"]) >= 50 * MS
    assert "sleep" not in str(waits)


@pytest.mark.parametrize("option", ["--waits", "--libcall=*"])
def test_a_native_worker_is_idle_in_its_queue(option):
    source = """
        #include <pthread.h>
        #include <semaphore.h>
        #include <unistd.h>
        sem_t jobs;
        void pop(void) { sem_wait(&jobs); }
        void run(void) {}
        void *worker(void *unused) { for (int i = 0; i < 5; i++) pop(), run(); }
        int main(void) {
            pthread_t thread;
            sem_init(&jobs, 0, 0);
            pthread_create(&thread, 0, worker, 0);
            for (int i = 0; i < 5; i++) usleep(60000), sem_post(&jobs);
            pthread_join(thread, 0);
        }
        """
    record(option, build("app.c", source, "-pg"))
    assert any("pop" in names for names in idle())
    assert summary()["busy_ns"] >= 300 * MS


def tell_of_too_much(**options):
    """Every kind of long name, in more threads, levels and findings than there is room for."""
    threads = []
    for number, text in enumerate([*HOSTILE, "-dash", "漢" * 200] * 3):
        inner = call(f"{number}{text}", 0, *[query(20 * MS)] * 12, file=text, line=10**9)
        slow = [call(f"{text}{number}", time) for time in [MS] * 20 + [300 * MS]]
        for level in range(20):
            inner = call(f"{text}{level}", 20 * MS, library(f"m{'o' * 99}:f{'n' * 99}", 0, inner))
        wait = library(f"w{number}{'x' * 99}:loop", 0, library("socket:socket.accept", 500 * MS))
        threads += [[inner, call("server", 0, *slow)], [wait]]
    sampling = stories.forge.record(stories.forge.SAMPLING, [MS // 4, MS, 7, 4 * MS])
    tell(*threads, gap="lost " * 99, header=[stories.forge.weights(), sampling], **options)


@pytest.mark.parametrize("columns", [80, 200])
def test_it_always_fits_a_screen(columns):
    tell_of_too_much(directory="d" * 150)
    lines = screen("summary", "-d", "d" * 150, "-N", "zzz*", "-N", "server", columns=columns)
    lines = [line for line in lines if "no function matches" not in line]
    assert 45 < len(lines) <= 60
    assert max(map(width_of, lines[:-1])) <= min(columns, 100) and width_of(lines[-1]) <= 100
    assert lines[-1].startswith("xtrace: the trace is incomplete: lost")
    assert "# The trace is incomplete, so figures may be too low" in lines
    assert not re.search("[\x00-\x1f\x9b\u202e]", "".join(lines))


@pytest.mark.parametrize("match", ["glob", "regex"])
@pytest.mark.parametrize("name", [*HOSTILE, "-dash", "operator[]", "a b|c"], ids=lambda n: n[:9])
def test_a_command_works_whatever_the_names_are(name, match):
    directory = "it's " + "d" * 120
    tell([call(name, 0, *[query()] * 12), call("other", MS)], directory=directory)
    (output,) = run_commands(xtrace("summary", "-d", directory, f"--match={match}").stdout)
    assert "Query.get" in output and "other" not in output


def test_text_and_markdown_are_net_and_json_is_recorded():
    stories.tell_of_cost()
    assert (summary()["times"], summary()["busy_ns"]) == ("recorded", 40 * MS)
    assert summary("--times=net")["busy_ns"] == 24 * MS
    for options in [], ["--format=markdown"]:
        text = Trace().read("summary", *options)
        assert "busy 24.000 ms" in text and "~2.000 ms" in text and "~ marks a rough figure" in text
    assert "busy 40.000 ms" in Trace().read("summary", "--times=recorded")


def test_markdown_keeps_names_as_text():
    name = "<b>`x`|\n```"
    tell([call(name, 10 * MS, *[query()] * 12)])
    parts = Trace().read("summary", "--format=markdown").split("```")
    assert (
        "- **N+1:** `<b>\\x60x\\x60\\|\\n\\x60\\x60\\x60` calls `orm.query.Query.get`" in parts[0]
    )
    assert "| 10.000 ms | 45.5% | 1 | `<b>\\x60x" in re.sub(" +", " ", parts[-1])
    fences = re.findall(r"^ *```.*", "```".join(parts), re.MULTILINE)
    assert fences == ["  ```sh", "  ```", "```", "```"]


def test_filters_hold_for_it_and_for_its_commands():
    tell([call("main", 0, call("first", 50 * MS), call("second", 0, *[query()] * 12))])
    assert tree("-F", "first") == [("first", 1, 50)]
    assert findings("-F", "first") == []
    (finding,) = findings("-r", "1ms~", "--color=never")
    assert finding["command"] == "xtrace graph -d xtrace.data -r '1ms~' second --own-code"
    assert summary("-N", "*")["tree"] == []
    assert Trace().read("summary", "-N", "*").endswith("\n# There are no calls to show\n")


def test_the_closing_line_of_record_points_to_it(python):
    script = write("script.py", "pass")
    assert screen("record", f"--python={python}", script)[0].endswith("; see xtrace summary")
    (line,) = screen("record", "-d", "my data", f"--python={python}", script)
    assert line.endswith("; see xtrace summary -d 'my data'")
    assert json.loads(succeed(XTRACE, "summary", "-d", "my data", "--format=json").stdout)["calls"]


def test_concurrent_calls_and_tasks_that_are_left_waiting(python):
    source = """
        import asyncio, os
        async def fetch(): await asyncio.sleep(0.3)
        async def crawl(): await asyncio.gather(*[fetch() for n in range(50)])
        async def consume(): await asyncio.Queue().get()
        async def main():
            tasks = [asyncio.create_task(consume()) for n in range(3)]
            await crawl()
            os._exit(0)
        asyncio.run(main())
        """
    text = record_default(python, source).read("summary", "-N", "<import>")
    assert "3 tasks were still suspended at the end" in text and " in consume\n" in text
    assert "(concurrent) fetch" in text and "N+1" not in text
    rows = {row["name"]: row for row in summary()["tree"]}
    assert rows["fetch"]["calls"] == 50 and rows["fetch"]["total_ns"] >= 50 * 299 * MS
    assert rows["crawl"]["total_ns"] <= summary()["wall_ns"]
    assert idle()["consume", "asyncio.queues.Queue.get"] >= 3 * 299
