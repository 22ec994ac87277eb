"""The names of code that is compiled from strings, and the former names that still work."""

from api import record_inside, run_script
from harness import on_pythons, record, record_python, since, write, xtrace

CLASSES = """
    import collections, dataclasses
    @dataclasses.dataclass(order=True)
    class Order:
        id: int
    class Rush(Order):
        pass
    class Shop:
        @dataclasses.dataclass(frozen=True)
        class Customer:
            id: int
    Point = collections.namedtuple("Point", "x y")
    Span = collections.namedtuple("Span", "x y")
    def main():
        for i in range(3): Rush(i)
        for i in range(5): Shop.Customer(i)
        for i in range(7): Point(i, i)
        for i in range(11): Span(i, i)
        repr(Order(1)), Order(1) < Order(2), hash(Shop.Customer(1))
    """
CALLS = {
    "Order.__init__": 6,
    "Order.__repr__": 1,
    "Order.__lt__": 1,
    "Shop.Customer.__init__": 6,
    "Shop.Customer.__hash__": 1,
    "Point.__new__": 7,
    "Span.__new__": 11,
}


def some_calls(trace, wanted, *options):
    calls = trace.calls(*options)
    return {name: calls[name] for name in wanted}


def hooks_of(python):
    """On 3.13 the frame hook misses calls to __init__, and leaves a gap."""
    first = {"profile": (2, 7), "frame": (3, 6), "monitor": (3, 12)}
    hooks = [hook for hook in first if python.version >= first[hook]]
    return [hook for hook in hooks if (hook, python.version[:2]) != ("frame", (3, 13))]


@on_pythons(*since("3.7"))
def test_dataclasses_and_named_tuples(python):
    script = write("script.py", CLASSES + "main()")
    for hook in hooks_of(python):
        trace = record("--no-libcall", f"--hook={hook}", f"--python={python}", script)
        assert some_calls(trace, CALLS) == CALLS, hook


@on_pythons("3.8", "system", "3.14")
def test_classes_that_were_made_before_the_recording(python):
    source = CLASSES + "import xtrace\n    with xtrace.record('xtrace.data'): main()"
    assert some_calls(record_inside(python, source), CALLS) == CALLS


@on_pythons("2.7", "3.6")
def test_named_tuple_is_in_the_module_that_made_it(python):
    write("shapes.py", "import collections\nPoint = collections.namedtuple('Point', 'x y')")
    trace = record_python(python, "import shapes\nshapes.Point(1, 2)")
    row = trace.rows()["shapes.Point.__new__"]
    assert (row["calls"], row["former_name"]) == (1, "namedtuple_Point.Point.__new__")


@on_pythons("wheels", "wheels-3.14")
def test_attrs(python):
    source = """
        import attrs
        @attrs.define
        class Order:
            id: int
        @attrs.frozen
        class Customer:
            id: int
        """
    write("shop.py", source)
    trace = record_python(python, "from shop import *\nOrder(1) == Order(2), hash(Customer(1))")
    wanted = {
        "shop.Order.__init__": 2,
        "shop.Order.__eq__": 1,
        "shop.Customer.__init__": 1,
        "shop.Customer.__hash__": 1,
    }
    assert some_calls(trace, wanted) == wanted


@on_pythons("2.7", "3.8", "system", "3.14")
def test_methods_of_a_programs_own_generator(python):
    source = """
        def make(field):
            names = {}
            exec("def method(self): return %r" % field, names)
            return names["method"]
        class Row(object):
            get = make("a")
            size = property(make("b"))
            table = classmethod(make("c"))
        row = Row()
        row.get(), row.size, row.size, Row.table()
        """
    wanted = {"Row.get": 1, "Row.size": 2, "Row.table": 1}
    assert some_calls(record_python(python, source), wanted) == wanted


