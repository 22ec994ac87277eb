"""A baseline holds over honest reruns, and every seeded regression breaks it."""

import re
import shutil
from pathlib import Path

import pytest
from gate import seeds
from harness import XTRACE, build, interpreter, on_pythons, record, succeed, write
from test_check import check, failures

ANY_SEED = {"PYTHONHASHSEED": "random", "PYTHONDONTWRITEBYTECODE": ""}


def on_shop(python, folder, *words):
    return check(Path("base").absolute(), *words, "--", python, "app.py", cwd=folder, env=ANY_SEED)


def test_threads_hashes_collections_folders_and_lines_change_nothing(python):
    on_shop(python, seeds.plant(Path("first")), "--update")
    moved = seeds.plant(Path("second checkout"), seeds.Seed("app.py", "\n\n\n", "\n" * 9))
    assert on_shop(python, moved, "--update", "--runs=6")["notes"] == []
    text = Path("base").read_text()
    assert on_shop(python, "first", "--update")["notes"] == []
    assert Path("base").read_text() == text and "/" not in text
    assert "\ncheckout -> price_of 200\n" in text and "\n-> Ledger.note 20\n" in text


def test_regressions_are_named_and_harmless_changes_pass(python):
    on_shop(python, seeds.plant(Path("first")), "--update")
    for name, seed in {**seeds.REGRESSIONS, **seeds.HARMLESS}.items():
        found = on_shop(python, seeds.plant(Path(name), seed))["failures"]
        expected = [(seed.function, seed.caller)] if seed.function else []
        assert [(f["function"], f["caller"]) for f in found[:1]] == expected, name


@pytest.mark.parametrize("names", [("system", "3.11"), ("3.12", "conda")], ids="-".join)
def test_another_patch_release_and_build(names):
    first, second = map(interpreter, names)
    if first.version[:2] != second.version[:2]:
        pytest.skip("these two are not of one minor version here")
    folder = seeds.plant(Path("shop"))
    on_shop(first, folder, "--update")
    assert on_shop(second, folder, "--exact")["failures"] == []
    slow = seeds.plant(Path("slow"), seeds.REGRESSIONS["a deep copy of each item"])
    assert on_shop(second, slow)["failures"][0]["function"] == "copy.deepcopy"


def test_what_another_python_may_change(python):
    source = (
        "import contextlib, copy\nfor _ in range(9):\n with contextlib.nullcontext(): copy.copy(1)"
    )
    record(f"--python={python}", write("a.py", source))

    def new_functions(version):
        write("base", f"xtrace baseline 1\npython {version}\n-> <module:__main__> 1\n")
        return sorted(failure[1] for failure in failures("base", "--exact"))

    major, minor, patch = python.version
    assert len(new_functions(f"{major}.{minor}.{patch}")) == 4
    assert new_functions(f"{major}.{minor}.{patch + 1}") == ["copy.copy"]
    assert new_functions(f"{major}.{minor}1.0") == []
    assert "the baseline is from Python" in check("base")["notes"][0]


@on_pythons("2.7", "3.8", "3.14")
def test_lambdas_imports_and_code_without_a_module(python):
    write("first.py", "import shared")
    write("shared.py", "def setup(): pass\nsetup()")
    source = """
        import os, sys
        def a(): import first
        def b(): import shared
        for step in [a, b][::int(sys.argv[1])]: step()
        for f in [lambda: 1, lambda: 2][::int(sys.argv[1])] + [lambda: 3]: f()
        exec(compile("1", os.path.abspath("made.py"), "exec"), {})
        """
    command = ["--no-libcall", "--", python, write("a.py", source)]
    check("--update", "base", *command, "1")
    assert failures("base", "--exact", *command, "-1") == []
    text = Path("base").read_text()
    assert " -> <lambda> 3\n" in text and "<module:shared> -> shared.setup 1\n" in text
    assert "/" not in text


def test_a_pool_of_processes_of_any_size_and_kind(python):
    write("lazy.py", "def setup(): pass\nsetup(), setup()")
    source = """
        import multiprocessing, sys
        def task(item): import lazy
        def main(method, size):
            with multiprocessing.get_context(method).Pool(int(size), maxtasksperchild=4) as pool:
                pool.map(task, range(6), 1)
        if __name__ == "__main__": main(*sys.argv[1:])
        """
    command = ["--no-libcall", "--", python, write("a.py", source)]
    check("--update", "base", *command, "fork", "1")
    assert re.findall(".*(?:task|lazy).*", Path("base").read_text()) == [
        "-> <module:lazy> 1",
        "-> task 6",
        "<module:lazy> -> lazy.setup 2",
    ]
    assert failures("base", "--exact", *command, "spawn", "3") == []


def test_a_callback_that_a_collection_runs_counts_for_no_one(python):
    source = """
        import gc, sys, weakref
        class Node: pass
        def query(): pass
        def gone(reference): query(), query()
        def scope(threshold): query(), gc.set_threshold(threshold), [Node() for _ in range(99)]
        gc.set_threshold(0)
        node = Node()
        node.cycle = node
        reference = weakref.ref(node, gone)
        del node
        scope(int(sys.argv[1]))
        gc.collect()
        """
    command = ["--budget=query 1 under scope", "--", python, write("a.py", source)]
    assert failures("--update", "base", *command, "0") == []
    assert failures("--exact", "base", *command, "1") == []
    assert failures("--budget=query 1", "-F", "scope") == [("gone", "query", None, 3)]


def test_native_functions_without_names_and_clones():
    source = """
        __attribute__((noinline)) static int twice(int unused, int x) { return PADDING 2 * x; }
        int work(int x) { return twice(1, x) + twice(1, x + 1); }
        """
    main = "int work(int); int main(int argc, char **argv) { return !work(argc); }"

    def run(padding, level, *words):
        library = build("libw.c", source, "-shared", "-pg", level, f"-DPADDING={padding}", *words)
        succeed(XTRACE, "check", "--update", "base", "--", build("app.c", main, "-pg", library))
        return Path("base").read_text()

    assert run("", "-O0", "-s") == run("x * x + x / 7 +", "-O1", "-s")
    assert "\nwork -> libw+? 2\n" in Path("base").read_text()
    assert run("", "-O0") == run("", "-O3")
    assert "twice." in succeed("nm", "libw.so").stdout


def test_the_suite_of_a_real_package():
    python = interpreter("wheels")
    package = Path(python.evaluate("sysconfig.get_path('purelib')"), "networkx")
    suite = shutil.copy(package / "utils/tests/test_unionfind.py", ".")
    words = ["base", "--project", package, f"--python={python}", "-m", "pytest", "-q", suite]
    check("--update", *words)
    assert "\ntest test_unionfind.test_subtree_union " in Path("base").read_text()
    assert failures("--exact", *words) == []
