"""A budget's `under` follows the work that its scope hands on, and nobody else's."""

import textwrap

import apps
import pytest
from harness import BUILD, build, on_pythons, record, record_default, succeed, write
from plugin import run_pytest
from test_check import SAMPLES, check

PRELUDE = """
import asyncio, concurrent.futures, queue, threading, time
def query(): pass
def queries(count):
    for _ in range(count): query()
async def slowly(count, sleep=asyncio.sleep):
    for _ in range(count): query(); await sleep(0)
def thread(target, *args, **options):
    started = threading.Thread(target=target, args=args, **options)
    started.start()
    return started
"""


def program(*parts):
    return PRELUDE + "".join(map(textwrap.dedent, parts))


def spent(scopes, *words, callee="query"):
    """The most that one call of each scope has spent."""
    verdict = check(*words, *[f"--forbid={callee} under {scope}" for scope in scopes.split()])
    return {failure["under"]: failure["after"] for failure in verdict["failures"]}


def doubts(rule, *words):
    verdict = check(f"--budget={rule}", *words)
    assert verdict["result"] == "passed"
    return " ".join(note.partition("than were judged: ")[2] for note in verdict["notes"])


# Two requests run at once, beside other work. Each is a call of view(), which hands on its queries.
IN_LOOP = """
    async def small(): await view(3)
    async def large(): await view(7)
    async def main(): await asyncio.gather(small(), large(), slowly(20))
    """
IN_THREADS = """
    def small(): view(3)
    def large(): view(7)
    def main():
        for each in [thread(small), thread(large), thread(queries, 20)]: each.join()
    """
IN_GROUP = """
    async def small(): await view(3)
    async def large(): await view(7)
    async def main():
        async with group() as tasks:
            tasks.start_soon(small), tasks.start_soon(large), tasks.start_soon(slowly, 20, sleep)
    """
EVERY_WAY = """
    async def view(count):
        await asyncio.wait_for(asyncio.gather(slowly(1), asyncio.ensure_future(slowly(1))), 600)
        await asyncio.get_event_loop().run_in_executor(None, queries, count - 2)
    """
GROUPED = """
    async def view(count):
        async with group() as tasks:
            tasks.start_soon(slowly, 2, sleep)
            await to_thread.run_sync(queries, count - 2)
    """
HANDED_ON = {
    "asyncio": [EVERY_WAY, IN_LOOP, "asyncio.run(main())"],
    "uvloop": [EVERY_WAY, IN_LOOP, "import uvloop; uvloop.run(main())"],
    "task groups and to_thread": [
        """
        async def view(count):
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(slowly(2))
                tasks.create_task(asyncio.to_thread(queries, count - 2))
        """,
        IN_LOOP,
        "asyncio.run(main())",
    ],
    "anyio": [
        "from anyio import create_task_group as group, run, sleep, to_thread",
        GROUPED,
        IN_GROUP,
        "run(main)",
    ],
    "trio": [
        "from trio import open_nursery as group, run, sleep, to_thread",
        GROUPED,
        IN_GROUP,
        "run(main)",
    ],
    "asgiref": [
        """
        from asgiref.sync import async_to_sync, sync_to_async
        async def inner(count): await sync_to_async(queries)(count - 1); query()
        async def view(count): await sync_to_async(lambda: async_to_sync(inner)(count))()
        """,
        IN_LOOP,
        "asyncio.run(main())",
    ],
    "greenlets in coroutines": [
        """
        from sqlalchemy.util import await_only, greenlet_spawn
        def blocking(count):
            for _ in range(count): query(); await_only(asyncio.sleep(0))
        async def view(count): await greenlet_spawn(blocking, count)
        """,
        IN_LOOP,
        "asyncio.run(main())",
    ],
    "threads": [
        "def view(count): query(); thread(lambda: thread(queries, count - 1).join()).join()",
        IN_THREADS,
        "main()",
    ],
    "a shared pool": [
        """
        pool = concurrent.futures.ThreadPoolExecutor(2)
        def view(count): list(pool.map(queries, [1] * count))
        """,
        IN_THREADS,
        "main()",
    ],
    "a pool of its own": [
        """
        from multiprocessing.pool import ThreadPool
        def view(count):
            with ThreadPool(2) as pool: pool.map(queries, [1] * count)
        """,
        IN_THREADS,
        "main()",
    ],
    "workers of its own": [
        """
        def work(jobs):
            while True: jobs.get()(); jobs.task_done()
        def view(count):
            jobs = queue.Queue()
            thread(work, jobs, daemon=True)
            for _ in range(count): jobs.put(query)
            jobs.join()
        """,
        IN_THREADS,
        "main()",
    ],
    "a loop of its own": ["def view(count): asyncio.run(slowly(count))", IN_THREADS, "main()"],
    "gevent": [
        """
        import gevent
        def pausing(count):
            for _ in range(count): query(); gevent.sleep(0)
        def view(count): gevent.joinall([gevent.spawn(pausing, n) for n in (1, count - 1)])
        def small(): view(3)
        def large(): view(7)
        def main(): gevent.joinall([*map(gevent.spawn, (small, large)), gevent.spawn(pausing, 20)])
        main()
        """
    ],
    "coroutines that are driven by hand": [
        """
        async def view(count): await slowly(count)
        async def small(): await view(3)
        async def large(): await view(7)
        def main():
            running = [small(), large(), slowly(20)]
            for coroutine in running:
                try: coroutine.send(None); running.append(coroutine)
                except StopIteration: pass
        main()
        """
    ],
}


