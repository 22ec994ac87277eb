"""-A, -R and --backtrace on native functions."""

import pytest
from harness import Trace, build, by_cpu, on_pythons, record, record_default, succeed, xtrace

BUILDS = [
    ("gcc", "-O0 -pg"),
    ("gcc", by_cpu(x86_64="-O2 -pg -mfentry", aarch64="-O2 -pg -mbranch-protection=standard")),
    ("gcc", "-O2"),
    ("clang", "-O0"),
    ("clang", "-O2 -pg"),
]
builds = pytest.mark.parametrize(("compiler", "flags"), BUILDS)

# Each function is called as written, and uses all of its arguments.
PRELUDE = """
    #ifdef __clang__
    #define F __attribute__((noinline, weak))
    #else
    #define F __attribute__((noipa))
    #endif
    #define USE(x) __asm__ volatile("nop; nop; nop; nop; nop" : : "m"(x))
    """


def calls(trace):
    """Each call as name(arguments) = result, in the order in which they end."""
    lines, stack = [], []
    for event in trace.events():
        if event["event"] == "enter":
            stack.append(", ".join(f"{k}={v}" for k, v in event.get("args", {}).items()))
        else:
            result = f" = {event['retval']}" if "retval" in event else ""
            lines.append(f"{event['name']}({stack.pop()}){result}")
    return [line for line in lines if line.startswith("t_")]


def record_built(name, source, compiler, flags, *options):
    program = build(name, PRELUDE + source, *flags.split(), compiler=compiler)
    return record(*([] if "-pg" in flags else ["-P", "t_*"]), *options, program)


@builds
def test_c_types(compiler, flags):
    source = r"""
        #include <errno.h>
        #include <stdbool.h>
        enum colour { RED, BLUE = -3 };
        struct mixed { double d; int i; };
        struct big { long a, b, c; };
        F short t_ints(signed char a, unsigned short b, int c, unsigned long d, bool e, char f,
                       long g, enum colour h, enum colour i) {
            USE(a); USE(b); USE(c); USE(d); USE(e); USE(f); USE(g); USE(h); USE(i); return -2;
        }
        F float t_floats(float a, int b, long double c, double d) {
            USE(b); USE(c); USE(d); return a * 2;
        }
        F const char *t_text(const char *a, char *b, char *c, void *d) {
            USE(b); USE(c); USE(d); return a + 1;
        }
        F struct big t_structs(struct mixed a, int b, struct big c, double d, long e, long f,
                               long g, long h) {
            USE(a); USE(b); USE(d); USE(e); USE(f); USE(g); USE(h); return c;
        }
        F void t_more(int n, ...) { USE(n); }
        int main(void) {
            errno = 77;
            t_ints(-1, 65535, -5, -1ul, true, 'x', -7, BLUE, 9);
            float twice = t_floats(0.1f, 2, 3, -2.5);
            t_text("a\n", 0, (char *)24, (void *)255);
            t_structs((struct mixed){ 1, 2 }, 3, (struct big){ 0 }, 4.5, 5, 6, 7, 8);
            t_more(1, 2);
            return errno != 77 || twice != 0.2f;
        }
        """
    assert calls(record_built("app.c", source, compiler, flags, "-A", "t_*", "-R", "t_*")) == [
        "t_ints(a=-1, b=65535, c=-5, d=18446744073709551615, e=true, f='x', g=-7, h=BLUE, i=9)"
        " = -2",
        "t_floats(a=0.1, b=2, c=<long double>, d=-2.5) = 0.2",
        r't_text(a="a\n", b=NULL, c=<bad pointer 0x18>, d=0xff) = "\n"',
        "t_structs(a=<mixed>, b=3, c=<big>, d=4.5, e=5, f=6, g=7, h=8) = <big>",
        "t_more(n=1, arg1=...)",
    ]


@builds
def test_classes(compiler, flags):
    source = """
        struct Owner { double d; ~Owner() { USE(d); } };
        struct Empty {};
        struct Pair { float x, y; Pair(float a) : x(a), y(a) {} };
        struct t_Box { F Owner get(Owner a, Empty b, Pair c, int &d, int e, double f) {
            auto self = this; auto p = &d; USE(self); USE(a); USE(c); USE(p); USE(e); USE(f);
            return a;
        } };
        int main() { ((t_Box *)16)->get({ 1 }, {}, 2, *(int *)32, 5, 6); }
        """
    assert calls(record_built("app.cc", source, compiler, flags, "-A", "t_*")) == [
        "t_Box::get(this=0x10, a=<Owner>, b=<Empty>, c=<Pair>, d=0x20, e=5, f=6.0)"
    ]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_function_that_lost_arguments_shows_no_wrong_one(compiler):
    source = """
        __attribute__((noinline)) static void t_f(int unused, int same, int n) {
            __asm__ volatile("nop; nop; nop; nop; nop" : : "r"(n), "r"(same));
        }
        int main(int argc, char **argv) { t_f(7, 8, argc + 1); t_f(7, 8, argc + 2); }
        """
    found = calls(record_built("app.c", source, compiler, "-O2", "-A", "t_*"))
    known = [line.replace("unused=?", "unused=7").replace("same=?", "same=8") for line in found]
    assert known == ["t_f(unused=7, same=8, n=2)", "t_f(unused=7, same=8, n=3)"]


