"""xtrace check fails for what matters: much new work, and calls that leave the process."""

import sys
from pathlib import Path

import pytest
from harness import on_pythons, write, xtrace
from test_check import check, judge

BUSY = {"m hot": 10_000}


@pytest.mark.parametrize(
    "before, after, expected",
    [
        # A few more cheap calls pass, however small the program is.
        ({"m f": 1}, {"m f": 6}, []),
        ({"m f": 1}, {"m f": 7}, [("m", "f", 1, 7)]),
        # Calls that multiply fail at a hundredth of the program, and others at a fifth.
        ({**BUSY, "m f": 3}, {**BUSY, "m f": 100}, []),
        ({**BUSY, "m f": 3}, {**BUSY, "m f": 150}, [("m", "f", 3, 150)]),
        ({**BUSY, "m f": 1000}, {**BUSY, "m f": 1500}, []),
        (BUSY, {"m hot": 12_500}, [("m", "hot", 10_000, 12_500)]),
        # One more call is not cheap if it does much.
        ({"m a f": 100}, {"m a": 1, "m a f": 200}, [("m", "a", 1, 2)]),
        # New work counts wherever it is, and however it is divided.
        (BUSY, {**BUSY, "m new": 1900}, []),
        (BUSY, {**BUSY, "m new": 2100}, [("m", "new", 0, 2100)]),
        (BUSY, {**BUSY, "m new inner": 2100}, [("m", "new", 0, 1)]),
        (BUSY, {**BUSY, "m a": 700, "m b": 900, "m c": 800}, [("m", "b", 0, 900)]),
        # Unless it takes the place of other work.
        ({"m old a": 5000}, {"m b": 2500, "m c": 2600}, []),
        ({"x old": 5000, "m f": 1}, {"m f": 1, "m b": 2500}, [("m", "b", 0, 2500)]),
    ],
    ids=str,
)
def test_weights(before, after, expected):
    assert judge(before, after) == expected


@pytest.mark.parametrize(
    "before, after, expected",
    [
        # Its callees rise with a function that is called more, from however many places.
        (
            {"a f g h": 3, "b x": 1},
            {"a f": 20, "a f g": 40, "a f g h": 90, "b x": 1, "b f": 9, "b f g": 30},
            [("a", "f", 1, 31)],
        ),
        # The calls in one loop rise in step.
        ({"m f": 10, "m g": 20}, {"m f": 50, "m g": 100}, [("m", "g", 20, 100)]),
        # A new helper is named, unless most of its work is a loop over a known function.
        ({"m f": 10}, {"m f": 10, "m new f": 90}, [("new", "f", 0, 90)]),
        (
            {"m f": 10, "m g h": 1000},
            {"m f": 10, "m g h": 1000, "m new f": 90, "m new g h": 1000},
            [("m", "new", 0, 1)],
        ),
        # New lines in one function rise together too.
        (
            {"m a": 100, "x f": 9, "x g": 9},
            {"m a": 99, "m a f": 150, "m a g": 100, "x f": 9, "x g": 9},
            [("a", "f", 0, 150)],
        ),
        # Two causes are two failures, even if one lies beneath the other's caller.
        (
            {"m f": 10, "m a g": 7},
            {"m f": 50, "m a g": 100},
            [("a", "g", 7, 100), ("m", "f", 10, 50)],
        ),
        # A new wrapper is not to blame for a rise beneath a function that it calls as before.
        ({"m a f": 3}, {"m new a f": 90}, [("a", "f", 3, 90)]),
        # In a recursion, the call from outside leads.
        (
            {"m a b a b": 50},
            {"m a": 1, "m a b": 1, "m a b a": 1, "m a b a b": 100},
            [("m", "a", 1, 2)],
        ),
    ],
    ids=str,
)
def test_one_cause_is_one_failure(before, after, expected):
    assert judge(before, after) == expected


LIBRARY = """
    import asyncio, socket, sqlite3, subprocess, time
    database = sqlite3.connect(":memory:")
    ends = socket.socketpair()
    def sql(): database.execute("select 1")
    def network(): ends[0].sendall(b"x")
    def subprocess_(): subprocess.run("true", timeout=60)
    def file(): open(__file__).close()
    def sleep(): time.sleep(0)
    def render(): pass
    def inner(kind): globals()[kind]()
    def run(kind, count):
        for _ in range(count): inner(kind)
    """

