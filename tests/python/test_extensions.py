"""Extension modules, as each of the usual tools builds them, and foreign functions."""

import os
from pathlib import Path

import pytest
from harness import (
    BRANCH_PROTECTION,
    STYLES,
    Trace,
    build,
    on_pythons,
    record_default,
    succeed,
    write,
    xtrace,
)


def build_module(python, name, source, *flags, **options):
    return build(name, source, "-shared", f"-I{python.include}", *flags, **options)


PLAIN = """
    #include <Python.h>
    #define KEEP __attribute__((noinline))
    #define METHOD(name) KEEP static PyObject *name(PyObject *self, PyObject *argument)
    METHOD(call) { return PyObject_CallObject(argument, NULL); }
    METHOD(fail) { return PyErr_Format(PyExc_ValueError, "no"); }
    METHOD(negate) { return PyNumber_Negative(argument); }
    METHOD(twice) { Py_DecRef(negate(self, argument)); return negate(self, argument); }
    METHOD(size) { return PyLong_FromLong(self != NULL); }
    METHOD(blank) { return PyLong_FromLong(2); }
    METHOD(late) { return PyLong_FromLong(3); }
    KEEP static int start(PyObject *self, PyObject *arguments, PyObject *keywords) {
        return PyArg_ParseTuple(arguments, "") ? 0 : -1;
    }
    static PyMethodDef methods[] = {
        { "size", size, METH_NOARGS }, { "blank", blank, METH_NOARGS | METH_STATIC }, { 0 } };
    static PyMethodDef functions[] = {
        { "call", call, METH_O }, { "fail", fail, METH_NOARGS }, { "negate", negate, METH_O },
        { "twice", twice, METH_O }, { 0 } };
    static PyTypeObject Box = { PyVarObject_HEAD_INIT(NULL, 0) "plain.Box", sizeof(PyObject),
        .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, .tp_methods = methods };
    static PyObject *finish(PyObject *module) {
        PyMethodDef *made = calloc(1, sizeof(*made));
        *made = (PyMethodDef){ "late", late, METH_NOARGS };
        PyObject *name = Py_BuildValue("s", "plain");
        PyModule_AddObject(module, "late", PyCFunction_NewEx(made, NULL, name));
        Box.tp_new = PyType_GenericNew;
        Box.tp_init = start;
        PyType_Ready(&Box);
        Py_INCREF(&Box);
        PyModule_AddObject(module, "Box", (PyObject *)&Box);
        return module;
    }
    #if PY_MAJOR_VERSION == 2
    void initplain(void) { finish(Py_InitModule("plain", functions)); }
    #else
    static PyModuleDef definition = { PyModuleDef_HEAD_INIT, "plain", NULL, -1, functions };
    PyObject *PyInit_plain(void) { return finish(PyModule_Create(&definition)); }
    #endif
    """

USE_PLAIN = """
    import plain
    class Sub(plain.Box): pass
    def inner(): plain.late()
    def main():
        plain.call(inner), plain.twice(1), Sub().size(), plain.Box.blank()
        for bad in (plain.fail, lambda: plain.Box(1)):
            try: bad()
            except Exception: pass
    main()
    """

PLAIN_TREE = (
    "main(plain.call(inner(plain.late)) plain.twice(plain.negate plain.negate) "
    "plain.Box plain.Box.size plain.Box.blank plain.fail! plain.Box!)"
)


def tree_of(trace):
    return trace.tree("-F", "main", "-H", "*<lambda>", "-H", "type.*")


@on_pythons()
def test_plain_c(python):
    build_module(python, "plain.c", PLAIN, "-O2", "-s")
    assert (
        tree_of(record_default(python, USE_PLAIN, env={"PYTHONWARNINGS": "ignore"})) == PLAIN_TREE
    )


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("style", [*STYLES, "patched"])
def test_a_function_that_is_also_traced_natively_appears_once(python, compiler, style):
    build_module(python, "plain.c", PLAIN, "-O1", *STYLES.get(style, []), compiler=compiler)
    words = ["-P", "*@plain", "-N", "Py*", "-N", "_Py*"] if style == "patched" else ["-N", "*Py*"]
    assert tree_of(record_default(python, USE_PLAIN, *words)) == PLAIN_TREE
    assert tree_of(record_default(python, USE_PLAIN, "--no-libcall", *words)) == (
        "main(call(inner(late)) twice(negate negate) start size blank fail start)"
    )


@pytest.mark.parametrize(
    "flags",
    [
        ["-nostartfiles"],
        ["-Wl,--build-id=none"],
        ["-Wl,-z,pack-relative-relocs"],
        ["-Os", BRANCH_PROTECTION],
    ],
    ids=" ".join,
)
def test_unusual_builds(python, flags):
    build_module(python, "plain.c", PLAIN, *flags)
    assert tree_of(record_default(python, USE_PLAIN)) == PLAIN_TREE


