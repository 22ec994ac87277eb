"""The pytest plugin, on the system's old pytest and on a recent one."""

import os
from pathlib import Path

import pytest
from harness import XTRACE, Trace, build, interpreter, on_pythons, wait_until, write
from plugin import SHOP, baselines, run_pytest, stored_calls, stored_tests, write_project

on_both = on_pythons("system", "tools")


@pytest.fixture(autouse=True)
def project():
    write_project()


KINDS = """
    import asyncio, subprocess, sys, threading, unittest, pytest, shop
    def test_plain(tmp_path): shop.checkout()
    def test_steady(): shop.query()
    def test_empty(): pass
    @pytest.mark.parametrize("buys", [False, True])
    def test_some(buys): buys and shop.checkout()
    def test_thread():
        thread = threading.Thread(target=shop.checkout)
        thread.start()
        thread.join()
    def test_child(): subprocess.check_call([sys.executable, "-Sc", "import shop; shop.checkout()"])
    class Case(unittest.TestCase):
        def test_case(self):
            with self.subTest(): pass
            shop.checkout()
        def test_case_skips(self): self.skipTest("no")
        @unittest.expectedFailure
        def test_case_xfails(self): self.fail()
    class Async(unittest.IsolatedAsyncioTestCase):
        async def test_async(self):
            await asyncio.sleep(0)
            shop.checkout()
    def test_skips(): pytest.skip()
    @pytest.mark.xtrace_no_baseline
    def test_exempt(): shop.checkout()
    """


@pytest.mark.parametrize(
    ("python", "workers"), [("system", "2"), ("tools", "0")], indirect=["python"]
)
def test_each_test_is_a_region_without_pytests_frames(python, workers):
    write("test_a.py", KINDS + "def test_fails(): assert shop.query()\n")
    assert list(run_pytest(python, "--xtrace", "-n", workers, status=1).failures) == ["test_fails"]
    trace = Trace()
    report = trace.report()
    assert report["gaps"] == []
    regions = {row["name"]: row["calls"] for row in report["functions"] if row["kind"] == "region"}
    assert len(regions) == 14 and set(regions.values()) == {1}
    assert trace.tree("--no-pager", "--during", "test_a.py::test_plain") == (
        "test_a.py::test_plain(test_a.test_plain(shop.checkout(shop.query)))"
    )
    own = ("_pytest", "pytest", "pluggy", "xdist", "execnet", "xtrace")
    assert [row for row in report["functions"] if row["module"].split(".")[0] in own] == []
    assert "_pytest.python.pytest_pyfunc_call" in trace.calls("--all-frames")


@on_both
def test_only_the_tests_that_regressed_fail(python):
    write("tests/test_a.py", KINDS)
    run_pytest(python, "--xtrace-update")
    stored = baselines()
    assert list(stored) == ["tests/test_a.py.baseline"] and len(stored_tests()) == 9
    assert stored_calls("xtrace-baselines/tests/test_a.py.baseline", "shop.query") == 7
    assert os.getcwd() not in "".join(stored.values())

    result = run_pytest(python, "--xtrace-check", "-n2", slow="1", status=1)
    names = "plain some[True] thread child case async".split()
    assert set(result.failures) == {f"test_{name}" for name in names}
    for text in result.failures.values():
        assert "shop.query (shop.py:3) is called 20 times by shop.checkout (shop.py:4)" in text
        assert " at shop.py:5; the baseline has 1" in text
    assert result.stdout.count("6 tests fail for one cause, shop.query; in ") == 1
    assert "test_a.test_plain > shop.checkout > shop.query" in result.failures["test_plain"]
    assert baselines() == stored
    assert not os.path.exists("xtrace.data")


