"""The names under which packages export their functions, and the package of compiled code."""

import csv
import io
import json
import subprocess
from pathlib import Path

import pytest
from harness import Trace, build, on_pythons, record_default, record_python, since, write, xtrace


def install(files):
    """Writes them as pip would, so that they are a library's, and not the project's."""
    for path, text in files.items():
        write(f"site-packages/{path}", text)


def program(body):
    return f"import sys; sys.path.insert(0, {str(Path('site-packages').resolve())!r})\n{body}"


def public_names(trace, prefix=""):
    rows = trace.functions("-F", "main")
    return {row["name"]: row["public_name"] for row in rows if row["name"].startswith(prefix)}


KIT = {
    "kit/__init__.py": """
        from .core import Frame, early, make, unlisted, wrapped
        from .core._impl import other as namesake
        __all__ = ["Frame", "early", "make", "wrapped", "namesake"]
        """,
    "kit/core/__init__.py": "from ._impl import Frame, early, inner, make, unlisted, wrapped",
    "kit/core/_impl.py": """
        def decorate(function):
            def wrapper(): return function()
            return wrapper
        class Frame:
            def merge(self): pass
        def early(x=0): pass
        def make(): pass
        def inner(): pass
        def unlisted(): pass
        def hidden(): pass
        def namesake(): pass
        def other(): pass
        def declared(): pass
        declared.__module__ = "kit.tools"
        @decorate
        def wrapped(): pass
        early()
        """,
    "kit/tools.py": "from .core._impl import declared",
    "kit/user.py": "from .core._impl import hidden",
}

USE_KIT = """
import kit, kit.user
from kit.core import _impl
def main():
    kit.make(), kit.early(7), kit.Frame().merge(), kit.wrapped()
    _impl.other()
    _impl.inner(), _impl.unlisted(), _impl.hidden(), _impl.namesake(), _impl.declared()
main()
"""


@on_pythons(*since("3.6"))
def test_the_outermost_package_that_exports_a_function_names_it(python):
    install(KIT)
    names = public_names(record_python(python, program(USE_KIT)), "kit.")
    names = {name[len("kit.core._impl.") :]: public for name, public in names.items()}
    assert names == {
        "make": "kit.make",
        "early": "kit.early",  # though it was first called before it was exported
        "Frame.merge": "kit.Frame.merge",
        "wrapped": "kit.wrapped",
        "other": "kit.namesake",
        "inner": "kit.core.inner",
        "unlisted": "kit.core.unlisted",
        "declared": "kit.tools.declared",  # whether or not that is imported
        "hidden": "kit.core._impl.hidden",
        "namesake": "kit.core._impl.namesake",
        "decorate.<locals>.wrapper": "kit.core._impl.decorate.<locals>.wrapper",
    }


@on_pythons("system", "3.14")
@pytest.mark.parametrize("name", ["kit.early", "kit.core._impl.early"])
def test_patterns_match_either_name(python, name):
    install(KIT)
    xtrace("record", "-A", name, f"--python={python}", write("script.py", program(USE_KIT)))
    assert [e["args"] for e in Trace().events("-F", name) if "args" in e][-1] == {"x": "7"}
    left = record_python(python, program(USE_KIT), "-N", name).calls("-F", "main")
    assert "kit.core._impl.make" in left and "kit.core._impl.early" not in left


def test_the_recorders_triggers_match_a_name_that_comes_late(python):
    slow = "import time\ndef nap(t): time.sleep(t)\nnap(0)\ntime.sleep(0.2)"
    install({"kit/__init__.py": "from ._impl import nap", "kit/_impl.py": slow})
    source = program("import kit\nfor _ in range(3): kit.nap(0)")
    xtrace("record", "--keep-slow", "kit.nap>10s", "--python=" + str(python), write("s.py", source))
    assert Trace().calls()["<dropped:kit._impl.nap>"] >= 3


@on_pythons("system", "3.14t")
def test_a_trace_tells_of_the_calls_that_a_public_name_came_too_late_for(python):
    install(KIT)
    script = write("script.py", program(USE_KIT))

    def record(*words):
        xtrace("record", "--no-libcall", *words, f"--python={python}", script)
        report = json.loads(xtrace("report", "--format", "json").stdout)
        calls = {row["public_name"]: row["calls"] for row in report["functions"]}
        return calls.get("kit.early"), report["complete"], str(report["gaps"])

    calls, complete, gaps = record("-F", "kit.early")
    assert (calls, complete) == (1, False) and "give its name as kit.core._impl.early" in gaps
    assert record("-F", "kit.core._impl.early") == record("-F", "kit.*") == (2, True, "[]")
    assert record("-F", "kit.make") == (None, True, "[]")
    assert record("-N", "kit.early") == (1, True, "[]")


