"""A baseline survives ordinary change: new names, other tests, and a library's upgrade."""

import shutil
from pathlib import Path

import pytest
from harness import write
from test_check import check, judge


@pytest.mark.parametrize(
    "before, after, expected",
    [
        ({"m old": 5000}, {"m new": 5000}, []),
        ({"m a b c": 5000}, {"m x y z": 5000}, []),
        ({"m p.A.f p.g": 5000}, {"m q.r.A.f q.r.g": 5000}, []),
        # Under its new name, a function is still held to its old count.
        ({"m old g": 1, "m old": 2}, {"m new g": 1, "m new": 149}, [("m", "new", 3, 150)]),
        ({"m p.f": 3}, {"m q.f": 150}, [("m", "q.f", 3, 150)]),
        # A function that does much more is another.
        ({"m old": 1}, {"m new a": 600, "m new b": 600}, [("m", "new", 0, 1)]),
        # Nothing says that these are one function.
        ({"m old": 3}, {"m new": 150}, []),
    ],
    ids=str,
)
def test_renamed_and_moved_functions(before, after, expected):
    assert judge(before, after) == expected


def test_a_renamed_function_may_have_thousands_of_callers():
    before, after = ({f"f{n} {name}": 1 for n in range(8000)} for name in ["old", "new"])
    assert judge(before, after) == []


def test_a_failure_has_the_old_name_and_exact_sees_two_functions():
    judge({"m p.f": 3}, {"m q.f": 150})
    assert "the baseline has 3 under the name p.f" in check("base")["failures"][0]["message"]
    assert len(check("base", "--exact")["failures"]) == 2


SHOP = """
    import functools, os, threading
    SLOW = os.environ.get("SLOW", "")
    def query(): open(__file__).close()
    def step(): pass
    @functools.cache
    def rates(): return [query() for _ in range(50)]
    def checkout(items):
        rates()
        for _ in range(items * (2 if SLOW == "twice" else 1)): step()
    def rare():
        for _ in range(300 if SLOW == "rare" else 1): fee()
    def fee(): pass
    def in_thread(items):
        thread = threading.Thread(target=checkout, args=[items])
        thread.start()
        thread.join()
    """

NO_SPARE = "--tolerance=<file> 0"

TESTS = {
    "a": "def test_a(self): shop.checkout(90_000)",
    "b": "def test_b(self): shop.checkout(2000)",
    "c": "def test_c(self): shop.in_thread(2000)",
    "d": "def test_d(self): shop.rare()",
}