def test_baselines_are_the_same_however_pytest_runs(python):
    write(
        "tests/test_a.py",
        KINDS.replace("def test_steady", "@pytest.mark.xdist_group('g')\n    def test_steady"),
    )
    chosen = "-k", "plain or steady or test_case or some"
    run_pytest(python, "--xtrace-update", *chosen)
    grouped = "-n2", "--dist=loadgroup", "--xtrace", "--xtrace-baselines=../other"
    run_pytest(python, "--xtrace-update", *chosen, *grouped, cwd="tests")
    assert baselines("other") == baselines()
    exact = "--xtrace-check", "-o", "xtrace_check_options=--exact"
    run_pytest(python, *exact, *chosen, "--xtrace", "-n2", "--dist=each")


def test_update_keeps_the_baselines_of_tests_that_it_did_not_see_pass(python):
    source = """
        import shop
        def test_a(): shop.checkout()
        def test_b(): shop.checkout()
        def test_c():
            shop.checkout()
            assert not shop.SLOW
        """
    write("test_a.py", source)
    assert "make them with --xtrace-update" in run_pytest(python, "--xtrace-check", status=4).stderr
    run_pytest(python, "--xtrace-update")
    run_pytest(python, "--xtrace-update", "-k", "not test_b", slow="1", status=1)
    assert stored_calls("xtrace-baselines/test_a.py.baseline", "shop.query") == 20 + 1 + 1

    write("test_new.py", "def test_new(): pass")
    result = run_pytest(python, "--xtrace-check", slow="1", status=1)
    assert list(result.failures) == ["test_b", "test_c"]
    assert "AssertionError" in result.failures["test_c"]
    assert "test_new.py::test_new: it has no baseline" in result.stdout


@on_both
def test_verdict_does_not_depend_on_which_test_comes_first(python):
    write("lazy.py", "import shop\nfor unused in range(30): shop.query()")
    source = """
        import pytest, shop
        @pytest.fixture(scope="session")
        def shared():
            print("shared is set up")
            for unused in range(30): shop.query()
        @pytest.fixture(scope="session")
        def asked_for():
            for unused in range(30): shop.query()
        @pytest.fixture
        def own(): return []
        @pytest.mark.parametrize("turn", [1, 2])
        class TestOrder:
            def test_import(self, turn): import lazy
            def test_fixtures(self, turn, shared, request): request.getfixturevalue("asked_for")
            def test_cache(self, turn, shared, own, tmp_path):
                own.append(1)
                assert own == [1] and not vars(self) and not list(tmp_path.iterdir())
                self.used = (tmp_path / "file").touch()
                shop.rates(), shop.query()
        """
    write("test_a.py", source)
    run_pytest(python, "--xtrace-update")
    result = run_pytest(python, "--xtrace-check", "-k", "2", "-s")
    assert result.stdout.count("it passed only when run again") == 1
    assert result.stdout.count("shared is set up") == 1
    assert " 3 passed" in result.stdout
    strict = run_pytest(python, "--xtrace-check", "-k", "2", "-o", "xtrace_rerun=no", status=1)
    assert list(strict.failures) == ["test_cache[2]"]

    write("shop.py", SHOP.replace("@functools.lru_cache(None)", ""))
    assert list(run_pytest(python, "--xtrace-check", status=1).failures) == ["test_cache[2]"]


@on_both
def test_second_run_keeps_a_doctests_globals(python):
    write(
        "rated.py", 'import shop\ndef total():\n    """\n    >>> total()\n    """\n    shop.rates()'
    )
    write("test_a.py", "import shop\ndef test_first(): shop.rates()")
    run_pytest(python, "--xtrace-update", "--doctest-modules", "test_a.py", "rated.py")
    result = run_pytest(python, "--xtrace-check", "--doctest-modules", "rated.py")
    assert "rated.py::rated.total: it passed only when run again" in result.stdout


def test_chance_alone_fails_no_test(python):
    source = """
        import os, random, shop
        def test_drawn():
            for unused in range(int(os.environ["SLOW"] or 200)): random.randrange(9), shop.query()
        def test_plain():
            for unused in range(int(os.environ["SLOW"] or 200)): shop.query()
        """
    write("test_a.py", source)
    run_pytest(python, "--xtrace-update")
    assert list(run_pytest(python, "--xtrace-check", slow="500", status=1).failures) == [
        "test_plain"
    ]
    assert len(run_pytest(python, "--xtrace-check", slow="700", status=1).failures) == 2


