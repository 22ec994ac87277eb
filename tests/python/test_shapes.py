"""-A shows the shapes of tensors and data frames, and only their types where it cannot be sure."""

from harness import build, on_pythons, since
from shapes import PANDAS, PANDAS_FRAME, POLARS, POLARS_FRAME, TABLE, recorded_and_true


@on_pythons("wheels", "wheels-3.14")
def test_pandas_and_polars(python):
    before = PANDAS_FRAME + POLARS_FRAME.replace("frame", "table")
    expressions = PANDAS + [each.replace("frame", "table") for each in POLARS]
    recorded, true = recorded_and_true(python, before, expressions, TABLE)
    assert recorded == true


@on_pythons(*since("3.6"))
def test_namesakes_are_left_alone(python):
    before = """
        import os
        class Shy:
            def __getattribute__(self, name): os._exit(9)
            __len__ = __getattribute__
        def make(name, **attributes):
            made = type(name, (Shy,), {})()
            for key in attributes: setattr(made, key, attributes[key])
            return made
        """
    expressions = [
        "make('NDFrame')",
        "make('NDFrame', _mgr=make('pandas._libs.internals.BlockManager', axes=[], blocks=()))",
        "make('DataFrame', _df=make('PyDataFrame'))",
        "make('DataFrame', _df=type('PyDataFrame', (bytearray,), {})(99))",
        "make('Series', _s=type('PySeries', (dict,), {})(a=1))",
        "make('torch._C.TensorBase')",
    ]
    describe = "lambda x: '<%s>' % type(x).__name__"
    recorded, true = recorded_and_true(python, before, expressions, describe)
    assert recorded == true


# Types with the names of PyTorch's and polars', whose fields are whatever the test says.
STRANGERS = """
    #include <Python.h>
    static PyType_Slot slots[] = { { Py_tp_new, PyType_GenericNew }, { 0 } };
    static PyType_Spec specs[] = { { "torch._C.TensorBase", 32 }, { "torch.dtype", 96 },
        { "builtins.PyDataFrame", 72 }, { "builtins.PySeries", 40 } };
    static PyModuleDef definition = { PyModuleDef_HEAD_INIT, "strangers", NULL, -1 };
    PyObject *PyInit_strangers(void) {
        PyObject *module = PyModule_Create(&definition);
        for (PyType_Spec *spec = specs; spec < specs + 4; spec++) {
            spec->slots = slots;
            spec->flags = Py_TPFLAGS_IMMUTABLETYPE;
            PyModule_AddObject(module, strrchr(spec->name, '.') + 1, PyType_FromSpec(spec));
        }
        return module;
    }
    """

FILL = """
    import ctypes, random, strangers
    kept = []
    def words(*values):
        kept.append((ctypes.c_uint64 * 64)(*values))
        return ctypes.addressof(kept[-1])
    def fill(made, *values):
        (ctypes.c_uint64 * len(values)).from_address(id(made) + 16)[:] = values
        return made
    def tensor(before, *sizes, elements=6, flag=(), name=b"N3c1010TensorImplE", extra=0):
        made = strangers.TensorBase()
        kept.append(ctypes.create_string_buffer(name))
        functions = words(words(0, ctypes.addressof(kept[-1]))) + 8
        head = [functions] + [extra] * (before - 1) + [id(made) | 1]
        impl = words(*head, *(*sizes, *[0] * 12)[:12], elements, 7)
        return fill(made, *flag, impl)
    chance = random.Random(1)
    def noise(depth):
        if depth and chance.random() < 0.5:
            return words(*(noise(depth - 1) for _ in range(8)))
        return chance.choice([0, 1, 2, 8, 16, 56, 2**63, 2**64 - 8, chance.getrandbits(44) * 8])
    def noisy(kind):
        return fill(kind(), *(noise(3) for _ in range(kind.__basicsize__ // 8 - 2)))
    def wrap(name, attribute, kind):
        made = type(name, (), {})()
        setattr(made, attribute, noisy(kind))
        return made
    """


def test_layouts_are_checked_before_they_are_believed(python):
    build("strangers.c", STRANGERS, "-shared", f"-I{python.include}")
    known, unknown = "torch._C.TensorBase(float64, shape=(2, 3))", "<torch._C.TensorBase>"
    expected = {
        "tensor(6, 2, 2, 3)": known,
        "tensor(8, 2, 2, 3, flag=[1])": known,
        "tensor(7, 6, words(1, 1, 2, 1, 1, 3))": known.replace("2, 3", "1, 1, 2, 1, 1, 3"),
        "strangers.TensorBase()": unknown,
        "tensor(9, 2, 2, 3)": unknown,
        "tensor(6, 2, 2, 3, elements=7)": unknown,
        "tensor(6, 2, 2, 3, extra=1)": unknown,
        "tensor(6, 2, 2, 3, name=b'N2at6native16NestedTensorImplE')": unknown,
        "tensor(6, 6, 4096)": unknown,
        "tensor(6, 2**40)": unknown,
    }
    for i in range(100):
        expected[f"noisy(strangers.TensorBase) or {i}"] = unknown
        expected[f"noisy(strangers.dtype) or {i}"] = "<torch.dtype>"
        expected[f"wrap('Series', '_s', strangers.PySeries) or {i}"] = "<Series>"
        expected[f"wrap('DataFrame', '_df', strangers.PyDataFrame) or {i}"] = "<DataFrame>"
    assert recorded_and_true(python, FILL, list(expected), "id")[0] == expected