def test_a_rebuild_under_the_same_build_id(python):
    for level in ("-O0", "-O2"):
        build_module(python, "plain.c", PLAIN, level, "-Wl,--build-id=0x12345678")
        assert tree_of(record_default(python, USE_PLAIN)) == PLAIN_TREE


def test_what_cannot_be_patched_is_listed(python):
    flags = "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-g0"
    build_module(python, "plain.c", PLAIN, *flags)
    trace = record_default(python, USE_PLAIN)
    assert tree_of(trace) == "main(inner)"
    assert {"plain.call", "plain.late", "plain.Box.size", "plain.Box.__init__"} <= set(
        trace.refusals()
    )


AWKWARD = """
    #include <Python.h>
    #define METHOD(name) __attribute__((noinline)) PyObject *name(PyObject *self, PyObject *unused)
    volatile int starts;
    __attribute__((noinline)) static int start(PyObject *self, PyObject *a, PyObject *k) {
        return !++starts;
    }
    static PyObject *call(PyObject *self, PyObject *a, PyObject *k) { return PyLong_FromLong(1); }
    static METHOD(size) { return PyLong_FromLong(starts); }
    static METHOD(restart) { return PyLong_FromLong(start((void *)8, NULL, NULL)); }
    static METHOD(tick) { starts++; return Py_None; }
    static METHOD(unlocked) {
        Py_BEGIN_ALLOW_THREADS tick(self, NULL); Py_END_ALLOW_THREADS
        Py_RETURN_NONE;
    }
    static void late(void) { tick(NULL, NULL); }
    static PyMethodDef methods[] = { { "size", size, METH_NOARGS }, { 0 } }, functions[] = {
        { "restart", restart, METH_NOARGS }, { "tick", tick, METH_NOARGS },
        { "unlocked", unlocked, METH_NOARGS }, { 0 } };
    static PyTypeObject types[2];
    static PyModuleDef definition = { PyModuleDef_HEAD_INIT, "odd", NULL, -1, functions };
    PyObject *PyInit_odd(void) {
        PyObject *module = PyModule_Create(&definition);
        for (int i = 0; i < 2; i++) {
            types[i] = (PyTypeObject){ PyVarObject_HEAD_INIT(NULL, 0) i ? "odd.B" : "odd.A",
                sizeof(PyObject), .tp_methods = methods, .tp_new = PyType_GenericNew,
                .tp_init = start, .tp_call = call };
            PyModule_AddType(module, &types[i]);
        }
        PyThreadState *own = PyThreadState_Get();
        Py_EndInterpreter(Py_NewInterpreter());
        PyThreadState_Swap(own);
        Py_AtExit(late);
        return module;
    }
    """


@on_pythons("system", "3.14")
def test_shared_tables_and_direct_calls(python):
    build_module(python, "odd.c", AWKWARD, "-O1")
    source = """
        import odd
        def main(): odd.A().size(), odd.B().size(), odd.B()(), odd.restart(), odd.unlocked()
        main()
        """
    script = write("script.py", source)
    for words in ([], ["--startup"]):
        assert xtrace("record", *words, f"--python={python}", script).returncode == 0
        assert tree_of(Trace()) == (
            "main(odd.A odd.A.size odd.B odd.B.size odd.B odd.B.__call__ "
            "odd.restart(odd.A.__init__) odd.unlocked(odd.tick))"
        )


def test_a_table_that_only_looks_like_methods(python):
    source = """
        #include <Python.h>
        __attribute__((noinline)) static long add(long a, long b) { return a + b + a * b; }
        struct { const char *name; long (*function)(long, long); long flags, spare; }
            table[] = { { "add", add, 1 } };
        long use(long a) { return table[0].function(a, 2) + !Py_IsInitialized(); }
        """
    library = build_module(python, "table.c", source, "-O1")
    for kind in ("CDLL", "PyDLL"):
        script = f"import ctypes\ndef main(): print(ctypes.{kind}('{library}').use(4096))\nmain()"
        trace = record_default(python, script)
        assert trace.result.stdout == "12290\n" and trace.tree("-F", "use") == "use"


CYTHON = """
    # cython: language_level=3
    cimport cython
    import functools, math
    ctypedef fused number:
        long
        double
    def root(x): return math.sqrt(x)
    def outer(x):
        def inner(y): return root(y)
        return inner
    def double(number x): return x * 2
    def first(const unsigned char[:] data): return data[0]
    cpdef int both(int x): return x
    cdef class Cart:
        cdef int size
        def __init__(self): self.size = 0
        def add(self, x): self.size += 1
        def scale(self, number x): return x
        def __call__(self): return 1
        cpdef int count(self): return self.size
        @staticmethod
        def empty(): return 0
    class Plain:
        def method(self): return 1
    @cython.binding(True)
    def wrap(function):
        @functools.wraps(function)
        def wrapper(): return function()
        return wrapper
    @wrap
    def one(): pass
    @wrap
    def two(): pass
    root(1.0)
    """


