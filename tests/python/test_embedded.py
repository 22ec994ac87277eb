"""An interpreter that is linked into a binary which exports nothing of it."""

from pathlib import Path

import pytest
from harness import Trace, build, record, succeed, xtrace

SOURCE = r"""
    #include <Python.h>
    int main(void) {
        Py_Initialize();
        PyRun_SimpleString("def leaf(): return repr(1)\ndef main(): leaf(), leaf()\nmain()");
        Py_Finalize();
        return 0;
    }
    """

TREE = "main(leaf(repr) leaf(repr))"


def embed(python, name, *flags):
    """Also returns the environment in which the interpreter finds its library."""
    folder = Path(python.evaluate("sysconfig.get_config_var('LIBPL')"))
    pattern = "libpython*-pic.a" if python.name == "system" else "libpython*.a"
    archive = next(folder.glob(pattern), None)
    if not archive:
        pytest.skip(f"Python {python.name} has no static library")
    libraries = "-lexpat -lz -lm -ldl -lutil".split()
    binary = build(name, SOURCE, f"-I{python.include}", archive, *libraries, *flags)
    return binary, {"PYTHONHOME": python.evaluate("sys.prefix")}


def test_executable_is_traced_by_its_symbols_and_is_a_gap_without(python):
    program, env = embed(python, "app.c")
    assert record(program, env=env).tree("-F", "main") == TREE
    succeed("strip", program)
    assert xtrace("record", program, env=env).returncode == 0
    (gap,) = Trace().gaps()
    assert "holds a Python interpreter and has no symbols" in gap


def test_library_that_hides_it(python):
    library, env = embed(python, "plugin.c", "-shared", "-Dmain=run", "-Wl,--exclude-libs=ALL")
    loading = f'((int (*)(void))dlsym(dlopen("{library}", RTLD_NOW), "run"))()'
    host = build("host.c", f"#include <dlfcn.h>\nint main(void) {{ return {loading}; }}")
    assert record(host, env=env).tree("-F", "main") == TREE

    code = f"import ctypes; ctypes.CDLL('{library}')"
    assert xtrace("record", python, "-c", code).returncode == 0
    (gap,) = Trace().gaps()
    assert "a second Python interpreter" in gap