APP = """
    import orm, sys
    def hot(): pass
    def view():
        for _ in range(10000): hot()
        orm.run(sys.argv[1], int(sys.argv[2]))
    view()
    """


@pytest.fixture
def run_app(python):
    write("site-packages/orm.py", LIBRARY)
    write("app.py", APP)

    def run(kind, count, *words):
        command = ["--", python, "app.py", kind, str(count)]
        return check("base", *words, *command, env={"PYTHONPATH": "site-packages"})

    return run


@pytest.mark.parametrize("kind", ["sql", "network", "subprocess_", "file", "sleep"])
def test_one_more_call_that_leaves_the_process_fails_however_deep(run_app, kind):
    run_app(kind, 2, "--update")
    assert run_app(kind, 2)["failures"] == []
    (failure,) = run_app(kind, 3)["failures"]
    assert (failure["caller"], failure["before"], failure["after"]) == ("view", 2, 3)
    assert (failure["external"], failure["external_calls"]) == (kind.rstrip("_"), 1)
    assert (failure["call_file"], failure["call_line"]) == ("app.py", 5)
    assert failure["path"][-3:] == ["view", "orm.run", failure["function"]]
    assert check("base", "--exact")["failures"] == []


def test_rules_loosen_and_extend_the_table(run_app):
    run_app("sql", 2, "--update")
    assert run_app("sql", 4)["failures"]
    for rule in [
        "--tolerance=<sql> 2",
        "--tolerance=execute 2",
        "--ignore=<sql>",
        "--ignore=orm.run",
    ]:
        assert check("base", rule)["failures"] == [], rule
    for rule in ["--tolerance=<file> 2", "--tolerance=200%+5"]:
        assert check("base", rule)["failures"], rule

    rule = "--external=orm.render gpu"
    run_app("render", 2, "--update")
    verdict = run_app("render", 3, rule)
    assert verdict["failures"] == [] and "orm.render" in verdict["notes"][0]
    run_app("render", 2, "--update", rule)
    assert run_app("render", 3)["failures"] == []
    assert check("base", rule)["failures"][0]["message"].endswith("that adds 1 gpu call")


def test_a_percentage_for_a_kind_is_of_all_its_calls():
    source = """
        import sys, time
        def old(): [time.sleep(0) for _ in range(100)]
        def new(): [time.sleep(0) for _ in range(int(sys.argv[1]))]
        old(), new()
        """
    command = ["--tolerance=<sleep> 10%", "--", sys.executable, write("app.py", source)]
    check("--update", "base", *command, "0")
    assert check("base", *command, "10")["failures"] == []
    assert check("base", *command, "11")["failures"]


@on_pythons("wheels")
def test_a_wait_that_is_over_already_is_no_sleep(python):
    source = """
        import anyio, sys
        async def finish(event): event.set()
        async def main():
            event = anyio.Event()
            async with anyio.create_task_group() as group:
                group.start_soon(finish, event)
                if sys.argv[1] == "late": event.set()
                await event.wait()
                if sys.argv[1] == "sleepy": await anyio.sleep(0)
        anyio.run(main)
        """
    command = ["--", python, write("app.py", source)]
    check("--update", "base", *command, "early")
    assert check("base", *command, "late")["failures"] == []
    assert check("base", *command, "sleepy")["failures"][0]["external"] == "sleep"


def test_another_installed_package_is_no_more_files_to_open():
    source = """
        import importlib.metadata, sys
        def main(): [importlib.metadata.entry_points() for _ in sys.argv]
        main()
        """
    command = ["--", sys.executable, "-S", write("app.py", source)]
    check("--update", "base", *command, env={"PYTHONPATH": "site-packages"})
    write("site-packages/tool-1.0.dist-info/METADATA", "Name: tool\nVersion: 1.0\n")
    assert check("base", *command, env={"PYTHONPATH": "site-packages"})["failures"] == []
    assert check("base", *command, "again")["failures"][0]["external"] == "file"