@on_pythons("system", "wheels-3.14")
@pytest.mark.parametrize("binding", [True, False])
def test_cython(python, binding):
    """The system has Cython 0.29."""
    succeed(python, "-m", "cython", f"-Xbinding={binding}", write("shop.pyx", CYTHON))
    # To optimise takes seconds, so each release of Cython gets it with its default binding only.
    level = "-O1" if binding == (python.name != "system") else "-O0"
    build_module(python, "shop.c", Path("shop.c").read_text(), level, "-s", "-g0")
    source = """
        import shop
        def main():
            for _ in range(2): shop.outer(0)(4.0)
            shop.double(1), shop.double(1.0), shop.first(b"a"), shop.both(1)
            cart = shop.Cart()
            cart.add(1), cart.scale(1.0), cart.count(), cart.empty(), shop.Plain().method()
            cart(), shop.one(), shop.two()
        main()
        """
    trace = record_default(python, source)
    # Without binding, Cython 3 makes a nested function a builtin, which has no qualified name.
    inner = "outer.<locals>.inner" if binding or python.name == "system" else "inner"
    nested = f"shop.outer shop.{inner}(shop.root(math.sqrt))"
    incidental = ["-N", "<import>", "-H", "__import__", "-H", "str.*", "-H", "*.__init__"]
    assert trace.tree("-F", "main", *incidental) == (
        f"main({nested} {nested} shop.double shop.double shop.first shop.both shop.Cart "
        "shop.Cart.add shop.Cart.scale shop.Cart.count shop.Cart.empty "
        "shop.Plain.method shop.Cart.__call__ shop.wrapper(shop.one) shop.wrapper(shop.two))"
    )
    assert trace.calls()["shop.root"] == 3


BOUND = """
    #include <stdexcept>
    struct Pet { int age = 1; int older(int by) { return age + by; } };
    MODULE(pets, m) {
        m.def("add", [](int a, int b) { return a + b; });
        m.def("add", [](double a) { return a; });
        m.def("scale", [](int a, int by) { return a * by; }, tool::arg("a"), tool::arg("by") = 2);
        m.def("call", [](tool::object callback) { return callback(); });
        m.def("fail", []() { throw std::runtime_error("no"); });
        m.def_submodule("tools").def("one", []() { return 1; });
        tool::class_<Pet>(m, "Pet").def(tool::init<>()).def("older", &Pet::older)
            .def_static("kind", []() { return 0; }).FIELD("age", &Pet::age);
    }
    """

USE_BOUND = """
    import pets
    def inner(): pets.add(1.5)
    def main():
        pets.add(1, 2), pets.scale(1, by=3), pets.scale(1), pets.call(inner), pets.tools.one()
        pet = pets.Pet()
        pet.older(1), pet.kind(), pet.age
        try: pets.fail()
        except RuntimeError: pass
    main()
    """


def check_bound(python):
    assert record_default(python, USE_BOUND).tree(
        "-F", "main", "-H", "pets.Pet", "-H", "*.__new__"
    ) == (
        "main(pets.add pets.scale pets.scale pets.call(inner(pets.add)) pets.tools.one "
        "pets.Pet.__init__ pets.Pet.older pets.Pet.kind pets.fail!)"
    )


@on_pythons("system", "wheels-3.14")
def test_pybind11(python):
    """The system has pybind11 2."""
    own = python.name != "system" and python.evaluate("__import__('pybind11').get_include()")
    head = "#include <pybind11/pybind11.h>\nnamespace tool = pybind11;"
    macros = ["-DMODULE=PYBIND11_MODULE", "-DFIELD=def_readwrite"]
    flags = ["-s", "-g0", "-fvisibility=hidden", f"-I{own or '.'}"]
    build_module(python, "pets.cc", head + BOUND, *flags, *macros)
    check_bound(python)


@on_pythons("wheels", "wheels-3.14")
def test_nanobind(python):
    root = os.path.dirname(python.evaluate("__import__('nanobind').include_dir()"))
    head = "#include <nanobind/nanobind.h>\nnamespace tool = nanobind;"
    flags = [
        f"-I{root}/include",
        f"-I{root}/ext/robin_map/include",
        "-DMODULE=NB_MODULE",
        "-DFIELD=def_rw",
    ]
    build_module(
        python,
        "pets.cc",
        head + BOUND,
        f"{root}/src/nb_combined.cpp",
        "-s",
        "-g0",
        "-std=c++17",
        *flags,
    )
    check_bound(python)


