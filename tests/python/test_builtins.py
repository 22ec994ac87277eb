"""The interpreter's own C functions, under their Python names."""

import collections
import json
from pathlib import Path

from harness import (
    ROOT,
    Trace,
    check_wrong_cache_only_costs_time,
    on_pythons,
    record,
    record_default,
    record_without_writable_code,
    succeed,
    write,
)


@on_pythons()
def test_builtins_go_by_their_python_names(python):
    source = """
        import collections, datetime, math, os, time
        def key(n): return abs(n)
        def main():
            time.sleep(0)
            "-".join(["a"]), "a".startswith("a"), "{}".format(1), dict.fromkeys([1])
            max([1], key=key)
            list(map(math.sqrt, [1.0, 4.0]))
            collections.deque().appendleft(1)
            datetime.date(2020, 1, 1).weekday()
            try: os.stat("/no/such/file")
            except OSError: pass
            try: collections.deque(1)
            except TypeError: pass
        main()
        """
    trace = record_default(python, source)
    # Which of these are called, and by whom, depends on the release.
    incidental = ["-H", "*__length_hint__", "-H", "type.*", "-H", "map", "-H", "*.extend"]
    assert trace.tree("-F", "main", *incidental) == (
        "main(time.sleep str.join str.startswith str.format dict.fromkeys max(key(abs)) "
        "math.sqrt math.sqrt collections.deque collections.deque.__init__ "
        "collections.deque.appendleft datetime.date datetime.date.weekday posix.stat! "
        "collections.deque collections.deque.__init__!)"
    )
    rows = trace.rows()
    facts = [
        (rows[n]["kind"], rows[n]["module"], rows[n]["qualname"])
        for n in ("str.join", "time.sleep")
    ]
    assert facts == [("builtin", "builtins", "str.join"), ("builtin", "time", "sleep")]


@on_pythons("3.8", "system", "3.14")
def test_one_function_under_several_names(python):
    source = """
        import hashlib, io, os
        class Mine(io.BufferedWriter): pass
        def main():
            for _ in range(3):
                io.BufferedReader(io.BytesIO()).fileno
                io.BufferedReader(io.BytesIO()).isatty(), Mine(io.BytesIO()).isatty()
                {1}.isdisjoint([]), frozenset([1]).isdisjoint([])
            str.maketrans("a", "b"), os.terminal_size((1, 2)), os.times_result((1,) * 5)
        main()
        """
    calls = record_default(python, source).calls("-F", "main", "-D", "2")
    thrice = [
        "_io.BufferedReader.isatty",
        "_io.BufferedWriter.isatty",
        "set.isdisjoint",
        "frozenset.isdisjoint",
    ]
    assert [calls[name] for name in thrice] == [3] * 4
    once = ["str.maketrans", "os.terminal_size", "posix.times_result"]
    assert [calls[name] for name in once] == [1] * 3
    trace = record_default(
        python, "import threading\ndef main():\n    with threading.Lock(): pass\nmain()"
    )
    assert trace.calls("-F", "main")["_thread.lock.acquire"] == 1
    assert "another name" in trace.refusals()["_thread.lock.acquire_lock"]


# Whatever the interpreter might specialise, inline, or do with a method's code.
STEP = """
    import collections, itertools, operator, re, sys, threading
    class Sub(dict): pass
    def numbers(): yield 1; yield 2
    def relay():
        for n in numbers(): yield n
    lock, pattern = threading.Lock(), re.compile("a")
    def step():
        items, table, text, members = [3, 1], {1: 2}, "ab", {1}
        len(items), isinstance(items, list), items.append(1), type(items), str(1), tuple(items)
        table[1], Sub(table)[1], items[0], 1 in table, 1 in members, table.__getitem__(1)
        all(n for n in items), any(n for n in items), all(items), sum(n for n in items)
        items.extend(items), list(items), items + items, dict(table), table.update(table)
        items += items; members |= members; members.add(2), set(items), members.update(items)
        [n for n in items], {n for n in items}, "%s" % text, text.join([text]), text.upper()
        getattr(items, "sort")(), hasattr(items, "x"), next(iter(items)), min(items), abs(1)
        generator = relay(); generator.send(None); generator.close()
        pattern.match(text).group(), text.splitlines(), (1).bit_length(), round(1.5), id(text)
        collections.deque(items).pop(), next(itertools.chain(items)), operator.add(1, 2)
        with lock: table.get(1), items.pop(), table.copy(), table.setdefault(1), divmod(1, 1)
    def main():
        for _ in range(int(sys.argv[1])): step()
    main()
    """


@on_pythons()
def test_cold_and_warm_code_give_the_same_counts(python):
    script = write("script.py", STEP)
    cold, warm = (record(f"--python={python}", script, n).calls("-F", "step") for n in (1, 5000))
    assert warm == {name: 5000 * count for name, count in cold.items()}
    explicit = [
        "list.extend",
        "dict.update",
        "set.add",
        "set.update",
        "generator.close",
        "dict.get",
    ]
    assert [cold[name] for name in explicit] == [1] * len(explicit)

    refused = Trace().refusals()
    assert "dict.__getitem__" in refused
    for name in ("len", "isinstance", "list.append"):
        assert cold[name] == (name not in refused) == (python.version < (3, 11))
    assert cold["all"] == (0 if "all" in refused else 2)


