"""record --call-sites in native code, where the DWARF gives the lines."""

import os

from harness import KEEP, Trace, build, on_pythons, record, record_default, record_python, succeed
from sites import lines_of, marked, places_of


def test_each_call_has_its_line(instrument):
    source = """
        KEEP void leaf(int n) { EFFECT; }
        KEEP void branch(void) {
            leaf(1); // @one
            for (volatile int i = 0; i < 2; i++)
                leaf(i); // @loop
            EFFECT;
        }
        int main(void) {
            branch(); // @first
            branch(); // @second
            EFFECT;
        }
        """
    program = instrument("app.c", source, "-O2")
    trace, line = instrument.record("--call-sites", program), marked("app.c")
    assert places_of(trace, "branch") == [("app.c", line["first"]), ("app.c", line["second"])]
    assert lines_of(trace, "leaf") == [line["one"], line["loop"], line["loop"]] * 2
    assert f"branch() {{ /* line {line['first']} */" in trace.replay()


def test_an_inlined_function_has_the_line_that_it_was_inlined_at():
    source = """
        static inline __attribute__((always_inline)) void leaf(void) { EFFECT; }
        int main(void) {
            leaf(); // @first
            leaf(); // @second
        }
        """
    trace = record("--call-sites", build("app.c", KEEP + source, "-O1", "-finstrument-functions"))
    assert lines_of(trace, "leaf") == list(marked("app.c").values())


def test_a_tail_call_and_a_binary_without_dwarf_have_no_line():
    source = """
        KEEP void leaf(void) { EFFECT; }
        KEEP void tail(void) { EFFECT; leaf(); }
        int main(void) {
            tail(); // @tail
        }
        """
    program = build("app.c", KEEP + source, "-O2")
    trace = record("--call-sites", "-P", "*", program)
    assert (lines_of(trace, "tail"), lines_of(trace, "leaf")) == ([marked("app.c")["tail"]], [None])
    succeed("strip", "-g", program)
    trace = record("--call-sites", "-P", "*", program)
    assert lines_of(trace, "tail") == [None]
    assert "<no line>" in [row["name"] for row in trace.report("--group-by=line")["groups"]]


def test_a_caller_that_is_not_traced_gives_its_line_and_no_function():
    source = """
        KEEP void leaf(void) { EFFECT; }
        KEEP void untraced(void) {
            leaf(); // @leaf
        }
        int main(void) { untraced(); }
        """
    program = build("app.c", KEEP + source)
    record("--call-sites", "-P", "main", "-P", "leaf", program)
    os.remove(program)
    assert f"leaf(); /* app.c:{marked('app.c')['leaf']} */" in Trace().replay()
    assert Trace().calls() == {"main": 1, "leaf": 1}


def test_a_library_at_a_reused_address_has_its_own_lines():
    for name, blank in ("a", ""), ("b", "\n\n"):
        build(f"{name}.c", f"int x;{blank}\nvoid run(void (*f)(void)) {{ f(); x++; }}", "-shared")
    source = """
        #include <dlfcn.h>
        void leaf(void) {}
        int main(int count, char **names) {
            while (*++names) {
                void *library = dlopen(*names, RTLD_NOW);
                ((void (*)(void *))dlsym(library, "run"))(leaf);
                dlclose(library);
            }
        }
        """
    trace = record("--call-sites", build("app.c", source, "-pg"), "./a.so", "./b.so", "./a.so")
    assert places_of(trace, "leaf") == [("a.c", 2), ("b.c", 4), ("a.c", 2)]


def test_a_slot_that_the_interpreter_calls_has_the_python_line(python):
    module = """
        #include <Python.h>
        static PyObject *negate(PyObject *self) { return PyLong_FromLong(1); }
        static PyType_Slot slots[] = { { Py_nb_negative, negate }, { 0 } };
        static PyType_Spec spec = { "box.Box", sizeof(PyObject), 0, Py_TPFLAGS_DEFAULT, slots };
        static PyModuleDef definition = { PyModuleDef_HEAD_INIT, "box" };
        PyMODINIT_FUNC PyInit_box(void) {
            PyObject *module = PyModule_Create(&definition);
            PyModule_AddObject(module, "Box", PyType_FromSpec(&spec));
            return module;
        }
        """
    build("box.c", module, "-shared", "-pg", f"-I{python.include}")
    trace = record_default(python, "import box\nthing = box.Box()\n-thing\n-thing", "--call-sites")
    assert places_of(trace, "negate") == [("script.py", 3), ("script.py", 4)]


@on_pythons("2.7", "3.8", "system", "3.14")
def test_a_caller_without_dwarf_leaves_the_python_line(python):
    """ctypes has let go of the GIL by then."""
    library = """
        double twice(double x) { return 2 * x; }
        __attribute__((no_instrument_function)) double untraced(double x) {
            return twice(x) + 1; // @twice
        }
        """
    source = """
        import ctypes
        library = ctypes.CDLL("./lib.so")
        library.twice.restype = library.untraced.restype = ctypes.c_double
        for _ in range(3):
            assert library.twice(ctypes.c_double(1.5)) == 3  # @twice
            assert library.untraced(ctypes.c_double(1.5)) == 4
        """
    build("lib.c", library, "-shared", "-pg")
    trace = record_python(python, source, "--call-sites")
    expected = [(name, marked(name)["twice"]) for name in ("script.py", "lib.c")]
    assert places_of(trace, "twice") == expected * 3
