"""Numba, Nuitka, mypyc, PyTorch, pandas and scikit-learn, by the names that their users write."""

import os
import subprocess

import pytest
from harness import record_default, write


def test_numba(python):
    source = """
        import numba, numpy as np
        def back(x): return x + 1
        @numba.njit
        def doubled(x): return x * 2
        @numba.njit
        def beta(x):
            with numba.objmode(y="int64"): y = back(x)
            return y
        @numba.vectorize(["int64(int64)"])
        def gamma(x): return x - 1
        @numba.cfunc("int64(int64)")
        def delta(x): return x * x
        def run():
            for i in range(3): doubled(i)
            for i in range(5): beta(i)
            for i in range(7): gamma(np.arange(2))
            delta.ctypes(4)
        run()
        """
    calls = record_default(python, source).calls("-F", "run")
    wanted = {"doubled": 3, "beta": 5, "back": 5, "gamma": 7, "delta": 1}
    assert {name: calls[name] for name in wanted} == wanted


LIBRARY = """
    import functools
    from typing import Any, Callable
    def logged(function: Callable[[int], int]) -> Callable[[int], int]:
        @functools.wraps(function)
        def wrapper(x: int) -> int:
            return function(x)
        return wrapper
    class Cart:
        def __init__(self, n: int) -> None:
            self.n = n
        def total(self) -> int:
            return price(self.n) * self.rate()
        @staticmethod
        def rate() -> int:
            return 2
    def price(x: int) -> int:
        return x + 1
    @logged
    def tax(x: int) -> int:
        return x * 2
    """

USE_LIBRARY = """
    import lib
    def run():
        for i in range(6): lib.price(i), lib.Cart(i).total(), lib.tax(i)
    run()
    """


@pytest.mark.parametrize("compiler", ["mypyc", "nuitka"])
def test_compiled_python(python, compiler):
    path = write("lib.py", LIBRARY)
    nuitka = [
        python,
        "-m",
        "nuitka",
        "--module",
        "--quiet",
        "--jobs=1",
        "--lto=no",
        "--no-pyi-file",
    ]
    command = nuitka if compiler == "nuitka" else [python.path.parent / "mypyc"]

    # A compiler may need longer than the harness waits.
    subprocess.run([*command, path.name], env={**os.environ, "CFLAGS": "-O1"}, check=True)
    os.remove(path)
    calls = record_default(python, USE_LIBRARY).calls("-F", "run")
    assert calls["lib.Cart.total"] == 6

    # mypyc's functions call each other as plain C.
    assert calls["lib.price"] == (12 if compiler == "nuitka" else 6)
    if compiler == "nuitka":
        assert calls["lib.tax"] == calls["lib.Cart.rate"] == calls["lib.Cart.__init__"] == 6


def test_torch(python):
    source = """
        import torch
        a = torch.ones(2, 2)
        def run():
            torch.ops.aten.mm(a, a), torch.ops.aten.mm.default(a, a), torch.ops.aten.relu(a)
            torch.relu(a), a.add(a), torch.nn.functional.linear(a, a), torch.linalg.norm(a)
            torch.nn.Linear(2, 2)(a)
        run()
        """
    calls = record_default(python, source).calls("-F", "run", key="public_name")
    wanted = {
        "torch.ops.aten.mm": 1,
        "torch.ops.aten.mm.default": 1,
        "torch.ops.aten.relu": 1,
        "torch.relu": 1,
        "torch.Tensor.add": 1,
        "torch.nn.functional.linear": 2,
        "torch.linalg.norm": 1,
        "torch.nn.Linear.forward": 1,
    }
    assert {name: calls[name] for name in wanted} == wanted


def test_pandas_scipy_and_scikit_learn(python):
    source = """
        import pandas, scipy.linalg
        from sklearn.linear_model import LinearRegression
        from sklearn.model_selection import train_test_split
        def run():
            frame = pandas.DataFrame({"a": [1.0, 2, 3, 4], "b": [2.0, 4, 6, 9]})
            train, _ = train_test_split(pandas.concat([frame, frame.merge(frame)]))
            LinearRegression().fit(train[["a"]], train["b"])
        run()
        """
    assert set(record_default(python, source).calls("-F", "run", key="public_name")) >= {
        "pandas.DataFrame.merge",
        "pandas.concat",
        "scipy.linalg.lstsq",
        "sklearn.linear_model.LinearRegression.fit",
        "sklearn.model_selection.train_test_split",
    }