def test_the_recorder_does_not_read_a_log_again_to_find_late_names(python):
    if not Path("/proc/self/io").exists():
        pytest.skip("this kernel does not count reads")
    source = """
        import os, time
        def read_by_recorder(): return int(open(f"/proc/{os.getppid()}/io").read().split()[1])
        def f(): pass
        for i in range(2000):  # for a log of 2 MB
            name = "g" * 1000 + str(i)
            exec(f"def {name}(): pass"), globals()[name]()
        time.sleep(0.1)
        before = read_by_recorder()
        for _ in range(30):
            for _ in range(20000): f()
            time.sleep(0.02)
        print(read_by_recorder() - before)
        """
    words = "--no-libcall", "--keep-slow", "f>10s", f"--python={python}"
    assert (
        int(xtrace("record", *words, write("s.py", source)).stdout) < 40 << 20
    )  # 10 MB are events


@on_pythons("3.6", "3.9")
def test_looking_for_a_name_starts_no_collection(python):
    names = [f"f{i}" for i in range(30)]
    install(
        {
            "kit/__init__.py": f"from ._impl import *\n__all__ = {names}",
            "kit/_impl.py": "".join(f"def {name}(): pass\n" for name in names),
        }
    )
    source = """
import gc, kit
starts = []
gc.callbacks.append(lambda *_: starts.append(1))
for name in kit.__all__:
    function = getattr(kit, name)
    gc.set_threshold(700), gc.collect(0)
    kept = [set() for _ in range(9)]
    del starts[:]
    gc.set_threshold(gc.get_count()[0])
    function()
    print(len(starts))
"""
    script = write("script.py", program(source))
    untraced = subprocess.run([python, script], capture_output=True, text=True, check=True).stdout
    assert xtrace("record", "--no-libcall", f"--python={python}", script).stdout == untraced


def test_views_show_the_public_name_and_programs_get_both(python):
    install(KIT)
    trace = record_python(python, program(USE_KIT))
    for command in ["report"], ["replay"], ["graph"], ["slowest", "kit.make"]:
        text = xtrace(*command).stdout
        assert "kit.make" in text and "_impl.make" not in text
        document = xtrace(*command, "--format", "json").stdout
        assert '"kit.make"' in document and '"kit.core._impl.make"' in document
    rows = csv.DictReader(io.StringIO(xtrace("report", "--format", "csv").stdout))
    assert {row["name"]: row["public_name"] for row in rows}["kit.core._impl.make"] == "kit.make"
    xtrace("export", "--format", "chrome", "-o", "out.json")
    events = json.loads(Path("out.json").read_text())["traceEvents"]
    assert "kit.make" in {event.get("name") for event in events}
    assert trace.rows()["main"]["public_name"] == "main"


def test_the_standard_library_and_the_project_are_shown_where_they_are_defined(python):
    write("shop/__init__.py", "from .db import query\nfrom ._util import tidy")
    write("shop/db.py", "def query(): pass")
    write("shop/_util.py", "def tidy(): pass")
    source = "import json, shop\nshop.query(), shop.tidy(), json.JSONDecoder()"
    record_python(python, source)
    text = xtrace(
        "report", "-F", "shop.query", "-F", "shop.tidy", "-F", "json.JSONDecoder.*"
    ).stdout
    assert all(name in text for name in ("shop.db.query", "shop.tidy", "json.decoder.JSONDecoder"))


def test_baselines_keep_the_name_and_rules_take_either(python):
    install(KIT)
    record_python(python, program(USE_KIT))
    xtrace("check", "--update", "base")
    assert "main -> kit.core._impl.make 1 library" in Path("base").read_text()
    record_python(python, program(USE_KIT.replace("kit.make(),", "kit.make()," * 50)))
    assert xtrace("check", "base").returncode == 1
    for name in "kit.make", "kit.core._impl.make":
        assert xtrace("check", "base", f"--ignore={name}").returncode == 0
        assert xtrace("check", f"--budget={name} 50").returncode == 0
        assert xtrace("check", f"--budget={name} 49").returncode == 1


