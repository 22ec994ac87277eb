"""-C, which keeps the paths that lead to a function, and -L, which goes by source file."""

import os
from pathlib import Path

import pytest
from harness import BUILD, XTRACE, Trace, build, record, record_python, succeed, write, xtrace
from stories import MS, call, tell


def db(name, time=MS, *inside):
    return call(name, time, *inside, file="/srv/shop/db.py")


def view(name, *inside):
    return call(name, MS, *inside, file="/srv/shop/views/cart.py")


def tell_of_cart():
    quick = view("load", db("query", MS, "in query", db("send")), db("close"))
    slow = view("price", view("load", db("query", 50 * MS)))
    tell([call("main", MS, "early", view("load"), quick, view("render"), slow, "late")])
    return Trace()


@pytest.mark.parametrize(
    "options, tree",
    [
        ("-C query", "main(load(query('in query')) price(load(query)))"),
        ("-C send -C render", "main(load(query(send)) render)"),
        ("-C load -C send", "main(load load(query(send)) price(load))"),
        ("-C query -F price", "price(load(query))"),
        ("-C query -N price -N send", "main(load(query('in query')))"),
        ("-C send -H load", "main(query(send))"),
        ("-C query -H query", "main(load price(load))"),
        ("-C query -D 2", "main(load price)"),
        ("-C query -D 1 -N load", ""),
        ("-C close -C price -t 20ms", "main(price)"),
        ("-C query -r 20ms~", "main(price(load(query)))"),
        ("-C send -r 20ms~", ""),
        ("-C ^s.nd --match regex", "main(load(query(send)))"),
        ("-C send -L views", "load"),
    ],
)
def test_only_the_paths_to_a_function(options, tree):
    assert " ".join(tell_of_cart().trees(*options.split())) == tree


def test_a_caller_counts_the_calls_that_got_there_and_keeps_their_whole_time():
    rows = tell_of_cart().rows("-C", "send")
    assert {name: (row["calls"], row["total_ns"] / MS) for name, row in rows.items()} == {
        "main": (1, 59),
        "load": (1, 4),
        "query": (1, 2),
        "send": (1, 1),
    }


DB, VIEWS = {"query", "send", "close"}, {"load", "price", "render"}


@pytest.mark.parametrize(
    "options, names",
    [
        ("-L db.py", DB),
        ("-L ./shop/db.py", DB),
        ("-L /srv/shop/db.py", DB),
        ("-L d*.py", DB),
        ("-L views/", VIEWS),
        ("-L /srv", DB | VIEWS),
        ("-L app.py -L views", {"main"} | VIEWS),
        ("-L db.py@hide", {"main"} | VIEWS),
        ("-L shop -L views@hide", DB),
        ("-L b\\.py$ --match regex", DB),
        ("-L db.py -D 1", {"query", "close"}),
    ],
)
def test_only_the_functions_of_a_file(options, names):
    assert set(tell_of_cart().calls(*options.split())) == names


@pytest.mark.parametrize(
    "options, status, message",
    [
        ("-C quer", 0, "no function matches 'quer'; did you mean query"),
        ("-L b.py", 0, "no function's file matches 'b.py'; did you mean db.py"),
        ("-L @hide", 2, "-L '@hide' names no file"),
        ("-L ( --match regex", 2, "'(' is not a regular expression"),
        ("-C ( --match regex", 2, "'(' is not a regular expression"),
    ],
)
def test_a_pattern_of_no_use_is_told_of(options, status, message):
    tell_of_cart()
    result = xtrace("report", *options.split())
    assert result.returncode == status
    assert message in result.stderr.replace("mean '", "mean ")


@pytest.mark.parametrize(
    "command",
    [
        "replay",
        "report",
        "graph",
        "summary --format json",
        "slowest *",
        "export --format folded",
        "export --format chrome",
    ],
)
@pytest.mark.parametrize("options", ["-C send", "-L db.py"])
def test_each_command_takes_them(command, options):
    tell_of_cart()
    assert "price" in succeed(XTRACE, *command.split()).stdout
    shown = succeed(XTRACE, *command.split(), *options.split()).stdout
    assert "query" in shown and "price" not in shown


def test_paths_go_through_awaits_and_the_work_that_is_handed_on(python):
    source = """
        import asyncio
        def query(sql): pass
        async def fetch(): await asyncio.sleep(0); query("async")
        async def idle(): await asyncio.sleep(0)
        def job(): query("job")
        async def quiet(): await asyncio.gather(idle(), idle())
        async def busy(): await asyncio.gather(fetch(), idle())
        async def main(): await quiet(); await busy(); await asyncio.to_thread(job)
        asyncio.run(main())
        """
    trace = record_python(python, source, "-A", "query")
    events = trace.events("--awaits", "-C", "query", "-L", "script.py")
    entries = [(e["name"], e["depth"], e.get("args")) for e in events if e["event"] == "enter"]
    assert entries[1:] == [
        ("main", 1, None),
        ("busy", 2, None),
        ("fetch", 3, None),
        ("query", 4, {"sql": "'async'"}),
        ("job", 2, None),
        ("query", 3, {"sql": "'job'"}),
    ]
    # Only some of a coroutine's runs are shown, and they do not add up to its elapsed time.
    assert trace.rows("-C", "query")["fetch"].get("elapsed_ns") is None


def test_a_caller_keeps_its_own_values_while_a_long_callee_is_held_back(python):
    source = """
        def target(): pass
        def leaf(): pass
        def other(n):
            for _ in range(20000): leaf()
        def outer(n): target(); other(-1)
        def main():
            outer(7)
        main()
        """
    trace = record_python(python, source, "-A", "outer", "-A", "other")
    events = trace.events("-C", "target", "-H", "target", "-F", "main")
    assert [e.get("args") for e in events if e["event"] == "enter"] == [None, {"n": "7"}]


def test_a_relative_build_folder_is_in_the_path_once():
    prefix = f"-fdebug-prefix-map={os.getcwd()}=./src"
    trace = record(build("main.c", "int main() {}", "-pg", "-gdwarf-5", prefix))
    assert trace.rows("-L", "src/main.c")["main"]["file"] == "./src/main.c"


def test_native_functions_go_by_their_source_files():
    write("other.c", "void leaf(void) {} void work(void) { leaf(); }")
    program = build("main.c", "void work(void); int main() { work(); }", "other.c", "-pg")
    assert record(program).tree("-L", "other.c") == "work(leaf)"
    shown = succeed(XTRACE, "live", "-L", "other.c", "-D", "1", program).stdout
    assert "work" in shown and "leaf" not in shown


def test_the_reading_api_takes_them(python):
    tell_of_cart()
    source = """
        import pathlib, xtrace
        for filters in {"path_to": "send"}, {"file": pathlib.Path("shop/db.py")}:
            print(*sorted(row.name for row in xtrace.load(**filters).rows))
        """
    env = {"PYTHONPATH": os.fspath(Path(BUILD, "python"))}
    result = succeed(python, write("read.py", source), env=env)
    assert result.stdout == "load main query send\nclose query send\n"
