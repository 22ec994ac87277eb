"""Indexing of arrays is traced, and that of other containers is not."""

import re
from pathlib import Path

from api import record_inside
from harness import build, on_pythons, record_default, write, xtrace
from plugin import run_pytest, write_project

GRID = """
    #include <Python.h>
    #define KEEP __attribute__((noipa))
    KEEP static PyObject *get(PyObject *self, PyObject *key) { return PyNumber_Negative(key); }
    KEEP static int set(PyObject *self, PyObject *key, PyObject *value) {
        return PyObject_IsTrue(value) ? 0 : (PyErr_SetNone(PyExc_ValueError), -1);
    }
    KEEP static PyObject *look_up(PyObject *self, PyObject *key) { return PyObject_Str(key); }
    static PyObject *one(PyObject *self, void *closure) { return PyLong_FromLong(1); }
    static PyMappingMethods of_grid = { NULL, get, set }, of_table = { NULL, look_up };
    static PyGetSetDef attributes[] = { { "shape", one }, { "dtype", one }, { 0 } };
    static PyTypeObject types[] = {
        { PyVarObject_HEAD_INIT(NULL, 0) "grid.Grid", sizeof(PyObject), .tp_getset = attributes,
          .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, .tp_as_mapping = &of_grid },
        { PyVarObject_HEAD_INIT(NULL, 0) "grid.Table", sizeof(PyObject),
          .tp_flags = Py_TPFLAGS_DEFAULT, .tp_as_mapping = &of_table } };
    static PyObject *finish(PyObject *module) {
        for (PyTypeObject *type = types; type < types + 2; type++) {
            type->tp_new = PyType_GenericNew;
            PyType_Ready(type);
            Py_INCREF(type);
            PyModule_AddObject(module, type->tp_name + 5, (PyObject *)type);
        }
    #ifdef Py_GIL_DISABLED
        PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
    #endif
        return module;
    }
    #if PY_MAJOR_VERSION == 2
    void initgrid(void) { finish(Py_InitModule("grid", NULL)); }
    #else
    static PyModuleDef definition = { PyModuleDef_HEAD_INIT, "grid", NULL, -1 };
    PyObject *PyInit_grid(void) { return finish(PyModule_Create(&definition)); }
    #endif
    """

GET, SET = "grid.Grid.__getitem__", "grid.Grid.__setitem__"


def build_grid(python):
    build("grid.c", GRID, "-shared", "-O2", f"-I{python.include}")


@on_pythons()
def test_counts_are_exact_in_cold_and_warm_code(python):
    build_grid(python)
    source = """
        import grid
        class Sub(grid.Grid): pass
        def read(container): return container[0]
        def warm():
            containers = grid.Grid(), Sub(), grid.Table(), [1], {0: 1}
            for container in containers:
                for _ in range(3000): read(container)
            for _ in range(3000): containers[0][1] += 3
        def cold(a):
            a[1], a.__getitem__(1)
            try: a["x"]
            except TypeError: pass
            try: a[1] = 0
            except ValueError: pass
        warm(), cold(grid.Grid())
        """
    trace = record_default(python, source)
    calls = trace.calls("-F", "warm")
    assert {name: calls[name] for name in calls if "item" in name} == {GET: 9000, SET: 3000}
    assert trace.tree("-F", "cold", "-N", "type.*") == f"cold({GET} {GET} {GET}! {SET}!)"


@on_pythons("wheels", "wheels-3.14")
def test_numpy_arrays(python):
    source = """
        import numpy
        def main(a, mask):
            a[mask], a[:, None], a.flat[1]
            a[0] = 1.5
            for row in a: pass
        a = numpy.ones((2, 3))
        main(a, a > 0)
        """
    trace = record_default(python, source, "-A", "numpy.ndarray.__*item__", "-R", "*.__getitem__")
    array = "numpy.ndarray(float64, shape=(2, 3))"
    assert re.findall(r"\|   (.*);", trace.replay("-F", "main")) == [
        f"numpy.ndarray.__getitem__(self={array}, numpy.ndarray(bool, shape=(2, 3))) = "
        "numpy.ndarray(float64, shape=(6,))",
        f"numpy.ndarray.__getitem__(self={array}, (<slice>, None)) = "
        "numpy.ndarray(float64, shape=(2, 1, 3))",
        "numpy.flatiter.__getitem__() = numpy.float64(1.0)",
        f"numpy.ndarray.__setitem__(self={array}, 0, 1.5)",
    ]


def test_a_block_finds_types_that_were_imported_before(python):
    build_grid(python)
    source = """
        import grid, xtrace
        a = grid.Grid()
        a[1]
        with xtrace.record("xtrace.data"): a[1], a[2]
        a[1]
        """
    assert record_inside(python, source).calls()[GET] == 2


def check(python, count, *options):
    write("app.py", f"import grid\ndef main(a): [a[i] for i in range({count})]\nmain(grid.Grid())")
    return xtrace("check", *options, "calls.baseline", "--", python, "app.py")


def without_indexing(path):
    """Makes it the baseline that an xtrace without indexing wrote."""
    path.write_text(re.sub(r"(?m)^indexing\n|.*__getitem__.*\n", "", path.read_text()))


def test_a_baseline_without_indexing_is_judged_without_it(python):
    build_grid(python)
    assert check(python, 1, "--update").returncode == 0
    assert f"main -> {GET} 1" in Path("calls.baseline").read_text()
    assert check(python, 5000).returncode == 1

    without_indexing(Path("calls.baseline"))
    for options in [], ["--exact"]:
        result = check(python, 5000, *options)
        assert result.returncode == 0
        assert "the baseline holds no indexing of arrays" in result.stderr
    assert check(python, 5000, "--budget", f"{GET} 10").returncode == 1


def test_only_a_whole_module_of_tests_gains_indexing(python):
    build_grid(python)
    write_project()
    source = """
        import grid, shop
        def read(a):
            for i in range(500): a[i]
        def test_a(): read(grid.Grid())
        def test_b(): read(grid.Grid())
        def test_c(): shop.query()
        """
    write("test_a.py", source)
    file = Path("xtrace-baselines/test_a.py.baseline")
    run_pytest(python, "--xtrace-update")
    whole = file.read_text()
    assert "\nindexing\n" in whole and "__getitem__" in whole
    without_indexing(file)
    run_pytest(python, "--xtrace-update", "test_a.py::test_a")
    assert "indexing" not in file.read_text() and "__getitem__" not in file.read_text()
    run_pytest(python, "--xtrace-check", "-oxtrace_check_options=--exact")
    run_pytest(python, "--xtrace-update")
    assert file.read_text() == whole