@builds
def test_a_definition_without_a_prototype(compiler, flags):
    source = """
        F int t_old(a, b) float a; char b; { USE(a); USE(b); return 0; }
        int main(void) { return t_old(1.5, 'b'); }
        """
    assert calls(record_built("app.c", source, compiler, flags, "-A", "t_*")) == [
        "t_old(a=1.5, b='b')"
    ]


def test_constants_that_link_time_optimisation_has_propagated():
    source = """
        __attribute__((noinline)) int t_f(int n, int same, double half) { return n * same * half; }
        int main(int argc, char **argv) { return t_f(argc + 1, 4, 0.5) != 4; }
        """
    (found,) = calls(record_built("app.c", source, "gcc", "-O2 -flto", "-A", "t_*"))
    assert found == "t_f(n=2, same=4, half=0.5)"


def test_strings_at_the_edge_of_memory_and_types_only():
    source = """
        #include <string.h>
        #include <sys/mman.h>
        F int t_f(const char *s) { USE(s); return 1; }
        int main(void) {
            char *page = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
            mprotect(memset(page, 'z', 4096) + 4096, 4096, PROT_NONE);
            t_f(page + 4093), t_f(page);
        }
        """
    options = ("app.c", source, "gcc", "-pg", "-A", "t_f", "-R", "t_f")
    assert calls(record_built(*options)) == ['t_f(s="zzz"...) = 1', f't_f(s="{"z" * 64}"...) = 1']
    for size, kept in (100, 100), (5000, 4096):
        assert (
            calls(record_built(*options, f"--value-size={size}"))[1]
            == f't_f(s="{"z" * kept}"...) = 1'
        )
    assert calls(record_built(*options, "--types-only")) == ["t_f(s=<char *>) = <int>"] * 2


def test_specifications():
    program = build("app.c", 'int main(void) { open("/missing", 0x80000); }')
    words = ["-A", "open@arg1/s,arg2/x", "-R", "open@retval/d", program]
    assert "--libcall libc" in xtrace("record", *words).stderr
    text = record("--libcall", "libc", *words).read("replay")
    assert 'open(arg1="/missing", arg2=0x80000) = -1;' in text


@pytest.mark.parametrize(
    ("option", "formats", "problem"),
    [
        ("-A", "arg0", "arg1 to arg32"),
        ("-A", "arg1/", "a format is one of"),
        ("-A", "arg1/d7", "a width"),
        ("-A", "arg1/f", "fparg1"),
        ("-A", "arg1/sx", "commas"),
        ("-R", "arg1", "retval/FORMAT"),
    ],
)
def test_bad_specifications(option, formats, problem):
    result = xtrace("record", option, f"f@{formats}", "true")
    assert result.returncode != 0
    assert problem in result.stderr


@on_pythons("wheels")
def test_numpy_c_api(python):
    where = "import numpy, sysconfig as s; print(numpy.get_include(), s.get_path('include'))"
    includes = [f"-I{path}" for path in succeed(python, "-c", where).stdout.split()]
    source = """
        #include <numpy/arrayobject.h>
        int t_size(PyObject *list) {
            _import_array();
            return PyArray_Size(PyArray_FromAny(list, NULL, 0, 2, 0, NULL));
        }
        """
    library = build("user.c", source, "-shared", "-pg", *includes)
    script = f"import numpy, ctypes as c; c.PyDLL('{library}').t_size(c.py_object([1.5, 2]))"
    patterns = ["-A", "*PyArray_*", "-R", "*PyArray_*", "-A", "t_size"]
    text = record_default(python, script, "-F", "t_size", *patterns).read("replay")
    assert "t_size(list=[1.5, 2])" in text
    array = "numpy.ndarray(float64, shape=(2,))"
    assert f"PyArray_FromAny([1.5, 2], NULL, 0, 2, 0, NULL) = {array}" in text
    assert f"PyArray_Size({array}) = 2" in text


def backtraces(trace, name):
    entries = [e for e in trace.events() if e["event"] == "enter" and e["name"] == name]
    return [[frame["name"] for frame in e.get("backtrace", [])] for e in entries]