@on_pythons("wheels")
@pytest.mark.parametrize("way", HANDED_ON)
def test_each_request_has_its_own_work(python, way):
    record_default(python, program(*HANDED_ON[way]))
    assert spent("small large view main") == {"small": 3, "large": 7, "view": 7, "main": 30}
    assert doubts("query 7 under view") == ""


@on_pythons("3.8", "3.13", "3.14t")
def test_on_other_pythons(python):
    record_default(python, program(*HANDED_ON["asyncio"]))
    assert spent("small large main") == {"small": 3, "large": 7, "main": 30}


@pytest.mark.parametrize("is_late", [False, True])
def test_work_that_nobody_waits_for_counts_whenever_it_ends(python, is_late):
    source = f"""
        go, pool, tasks = threading.Event(), concurrent.futures.ThreadPoolExecutor(), []
        def late(count): go.wait(); queries(count)
        async def view():
            tasks.append(asyncio.create_task(slowly(1)))
            started, job = thread(late, 2), pool.submit(late, 4)
            if not {is_late}: go.set(); started.join(); job.result(); await tasks[0]
        async def main(): await view(); go.set(); await tasks[0]; query()
        asyncio.run(main())
        """
    record_default(python, program(source))
    assert spent("view") == {"view": 7}


SHARED = {
    "a thread with a queue": """
        jobs = queue.SimpleQueue()
        def work():
            for done in iter(jobs.get, None): query(); done.put(1)
        def start(): return thread(work)
        def ask(): done = queue.SimpleQueue(); jobs.put(done); done.get()
        def stop(): jobs.put(None)
        """,
    "a thread with a loop": """
        loop = asyncio.new_event_loop()
        def start(): return thread(loop.run_forever)
        def ask(): asyncio.run_coroutine_threadsafe(slowly(1), loop).result()
        def stop(): loop.call_soon_threadsafe(loop.stop)
        """,
    "a server": """
        import socket, socketserver
        class Handler(socketserver.BaseRequestHandler):
            def handle(self): query()
        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
        def start(): return thread(server.serve_forever, 0.01)
        def ask():
            with socket.create_connection(server.server_address) as client: client.recv(1)
        def stop(): server.shutdown(); server.server_close()
        """,
}


@pytest.mark.parametrize("worker", SHARED)
def test_a_worker_is_not_the_request_that_started_it(python, worker):
    source = """
        started = []
        def view(): started or started.append(start()); query(); ask()
        def main():
            for _ in range(5): view()
            stop(); started[0].join()
        main()
        """
    record_default(python, program(SHARED[worker], source))
    assert spent("view main") == {"view": 1, "main": 10}
    assert "a worker that serves others" in doubts("query 1 under view")


def test_nor_is_a_task_with_a_queue(python):
    source = """
        workers = []
        async def work(jobs):
            while True: await jobs.get(); query(); jobs.task_done()
        async def view(jobs):
            workers or workers.append(asyncio.create_task(work(jobs)))
            query(); await jobs.put(1); await jobs.join()
        async def main():
            jobs = asyncio.Queue()
            for _ in range(5): await view(jobs)
        asyncio.run(main())
        """
    record_default(python, program(source))
    assert spent("view") == {"view": 1}


def test_a_scope_that_runs_a_loop_has_its_tasks_but_not_another_calls(python):
    source = """
        loop, tasks = asyncio.new_event_loop(), []
        def finish(task): loop.run_until_complete(task)
        def view():
            tasks.append(loop.create_task(slowly(3)))
            if len(tasks) == 2: loop.run_until_complete(asyncio.gather(*tasks))
        finish(loop.create_task(slowly(5)))
        view(); view()
        """
    record_default(python, program(source))
    assert spent("finish view") == {"finish": 5, "view": 3}


def test_recursion_through_tasks_is_one_call(python):
    source = """
        async def crawl(depth): query(); await asyncio.gather(*map(crawl, [depth - 1] * depth))
        asyncio.run(crawl(3))
        """
    record_default(python, program(source))
    assert spent("crawl") == {"crawl": 16}


def test_the_path_leads_from_the_scope_to_the_line(python):
    record_default(python, program(*HANDED_ON["task groups and to_thread"]), "--call-sites")
    (failure,) = check("--budget=query 6 under view")["failures"]
    assert [name for name in failure["path"] if "." not in name][-3:] == [
        "view",
        "queries",
        "query",
    ]
    assert (failure["caller"], failure["call_file"], failure["call_line"]) == (
        "queries",
        "script.py",
        4,
    )