def test_subtests_are_reported_once_and_a_failed_one_fails_its_test():
    source = """
        import unittest, shop
        def test_first(): shop.rates()
        def test_fixture(subtests):
            for turn in range(2):
                with subtests.test(turn=turn): shop.rates()
        class Case(unittest.TestCase):
            def test_case(self):
                for turn in range(3):
                    with self.subTest(turn=turn): shop.rates()
        def test_broken(subtests):
            with subtests.test(): assert shop.query()
        """
    write("test_a.py", source)
    python = interpreter("tools")
    run_pytest(python, "--xtrace-update", status=1)
    assert len(stored_tests()) == 3 and "test_a.py::test_broken" not in stored_tests()
    for name, count in ("test_fixture", 2), ("test_case", 3):
        said = run_pytest(python, "--xtrace-check", "-v", "-k", name).stdout
        assert "passed only when run again" in said and f" {count} subtests passed" in said


def test_a_tests_log_does_not_grow_with_the_tests_before_it(python):
    source = """
        import glob, pytest, threading, xtrace
        @pytest.mark.xtrace_budget("query", 1)
        @pytest.mark.parametrize("number", range(5))
        def test_a(number):
            class Lock(type(threading.RLock())): pass
            with Lock(): pass
            (log,) = glob.glob(xtrace.recording() + "/run-*/1.log")
            with open(log, "rb") as file:
                assert file.read().count(b"\\t_thread.RLock.__enter__") == 1
        """
    write("test_a.py", source)
    run_pytest(python)


@on_both
def test_names_last_through_gaps_children_and_the_tests_own_recordings(python):
    build("static.c", "int main(void) { return 0; }", "-static")
    source = """
        import os, pytest, shop, xtrace
        def first(): shop.query()
        def second(): shop.query()
        def third(): shop.query()
        def count(xtrace_budget, *functions):
            for function in functions:
                with pytest.raises(pytest.fail.Exception, match=f"by test_a.{function.__name__} "):
                    with xtrace_budget("query", 0): function()
        def test_a(xtrace_budget):
            count(xtrace_budget, first, first)
            with xtrace.record("own.data") as own: second(), first(), abs(1)
            assert own.load().calls("test_a.first") == own.load().calls("abs") == 1
            count(xtrace_budget, second, first)
            with xtrace_budget("query", 1):
                os.waitpid(os.fork() or os._exit(third() or 0), 0)
            count(xtrace_budget, third, first)
            if not os.fork():
                try: count(xtrace_budget, lambda_, first)
                except BaseException: os._exit(1)
                os._exit(0)
            assert os.wait()[1] == 0
            with pytest.raises(pytest.fail.Exception, match="statically linked"):
                with xtrace_budget("query", 1): os.spawnl(os.P_WAIT, "static", "s")
            count(xtrace_budget, first, second, third, lambda_)
        def lambda_(): shop.query()
        """
    write("test_a.py", source)
    run_pytest(python)


def test_gap_in_one_test_spoils_no_other(python):
    build("static.c", "int main(void) { return 0; }", "-static")
    write(
        "test_a.py",
        "import os\ndef test_a(): os.spawnl(os.P_WAIT, 'static', 's')\ndef test_b(): pass",
    )
    ((name, text),) = run_pytest(python, "--xtrace-update", status=1).failures.items()
    assert name == "test_a" and "statically linked" in text and "xtrace_no_baseline" in text
    assert stored_tests() == ["test_a.py::test_b"]