@on_pythons("3.8", "system", "3.14", "3.14t")
def test_code_that_classes_share_is_named_after_none_of_them(python):
    source = """
        import functools
        def logged(function):
            @functools.wraps(function)
            def wrapper(self): return function(self)
            return wrapper
        template = compile("def size(self): return 1", "<template>", "exec")
        def make():
            names = {}
            exec(template, names)
            return names["size"]
        class A:
            size = make()
            @logged
            def run(self): pass
        class B:
            size = make()
            @logged
            def run(self): pass
        A().size(), B().size(), A().run(), B().run()
        """
    trace = record("--no-libcall", f"--python={python}", "-c", write("s", source).read_text())
    wanted = {"size": 2, "logged.<locals>.wrapper": 2, "A.run": 1, "B.run": 1, "A.size": 0}
    assert some_calls(trace, wanted) == wanted


@on_pythons("2.7", "3.8", "system", "3.14", "3.14t")
def test_functions_from_one_template_stay_apart_but_not_their_copies(python):
    source = """
        for calls, body in enumerate(["x + 1", "x + 2", "x - 1", "'a'", "'b'", "x + 1.0"], 1):
            for _ in range(calls):
                names = {}
                exec("def handler(x): return " + body, names)
                names["handler"](0)
        """
    write("once.py", source)
    script = "import os, sys\nfor _ in 1, 2: os.system(sys.executable + ' once.py')"
    rows = record_python(python, script, env={"PYTHONHASHSEED": "random"}).functions()
    assert sorted(row["calls"] for row in rows if row["name"] == "handler") == [2, 4, 6, 8, 10, 12]


@on_pythons("2.7", "3.6", "system", "3.12", "3.14")
def test_only_a_modules_body_is_named_as_one(python):
    write("library.py", "eval('1')")
    source = "import library; eval('2'); eval('3', {})"
    for hook in hooks_of(python):
        trace = record("--no-libcall", f"--hook={hook}", f"--python={python}", "-c", source)
        names = ["<module:__main__>", "<module:library>", "<string:library>", "<string:__main__>"]
        wanted = dict.fromkeys([*names, "<string>"], 1)
        assert some_calls(trace, wanted) == wanted


@on_pythons("3.8", "system", "3.14", "3.14t")
def test_naming_runs_none_of_the_programs_code(python):
    source = """
        import dataclasses, sys
        heard = []
        def tell(name):
            return lambda self, *rest: heard.append(name) or getattr(object, name)(self, *rest)
        class Meta(type):
            def __getattribute__(self, name):
                heard.append(name)
                return type.__getattribute__(self, name)
        class Nosy:
            __getattribute__ = tell("__getattribute__")
            __hash__, __eq__ = tell("__hash__"), tell("__eq__")
        @dataclasses.dataclass
        class Order(metaclass=Meta):
            id: int
            member = Nosy()
            __getattribute__ = tell("__getattribute__")
        code = compile("lambda: 1.5", "<string>", "eval").co_consts[0]
        code = code.replace(co_consts=code.co_consts + (Nosy(),))
        function = type(tell)(code, {})
        sys.addaudithook(lambda event, arguments: heard.append(event))
        heard.clear()
        Order(1), function()
        print(heard[:])
        """
    trace = record_python(python, source, "-A", "*")
    assert trace.result.stdout == run_script(python, source).stdout == "[]\n"
    assert trace.calls()["Order.__init__"] == 1


FORMER = "__create_fn__.<locals>.__init__"
SHOP = """
    import collections, dataclasses, sys
    @dataclasses.dataclass
    class Order:
        id: int
    @dataclasses.dataclass
    class Customer:
        id: int
    Point = collections.namedtuple("Point", "x")
    def price(): pass
    def main():
        for i in range(int(sys.argv[1])): Order(i), Customer(i), Point(i), eval("price()")
    main()
    """
# What the first release stores for 2,000 rounds.
BASELINE = """
    xtrace baseline 1
    options --no-libcall

    -> <module:__main__> 1
    <module:__main__> -> Customer 1
    <module:__main__> -> Order 1
    <module:__main__> -> __create_fn__ 6
    <module:__main__> -> collections.namedtuple 1 library
    <module:__main__> -> dataclasses.dataclass 2 library
    <module:__main__> -> main 1
    <module:__main__> -> price 2000
    main -> __create_fn__.<locals>.__init__ 4000
    main -> namedtuple_Point.<lambda> 2000 library
    """