FOREIGN = """
    int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
    int apply(int (*callback)(int)) { return callback(1) + 1; }
    """


@on_pythons("2.7", "3.7", "system", "3.14", "3.14t", "3.15")
def test_ctypes(python):
    source = f"""
        import ctypes
        library, libc = ctypes.CDLL("{build("libf.c", FOREIGN, "-shared")}"), ctypes.CDLL(None)
        Callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)
        def back(n): return n
        fib, apply, callback = library.fib, library.apply, Callback(back)
        unnamed = Callback(ctypes.cast(fib, ctypes.c_void_p).value)
        def main():
            fib(3), apply(callback), unnamed(1)
            # Each of these objects may take the address of the one before.
            for name in ("strlen", "atoi", "strlen"): libc[name](b"1")
        main()
        """
    trace = record_default(python, source)
    assert (
        trace.tree("-F", "main", "-N", "*ctypes.*")
        == "main(fib apply(back) fib strlen atoi strlen)"
    )
    row = trace.rows()["fib"]
    assert (row["kind"], row["module"], row["calls"]) == ("builtin", "libf.so", 2)


def test_a_foreign_function_that_is_also_traced_natively_appears_once(python, instrument):
    library = instrument("libf.c", FOREIGN, "-shared")
    source = f"import ctypes\nfib = ctypes.CDLL('{library}').fib\ndef main(): fib(2)\nmain()"
    trace = instrument.record(f"--python={python}", write("script.py", source))
    assert trace.tree("-F", "main") == "main(fib(fib fib))"


@on_pythons("system", "wheels-3.14")
def test_cffi(python):
    emit = f"""
        import cffi
        ffi = cffi.FFI()
        ffi.cdef("int fib(int); int apply(int (*)(int));")
        ffi.set_source("compiled", {FOREIGN!r})
        ffi.emit_c_code("compiled.c")
        """
    succeed(python, write("emit.py", emit))
    build_module(python, "compiled.c", Path("compiled.c").read_text(), "-O1", "-s")
    source = """
        import cffi, compiled
        ffi = cffi.FFI()
        ffi.cdef("size_t strlen(const char *); int getppid(void);")
        libc = ffi.dlopen(None)
        strlen, getppid = libc.strlen, libc.getppid
        def back(n): return n
        callback = compiled.ffi.callback("int(int)", back)
        def main(): strlen(b"a"), getppid(), compiled.lib.fib(3), compiled.lib.apply(callback)
        main()
        """
    tree = record_default(python, source).tree("-F", "main")
    assert tree == "main(strlen getppid compiled.fib compiled.apply(back))"


def test_looking_for_a_library_loses_nothing(python):
    source = "import ctypes, ctypes.util\nctypes.CDLL(ctypes.util.find_library('c')).getppid()"
    assert record_default(python, source).calls()["getppid"] == 1


@on_pythons("3.15")
def test_types_made_from_slots(python):
    """The types are made after the import and are in no module: only their making shows them."""
    source = """
        #include <Python.h>
        #define STEP(name, n) static int name(PyObject *self, PyObject *all, PyObject *named) { \\
            return PyArg_ParseTuple(all, n) ? 0 : -1; }
        STEP(start_box, "") STEP(start_bag, ":bag")
        static PyObject *call(PyObject *self, PyObject *all, PyObject *named) {
            return PyNumber_Add(all, all);
        }
        static PyType_Slot old[] = { { Py_tp_call, call }, { 0 } };
        static PySlot inner[] = {
            PySlot_FUNC(Py_tp_init, start_box), PySlot_DATA(Py_tp_slots, old), PySlot_END };
        static PySlot box[] = { PySlot_DATA(Py_slot_subslots, inner),
            PySlot_STATIC_DATA(Py_tp_name, "slotted.Box"), PySlot_END };
        static PySlot bag[] = { PySlot_FUNC(Py_tp_init, start_bag), PySlot_END };
        static PyType_Slot mixed[] = { { Py_slot_subslots, bag }, { 0 } };
        static PyType_Spec spec = { "slotted.Bag", .slots = mixed };
        static PyObject *make(PyObject *self, PyObject *unused) {
            return Py_BuildValue("NN", PyType_FromSlots(box), PyType_FromSpec(&spec));
        }
        static PyMethodDef functions[] = { { "make", make, METH_NOARGS }, { 0 } };
        static PyModuleDef definition = { PyModuleDef_HEAD_INIT, "slotted", NULL, -1, functions };
        PyObject *PyInit_slotted(void) { return PyModule_Create(&definition); }
        """
    build_module(python, "slotted.c", source)
    use = "import slotted\nBox, Bag = slotted.make()\ndef main(): Box()(), Bag()\nmain()"
    assert tree_of(record_default(python, use)) == (
        "main(slotted.Box slotted.Box.__call__ slotted.Bag)"
    )
