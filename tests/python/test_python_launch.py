"""Every way of starting a Python is traced."""

import os
from pathlib import Path

import pytest
from harness import Trace, build, on_pythons, python_home, record, write, xtrace
from interpreters import NAMES

PROGRAM = "import sys\ndef work(): print(' '.join(sys.argv[1:]))\nwork()\n"


def assert_traced(trace, output):
    assert trace.result.stdout == output + "\n"
    assert trace.calls()["work"] == 1


@on_pythons()
def test_script_module_code_and_stdin(python):
    write("app.py", PROGRAM)
    option = f"--python={python}"
    assert_traced(record(option, "app.py", "-d", "x"), "-d x")
    assert_traced(record(option, "-m", "app", "--help"), "--help")
    assert_traced(record(option, "-c", PROGRAM, "-F"), "-F")
    assert_traced(record(option, "-", "a", stdin=PROGRAM), "a")
    assert_traced(record(option, stdin=PROGRAM), "")
    assert_traced(record(python, "-S", "-E", "app.py", "b"), "b")


@on_pythons("3.8", "system", "3.13", "3.15")
def test_debug_allocator_finds_no_fault(python):
    trace = record(python, "-X", "dev", "-I", write("app.py", PROGRAM), "a")
    assert_traced(trace, "a")
    assert trace.result.stderr == ""


def test_a_module_shows_under_runpy_and_with_its_package(python):
    write("tool/__init__.py", "")
    write("tool/__main__.py", PROGRAM)
    trace = record("--no-libcall", f"--python={python}", "-m", "tool")
    assert trace.events()[0]["name"] == "runpy._run_module_as_main"
    assert trace.tree("--own-code") == "<module:tool> <module:__main__>(work)"


def test_shebang_chooses_the_interpreter_and_its_options(python):
    Path("bin").mkdir()
    os.symlink(python, "bin/python-other")
    os.symlink(python, "bin/python3")
    env = {"PATH": f"{Path('bin').absolute()}:{os.environ['PATH']}"}
    show = "import os, sys; print(os.path.basename(sys.executable), sys.flags.optimize)"
    for shebang, output in [
        (f"#!{Path('bin/python-other').absolute()} -O", "python-other 1"),
        ("#!/usr/bin/env -S python-other -OO\r", "python-other 2"),
        ("#!/usr/bin/env -S PYTHONOPTIMIZE=1 python-other", "python-other 1"),
        ("#!/bin/sh", "python3 0"),
        ("", "python3 0"),
    ]:
        script = write("app", f"{shebang}\n{show}")
        assert record("--python", script, env=env).result.stdout == output + "\n"


@on_pythons("wheels")
def test_console_script_in_a_virtual_environment(python):
    """The environment is inside the project, and yet no part of it."""
    environment = python.path.parent.parent
    trace = record("--project", environment.parent, environment / "bin/pip", "--version")
    assert trace.result.stdout.startswith("pip ")
    assert trace.calls()["pip._internal.cli.main.main"] == 1
    assert trace.events("--own-code") == []


def test_shell_wrapper(python):
    write("app.py", PROGRAM)
    wrapper = write(
        "wrapper", f'#!/bin/bash\nargument=$(echo hi)\nexec {python} app.py "$argument"'
    )
    wrapper.chmod(0o755)
    assert_traced(record(wrapper), "hi")


def test_pyenv_shim():
    root = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    versions = sorted(root.glob("versions/3.*"))
    if not versions:
        pytest.skip("pyenv has no Python 3 here")
    shim = f"--python={root}/shims/python"
    assert_traced(record(shim, "-c", PROGRAM, "a", env={"PYENV_VERSION": versions[0].name}), "a")


def test_pytest_run(python):
    write("test_sum.py", "def total(): return 3\ndef test_total(): assert total() == 3")
    trace = record("--no-libcall", f"--python={python}", "-m", "pytest", "-q")
    assert "1 passed" in trace.result.stdout
    assert trace.tree("-F", "test_sum.test_total") == "test_sum.test_total(test_sum.total)"


# conda-forge's 3.15 has no libpython.
@on_pythons(*(name for name in NAMES if name != "3.15"))
def test_embedded(python):
    program = build(
        "host.c",
        r"""
        #include <Python.h>
        void session(void) {
            Py_Initialize();
            PyRun_SimpleString("import os\ndef work(): os.path.isabs('')\nwork()");
            Py_Finalize();
        }
        int main(int argc, char **argv) {
            while (argc--) session();
            return Py_None == NULL;
        }
        """,
        "-pg",
        f"-I{python.include}",
        python.library,
        f"-Wl,-rpath,{python.library.parent}",
    )
    trace = record(program, "again", env=python_home(python))
    sessions = " ".join(["session(<module:__main__>(work))"] * 2)
    shown = ["--own-code", "-H", "*.*", "-H", "<import>", "-H", "_*"]
    assert trace.tree(*shown) == f"main({sessions})"
    assert trace.calls("-F", "work")["posixpath.isabs"] == 2


@on_pythons("2.7", "3.7", "system", "3.14")
@pytest.mark.parametrize("flags", [[], ["-pg", "-rdynamic"]], ids=["plain", "pg"])
def test_loaded_late_and_privately(python, flags):
    write("plugin.py", "def work(): pass\nwork()")
    program = build(
        "host.c",
        """
        #include <dlfcn.h>
        int main(int argc, char **argv) {
            void *python = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
            ((void (*)(void))dlsym(python, "Py_Initialize"))();
            return !((void *(*)(char *))dlsym(python, "PyImport_ImportModule"))("plugin");
        }
        """,
        *flags,
    )
    trace = record(program, python.library, env={**python_home(python), "PYTHONPATH": "."})
    assert trace.tree("--no-pager", "-F", "<module:plugin>") == "<module:plugin>(plugin.work)"


@pytest.mark.parametrize("version", ["3.99.0", "3.15.0a1", "3.12.0"])
def test_unknown_python_runs_untraced_with_a_message(version):
    program = build(
        "python.c",
        f"""
        #include <stdio.h>
        const char *Py_GetVersion(void) {{ return "{version} (main)"; }}
        int main(void) {{ puts("ran"); return 3; }}
        """,
        "-rdynamic",
    )
    result = xtrace("record", program)
    assert (result.returncode, result.stdout) == (3, "ran\n")
    assert f"Python {version} is" in result.stderr and "ran untraced" in result.stderr
    assert not Trace().report()["complete"]