def record_shop(python, rounds, *words):
    return record("--no-libcall", *words, f"--python={python}", write("shop.py", SHOP), rounds)


def test_former_names_in_patterns_and_rules(python):
    both = {"Order.__init__": 2, "Customer.__init__": 2}
    assert record_shop(python, 2, "-F", FORMER).calls() == both
    trace = record_shop(python, 2, "-A", "namedtuple_*")
    assert "x=1" in trace.read("replay", "-F", "Point.__new__")
    assert trace.calls("-F", FORMER) == both
    assert "Order.__init__" in trace.read("graph", FORMER)
    assert xtrace("check", "--budget", f"{FORMER} 4").returncode == 0
    assert xtrace("check", "--budget", f"{FORMER} 3").returncode == 1
    assert xtrace("check", "--budget", "Order.__init__ 1").returncode == 1

    asked = [FORMER, "Order.__init__", "<module:__main__>"]
    source = f"import xtrace\nprint(*map(xtrace.load().calls, {asked}))"
    assert run_script(python, source).stdout == "4 2 1\n"


def test_baseline_of_the_first_release_still_judges(python):
    baseline = write("calls.baseline", BASELINE)
    record_shop(python, 2000)
    result = xtrace("check", "--exact", baseline)
    assert result.returncode == 0, result.stdout

    record_shop(python, 3000)
    assert f"{FORMER} (<string>:2) is called 6000 times" in xtrace("check", baseline).stdout
    for former, pattern in (FORMER, FORMER), ("namedtuple_Point.<lambda>", "Point.__new__"):
        assert former in xtrace("check", "--exact", baseline).stdout
        for rule in f"--tolerance={pattern} 50%", f"--ignore={pattern}":
            assert former not in xtrace("check", "--exact", baseline, rule).stdout

    assert xtrace("check", "--update", baseline).returncode == 0
    assert "main -> Order.__init__ 3000" in baseline.read_text()
    assert xtrace("check", "--exact", baseline).returncode == 0


def test_corrected_name_that_another_function_had_already(python):
    source = """
        import collections
        class Point(collections.namedtuple("Point", "x")):
            def __new__(cls, x): return super().__new__(cls, x)
        Point(1)
        """
    baseline = """
        xtrace baseline 1
        options --no-libcall

        -> <module:__main__> 1
        <module:__main__> -> Point 1
        <module:__main__> -> Point.__new__ 1
        <module:__main__> -> collections.namedtuple 1 library
        Point.__new__ -> namedtuple_Point.<lambda> 1 library
        """
    record_python(python, source)
    assert xtrace("check", "--exact", write("calls.baseline", baseline)).returncode == 0


def test_diff_does_not_take_a_new_string_for_the_module(python):
    record_python(python, "pass")
    record_python(python, "eval('1')")
    assert "<string:__main__>" in xtrace("diff", "xtrace.data.old").stdout


@on_pythons("system", "3.14")
def test_classes_keep_their_names_under_a_profiler(python):
    source = CLASSES + "import cProfile\n    cProfile.Profile().runcall(main)"
    assert some_calls(record_python(python, source), CALLS) == CALLS


def test_strings_that_are_evaluated_are_one_row(python):
    trace = record_python(python, "for n in range(2000): eval('%d * 2' % n)")
    assert [row["calls"] for row in trace.functions("-F", "<string*")] == [2000]


def test_rule_for_one_of_the_functions_that_a_baseline_has_as_one(python):
    baseline = write("calls.baseline", BASELINE)
    record_shop(python, 3000)
    for name in "Order.__init__", "Customer.__init__":
        for rule in f"--tolerance={name} 9000", f"--ignore={name}":
            result = xtrace("check", baseline, rule)
            assert f"{FORMER} (<string>:2) is called 6000 times" in result.stdout
            assert f"a rule for {name} has no effect" in result.stdout + result.stderr