@pytest.fixture(params=[["pytest", "-q", "-pno:cacheprovider"], ["unittest"]], ids=lambda p: p[0])
def run_suite(request, python):
    write("shop.py", SHOP)

    def run(tests, *words, slow="", file="test_shop.py"):
        for old in Path().glob("test_*.py"):
            old.unlink()
        methods = "".join(f"    {test}\n" for test in tests.values())
        Path(file).write_text(f"import shop, unittest\nclass Case(unittest.TestCase):\n{methods}")
        env = {"SLOW": slow, "PYTHONDONTWRITEBYTECODE": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return check("base", *words, "--", python, "-m", *request.param, env=env)

    run(TESTS, "--update")
    return run


def leaders(verdict):
    return [(f["function"], f["before"], f["after"]) for f in verdict["failures"]]


def test_other_tests_neither_fail_nor_hide_a_rise(run_suite):
    other = {
        "b": "def test_b(self): shop.checkout(2000,)  # the same",
        "c": TESTS["c"],
        "d": "def test_d(self): [shop.query() for _ in range(9)]",
        "e": "def test_e(self): shop.in_thread(50_000), shop.query()",
    }
    verdict = run_suite(other)
    assert verdict["failures"] == []
    assert verdict["notes"] == [
        "2 of the tests are compared; --update takes in the 1 new, 1 changed and 1 removed"
    ]
    assert leaders(run_suite(other, slow="twice")) == [("shop.step", 4000, 8000)]


def test_a_rise_is_weighed_in_its_own_test_even_if_that_has_moved(run_suite):
    verdict = run_suite(TESTS, slow="rare", file="test_moved.py")
    assert leaders(verdict) == [("shop.fee", 1, 300)]
    assert (verdict["failures"][0]["test"], verdict["notes"]) == ("test_moved.Case.test_d", [])


def test_cases_of_a_test_and_workers(python):
    write("shop.py", SHOP)
    source = """
        import os, pytest, shop
        @pytest.fixture
        def test_data(): shop.query()
        @pytest.fixture
        def stock(): shop.query()
        def test_stock(stock): pass
        @pytest.mark.parametrize("case", range(int(os.environ["CASES"])))
        def test_each(case, test_data): shop.query()
        def test_one(test_data): shop.rare()
        """
    write("test_shop.py", source)

    def run(cases, workers, *words, slow=""):
        command = [python, "-m", "pytest", "-q", "-pxdist.plugin", f"-n{workers}"]
        env = {"CASES": str(cases), "SLOW": slow, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return check("base", *words, "--", *command, env=env)

    run(2, 0, "--update")
    write("test_shop.py", source.replace("stock(): shop.query()", "stock(): shop.rates()"))
    write(
        "conftest.py", "import pytest, shop\n@pytest.fixture(autouse=True)\ndef a(): shop.query()"
    )
    verdict = run(9, 2, slow="rare")
    assert leaders(verdict) == [("shop.fee", 1, 300)]
    assert verdict["notes"] == [
        "1 of the tests is compared; --update takes in the 0 new, 2 changed and 0 removed"
    ]


def test_work_that_is_done_once_moves_between_tests_and_hides_nothing(python):
    library = """
        import functools
        @functools.cache
        def load(): [open(__file__).close() for _ in range(30)]
        def get(view): load(), view()
        """
    write("site-packages/web.py", library)
    write("shop.py", SHOP)
    source = """
        import os, pytest, shop, web
        @pytest.fixture(scope="session")
        def stock(): [shop.query() for _ in range(100)]
        def view(): [shop.query() for _ in range(int(os.environ["QUERIES"]))]
        if os.environ["FIRST"]:
            def test_a(stock): web.get(int), shop.rates()
        def test_b(stock): web.get(view), shop.checkout(1)
        def test_c(stock): web.get(view), shop.checkout(1)
        """
    write("test_shop.py", source)

    def run(first, queries, *words):
        env = {"FIRST": first, "QUERIES": str(queries), "PYTHONPATH": "site-packages"}
        env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        return check("base", NO_SPARE, *words, "--", python, "-m", "pytest", "-q", env=env)

    for before, after in [("", "yes"), ("yes", "")]:
        run(before, 1, "--update")
        assert run(after, 1)["failures"] == []
        assert leaders(run(after, 2)) == [("shop.query", 2, 4)]


def test_a_shared_fixture_may_run_in_more_or_fewer_workers(python):
    source = """
        import os, pytest, shop
        def queries(count): [shop.query() for _ in range(count)]
        @pytest.fixture(scope="module")
        def stock(): queries(100 + int(os.environ["IN_FIXTURE"]))
        @pytest.mark.parametrize("case", range(4))
        def test_each(case, stock): queries(1 + int(os.environ["IN_TEST"]))
        """
    write("shop.py", SHOP)
    write("test_shop.py", source)

    def run(workers, *words, in_fixture=0, in_test=0):
        command = [python, "-m", "pytest", "-q", "-pxdist.plugin", f"-n{workers}"]
        env = {"IN_FIXTURE": str(in_fixture), "IN_TEST": str(in_test)}
        env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        return check("base", NO_SPARE, *words, "--", *command, env=env)

    run(0, "--update")
    assert leaders(run(0, in_fixture=1)) == [("shop.query", 104, 105)]
    assert run(2)["failures"] == []
    check("base", "--update")
    assert leaders(run(0, in_test=1)) == [("shop.query", 4, 8)]


def test_a_test_is_named_by_its_function_in_any_thread_and_never_by_its_set_up(python):
    source = """
        import shop, threading, unittest
        def test_settings(): pass
        class Case(unittest.TestCase):
            def setUp(self): test_settings()
            def test_a(self): shop.rare()
            def test_b(self): shop.query()
        class Threaded(unittest.TestCase):
            def _callTestMethod(self, method):
                thread = threading.Thread(target=method)
                thread.start(), thread.join()
            def test_c(self): shop.rare()
            def test_d(self): shop.query()
        """
    write("shop.py", SHOP)
    write("test_shop.py", source)
    command = ["--", python, "-B", "-m", "unittest"]
    check("--update", "base", *command)
    write("test_shop.py", source.replace("shop.query()", "shop.query(), shop.query()"))
    verdict = check("base", *command, env={"SLOW": "rare"})
    assert leaders(verdict) == [("shop.fee", 2, 600)]
    assert verdict["notes"] == [
        "2 of the tests are compared; --update takes in the 0 new, 2 changed and 0 removed"
    ]


def install(version, source):
    shutil.rmtree("site-packages", ignore_errors=True)
    write("site-packages/safe/__init__.py", source)
    info = f"site-packages/Safe_Text-{version}.dist-info"
    write(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: Safe-Text\nVersion: {version}\n")
    write(f"{info}/RECORD", "safe/__init__.py,,\n")


def test_an_upgrade_passes_unless_it_adds_real_work_and_then_says_so(python):
    source = """
        import safe
        def main():
            for _ in range(3000): safe.quote("a"), safe.Text() + safe.Text()
        main()
        """
    write("app.py", source)

    def run(*words):
        env = {"PYTHONPATH": "site-packages", "PYTHONDONTWRITEBYTECODE": "1"}
        return check("base", *words, "--", python, "app.py", env=env)

    install("1.0", "from _stat import S_IMODE\ndef quote(text): pass\nText = str")
    run("--update")
    text = "class Text:\n def __add__(self, other): return self.copy()\n def copy(self): pass\n"
    install("2.0", text + "def quote(text): [text.replace(c, '') for c in '<>&']")
    assert run()["failures"] == []
    install("3.0", text + "def quote(text): open(__file__).close()")
    (failure,) = run()["failures"]
    assert failure["upgrade"] == "the change of Safe-Text from 1.0 to 3.0"
    assert failure["message"].endswith(f"adds 3000 file calls; it comes with {failure['upgrade']}")


def test_a_function_that_goes_from_c_to_python(python):
    source = """
        import sys
        if sys.argv[1] == "python": sys.modules["_heapq"] = sys.modules["_bisect"] = None
        import bisect, heapq
        def main():
            heap = []
            for item in range(3000): heapq.heappush(heap, -item), bisect.bisect_left(heap, 0)
        main()
        """
    command = ["--", python, "-S", write("app.py", source)]
    check("--update", "base", *command, "c")
    assert "_heapq.heappush" in Path("base").read_text()
    assert check("base", *command, "python")["failures"] == []