def test_hostile_ids(python):
    source = r"""
        import pytest, shop
        IDS = ["../../../up", "a/b", "a_b", "A_B", "*", "-F", "é\x1b[31m", "new\nline", "'\" $x"]
        IDS += ["x" * 5000 + end for end in "12"]
        @pytest.mark.parametrize("count", range(len(IDS)), ids=IDS)
        def test_id(count):
            for unused in range(count): shop.query()
        """
    write("-odd dir/test_é.py", source)
    raw = "-o", "disable_test_id_escaping_and_forfeit_all_rights_to_community_support=true"
    run_pytest(python, "--xtrace-update", *raw)
    (name,) = baselines()
    assert name.isascii() and name.count("/") == 1 and len(set(stored_tests())) == 11
    result = run_pytest(
        python, "--xtrace", "--xtrace-check", *raw, "-o", "xtrace_check_options=--exact"
    )
    assert "= xtrace =" not in result.stdout


BUDGETS = """
    import contextlib, os, unittest, pytest, shop
    from unittest import mock
    @pytest.fixture
    def busy(): shop.checkout()
    @pytest.mark.xtrace_budget("shop.query", 20)
    def test_within(busy): shop.checkout()
    @pytest.mark.xtrace_budget("checkout", 1)
    @pytest.mark.xtrace_budget("query", calls=19)
    def test_over(): shop.checkout()
    @pytest.mark.xtrace_budget("query", 20, under="checkout")
    def test_each_call(): shop.checkout(), shop.checkout()
    @pytest.mark.xfail(strict=True)
    @pytest.mark.xtrace_budget("query", 0)
    def test_known(): shop.query()
    @pytest.mark.xtrace_budget("query", 1)
    class Case(unittest.TestCase):
        def test_case_over(self): shop.checkout()
    def test_blocks(xtrace_budget):
        shop.checkout()
        with xtrace_budget("query", 2):
            shop.query()
            with xtrace_budget("query", 1): shop.query()
        with xtrace_budget("query", 0): pass
        with pytest.raises(KeyError), xtrace_budget("query", 0): shop.query(), {}[0]
    def test_block_over(xtrace_budget):
        with xtrace_budget("query", 3): shop.checkout()
    @pytest.fixture
    def mocks(monkeypatch, tmp_path):
        monkeypatch.chdir(tmp_path)
        tmp_path.rmdir()
        names = "subprocess.Popen builtins.open time.sleep os.pipe os.mkdir os.scandir json.loads"
        with contextlib.ExitStack() as stack:
            for name in names.split():
                stack.enter_context(mock.patch(name, side_effect=AssertionError))
            yield
    @pytest.mark.xtrace_budget("query", 1)
    def test_mocks(mocks): shop.query()
    def test_block_with_mocks(mocks, xtrace_budget):
        with xtrace_budget("query", 1): shop.query()
        with pytest.raises(ChildProcessError): os.wait()
    @pytest.mark.xtrace_budget("qurey", 3)
    def test_typo(): shop.query()
    @pytest.mark.xtrace_budget("query")
    def test_bad(): pass
    """


@pytest.mark.parametrize(
    ("python", "words"),
    [("system", ["-n1"]), ("tools", ["--xtrace"])],
    indirect=["python"],
)
def test_budgets(python, words, tmp_path, monkeypatch):
    os.mkdir("temporary")
    monkeypatch.setenv("TMPDIR", f"{tmp_path}/temporary")
    write("test_a.py", BUDGETS)
    result = run_pytest(python, *words, slow="1", status=1)
    assert list(result.failures) == ["test_over", "test_case_over", "test_block_over", "test_bad"]
    assert "20 calls, and the budget is 19" in result.failures["test_over"]
    assert (" at shop.py:5; " in result.failures["test_over"]) != ("--xtrace" in words)
    assert "20 calls, and the budget is 3" in result.failures["test_block_over"]
    assert "a budget needs calls, allocated or retained" in result.failures["test_bad"]
    assert "test_a.py::test_typo: " in result.stdout
    assert list(Path("temporary").glob("xtrace*")) == []
    assert os.path.exists("xtrace.data") == ("--xtrace" in words)


