"""Native code, instrumented by its compiler or patched, runs unchanged and gives the right tree."""

import os
import shutil
from pathlib import Path

import pytest
from harness import KEEP, STYLES, Trace, build, on_pythons, record, record_python, succeed, xtrace

# Keeps calls as they are written, while leaving the rest of the optimiser on.
AS_WRITTEN = ["-O2", "-fno-inline", "-fno-optimize-sibling-calls"]


@pytest.mark.parametrize("flags", [["-O0"], AS_WRITTEN, ["-O0", "-no-pie"]], ids=" ".join)
def test_plain_c_program(instrument, flags):
    program = instrument(
        "app.c",
        """
        static void leaf(void) { EFFECT; }
        void branch(int n) { leaf(); if (n) branch(n - 1); EFFECT; }
        int main(void) { branch(1); leaf(); return 7; }
        """,
        *flags,
    )
    trace = instrument.record(program, status=7)
    assert trace.tree() == "main(branch(leaf branch(leaf)) leaf)"
    row = trace.rows()["branch"]
    assert (row["kind"], row["module"]) == ("native", "app")
    assert (row["file"], row["line"]) == (f"{program}.c", 5)
    assert not Path("gmon.out").exists()


def test_arguments_and_results_survive_the_slow_paths(instrument):
    program = instrument(
        "app.c",
        r"""
        #include <complex.h>
        #include <errno.h>
        #include <stdarg.h>
        #include <stdio.h>
        typedef double wide __attribute__((vector_size(32)));
        struct pair { long a, b; };
        struct pair ints(long a, long b, long c, long d, long e, long f, long g) {
            return (struct pair){ a + 2 * b + 3 * c, 4 * d + 5 * e + 6 * f + 7 * g };
        }
        double complex floats(double a, float b, double c) { return a + b + c * I; }
        long double extended(long double a) { return a / 3; }
        double variadic(int n, ...) {
            va_list list; double sum = 0;
            va_start(list, n);
            while (n--) sum += va_arg(list, double);
            return sum;
        }
        int keeps_errno(void) { return errno; }
        int main(void) {
            long double sum = 0;
            for (int i = 0; i < 60000; i++) {
                struct pair p = ints(i, 2, 3, 4, 5, 6, 7);
                double complex z = floats(i, 0.5f, 2);
                errno = i;
                sum += keeps_errno();
                sum += p.a + p.b + creal(z) * cimag(z) + extended(i) + variadic(2, 1.5, 1.0 * i);
            }
            printf("%.6Lf\n", sum);
        }
        """,
    )
    trace = instrument.record(program)
    assert trace.result.stdout == succeed(program).stdout
    assert trace.calls()["extended"] == 60000


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_inlined_functions_nest(compiler):
    source = """
        static inline void inner(void) { EFFECT; }
        static inline void outer(void) { inner(); inner(); }
        int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
        int main(int argc, char **argv) { outer(); inner(); return fib(argc + 2) != 2; }
        """
    trace = record(build("app.c", KEEP + source, "-O3", *STYLES["cyg"], compiler=compiler))
    assert trace.tree() == "main(outer(inner inner) inner fib(fib(fib fib) fib))"


@pytest.mark.parametrize("style", STYLES)
def test_realigned_stacks_and_nested_functions(style):
    source = """
        KEEP void use(char *room) { EFFECT; }
        KEEP int aligned(int n) {
            _Alignas(64) char fixed[64]; char varying[n];
            use(fixed); use(varying);
            return n;
        }
        int main(int argc, char **argv) {
            int total = 0;
            KEEP void nested(int n) { total += aligned(n); }
            nested(argc); nested(argc + 1);
            return total != 3;
        }
        """
    trace = record(build("app.c", KEEP + source, "-O1", *STYLES[style]))
    inside = "nested(aligned(use use))"
    assert trace.tree() == f"main({inside} {inside})"


def test_cxx_names():
    program = build(
        "app.cc",
        """
        namespace { void hidden() {} }
        namespace geo {
        struct Shape {
            int area() const { return 0; }
            int area(int) { return 0; }
            bool operator<(const Shape &) const { return true; }
            int operator[](int) { return 0; }
            void operator()() {}
        };
        template <class T> T *twice(T *, unsigned long) { return 0; }
        }
        int main() {
            geo::Shape s;
            hidden(); s.area(); s.area(1); s < s; s[0]; s(); geo::twice("", 1);
            [] {}();
        }
        """,
        "-pg",
    )
    trace = record(program)
    assert [event["name"] for event in trace.events() if event["event"] == "enter"] == [
        "main",
        "(anonymous namespace)::hidden",
        "geo::Shape::area",
        "geo::Shape::area",
        "geo::Shape::operator<",
        "geo::Shape::operator[]",
        "geo::Shape::operator()",
        "geo::twice<char const>",
        "main::{lambda()#1}::operator()",
    ]
    areas = trace.report("-F", "geo::Shape::area")["functions"]
    assert {row["qualname"] for row in areas} == {
        "geo::Shape::area() const",
        "geo::Shape::area(int)",
    }
    assert trace.tree("-F", "geo::Shape::operator[]") == "geo::Shape::operator[]"


