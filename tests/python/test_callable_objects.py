"""Callable objects that share one C function, in small imitations of the frameworks.

tests/frameworks/test_names.py has the real ones.
"""

import re
from pathlib import Path

from harness import build, on_pythons, record_default, write, xtrace


def build_module(python, name, source):
    build(name, source, "-O2", "-shared", f"-I{python.include}")


def forget_object_names(path):
    """Makes a baseline say that it is from a release that did not know such names."""
    text = Path(path).read_text()
    assert "object-names\n" in text
    return text.replace("object-names\n", "")


DISPATCHER = """
    #include <Python.h>
    __attribute__((noinline)) static PyObject *call(PyObject *self, PyObject *a, PyObject *k) {
        return PySequence_List(a);
    }
    static void destroy(PyObject *self) { Py_TYPE(self)->tp_free(self); }
    static PyTypeObject Dispatcher = { PyVarObject_HEAD_INIT(NULL, 0) "_dispatcher.Dispatcher",
        sizeof(PyObject), .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, .tp_call = call };
    static PyModuleDef definition = { PyModuleDef_HEAD_INIT, "_dispatcher", NULL, -1 };
    PyObject *PyInit__dispatcher(void) {
        PyObject *module = PyModule_Create(&definition);
        Dispatcher.tp_new = PyType_GenericNew;
        Dispatcher.tp_dealloc = destroy;
        PyType_Ready(&Dispatcher);
        Py_INCREF(&Dispatcher);
        PyModule_AddObject(module, "Dispatcher", (PyObject *)&Dispatcher);
        return module;
    }
    """


@on_pythons("3.6", "system", "3.14", "3.14t")
def test_a_jitted_function_is_named_without_running_its_class(python):
    build_module(python, "_dispatcher.c", DISPATCHER)
    source = """
        import _dispatcher, functools, os
        class Jitted(_dispatcher.Dispatcher):
            def __getattribute__(self, name):
                if name != "__dict__": os._exit(1)
                return object.__getattribute__(self, name)
        def jit(function): return functools.update_wrapper(Jitted(), function)
        @jit
        def doubled(): pass
        def first(): pass
        def second(): pass
        nameless = Jitted()
        def main():
            doubled(), nameless()
            # The second may take the address of the first.
            for function in (first, second): jit(function)()
        main()
        """
    trace = record_default(python, source)
    former = "_dispatcher.Dispatcher.__call__"
    assert trace.tree("-F", "main", "-N", "jit") == f"main(doubled {former} first second)"
    assert trace.tree("-F", former) == f"doubled {former} first second"


COMPILED = """
    #include <Python.h>
    #include <stddef.h>
    #include <structmember.h>
    typedef struct function {
        PyObject_HEAD
        PyObject *name, *qualname, *globals;
        PyObject *(*body)(PyThreadState *, struct function *, PyObject **);
        vectorcallfunc vectorcall;
    } function;
    static PyMemberDef members[] = { { "__name__", T_OBJECT, offsetof(function, name) },
        { "__qualname__", T_OBJECT, offsetof(function, qualname) },
        { "__globals__", T_OBJECT, offsetof(function, globals) }, { 0 } };
    #define KEEP __attribute__((noipa)) static PyObject *
    KEEP enter(PyObject *self, PyObject *const *arguments, size_t count, PyObject *names) {
        return ((function *)self)->body(PyThreadState_Get(), (function *)self, NULL);
    }
    static PyTypeObject Function = { PyVarObject_HEAD_INIT(NULL, 0) "compiled_function",
        sizeof(function), .tp_vectorcall_offset = offsetof(function, vectorcall),
        .tp_call = PyVectorcall_Call, .tp_members = members,
        .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL };
    static PyObject *globals;
    static function *helper;
    static PyObject *make(const char *name, void *body) {
        function *made = PyObject_New(function, &Function);
        made->name = made->qualname = PyUnicode_FromString(name);
        made->globals = globals, made->body = body, made->vectorcall = enter;
        return (PyObject *)made;
    }
    #define BODY(name) KEEP name(PyThreadState *state, function *self, PyObject **arguments)
    BODY(constant) { return PyLong_FromLong(1); }
    BODY(nested) { return PyErr_Format(PyExc_ValueError, "no"); }
    BODY(outer) {
        Py_DecRef(helper->body(state, helper, NULL));
        return make("outer.<locals>.inner", nested);
    }
    static PyModuleDef definition = { PyModuleDef_HEAD_INIT, "lib", NULL, -1 };
    PyObject *PyInit_lib(void) {
        PyObject *module = PyModule_Create(&definition);
        globals = PyModule_GetDict(module);
        PyType_Ready(&Function);
        PyModule_AddIntConstant(module, "__compiled__", 1);
        helper = (function *)make("helper", constant);
        PyModule_AddObject(module, "helper", (PyObject *)helper);
        PyModule_AddObject(module, "twin", make("twin", constant));
        PyModule_AddObject(module, "outer", make("outer", outer));
        return module;
    }
    """


