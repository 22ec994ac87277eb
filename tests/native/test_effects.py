"""-P, -U, --libcall and --interpreter find what they name, or say that they had no effect."""

import os

import pytest
from harness import XTRACE, Trace, build, by_cpu, on_pythons, record, record_default, succeed


@pytest.fixture
def app():
    library = build("libshop.c", "int price(int n) { return n + 1; }", "-shared")
    source = """
        asm(".globl tiny; .type tiny, @function; tiny: TINY; .size tiny, . - tiny");
        int price(int);
        int work(void) { return price(-1); }
        int main(void) { return work(); }
        """
    unpatchable = by_cpu(x86_64="ret", aarch64="1: subs w0, w0, 1; b.gt 1b; ret")
    return build("app.c", source.replace("TINY", unpatchable), library)


@pytest.mark.parametrize(
    ("option", "warning"),
    [
        ("--libcall nosuchlib", "--libcall 'nosuchlib' matched no library or program"),
        ("--libcall app", "--libcall 'app' matched a binary that exports no function"),
        ("-P price@nosuchlib", "-P 'price@nosuchlib' matched no library or program"),
        ("-P price", "-P 'price' matched no function of the executable"),
        ("-P work@shop", "-P 'work@shop' matched no function of that binary"),
        ("-P tiny", "-P 'tiny' matched only functions that cannot be patched"),
        ("-U nosuchfunction", "-U 'nosuchfunction' matched no function that"),
        ("-U main", "-U 'main' matched no function that"),
        ("--interpreter", "--interpreter had no effect"),
    ],
)
def test_only_the_option_without_effect_is_named(app, option, warning):
    result = succeed(XTRACE, "record", "-P", "work", "--libcall", "shop", *option.split(), app)
    (line,) = result.stderr.splitlines()
    assert line.startswith(f"xtrace: {warning}")
    assert (Trace().tree(), Trace().gaps()) == ("work(price)", [])


def test_a_match_in_any_process_is_enough_even_if_it_is_never_called(app):
    words = ["-P", "work", "-P", "main", "-U", "main", "-P", "abort@libc"]
    assert record(*words, "sh", "-c", f"/bin/true; {app}").tree() == "work"


def test_an_instrumented_function_is_a_match():
    assert record("-P", "main", build("app.c", "int main(void) {}", "-pg")).tree() == "main"


def test_a_gap_does_not_hide_the_warning(app):
    static = build("static.c", "int main(void) {}", "-static")
    result = succeed(XTRACE, "record", "--libcall", "nosuchlib", "sh", "-c", f"{static}; {app}")
    assert "incomplete" in result.stderr and "'nosuchlib' matched no" in result.stderr


def test_a_library_goes_by_its_soname_too():
    build("fast.c", "int price(void) { return 0; }", "-shared", "-Wl,-soname,libfastshop.so.1")
    os.symlink("fast.so", "libgeneric.so")
    source = """
        #include <dlfcn.h>
        int main(int argc, char **argv) {
            return ((int (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "price"))();
        }
        """
    program = build("app.c", source)
    for name in "fastshop", "generic":
        assert (
            record("--libcall", name, program, os.path.abspath("libgeneric.so")).tree() == "price"
        )


@on_pythons("wheels", "conda")
def test_openblas_under_numpy(python):
    source = "import numpy; a = numpy.ones((9, 9)); a @ (a + 1); a @ (a + 2)"
    calls = record_default(python, source, "--libcall", "openblas").calls()
    assert [count for name, count in calls.items() if "cblas_dgemm" in name] == [2]
