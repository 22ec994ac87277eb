"""The pytest plugin's folder of baselines: updating, migrating and pruning it."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import ROOT, on_pythons, wait_until, write
from plugin import SHOP, baselines, run_pytest, stored_calls, stored_tests, write_project

FILE = Path("xtrace-baselines/test_a.py.baseline")
TWO_TESTS = "import shop\ndef test_a(): shop.checkout()\ndef test_b(): shop.checkout()\n"


@pytest.fixture(autouse=True)
def project():
    write_project()


def gone(result):
    """The tests that the summary calls so."""
    return sorted(re.findall(r"^    (\S+::.*)", result.stdout.partition(" gone")[2], re.M))


def test_workers_share_a_modules_file(python):
    source = """
        import pytest, shop
        @pytest.mark.parametrize("count", range(40))
        def test_each(count):
            for unused in range(count): shop.query()
        """
    write("test_a.py", source)
    run_pytest(python, "--xtrace-update", "-n3")
    assert len(stored_tests()) == 40 and stored_calls(FILE, "shop.query") == sum(range(40))


@pytest.mark.parametrize(("signal", "status"), [("INT", 2), ("KILL", -9)])
def test_interrupted_update_stores_what_it_has_seen_and_keeps_the_rest(python, signal, status):
    source = f"""
        import os, signal, shop
        def test_a(): shop.checkout()
        def test_b(): shop.checkout(), shop.SLOW and os.kill(os.getpid(), signal.SIG{signal})
        def test_c(): shop.checkout()
        """
    write("test_a.py", source)
    run_pytest(python, "--xtrace-update")
    run_pytest(python, "--xtrace-update", slow="1", status=status)
    wait_until(lambda: stored_calls(FILE, "shop.query") == 20 + 1 + 1)


def test_only_a_whole_module_replaces_a_file_that_does_not_fit(python):
    write("test_a.py", TWO_TESTS)
    run_pytest(python, "--xtrace-update")
    text = FILE.read_text()
    other = "-oxtrace_record_options=--no-libcall"
    result = run_pytest(python, "--xtrace-update", other, "test_a.py::test_a", status=1)
    assert "made with other options" in result.failures["test_a"] and FILE.read_text() == text
    run_pytest(python, "--xtrace-update", other)
    assert "--no-libcall" in FILE.read_text() and len(stored_tests()) == 2

    FILE.write_text(text + "<<<<<<< HEAD\n")
    result = run_pytest(python, "--xtrace-update", "-k", "test_b", status=1)
    assert "merge conflict" in result.failures["test_b"]
    run_pytest(python, "--xtrace-update", "-n2")
    assert FILE.read_text() == text


def test_baselines_that_cannot_be_stored_fail_the_run(python):
    write("test_a.py", f"import os\ndef test_a(): pass\ndef test_b(): os.makedirs('{FILE}')")
    assert "are not stored" in run_pytest(python, "--xtrace-update", "-n1", status=1).stdout


def test_edited_test_is_held_only_to_budgets(python):
    write("test_a.py", TWO_TESTS)
    run_pytest(python, "--xtrace-update")
    edited = TWO_TESTS.replace("()\n", "(), abs(1)\n", 1).replace("b(): ", "b():  # why\n    ")
    write("test_a.py", edited)
    result = run_pytest(python, "--xtrace-check", slow="1", status=1)
    assert list(result.failures) == ["test_b"]
    assert "test_a.py::test_a: it has been edited" in result.stdout
    for option in "--exact", "--forbid=abs":
        result = run_pytest(python, "--xtrace-check", f"-oxtrace_check_options={option}", status=1)
        assert list(result.failures) == ["test_a"]


def test_shared_rule_is_noted_only_if_no_test_matches_it(python):
    write("test_a.py", TWO_TESTS + "def test_c(): pass")
    rules = "-oxtrace_check_options=--budget 'query 5' --forbid shop.qurey"
    said = run_pytest(python, "--xtrace-update", rules).stdout
    assert re.findall(".*no function matches.*", said) == [
        "no function matches 'shop.qurey' in any test that was judged; did you mean 'shop.query'?"
    ]


def test_lost_cache_is_one_cause_in_every_module(python):
    shop = SHOP + "def price(): return rates()\n    "
    write("shop.py", shop.replace("range(30)", "range(300)"))
    for name in "abc":
        write(f"test_{name}.py", f"import shop\ndef test_{name}(): shop.price()")
    run_pytest(python, "--xtrace-update")
    write("shop.py", Path("shop.py").read_text().replace("@functools.lru_cache(None)", ""))
    result = run_pytest(python, "--xtrace-check", "test_b.py", "test_c.py", status=1)
    for text in result.failures.values():
        assert re.match(
            r"shop.rates \(shop.py:7\) is called 1 time by shop.price .* at shop.py:9", text
        )
        assert "with it: shop.query by shop.rates, from 0 to 300" in text
    assert "2 tests fail for one cause, shop.rates; in test_b.py::test_b:" in result.stdout


def test_first_releases_baselines_are_judged_migrated_and_pruned(python):
    shutil.copytree(ROOT / "tests/samples/pytest-baselines-1", "xtrace-baselines")
    source = """
        import pytest, shop
        class TestCart:
            def test_add(self): shop.checkout()
        @pytest.mark.parametrize("size", [1])
        def test_sizes(size): shop.checkout()
        """
    write("tests/test_cart.py", source)
    result = run_pytest(python, "--xtrace-check", slow="1", status=1)
    assert list(result.failures) == ["test_add", "test_sizes[1]"]
    assert "the baseline has 1" in result.failures["test_add"]
    assert gone(result) == [
        "tests/test_cart.py::TestCart::test_gone",
        "tests/test_cart.py::test_sizes_2-2779972c4efe",
        "tests/test_gone.py::test_gone",
    ]

    run_pytest(python, "--xtrace-update", "-k", "test_add")
    assert stored_tests() == ["tests/test_cart.py::TestCart::test_add"] and len(baselines()) == 5
    assert len(run_pytest(python, "--xtrace-check", slow="1", status=1).failures) == 2
    run_pytest(python, "--xtrace-update", "--xtrace-prune")
    assert os.listdir("xtrace-baselines/tests") == ["test_cart.py.baseline"]
    assert len(stored_tests()) == 2


CHANGING = """
    '''
    >>> shop.query()
    '''
    import pytest, shop
    def test_stays(): shop.query()
    def test_fails(): assert not shop.SLOW
    def test_removed(): pass  # removed
    @pytest.mark.skipif(shop.SLOW, reason="")
    def test_skipped(): pass
    if not shop.SLOW:
        def test_elsewhere(): pass
    @pytest.mark.parametrize("n", [1] if shop.SLOW else [1, 2])
    def test_fewer(n): pass
    @pytest.mark.parametrize("n", [] if shop.SLOW else [1])
    def test_none(n): pass
    class TestKept:
        def test_removed(self): pass
        def test_stays(self): pass  # removed
    class TestRemoved:  # removed
        def test_stays(self): pass  # removed
    """


@on_pythons("system", "tools")
def test_only_tests_that_are_gone_are_pruned(python):
    write("tests/test_a.py", CHANGING)
    test = "def test_it(): pass"
    write("tests/test_broken.py", f"import shop\nassert not shop.SLOW\n{test}")
    write(
        "tests/test_skips.py",
        f"import pytest, shop\nif shop.SLOW: pytest.importorskip('no')\n{test}",
    )
    for name in "tests/test_ignored.py", "tests/old/test_removed.py", "other/test_unasked.py":
        write(name, test)
    run_pytest(python, "--xtrace-update", "--doctest-modules", "tests", "other")
    before = stored_tests()
    write("tests/test_a.py", re.sub(r".*# removed\n", "", CHANGING))
    shutil.rmtree("tests/old")
    os.remove("other/test_unasked.py")
    removed = "TestKept::test_stays TestRemoved::test_stays test_fewer[2] test_removed"
    expected = ["tests/old/test_removed.py::test_it"]
    expected += [f"tests/test_a.py::{name}" for name in removed.split()]

    words = "tests", "--ignore=tests/test_ignored.py", "--continue-on-collection-errors"
    result = run_pytest(python, *words, "--xtrace-check", "-n2", slow="1", status=1)
    assert gone(result) == expected and stored_tests() == before
    assert "the baselines have 5 tests that are gone; add --xtrace-prune" in result.stdout
    only_failed = "--lf", "--xtrace-prune", "tests/test_a.py"
    assert "no baseline to prune" in run_pytest(python, *only_failed, slow="1", status=1).stdout
    result = run_pytest(python, *words, "--xtrace-prune", "-k", "stays", slow="1", status=1)
    assert gone(result) == expected == sorted(set(before) - set(stored_tests()))
    assert not os.path.exists("xtrace-baselines/tests/old")
