"""Real packages, as pip, Debian and conda-forge ship them."""

import re

from harness import build, on_pythons, record, record_default, succeed, write
from interpreters import ENVIRONMENTS


@on_pythons("system", *ENVIRONMENTS)
def test_ufuncs_go_by_their_own_names(python):
    source = """
        import numpy as np
        a = np.ones(3)
        def half(x): return x / 2
        def third(x): return x / 3
        def main():
            a * a, np.sin(a), -a, a < 1, np.zeros(3), a.copy(), np.add.reduce(a), np.ndarray(1)
            # The second may take the address of the first.
            for function in (half, third): np.frompyfunc(function, 1, 1)(1)
        main()
        """
    assert record_default(python, source).tree("-F", "main", "-H", "type.*") == (
        "main(numpy.multiply numpy.sin numpy.negative numpy.less numpy.zeros numpy.ndarray.copy "
        "numpy.add.reduce numpy.ndarray numpy.frompyfunc half (vectorized)(half) "
        "numpy.frompyfunc third (vectorized)(third))"
    )


@on_pythons(*ENVIRONMENTS)
def test_dispatched_functions(python):
    source = """
        import numpy as np
        a = np.ones(3)
        def main():
            for _ in range(5): np.mean(a), np.concatenate([a, a]), np.linalg.norm(a), np.dot(a, a)
        main()
        """
    trace = record_default(python, source)
    names = ["numpy.mean", "numpy.concatenate", "numpy.linalg.norm", "numpy.dot"]
    assert trace.calls("-F", "main", "-D", "2") == {"main": 1, **dict.fromkeys(names, 5)}
    assert [trace.calls("-F", "main")[name] for name in names] == [5] * 4


@on_pythons(*ENVIRONMENTS)
def test_cython_calling_numpy(python):
    """_line's source makes two arrays with np.zeros, and returns them through np.asarray."""
    source = "from skimage.draw import line\ndef main(): line(0, 0, 3, 4)\nmain()"
    assert record_default(python, source).tree("-F", "main") == (
        "main(skimage.draw.draw.line(skimage.draw._draw._line("
        "numpy.zeros numpy.zeros numpy.asarray numpy.asarray)))"
    )


@on_pythons("system", *ENVIRONMENTS)
def test_numpys_c_api_shows_only_when_others_call_it(python):
    source = """
        #include <Python.h>
        #include <numpy/arrayobject.h>
        static PyObject *make(PyObject *self, PyObject *unused) {
            npy_intp size = 3;
            return PyArray_Zeros(1, &size, PyArray_DescrFromType(NPY_DOUBLE), 0);
        }
        static PyMethodDef functions[] = { { "make", make, METH_NOARGS }, { 0 } };
        static PyModuleDef definition = { PyModuleDef_HEAD_INIT, "user", NULL, -1, functions };
        PyObject *PyInit_user(void) { import_array(); return PyModule_Create(&definition); }
        """
    headers = python.evaluate("__import__('numpy').get_include()")
    build("user.c", source, "-O2", "-shared", f"-I{headers}", f"-I{python.include}")
    script = """
        import numpy as np, numpy.random, numpy.fft, user
        def main(): user.make(), np.zeros(3)
        def own(): np.random.default_rng(1).normal(size=(3, 3)), np.fft.fft(np.ones(4))
        main(), own()
        """
    # Debian's NumPy is stripped, so there the pattern matches nothing but the module's entry.
    for words in ([], ["--match=regex", "-P", "^(PyArray_Zeros$|PyInit_)@_multiarray_umath"]):
        trace = record_default(python, script, *words)
        assert trace.tree("-F", "user.make") == "user.make(PyArray_DescrFromType PyArray_Zeros)"
    trace = record_default(python, script)
    assert trace.tree("-F", "main", "-N", "user.*") == "main(numpy.zeros)"
    assert [name for name in trace.calls("-F", "own") if name.startswith("Py")] == []


@on_pythons("wheels", "wheels-3.14")
def test_other_packages(python):
    source = """
        import lxml.etree, numpy as np, pandas as pd, pydantic
        import scipy.fft, scipy.linalg.blas, scipy.spatial, scipy.special
        class Item(pydantic.BaseModel):
            size: int
        def main():
            a = np.eye(4)
            print(pd.DataFrame({"k": [1, 2, 1], "v": [1.0, 2.0, 3.0]}).groupby("k").sum())
            print(scipy.special.erf(a[0]), scipy.fft.fft(a[0]), scipy.linalg.blas.dgemm(1, a, a))
            print(scipy.spatial.cKDTree(a).query(a[0]))
            print(lxml.etree.fromstring("<a><b/></a>").find("b").tag, Item(size="3"))
        main()
        """
    trace = record_default(python, source)
    assert trace.result.stdout == succeed(python, "script.py").stdout
    calls = trace.calls("-F", "main")
    once = [
        "pandas._libs.groupby.group_sum",  # fused, in Cython
        "scipy.special.erf",  # a ufunc
        "scipy.fft._pocketfft.pypocketfft.c2c",  # pybind11
        "scipy.linalg._fblas.dgemm",  # f2py
        "scipy.spatial._ckdtree.cKDTree",
        "scipy.spatial._ckdtree.cKDTree.query",
        "lxml.etree.fromstring",
        "lxml.etree._Element.find",
        "pydantic_core._pydantic_core.SchemaValidator.validate_python",  # PyO3
    ]
    assert {name: calls[name] for name in once} == dict.fromkeys(once, 1)


@on_pythons("wheels")
def test_counts_agree_with_gdb(python):
    symbols = {
        "array_zeros": "numpy.zeros",
        "array_asanyarray": "numpy.asanyarray",
        "array_astype": "numpy.ndarray.astype",
        "ufunc_reduce": "numpy.ufunc.reduce",
        "PyArray_CopyInto": "PyArray_CopyInto",
    }
    source = """
        import os, signal, numpy as np, skimage.draw, skimage.measure
        signal.signal(signal.SIGURG, signal.SIG_IGN)
        def main():
            image = np.zeros((20, 20), int)
            image[skimage.draw.disk((9, 9), 5)] = image[skimage.draw.line(0, 0, 2, 9)] = 1
            for region in skimage.measure.regionprops(skimage.measure.label(image)):
                region.centroid, region.eccentricity, np.pad(region.image, 1)
        main()
        os.kill(os.getpid(), signal.SIGURG)
        def measured(): main()
        measured()
        os._exit(0)
        """
    script = write("script.py", source)
    commands = ["handle SIGURG stop", "run"]
    for number, symbol in enumerate(symbols, 1):
        commands += [f"break *{symbol}", f"ignore {number} 1000000"]
    words = [
        word for command in [*commands, "continue", "info breakpoints"] for word in ("-ex", command)
    ]
    listing = succeed("gdb", "-batch", "-nx", *words, "--args", python, script).stdout
    hits = list(map(int, re.findall(r"already hit (\d+) time", listing)))
    patch = "PyArray_CopyInto@_multiarray_umath"
    trace = record("-P", patch, f"--python={python}", script)
    calls = trace.calls("-F", "measured")
    for row in trace.functions("-F", "measured"):
        calls[row.get("former_name")] += row["calls"]
    assert [calls[name] for name in symbols.values()] == hits