def test_a_lazy_package(python):
    lazy = """
        import importlib
        __all__ = ["blur"]
        def __getattr__(name): return getattr(importlib.import_module("kit._blur"), name)
        """
    install({"kit/__init__.py": lazy, "kit/_blur.py": "def blur(): pass"})
    source = program("import kit\ndef main(): kit.blur()\nmain()")
    assert public_names(record_python(python, source))["kit._blur.blur"] == "kit.blur"


ENGINE = """
    #include <Python.h>
    #define METHOD(name, n) __attribute__((noinline)) \\
        static PyObject *name(PyObject *self, PyObject *unused) { return PyLong_FromLong(n); }
    METHOD(relu, 1) METHOD(add, 2) METHOD(sub, 3) METHOD(collect, 4)
    static PyMethodDef functions[] = { { "relu", relu, METH_NOARGS | METH_STATIC }, { 0 } };
    static PyMethodDef base[] = { { "add", add, METH_NOARGS }, { "sub", sub, METH_NOARGS }, { 0 } };
    static PyMethodDef plan[] = { { "collect", collect, METH_NOARGS }, { 0 } };
    #define TYPE(name, methods) { PyVarObject_HEAD_INIT(NULL, 0) name, sizeof(PyObject), \\
        .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, .tp_methods = methods }
    static PyTypeObject types[] = { TYPE("kit._C._Functions", functions), TYPE("kit._C.Base", base),
        TYPE("builtins.Plan", plan) };
    static PyModuleDef definition = { PyModuleDef_HEAD_INIT, "_C", NULL, -1 };
    PyObject *PyInit__C(void) {
        PyObject *module = PyModule_Create(&definition);
        for (PyTypeObject *type = types; type < types + 3; type++) {
            type->tp_new = PyType_GenericNew;
            PyType_Ready(type);
            Py_INCREF(type);
            PyModule_AddObject(module, strrchr(type->tp_name, '.') + 1, (PyObject *)type);
        }
        return module;
    }
    """


@on_pythons("system", "3.14")
def test_builtins_and_their_package(python):
    """As PyTorch exports its functions, and as polars adopts its engine."""
    package = """
        import sys
        from _engine import _C
        _C.Plan().collect(), _C.Base().add()
        sys.modules["kit._C"] = _C
        relu = _C._Functions.relu
        class Tensor(_C.Base):
            def sub(self): return super().sub()
        """
    install({"kit/__init__.py": package, "_engine/__init__.py": ""})
    Path(build("_C.c", ENGINE, "-shared", f"-I{python.include}")).rename(
        "site-packages/_engine/_C.so"
    )
    source = """
import kit
def main(): kit.relu(), kit.Tensor().add(), kit.Tensor().sub(), kit._C.Plan().collect()
main()
"""
    trace = record_default(python, program(source))
    assert public_names(trace) == {
        "main": "main",
        "kit._C._Functions.relu": "kit.relu",
        "kit._C.Base.add": "kit.Tensor.add",
        "kit.Tensor.sub": "kit.Tensor.sub",
        "kit._C.Base.sub": "kit._C.Base.sub",
        "Plan.collect": "kit._C.Plan.collect",
    }
    groups = trace.report("-F", "main", "--group-by", "package")["groups"]
    assert {group["name"]: group["calls"] for group in groups} == {"__main__": 1, "kit": 5}
    trace = record_default(python, program(source), "-N", "kit.Tensor.add")
    assert "kit._C.Base.add" not in trace.calls("-F", "main")


@on_pythons("wheels", "wheels-3.14")
def test_real_packages(python):
    source = """
        import duckdb, numpy as np, polars
        def main():
            np.mean(np.ones(3)), polars.LazyFrame({"a": [1]}).collect(), duckdb.connect().close()
        main()
        """
    trace = record_default(python, source)
    names = public_names(trace)
    assert {
        "numpy.ones",
        "numpy._core.fromnumeric.mean",  # numpy.mean is the dispatcher around it
        "polars.LazyFrame.collect",
        "polars._plr.PyLazyFrame.collect",
        "duckdb.connect",
        "duckdb.DuckDBPyConnection.close",
    } <= set(names.values())
    groups = trace.report("-F", "PyLazyFrame.collect", "-D", "1", "--group-by", "package")
    assert [group["name"] for group in groups["groups"]] == ["polars"]