def test_libraries_loaded_at_any_time(instrument):
    template = """
        void {0}_helper(void) {{}}
        __attribute__((constructor)) static void {0}_init(void) {{ {0}_helper(); }}
        void entry(void) {{ {0}_helper(); }}
        """
    early, red, blu = (
        instrument(f"{name}.c", template.format(name), "-shared") for name in ("pre", "red", "blu")
    )
    program = build(
        "app.c",
        """
        #include <dlfcn.h>
        #include <unistd.h>
        int main(int argc, char **argv) {
            while (*++argv) {
                void *library = dlopen(*argv, RTLD_NOW);
                chdir("/");
                ((void (*)(void))dlsym(library, "entry"))();
                dlclose(library);
            }
        }
        """,
        "-Wl,--no-as-needed",
        early,
    )
    visits = [f"{n}_init({n}_helper) entry({n}_helper)" for n in ("red", "blu", "red")]
    trace = instrument.record(program, "./red.so", blu, red)
    assert trace.tree() == " ".join(["pre_init(pre_helper)", *visits])


def test_an_instrumented_allocator_is_not_reentered():
    program = build(
        "app.c",
        """
        #include <stddef.h>
        void *__libc_malloc(size_t);
        void *malloc(size_t size) { return __libc_malloc(size); }
        int main(void) { return !malloc(1); }
        """,
        "-pg",
        "-fno-builtin",
    )
    assert record(program).tree("-F", "main") == "main(malloc)"


def test_address_sanitizer_build():
    program = build("app.c", "void f(void) {} int main(void) { f(); }", "-pg", "-fsanitize=address")
    assert record(program, env={"ASAN_OPTIONS": "detect_leaks=0"}).tree("-F", "main") == "main(f)"


def test_names_outlive_the_binaries():
    library = build("lib.c", "void entry(void) {}", "-pg", "-shared")
    program = build(
        "app.c",
        """
        #include <dlfcn.h>
        #include <unistd.h>
        int main(int argc, char **argv) {
            ((void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "entry"))();
            return unlink(argv[1]);
        }
        """,
        "-pg",
    )
    record(program, library)
    program.unlink()
    shutil.move("xtrace.data", "elsewhere")
    assert Trace("elsewhere").tree() == "main(entry)"


def test_stripped_functions_go_by_offset():
    program = build("app.c", "static void f(void) {} int main(void) { f(); f(); }", "-pg", "-s")
    calls = record(program).calls()
    assert sorted(calls.values()) == [1, 2]
    assert all(name.startswith("app+0x") for name in calls)


def test_the_helper_is_hidden_from_the_program():
    library = build("lib.c", "void noisy(void) {} void entry(void) { noisy(); }", "-pg", "-shared")
    program = build(
        "app.c",
        """
        #include <dlfcn.h>
        #include <signal.h>
        #include <stdlib.h>
        #include <sys/wait.h>
        void on_child(int number) { abort(); }
        int main(int argc, char **argv) {
            signal(SIGCHLD, on_child);
            ((void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "entry"))();
            return waitpid(-1, 0, __WALL) != -1;
        }
        """,
    )
    assert record("-N", "noisy", program, library).tree() == "entry"


BOUNCE = """
    typedef int (*callback)(int);
    int bounce(callback back, int n) { return back(n) + 1; }
    """


@on_pythons()
def test_python_and_c_nest(python):
    library = build("lib.c", BOUNCE, "-pg", "-shared")
    trace = record_python(
        python,
        f"""
        import ctypes
        bounce = ctypes.CDLL("{library}").bounce
        def descend(n): return bounce(again, n - 1) if n else 0
        again = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(descend)
        print(descend(150))
        """,
    )
    assert trace.result.stdout == "150\n"
    assert trace.tree("-F", "descend") == "descend(bounce(" * 150 + "descend" + "))" * 150


def test_static_program_is_reported():
    result = xtrace("record", build("app.c", "int main(void) { return 4; }", "-static"))
    assert result.returncode == 4
    assert "statically linked" in result.stderr
    assert not Trace().report()["complete"]


def test_another_preload_stays(python):
    other = build("other.c", "int getppid(void) { return 12345; }", "-shared")
    trace = record_python(
        python, "import os; print(os.getppid())", env={"LD_PRELOAD": os.fspath(other)}
    )
    assert trace.result.stdout == "12345\n"


def test_ifunc_resolvers_run_before_the_runtime(instrument):
    source = """
        static int fast(void) { return 5; }
        static void *choose(void) { return fast; }
        __attribute__((visibility("hidden"))) int CHOSEN(void) __attribute__((ifunc("choose")));
        int NAME(void) { return CHOSEN(); }
        """
    # Hidden, and with -z now, or a resolver could not call its hook even when untraced.
    library = instrument("lib.c", source, "-DNAME=entry", "-DCHOSEN=a", "-shared", "-Wl,-z,now")
    main = "int entry(void); int main(void) { return own() + entry(); }"
    program = instrument("app.c", source + main, "-DNAME=own", "-DCHOSEN=b", library, "-Wl,-z,now")
    if instrument.style in STYLES:
        assert xtrace("record", program).returncode == 10
        (gap,) = Trace().gaps()
        assert "such as an ifunc resolver, ran before the program began" in gap
    else:
        instrument.record(program, status=10)
    assert Trace().tree() == "main(own(fast) entry(fast))"


def test_lambdas_and_awkward_templates_have_names_and_lines():
    source = """
        template <class T> auto larger(T a) -> decltype(a > 1) { return a > 1; }
        int main() {
            return [] { return larger(0); }();
        }
        """
    rows = record(build("app.cc", source, "-pg")).rows()
    assert {name: row["line"] for name, row in rows.items()} == {
        "larger<int>": 1,
        "main": 2,
        "main::{lambda()#1}::operator()": 3,
    }
