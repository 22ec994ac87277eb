"""xtrace check --against: each side runs its own code, and the checkout stays as it was."""

import json
import os
import signal
import subprocess
import sysconfig
from pathlib import Path

import pytest
from harness import XTRACE, build, on_pythons, run, succeed, wait_until, write, xtrace

SHOP = """
    import os
    def query(): open(os.devnull).close()
    def checkout():
        for _ in range({}): query()
    """
APP = "import shop\nshop.checkout()\n"
RISE = [("shop.query", 1, 500)]


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    """An empty repository, as the working directory."""
    for name in "a checkout", "temporary":
        os.mkdir(name)
    monkeypatch.chdir("a checkout")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    git("init", "-b", "main")
    yield Path.cwd()
    wait_until(lambda: not os.listdir(tmp_path / "temporary"))


def git(*words):
    settings = "user.name=A", "user.email=a@example.com", "protocol.file.allow=always"
    return succeed("git", *(word for each in settings for word in ("-c", each)), *words).stdout


def commit(*words):
    git(*words, "add", "-A")
    git(*words, "commit", "-m", "A change")


def shop(path="shop.py"):
    """Commits a shop that makes one query, and leaves one that makes many."""
    write(path, SHOP.format(1))
    write("app.py", APP)
    commit()
    write(path, SHOP.format(500))


def check(*words, against="main", **options):
    result = xtrace("check", "--format=json", "--against", against, *words, **options)
    assert result.returncode in (0, 1), result.stderr
    return json.loads(result.stdout)


def rises(*words, **options):
    """With --exact, so that any other difference between the sides would show."""
    failures = check("--exact", *words, **options)["failures"]
    assert all((f["before"], f["after"]) == (1, 500) for f in failures), failures
    return [(f["function"], f["before"], f["after"]) for f in failures][:1]


def refusal(*words, against="main"):
    result = xtrace("check", "--against", against, *words)
    assert result.returncode == 2, result.stdout + result.stderr
    return result.stderr