def test_a_request_leads_and_its_handler_follows():
    source = """
        import socket, sys, threading
        near, far = socket.socketpair()
        def handle(): far.recv(1), far.sendall(b"a"), far.sendall(b"b")
        def fetch():
            server = threading.Thread(target=handle)
            server.start(), near.sendall(b"x"), server.join()
        def main(): [fetch() for _ in range(int(sys.argv[1]))]
        main()
        """
    command = ["--", sys.executable, write("app.py", source)]
    check("--update", "base", *command, "3")
    (failure,) = check("base", *command, "30")["failures"]
    assert (failure["caller"], failure["function"]) == ("main", "fetch")


def test_a_lazy_query_and_the_work_around_it_are_one_failure(run_app):
    write("site-packages/orm.py", LIBRARY + "def lazy(): run('render', 300), sql()\n")
    run_app("lazy", 0, "--update")
    (failure,) = run_app("lazy", 20)["failures"]
    assert (failure["function"], failure["external_calls"]) == ("sqlite3.Connection.execute", 20)
    assert "calls inside orm.run by view, from at most 256 to" in xtrace("check", "base").stdout


@pytest.mark.parametrize(
    "line, expected",
    [
        ("copy.deepcopy([[n] for n in range(10)])", []),
        ("copy.deepcopy([[n] for n in range(2000)])", [("copy.deepcopy", None)]),
        ("with database: pass", [("sqlite3.Connection.__exit__", "sql")]),
        (
            "pool.submit(subprocess.run, 'true').result()",
            [("subprocess.Popen.__init__", "subprocess")],
        ),
    ],
)
def test_one_new_line_that_leaves_the_work_to_a_library(line, expected):
    source = f"""
        import concurrent.futures, copy, sqlite3, subprocess, sys
        database, pool = sqlite3.connect(":memory:"), concurrent.futures.ThreadPoolExecutor(1)
        def hot(): pass
        def main():
            for _ in range(5000): hot()
            if sys.argv[1:]:
                {line}
        main()
        """
    command = ["--", sys.executable, write("app.py", source)]
    check("--update", "base", *command)
    found = check("base", *command, "new")["failures"]
    assert [(failure["function"], failure["external"]) for failure in found] == expected


def test_the_inside_of_a_library_fails_only_for_a_leap(run_app):
    run_app("render", 200, "--update")
    assert run_app("render", 2000)["failures"] == []
    (failure,) = run_app("render", 20_000)["failures"]
    assert failure["message"].startswith("orm.run (site-packages/orm.py:11) makes 60000 calls")


def test_all_code_has_each_external_call_once(run_app):
    run_app("sql", 2, "--update", "--all-code")
    (failure,) = run_app("sql", 3)["failures"]
    assert (failure["function"], failure["external_calls"]) == ("orm.inner", 1)


def test_a_baseline_of_format_1_is_judged_by_what_it_holds(run_app):
    lines = ["-> <module:__main__> 1", "<module:__main__> -> view 1", "view -> orm.run 1 library"]
    Path("base").write_text("\n".join(["xtrace baseline 1", *lines, "view -> hot 10000"]))
    assert run_app("sql", 5000)["failures"] == []
    assert run_app("sql", 5000, "--update")["result"] == "updated"
    assert run_app("sql", 5001)["failures"]


def test_a_new_helper_with_its_queries_and_a_few_cheap_calls():
    source = """
        import posixpath, sqlite3, sys
        def hot(): pass
        def audit():
            database = sqlite3.connect(":memory:")
            for _ in range(1500): database.execute("select 1")
        def view(change):
            for _ in range(10000): hot()
            if change == "audit": audit()
            if change == "names": [posixpath.basename("a/b") for _ in range(4)]
        view(sys.argv[1])
        """
    command = ["--", sys.executable, write("app.py", source)]
    check("--update", "base", *command, "none")
    assert check("base", *command, "names")["failures"] == []
    (failure,) = check("base", *command, "audit")["failures"]
    assert failure["message"] == (
        "audit (app.py:3) is called 1 time by view (app.py:6) at app.py:8; the baseline has 0; "
        "that adds 1501 sql calls"
    )
    assert failure["consequences"][0] == {
        **{"function": "sqlite3.Connection.execute", "caller": "audit"},
        **{"before": 0, "after": 1500},
    }