def test_filters_keep_the_link(python):
    record_default(python, program(*HANDED_ON["asyncio"]))
    assert spent("view", "-F", "small") == {"view": 3}
    assert spent("view", "-N", "queries") == {"view": 2}
    assert spent("view", "--awaits") == {"view": 7}


def test_regions_in_a_recording_that_the_program_makes(python):
    source = """
        import xtrace
        pool, go = concurrent.futures.ThreadPoolExecutor(1), threading.Event()
        pool.submit(query).result()
        async def view(name, count):
            with xtrace.region(name):
                await asyncio.gather(slowly(count), asyncio.wrap_future(pool.submit(query)))
        async def main(): await asyncio.gather(view("small", 2), view("large", 6), slowly(20))
        with xtrace.record():
            asyncio.run(main())
            with xtrace.region("hasty"): late = thread(lambda: (go.wait(), queries(4)))
            go.set(); late.join(); query()
        """
    succeed(python, write("a.py", program(source)), env={"PYTHONPATH": str(BUILD / "python")})
    assert spent("small large hasty") == {"small": 3, "large": 7, "hasty": 4}
    assert spent("small hasty", "--during=small") == {"small": 3}
    assert spent("small hasty", "--during=hasty") == {"hasty": 4}


@pytest.mark.parametrize("words", [[], ["--xtrace"]], ids=str)
def test_the_markers_of_the_pytest_plugin(python, words):
    source = """
        import pytest
        budget = pytest.mark.xtrace_budget
        @budget("query", 7, under="view")
        def test_holds(): asyncio.run(main())
        @budget("query", 6, under="view")
        def test_over(): asyncio.run(main())
        @budget("query()", 0)
        def test_slip(): query()
        @budget("qeury", 0)
        def test_typo(): query()
        """
    write("test_a.py", program(EVERY_WAY, IN_LOOP, source))
    result = run_pytest(python, *words, status=1)
    assert list(result.failures) == ["test_over", "test_slip"]
    assert "7 calls in one call of test_a.view" in result.failures["test_over"]
    assert "did you mean 'query'?" in result.failures["test_slip"]
    assert "no function matches 'qeury'" in result.stdout


def test_a_trace_that_cannot_show_the_link_says_so(python):
    source = """
        def nap(): time.sleep(0.01)
        def view(): thread(nap).join()
        view()
        """
    record_default(python, program(source), "-t", "1ms")
    assert "with -t" in doubts("nap 0 under view")

    source = """
        #include <pthread.h>
        __attribute__((noinline)) void *query(void *unused) { return unused; }
        int main(void) { pthread_t t; pthread_create(&t, 0, query, 0); return pthread_join(t, 0); }
        """
    record(build("app.c", source, "-pg", "-pthread"))
    assert "does not say which call started" in doubts("query 0 under main")


def test_so_does_work_that_is_handed_on_without_a_link(python):
    source = """
        import _thread
        done = threading.Event()
        async def soon(): asyncio.get_running_loop().call_soon(query); await asyncio.sleep(0)
        def bare(): _thread.start_new_thread(lambda: (query(), done.set()), ()); done.wait()
        def apart(): pool.submit(query).result()
        async def innocent(): await asyncio.sleep(0.001)
        with concurrent.futures.ProcessPoolExecutor(1) as pool: pool.submit(int).result(); apart()
        asyncio.run(soon()); asyncio.run(innocent()); bare()
        """
    record_default(python, program(source))
    for scope in ["soon", "bare", "apart"]:
        assert "work is not followed into" in doubts(f"query 0 under {scope}")
    assert doubts("query 0 under innocent") == ""


def test_a_trace_from_before_hand_offs_were_recorded():
    old = f"--data={SAMPLES / 'format-1-rich'}"
    assert spent("main child", old, callee="tasks.sleep") == {"main": 1, "child": 1}
    assert "does not say which call started" in doubts("tasks.sleep 0 under create_task", old)


def test_generators_that_are_judged_by_their_mean_say_so(python):
    source = """
        def pages(count):
            for _ in range(count): yield query()
        list(zip(pages(9), pages(1)))
        """
    record_default(python, program(source))
    assert "only their mean" in doubts("query 2 under pages")


@on_pythons("wheels")
@pytest.mark.parametrize(
    "app, callee, listing",
    [("fastapi", "do_execute", 21), ("django", "SQLiteCursorWrapper.execute", 21)],
)
def test_concurrent_requests_to_a_server(python, app, callee, listing):
    apps.record_app(app, python, requests=12)
    assert spent("list_orders quote describe", callee=callee) == {
        "shop.views.list_orders": listing,
        "shop.views.quote": 1,
        "shop.views.describe": 1,
    }
