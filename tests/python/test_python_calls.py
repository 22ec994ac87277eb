"""Python calls are exact and rightly named, on every interpreter and with every hook."""

import pstats

import pytest
from harness import (
    ROOT,
    Trace,
    interpreter,
    on_pythons,
    record,
    record_python,
    run,
    since,
    succeed,
    write,
    xtrace,
)
from interpreters import NAMES

HOOKED = [
    *((name, "profile") for name in NAMES),
    *((name, "frame") for name in since("3.6")),
    *((name, "monitor") for name in since("3.12") if name != "system"),
]


def on_hooks(first="2.7"):
    pairs = [pair for pair in HOOKED if pair[0] in since(first)]
    return pytest.mark.parametrize("python, hook", pairs, indirect=["python"])


def record_with(python, hook, source):
    """Like record_python, but lets the frame hook say that it is inexact on 3.13."""
    result = xtrace(
        "record", "--no-libcall", f"--hook={hook}", f"--python={python}", write("script.py", source)
    )
    assert result.returncode == 0, result.stderr
    trace = Trace(result=result)
    if hook == "frame" and python.version[:2] == (3, 13) and trace.gaps():
        assert "__init__" in trace.gaps()[0] and "counts may be too low" in result.stderr
    else:
        assert (trace.gaps(), result.stderr) == ([], "")
    return trace


@on_pythons()
def test_default_hook_suits_the_version(python):
    (process,) = record_python(python, "pass").info()["processes"]
    version = python.version
    assert process["python"].startswith("%d.%d.%d" % version)
    assert process["hook"] == (
        "profile" if version < (3,) else "frame" if version < (3, 12) else "monitor"
    )


@on_hooks()
def test_returns_exceptions_and_generators(python, hook):
    trace = record_with(
        python,
        hook,
        """
        def fail(): raise ValueError
        def relay(): fail()
        def numbers():
            yield 1
            yield 2
        def main():
            try: relay()
            except ValueError: pass
            for _ in numbers(): pass
            started = numbers()
            next(started)
            try: started.throw(KeyError)
            except KeyError: pass
            try: numbers().throw(KeyError)
            except KeyError: pass
        main()
        """,
    )
    assert trace.tree("-F", "main") == (
        "main(relay(fail!)! numbers~ >numbers~ >numbers numbers~ >numbers! numbers!)"
    )
    row = trace.rows()["numbers"]
    assert (row["calls"], row["resumes"]) == (3, 3)


@on_hooks("3.6")
def test_coroutines_count_one_call_each(python, hook):
    trace = record_with(
        python,
        hook,
        """
        class Pause:
            def __await__(self): yield
        async def ticks():
            yield 1
        async def inner(): await Pause()
        async def outer():
            await inner()
            async for _ in ticks(): pass
        def main():
            task = outer()
            task.send(None)
            try: task.send(None)
            except StopIteration: pass
        main()
        """,
    )
    assert trace.tree("-F", "main") == (
        "main(outer(inner(Pause.__await__~)~)~ >outer(>inner(>Pause.__await__) ticks~ >ticks))"
    )


SPECIALISED = """
    class Box(object):
        def __init__(self): pass
        def __getitem__(self, key): return key
        def method(self, key=0): return key
        value = property(method)
    def numbers():
        yield 1
    def late(self, key): return key
    def subscript(thing): return thing[0]
    for turn in range(10000):
        box = Box()
        box[0], box.value, box.method(key=1), subscript(box)
        for _ in numbers(): pass
    for turn in range(300):
        fresh = type("Fresh", (object,), {})
        fresh.__getitem__ = type(late)(late.__code__, {"__name__": "__main__"})
        for _ in range(100):
            subscript(fresh())
    """


@on_hooks()
def test_specialised_calls_are_counted(python, hook):
    trace = record_with(python, hook, SPECIALISED)
    calls = trace.calls()
    assert (calls["Box.__getitem__"], calls["Box.method"]) == (20000, 20000)
    assert (calls["numbers"], calls["late"]) == (10000, 30000)
    assert (calls["Box.__init__"] == 10000) == (trace.gaps() == [])


@on_pythons("3.14", "3.15")
def test_the_jit_hides_no_calls(python):
    trace = record_python(
        python,
        SPECIALISED + "import sys; print(sys._jit.is_enabled())",
        env={"PYTHON_JIT": "1"},
    )
    assert trace.result.stdout == "True\n"
    groups = {row["name"]: row for row in trace.report("--group-by=module")["groups"]}
    assert groups["__main__"]["calls"] == 2 + 10000 * 7 + 30000 * 2
    assert trace.rows()["numbers"]["resumes"] == 10000