def state():
    """Of every file and folder in the checkout and its repository."""
    paths = Path().rglob("*")
    return {
        path: (path.lstat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in paths
    }


def environment(python, name=".venv"):
    succeed(python, "-m", "venv", "--without-pip", name)
    return next(Path(name).absolute().glob("lib/*/site-packages"))


@on_pythons("2.7", "3.8", "system", "3.14")
def test_a_rise_fails_and_the_checkout_stays_as_it_was(python):
    shop()
    git("stash")
    write("staged.txt", "x")
    git("add", "staged.txt")
    write("shop.py", SHOP.format(500))
    write("untracked.txt", "x")
    os.utime("app.py")
    git("config", "core.splitIndex", "true")
    for hook in "post-checkout", "post-index-change", "reference-transaction":
        write(f".git/hooks/{hook}", f"#!/bin/sh\ntouch '{Path.cwd()}/hooked'\n").chmod(0o755)
    before = state()
    assert check("--", python, "app.py")["result"] == "failed"
    assert rises("--", python, "app.py", env={"GIT_INDEX_FILE": ".git/index"}) == RISE
    assert state() == before


def test_a_pass_and_its_traces(python):
    shop()
    commit()
    verdict = check("-d", "kept", "--exact", "--", python, "app.py", against="HEAD")
    assert verdict["result"] == "passed"
    assert verdict["notes"] == [f"no tracked file differs from HEAD ({git('rev-parse', '@')[:7]})"]
    assert rises("-d", "kept", f"--python={python}", "-m", "app", against="HEAD^") == RISE
    assert "+499" in succeed(XTRACE, "diff", "kept.old", "kept").stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_is_left_after_a_signal(python, tmp_path, number):
    write("app.py", f"open({str(tmp_path / 'begun')!r}, 'w')\nimport time\ntime.sleep(100)")
    commit()
    before = state()
    words = [XTRACE, "check", "--against=main", "--", python, "app.py"]
    with subprocess.Popen(words, start_new_session=True, stderr=subprocess.DEVNULL) as process:
        wait_until((tmp_path / "begun").exists)
        assert os.listdir(tmp_path / "temporary")
        os.killpg(process.pid, number)
    assert process.returncode and state() == before


FINDER = """
    import importlib.util, sys
    class Finder:
        @staticmethod
        def find_spec(name, path=None, target=None):
            if name == "shop": return importlib.util.spec_from_file_location(name, {!r})
    sys.meta_path.insert({}, Finder)
    """


@pytest.mark.parametrize("install", ["path", "first finder", "last finder"])
def test_an_editable_install_in_an_environment_in_the_checkout(python, checkout, install):
    shop("src/shop/__init__.py")
    site = environment(python)
    if install == "path":
        write(site / "shop.pth", str(checkout / "src"))
    else:
        write(site / "shop.pth", "import finder")
        place = 0 if install == "first finder" else 99
        write(site / "finder.py", FINDER.format(str(checkout / "src/shop/__init__.py"), place))
    write(".venv/bin/shop", f"#!/usr/bin/env python\n{APP}").chmod(0o755)
    active = {"PATH": f"{checkout}/.venv/bin:{os.environ['PATH']}"}
    assert rises("--", ".venv/bin/python", "app.py") == RISE
    assert rises("--", "shop", env=active) == RISE
    assert rises("--", "sh", "-c", "cd src && cd .. && .venv/bin/shop", env=active) == RISE
    assert "src/shop/__init__.py, which is the working tree's" in refusal(
        "--", ".venv/bin/python", "-I", "app.py"
    )


@pytest.mark.parametrize("folder", ["../outside", ".venv"])
def test_an_install_by_a_link(python, checkout, folder):
    shop("src/shop/__init__.py")
    (environment(python, folder) / "shop").symlink_to(checkout / "src/shop")
    assert rises("--", f"{folder}/bin/python", "app.py") == RISE


def test_paths_in_the_command_and_the_environment(python, checkout, tmp_path):
    shop("src/shop.py")
    (tmp_path / "link").symlink_to(checkout)
    environment(python, "../outside")
    source = f"import sys; sys.path.append('{checkout}/src'); import app"
    path = {"PYTHONPATH": f"/nowhere:{tmp_path}/link/src"}
    assert rises("--", "../outside/bin/python", checkout / "app.py", env=path) == RISE
    assert rises("--", python, tmp_path / "link/app.py", env={"PYTHONPATH": "src"}) == RISE
    assert rises(f"--python={python}", f"--project={checkout}", "-c", source) == RISE


def test_the_environments_own_sitecustomize_still_runs(python, tmp_path):
    shop()
    write(tmp_path / "site/sitecustomize.py", "import builtins; builtins.is_custom = True")
    source = "import app, sitecustomize; assert is_custom and '/site/' in sitecustomize.__file__"
    assert rises("--", python, "-c", source, env={"PYTHONPATH": f"{tmp_path}/site"}) == RISE


@pytest.mark.parametrize("name", [".venv", "../outside"])
def test_an_installed_copy_is_refused(python, name):
    shop("src/shop/__init__.py")
    write(environment(python, name) / "shop/__init__.py", SHOP.format(1))
    message = refusal("--", f"{name}/bin/python", "app.py")
    assert "site-packages/shop/__init__.py in place of its own src/shop/__init__.py" in message


def test_a_vendored_namesake_is_no_copy(python):
    write("vendor/__init__.py", "")
    shop("vendor/shop.py")
    write(environment(python) / "shop.py", SHOP.format(1))
    assert check("--", ".venv/bin/python", "app.py")["result"] == "passed"


def test_a_subfolder(python, monkeypatch):
    os.mkdir("part")
    monkeypatch.chdir("part")
    shop()
    assert rises("--", python, "app.py") == RISE
    os.mkdir("new")
    monkeypatch.chdir("new")
    assert "has no folder part/new" in refusal("--", python, "../app.py")


def test_files_that_the_commit_lacks(python):
    write(".gitignore", "_version.py\ngenerated/\nbuild/\n*.db\n")
    shop()
    for name in "_version.py", "generated/table.py", "build/x.o", "data.db", "untracked.txt":
        write(name, "x = 1")
    source = """
        import _version, generated.table, os, app
        print(sorted(os.listdir()))
        open("data.db", "a").write("!")
        """
    result = xtrace("check", "--against=main", "--", python, write("new.py", source).name)
    assert result.returncode == 1
    files = ".git .gitignore _version.py app.py data.db generated new.py shop.py"
    assert result.stdout.startswith(f"{files.split()}\n")
    assert Path("data.db").read_text() == "x = 1!"
    for name in "new.py", "_version.py", "generated/table.py":
        assert f"xtrace: {name} is not in main (" in result.stderr


def test_a_built_extension_serves_both_sides_only_if_its_source_is_the_same(python):
    source = """
        #include <Python.h>
        static PyObject *f(PyObject *self, PyObject *unused) { Py_RETURN_NONE; }
        static PyMethodDef methods[] = { { "f", f, METH_NOARGS }, { 0 } };
        static PyModuleDef module = { PyModuleDef_HEAD_INIT, "fast", NULL, -1, methods };
        PyObject *PyInit_fast(void) { return PyModule_Create(&module); }
        """
    write(".gitignore", "*.so\n")
    build("fast.c", source, "-shared", f"-I{sysconfig.get_path('include')}")
    shop()
    words = "--", python, "-c", "import app, fast; fast.f()"
    assert rises(*words) == RISE
    write("fast.c", source + "/* changed */")
    assert "the working tree's build of fast.so, but fast.c has changed" in refusal(*words)
    os.rename("fast.so", "../fast.so")
    assert "may have used one build" in check(*words, env={"PYTHONPATH": ".."})["notes"][0]


def test_a_native_program_must_be_built_by_the_command():
    source = "void query(void) {} int main(void) { for (int i = 0; i < %d; i++) query(); }"
    write(".gitignore", "app\ngmon.out\n")
    write("Makefile", "app: app.c\n\tcc -g -pg -o app app.c\n")
    write("app.c", source % 1)
    commit()
    write("app.c", source % 500)
    for _ in range(2):
        assert rises("--", "sh", "-c", "make && ./app") == [("query", 1, 500)]
    assert "make the build a part of the command" in refusal("--", "./app")


def test_a_submodule_is_at_its_own_commit(python, checkout):
    git("init", "../library")
    write("../library/__init__.py", SHOP.format(1))
    commit("-C", "../library")
    git("submodule", "add", checkout / "../library", "shop")
    write("app.py", APP)
    commit()
    write("shop/__init__.py", SHOP.format(500))
    commit("-C", "shop")
    before = state()
    assert rises("--", python, "app.py") == RISE
    assert state() == before


@pytest.mark.parametrize("kind", ["--depth=1", "--filter=blob:none", "worktree"])
def test_other_kinds_of_checkout_and_their_history(python, checkout, monkeypatch, kind):
    write("first.txt", "")
    commit()
    shop()
    git("tag", "-a", "-m", "One", "v1")
    commit()
    git("config", "uploadpack.allowFilter", "true")
    if kind == "worktree":
        git("worktree", "add", "../other")
    else:
        git("clone", kind, checkout.as_uri(), "../other")
    monkeypatch.chdir("../other")
    monkeypatch.delenv("GIT_NO_LAZY_FETCH", raising=False)
    if kind == "--depth=1":
        assert "it is a shallow clone" in refusal("--", python, "app.py", against="HEAD^")
        git("fetch", "--depth=1", "origin", "tag", "v1")
    words = "--", "sh", "-c", f"git describe --always; git log >/dev/null && {python} app.py"
    result = xtrace("check", "--against=v1", *words)
    assert result.returncode == 1 and result.stdout.startswith("v1\n") and "500" in result.stdout


def test_a_command_that_fails(python):
    write("app.py", "raise SystemExit(3)")
    commit()
    write("app.py", "pass")
    assert "the command exited with status 3" in refusal("--", python, "app.py")
    commit()
    write("app.py", "raise SystemExit(4)")
    assert [f["rule"] for f in check("--", python, "app.py")["failures"]] == ["command"]
    assert "does not start in main" in refusal("--", "./absent")


def test_rules_hold_the_working_tree_alone(python):
    shop()
    commit()
    write("shop.py", SHOP.format(2))
    words = "--rules=/dev/stdin", "--", python, "app.py"
    assert check(*words, stdin="budget query 2")["result"] == "passed"
    assert [f["rule"] for f in check(*words, stdin="budget query 1")["failures"]] == ["budget"]
    write("shop.py", SHOP.format(5000))
    assert check(*words, stdin="ignore query")["result"] == "passed"


def test_the_sides_take_turns_and_each_gets_the_input(python, tmp_path):
    source = "import sys, time\ndef work(): time.sleep({})\nwork()\nprint({!r}, sys.stdin.read())"
    write("app.py", source.format(0, "old"))
    commit()
    write("app.py", source.format(0.01, "new"))
    write(tmp_path / "input", "text")
    words = (
        XTRACE,
        "check",
        "--against=main",
        "--runs=3",
        "--time=work 1000s",
        "--",
        python,
        "app.py",
    )
    result = run("sh", "-c", '"$@" <../input', "sh", *words)
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("old text\nnew text\n" * 4)
    assert "neither side got" in check("--", python, "app.py", stdin="text")["notes"][0]


def test_a_time_rule_for_a_new_function_is_noted(python):
    shop()
    write("app.py", "def work(): pass\nwork()")
    notes = check("--runs=3", "--time=work", "--", python, "app.py")["notes"]
    assert any("calls nothing that the time rule 'work' matches" in note for note in notes)


def test_only_the_tests_that_are_alike_are_compared(python):
    tests = "import shop\ndef test_one(): shop.checkout()\ndef test_two(): {}\n"
    write("shop.py", SHOP.format(1))
    write("test_shop.py", tests.format("pass"))
    commit()
    write("test_shop.py", tests.format("[shop.checkout() for _ in range(500)]"))
    verdict = check("--", python, "-m", "pytest", "-q", env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    assert verdict["result"] == "passed"
    assert "1 changed" in verdict["notes"][0] and "--update" not in verdict["notes"][0]


@pytest.mark.parametrize(
    "against, words, message",
    [
        ("absent", ["--", "true"], "has no commit 'absent'"),
        ("--all", ["--", "true"], "has no commit '--all'"),
        ("^main", ["--", "true"], "has no commit '^main'"),
        ("main", [], "--against needs a command"),
        ("main", ["base", "--", "true"], "--against takes the place of a baseline"),
        ("main", ["--update", "--", "true"], "--against takes the place of a baseline"),
        ("main", ["--project=..", "--", "true"], "--project must be inside"),
    ],
    ids=str,
)
def test_bad_usage(against, words, message):
    shop()
    assert message in refusal(*words, against=against)


def test_without_a_repository(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    assert "not a git repository" in refusal("--", "true")