def test_crash_leaves_no_trace_behind(python, tmp_path, monkeypatch):
    os.mkdir("temporary")
    monkeypatch.setenv("TMPDIR", f"{tmp_path}/temporary")
    write("test_a.py", "import glob, os\ndef test_a(): os._exit(2 + len(glob.glob('temporary/*')))")
    run_pytest(python, "--xtrace-update", status=3)
    wait_until(lambda: not os.listdir("temporary"))


def test_beside_the_asyncio_plugin_and_coverage():
    source = """
        import asyncio, pytest, shop
        def test_covered(): shop.rates()
        @pytest.mark.asyncio
        async def test_a(xtrace_budget):
            with xtrace_budget("query", 20):
                await asyncio.sleep(0)
                shop.checkout()
        @pytest.mark.asyncio
        async def test_b(xtrace_budget):
            with xtrace_budget("query", 19):
                await asyncio.gather(asyncio.to_thread(shop.checkout))
        """
    write("test_a.py", source)
    write(".coveragerc", "[run]\ncore = ctrace\n")
    words = (
        interpreter("tools"),
        "-ppytest_asyncio.plugin",
        "-oasyncio_default_fixture_loop_scope=function",
    )
    run_pytest(*words, "--xtrace-update")
    covered = "-m", "coverage", "run"
    result = run_pytest(*words, "--xtrace-check", slow="1", status=1, flags=covered)
    failures = result.failures
    assert list(failures) == ["test_a", "test_b"] and "run again" not in result.stdout
    assert "the baseline has 1" in failures["test_a"] and "the budget is 19" in failures["test_b"]


def test_budgets_use_a_recording_that_is_on_already(python):
    write(
        "test_a.py",
        "import pytest, shop\n@pytest.mark.xtrace_budget('query', 1)\ndef test_a(): shop.query()",
    )
    twice = XTRACE, "record", "--no-libcall", "sh", "-c", '"$@" && "$@" --xtrace', "sh"
    run_pytest(python, wrapper=twice)
    assert Trace().calls()["shop.query"] == 2


def test_nothing_happens_unless_asked_for(python):
    source = """
        from pathlib import Path
        def test_a(request):
            assert "libmcount" not in Path("/proc/self/maps").read_text()
            assert not request.config.pluginmanager.has_plugin("xtrace-judge")
        """
    write("test_a.py", source)
    assert "xtrace" not in run_pytest(python, "-q").stdout
    assert list(Path().glob("xtrace*")) == []


def test_bad_options(python):
    write("test_a.py", "def test_a(): pass")
    write("taken/file", "")
    assert "not both" in run_pytest(python, "--xtrace-update", "--xtrace-check", status=4).stderr
    assert "taken" in run_pytest(python, "--xtrace", "--xtrace-data=taken", status=4).stderr
    result = run_pytest(python, "--xtrace-update", "--xtrace-baselines=taken/file", status=1)
    assert "cannot store a baseline" in result.failures["test_a"]
    result = run_pytest(python, "--xtrace-update", "-oxtrace_record_options=--bad", status=1)
    assert "--bad" in result.failures["test_a"]
    result = run_pytest(python, "--xtrace-update", "-oxtrace_check_options=--runs 2", status=1)
    assert "xtrace_check_options cannot take --runs" in result.failures["test_a"]


def test_a_percent_sign_in_the_working_directory_stands_for_itself(python, monkeypatch):
    write("50%rate/test_a.py", "def test_a(): pass")
    monkeypatch.chdir("50%rate")
    run_pytest(python, "--xtrace")
    assert Trace().calls()["test_a.test_a"] == 1


def test_check_counts_the_same_with_any_number_of_workers(python):
    write(
        "test_many.py",
        """
        import pytest
        def helper(): pass
        @pytest.mark.parametrize("n", range(6))
        def test_each(n): helper()
        """,
    )
    run_pytest(python, "-n2", wrapper=(XTRACE, "check", "--update", "base", "--"))
    assert stored_calls("base", "test_many.helper") == 6