@builds
def test_backtraces_with_exceptions_and_cancellation(compiler, flags):
    source = """
        #include <pthread.h>
        #include <unistd.h>
        #define UNTRACED F __attribute__((no_instrument_function))
        int cleaned;
        struct Guard { UNTRACED ~Guard() { cleaned++; } };
        F void t_leaf(int n) { USE(n); if (n == 1) throw n; while (n == 2) pause(); }
        UNTRACED void inner(int n) { Guard guard; t_leaf(n); }
        UNTRACED void outer(int n) { inner(n); USE(n); }
        F void *t_top(void *n) { t_leaf(0); outer((long)n); USE(n); return 0; }
        int main() {
            pthread_t thread;
            try { t_top((void *)1); } catch (int) { cleaned++; }
            pthread_create(&thread, 0, t_top, (void *)2);
            pthread_cancel(thread);
            pthread_join(thread, 0);
            return cleaned != 3;
        }
        """
    options = ("app.cc", source, compiler, flags, "--backtrace", "t_leaf")
    trace = record_built(*options)
    assert backtraces(trace, "t_leaf") == [[], ["inner", "outer"]] * 2
    assert "/* <- inner <- outer */" in trace.read("replay")

    # The filter hides frames that still return through stubs.
    found = backtraces(record_built(*options, "-F", "t_leaf"), "t_leaf")
    assert found[1][:4] == ["inner", "outer", "t_top", "main"]


@on_pythons("3.6", "system", "3.12", "3.14t")
def test_backtraces_join_python_frames(python):
    source = "F void relay(void (*back)(void)) { back(); USE(back); }"
    library = build("relay.c", PRELUDE + source, "-shared", "-O2")
    script = f"""
        import ctypes, os
        def back(): os.getppid()
        def main():
            ctypes.CDLL("{library}").relay(ctypes.CFUNCTYPE(None)(back))
            back()
        main()
        """
    for options in ([], ["--no-libcall"]):
        record_default(python, script, "--backtrace", "back", *options)
        through_c, direct = backtraces(Trace(), "back")
        assert "relay" in through_c
        assert "relay" not in direct
        assert not {"_PyEval_EvalFrameDefault", "Py_RunMain", "_start"} & {*through_c, *direct}
    trace = record_default(python, script, "--backtrace", "*getppid", "-F", "*getppid")
    assert ["relay" in each for each in backtraces(trace, "posix.getppid")] == [True, False]


def test_backtraces_use_none_of_the_programs_descriptors():
    source = """
        #include <unistd.h>
        F void t_f(void) { int n = 0; USE(n); }
        int main(void) { t_f(); return dup(0) != 3; }
        """
    trace = record_built("app.c", source, "gcc", "-O2", "--backtrace", "t_f")
    assert backtraces(trace, "t_f")[0][0] == "main"


def test_a_libunwind_that_cannot_be_loaded_is_a_gap():
    library = build("libunwind.c", "", "-shared")
    library = library.rename("libunwind.so.8").absolute()
    program = build("app.c", "int main(void) {}", "-pg")
    env = {"LD_LIBRARY_PATH": str(library.parent)}
    result = xtrace("record", "--backtrace", "main", program, env=env)
    assert result.returncode == 0
    assert "--backtrace needs libunwind.so.8" in result.stderr


def test_backtraces_of_every_kind_of_function(instrument):
    source = """
        #include <stdlib.h>
        int compare(const void *a, const void *b) { EFFECT; return 0; }
        int main(void) { int pair[2] = { 0 }; qsort(pair, 2, sizeof(int), compare); EFFECT; }
        """
    trace = instrument.record("--backtrace", "compare", instrument("app.c", source, "-O0"))
    (callers,) = [e["backtrace"] for e in trace.events() if "backtrace" in e]
    assert "qsort" in callers[-1]["name"]
    assert {caller["module"] for caller in callers} == {"libc.so.6"}


@on_pythons("3.12")
def test_the_interpreters_own_functions_pass_unfinished_objects(python):
    source = """
        class Text(str): pass
        def main(): print(Text("a"), bytearray(b"b"), type("C", (), {}).__name__)
        main()
        """
    patterns = ["-A", "PyType_GenericAlloc", "-R", "*Type_*Alloc*", "-A", "PyDict_SetDefault"]
    patches = ["-P", "*Type_*Alloc*@*python*", "-P", "PyDict_SetDefault@*python*"]
    trace = record_default(python, source, "--startup", *patches, *patterns)
    assert trace.result.stdout == "a bytearray(b'b') C\n"
    assert "=<class Text>" in trace.read("replay")


def test_backtraces_leave_exceptions_to_pybind11(python):
    source = """
        #include <pybind11/pybind11.h>
        PYBIND11_MODULE(thrower, m) { m.def("fail", [] { throw std::out_of_range("no"); }); }
        """
    include = python.evaluate("__import__('sysconfig').get_path('include')")
    build("thrower.cc", source, "-shared", f"-I{include}")
    script = """
        import thrower
        try: thrower.fail()
        except IndexError as error: print(error)
        """
    trace = record_default(python, script, "--backtrace", "thrower.fail")
    assert trace.result.stdout == "no\n"
    assert len(backtraces(trace, "thrower.fail")) == 1