@on_pythons("system", "3.14")
def test_compiled_functions_whoever_calls_them(python):
    build_module(python, "lib.c", COMPILED)
    source = """
        import lib
        def main():
            lib.twin()
            try: lib.outer()()
            except ValueError: pass
        for _ in range(30): main()
        """
    trace = record_default(python, source, "-A", "lib.*")
    tree = "main(lib.twin lib.outer(lib.helper) lib.outer.<locals>.inner!)"
    assert trace.tree("-F", "main") == " ".join([tree] * 30)
    assert "nested functions" in trace.refusals()

    assert xtrace("check", "--update", "base").returncode == 0
    old = re.sub(r".*lib\.(twin|outer|helper).*\n", "", forget_object_names("base"))
    assert xtrace("check", "--exact", write("old", old)).returncode == 0
    write("new", old.replace("\n", "\nobject-names\n", 1))
    assert xtrace("check", "--exact", "new").returncode == 1


def test_a_body_that_is_given_other_arguments_is_left_out(python):
    """As before Nuitka 1.8. An array whose second item is a class looks like an instance of it."""
    older = COMPILED.replace("Get(), (function *)self,", "Get(), (void *)arguments,")
    build_module(python, "lib.c", older)
    trace = record_default(python, "import lib\ndef main(): lib.twin(0, float)\nmain()")
    assert trace.tree("-F", "main") == "main"
    assert "not called as Python calls" in trace.refusals()["helper"]  # which has the same body


@on_pythons("system", "wheels-3.14")
def test_a_ufuncs_methods(python):
    source = """
        import numpy as np
        a = np.ones(3)
        def main():
            for _ in range(20): np.add.reduce(a), np.maximum.reduce(a)
        main()
        """
    trace = record_default(python, source)
    calls = {"numpy.add.reduce": 20, "numpy.maximum.reduce": 20}
    assert trace.calls("-F", "main") == {"main": 1, **calls}
    assert trace.rows()["numpy.add.reduce"]["former_name"] == "numpy.ufunc.reduce"

    assert xtrace("check", "--update", "base").returncode == 0
    old = re.sub(r".*maximum.*\n", "", forget_object_names("base"))
    write("old", old.replace("numpy.add.reduce 20", "numpy.ufunc.reduce 40"))
    assert xtrace("check", "--exact", "old").returncode == 0
    write("fewer", old.replace("numpy.add.reduce 20", "numpy.ufunc.reduce 2"))
    assert xtrace("check", "fewer").returncode == 1
    assert xtrace("check", "--budget=numpy.ufunc.reduce 39 under main").returncode == 1
    trace = record_default(python, source, "-N", "numpy.ufunc.*")
    assert trace.calls("-F", "main") == {"main": 1}


@on_pythons("system", "3.14")
def test_a_callback_is_named_after_its_owner(python):
    owner = """
        import ctypes
        class CFunc:
            def __init__(self, function):
                self.__qualname__, self.__wrapped__ = function.__qualname__, function
                self.kept = ctypes.CFUNCTYPE(None)(lambda: None)
                self._wrapper_address = ctypes.cast(self.kept, ctypes.c_void_p).value
                self.ctypes = ctypes.CFUNCTYPE(None)(self._wrapper_address)
        """
    write("numba/core/ccallback.py", owner)
    source = """
        from numba.core.ccallback import CFunc
        @CFunc
        def delta(): pass
        def other(): pass
        def main(local): delta.ctypes(), local.ctypes()
        main(CFunc(other))
        """
    assert record_default(python, source).tree("-F", "main", "-D", "2") == "main(delta other)"