ORACLE = """
    import collections, json, runpy, sys
    counts = collections.Counter()
    def count(frame, event, function):
        if event == "c_call" and "importlib" not in frame.f_code.co_filename:
            counts[function.__name__] += 1
    sys.argv[1:] = ["0"]
    workload = runpy.run_path(%r)
    source = workload["source"]
    def main(): workload["one_round"](source[:source.index("    def _format_usage(")])
    main()
    sys.setprofile(count)
    main()
    sys.setprofile(None)
    def measured(): main()
    measured()
    json.dump(counts, open("counts.json", "w"))
    """


@on_pythons("3.10", "system", "3.12", "3.14", "3.15")
def test_counts_agree_with_the_interpreters_own_events(python):
    trace = record_default(
        python, ORACLE % str(ROOT / "tests/bench/workloads/library.py"), "-F", "measured"
    )
    kinds, counts = {}, collections.Counter()
    for event in trace.events():
        kinds[event["depth"]] = event["kind"]
        if event["event"] == "enter" and event["kind"] == "builtin":
            counts[event["name"].split(".")[-1]] += kinds[event["depth"] - 1] == "python"
    left_out = {name.split(".")[-1] for name in trace.refusals()} | {"setprofile"}
    expected = {
        n: c for n, c in json.loads(Path("counts.json").read_text()).items() if n not in left_out
    }
    assert len(expected) > 20
    assert {name: counts[name] for name in expected} == expected


@on_pythons("system", "3.14")
def test_objects_and_bytecode_are_as_untraced(python):
    source = """
        import dis, os, pickle, posix, time, _thread
        def work(items): return abs(items.pop()), "".join([])
        for _ in range(100): work([1])
        print([i.opname for i in dis.get_instructions(work, adaptive=True) if "CALL" in i.opname])
        print(os.stat in os.supports_fd, pickle.loads(pickle.dumps(os.uname)) is os.uname)
        lock = _thread.allocate_lock()
        print(lock.locked == lock.locked_lock, time.sleep, hash(os.uname) == hash(posix.uname))
        """
    assert record_default(python, source).result.stdout == succeed(python, "script.py").stdout


@on_pythons()
def test_the_interpreters_chores_are_left_out(python):
    script = write("script.py", "import atexit, os\natexit.register(os.getppid)\nos.getpid()")
    trace = record(f"--python={python}", "--", "-S", script)
    roots = [e["name"] for e in trace.events("-D", "1", "-N", "WeakSet.*") if e["event"] == "enter"]
    assert roots == [
        "<module:__main__>",
        "atexit._run_exitfuncs" if python.version < (3,) else "posix.getppid",
    ]
    assert record("--startup", f"--python={python}", script).calls("--all-frames")["posix.stat"]


@on_pythons("3.8", "system", "3.14")
def test_builtins_of_the_import_machinery_are_part_of_it(python):
    write("leaf.py", "abs(1)")
    trace = record(f"--python={python}", "--", "-S", "-c", "def main(): import leaf\nmain()")
    assert trace.tree("-F", "main") == "main(<import>(<module:leaf>(abs)))"
    assert trace.calls("-F", "main", "--all-frames")["exec"] == 1


def test_filters_apply_when_recording(python):
    source = "def key(n): return abs(n)\ndef main(): max([1], key=key), min([1], key=key)\nmain()"
    assert record_default(python, source, "-F", "max").tree() == "max(key(abs))"
    assert record_default(python, source, "-N", "m[ai][xn]").tree("-F", "main") == "main"
    assert record_default(python, source, "--no-libcall").tree("-F", "main") == "main(key key)"


@on_pythons("3.8", "system", "3.13", "3.14t")
def test_threads_and_forks(python):
    source = """
        import _thread, os, threading, time
        def work():
            for n in range(2000): abs(n)
        def forever():
            while True: max([0.001], key=time.sleep)
        threads = [threading.Thread(target=work) for _ in range(4)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        def fork():
            if os.fork() == 0: os._exit(abs(0))
            os.wait()
        fork()
        threading.Thread(target=lambda: max([1], key=lambda n: forever()), daemon=True).start()
        time.sleep(0.02)
        """
    trace = record_default(python, source, env={"PYTHONWARNINGS": "ignore"})
    assert trace.calls("-F", "work")["abs"] == 8000
    child = trace.trees("-F", "fork", "-N", "threading.*", "-N", "_*")[1]
    assert child == "^fork(^posix.fork abs posix._exit?)?"
    assert "!" not in "".join(trace.trees("-F", "forever"))


@on_pythons("3.8", "system", "3.14")
def test_with_the_interpreter_patched_each_call_appears_once(python):
    source = "def main():\n    for _ in range(3): abs(1), [].extend([]), '{}'.format(1)\nmain()"
    calls = record_default(python, source, "--interpreter").calls("-F", "main")
    assert [calls[name] for name in ("abs", "list.extend", "str.format", "builtin_abs")] == [
        3,
        3,
        3,
        0,
    ]


def test_a_wrong_table_in_the_cache_only_costs_time(python):
    def check(env):
        assert record(f"--python={python}", "--", "-S", "-c", "abs(1)", env=env).calls()["abs"] == 1

    check_wrong_cache_only_costs_time(check, "*.callables", offset=5000)


def test_code_that_cannot_be_made_writable_still_has_its_python_calls(python):
    result = record_without_writable_code(command=[python, "-c", "def f(): print(abs(-2))\nf()"])
    assert (result.returncode, result.stdout) == (0, "2\n")
    assert "cannot change the code" in result.stderr and Trace().tree("-F", "f") == "f"