@on_hooks()
@pytest.mark.parametrize("in_thread", [False, True], ids=["main", "thread"])
def test_recursion_goes_as_deep_as_untraced(python, hook, in_thread):
    # Before 3.11 every call takes C stack, so the default 8 MB is the limit, traced or not.
    # From then on, 50,000 calls are over twice what it holds. Two interpreters go further still.
    depth = 12000 if python.version < (3, 11) else 50000
    depth = 200000 if python.name in ("system", "3.14") and hook != "profile" else depth
    trace = record_with(
        python,
        hook,
        f"""
        import sys, threading
        def descend(levels):
            return descend(levels - 1) + 1 if levels else 0
        def main():
            print(descend({depth}) + descend({depth}))
        sys.setrecursionlimit({depth} + 100)
        if {in_thread}:
            threading.Thread(target=main).start()
        else:
            main()
        """,
    )
    assert trace.result.stdout == f"{2 * depth}\n"
    assert trace.calls()["descend"] == 2 * (depth + 1)


@on_pythons()
def test_recursion_limit_strikes_at_the_same_depth(python):
    source = """
        def descend(depth):
            try: return descend(depth + 1)
            except RuntimeError: return depth
        print(descend(0))
        """
    trace = record_python(python, source)
    assert trace.result.stdout == succeed(python, "script.py").stdout


@pytest.mark.parametrize("in_thread", [False, True], ids=["main", "thread"])
def test_greenlets_switch_at_any_depth(python, in_thread):
    script = write(
        "script.py",
        f"""
        import greenlet, sys, threading
        def descend(levels, other):
            return descend(levels - 1, other) + 1 if levels else other.switch()
        def main():
            deep = greenlet.greenlet(descend)
            deep.switch(50000, greenlet.getcurrent())
            print(deep.switch(7))
        sys.setrecursionlimit(60000)
        threading.Thread(target=main).start() if {in_thread} else main()
        """,
    )
    result = xtrace("record", f"--python={python}", script)
    assert (result.returncode, result.stdout) == (0, "50007\n")
    assert Trace().calls()["descend"] == 50001


@on_pythons()
def test_names_are_qualified(python):
    write("shop/__init__.py", "")
    write(
        "shop/cart.py",
        """
        class Cart(object):
            class Line(object):
                def price(self): return 1
            def add(self):
                def check(): return Cart.Line().price()
                return check()
        """,
    )
    trace = record_python(
        python,
        """
        import shop.cart
        def main():
            shop.cart.Cart().add()
            pair = (lambda: 1, lambda: 2)
            pair[0](), pair[1](), pair[1]()
        main()
        """,
    )
    assert trace.tree("-F", "shop.cart.Cart.add") == (
        "shop.cart.Cart.add(shop.cart.Cart.add.<locals>.check(shop.cart.Cart.Line.price))"
    )
    assert trace.tree("-F", "<module:__main__>", "-D", "3", "-N", "main", "-N", "*.find_spec") == (
        "<module:__main__>(<import>(<module:shop> <module:shop.cart>))"
        if python.version > (3,)
        else "<module:__main__>(<module:shop> <module:shop.cart>(shop.cart.Cart))"
    )
    rows = trace.report()["functions"]
    assert sorted(r["calls"] for r in rows if r["name"] == "main.<locals>.<lambda>") == [1, 2]
    add = trace.rows()["shop.cart.Cart.add"]
    assert (add["module"], add["qualname"], add["kind"]) == ("shop.cart", "Cart.add", "python")
    assert (add["file"], add["line"]) == (str(write("shop/cart.py", "")), 4)


@on_pythons()
def test_code_at_a_reused_address_keeps_its_own_name(python):
    trace = record_python(
        python,
        """
        for turn in range(600):
            space = {"__name__": "__main__"}
            eval(compile("def f%d(): pass\\nf%d()" % (turn % 3, turn % 3), "made", "exec"), space)
            space.clear()
        """,
    )
    calls = trace.calls()
    assert [calls["f0"], calls["f1"], calls["f2"]] == [200, 200, 200]


@on_pythons()
def test_startup_is_left_out_unless_asked_for(python):
    assert record_python(python, "pass").events()[0]["name"] == "<module:__main__>"
    calls = record_python(python, "pass", "--startup").calls()
    assert calls["site.main"] == calls["<module:__main__>"] == 1


@pytest.mark.parametrize("name, hook", [("3.11", "monitor"), ("2.7", "frame")])
def test_a_hook_that_the_version_lacks_is_reported(name, hook):
    result = xtrace("record", f"--hook={hook}", f"--python={interpreter(name)}", "-c", "print(1)")
    assert (result.returncode, result.stdout) == (0, "1\n")
    assert "ran untraced; leave out --hook" in result.stderr
    assert not Trace().report()["complete"]


@on_pythons("2.7", "3.8", "system", "3.14")
def test_the_profile_hook_says_when_the_program_displaces_it(python):
    script = write(
        "script.py",
        """
        import sys
        def leaf(): pass
        seen = []
        sys.setprofile(lambda frame, event, arg: seen.append(event))
        leaf()
        sys.setprofile(None)
        print(seen.count("call"))
        """,
    )
    result = xtrace("record", "--hook=profile", f"--python={python}", script)
    assert result.stdout == "1\n"
    assert "the program's own profiler" in result.stderr


@on_pythons("3.9", "system", "3.12", "3.14")
def test_counts_agree_with_cprofile(python):
    workload = ROOT / "tests/bench/workloads/library.py"
    env = {"PYTHONHASHSEED": "0"}
    # Both run the workload from the same state, so that every cache is as warm.
    driver = write(
        "driver.py",
        f"""
        import cProfile, runpy, sys
        sys.argv = ["library.py", "0"]
        space = runpy.run_path({str(workload)!r})
        source = space["source"].partition("class Action(")[0]
        def measured(): space["one_round"](source)
        def plain(): measured()
        plain()
        cProfile.runctx("measured()", globals(), {{}}, "profile")
        def again(): measured()
        again()
        """,
    )
    assert run(python, driver, env=env).returncode == 0
    profiled = pstats.Stats("profile").stats
    rows = record("--no-libcall", f"--python={python}", driver, env=env).report(
        "-F", "again", "--all-frames"
    )

    ours, theirs, generators = {}, {}, set()
    for row in rows["functions"]:
        key = (row["file"], row["line"], row["qualname"].rpartition(".")[2])
        if row["file"] != "<string>":
            ours[key] = ours.get(key, 0) + row["calls"]
        if row["resumes"]:
            generators.add(key)
    for key, (_, calls, *_) in profiled.items():
        if key[0] not in ("~", "<string>"):
            theirs[key] = calls
    ordinary = (ours.keys() | theirs.keys()) - generators
    ordinary = {key for key in ordinary if key[2] != "again" and not key[2].startswith("<")}
    assert len(ordinary) > 100
    assert {key: ours.get(key) for key in ordinary} == {key: theirs.get(key) for key in ordinary}


@on_pythons("system", "3.14")
def test_c_code_keeps_its_stack_below_deep_python(python):
    source = """
        import json, sys
        sys.setrecursionlimit(10**6)
        def descend(n): return descend(n - 1) if n else len(json.loads("[" * 35000 + "]" * 35000))
        print(descend(7000))
        """
    assert record_python(python, source, "--hook=frame").result.stdout == "1\n"


@on_pythons("system", "3.14")
def test_recursion_on_a_small_thread_stack(python):
    source = """
        import threading
        def descend(n): return descend(n - 1) + 1 if n else 0
        threading.stack_size(65536)
        threading.Thread(target=lambda: print(descend(900))).start()
        """
    assert record_python(python, source, "--hook=frame").result.stdout == "900\n"


@on_pythons("3.12", "3.14")
def test_monitoring_ids_stay_free_for_the_program(python):
    source = """
        import sys
        def leaf(): pass
        def main():
            for tool in (4, 3, 5, 0, 1):
                sys.monitoring.use_tool_id(tool, "mine")
                leaf()
        main()
        """
    assert record_python(python, source).tree("-F", "main") == "main(leaf leaf leaf leaf leaf)"


@on_hooks("3.12")
def test_exception_from_a_signal_as_a_recursive_call_begins(python, hook):
    source = """
        import signal
        def stop(*unused): raise KeyError
        def after(): pass
        def walk(outermost):
            if outermost:
                try:
                    signal.setitimer(signal.ITIMER_REAL, 0.0001)
                    while True: walk(False)
                except KeyError: after()
        signal.signal(signal.SIGALRM, stop)
        for _ in range(200): walk(True)
        """
    trace = record_with(python, hook, source)
    assert trace.calls("-F", "walk", "-D", "2")["after"] == 200
    assert trace.calls("-F", "walk", "-D", "1") == {"walk": 200}
