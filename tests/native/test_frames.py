"""Frames whose return address is hard to find or to replace, above all with a link register."""

import sys
from pathlib import Path

import pytest
from harness import KEEP, STYLES, Trace, build, only_on, record, succeed, write, xtrace

COMPILERS = ["gcc", "clang"]


@only_on("aarch64", "return addresses are signed")
@pytest.mark.parametrize("protection", ["standard", "pac-ret+leaf+b-key"])
def test_signed_return_addresses(instrument, protection):
    program = instrument(
        "app.cc",
        """
        #include <setjmp.h>
        jmp_buf place;
        KEEP void leaf() { EFFECT; }
        KEEP void thrower() { leaf(); throw 1; }
        KEEP void relay() { thrower(); EFFECT; }
        KEEP void jumper() { leaf(); longjmp(place, 1); }
        int main() {
            for (volatile int i = 0; i < 2; i++) {
                try { relay(); } catch (int) {}
                if (!setjmp(place)) jumper();
                leaf();
            }
        }
        """,
        "-O2",
        f"-mbranch-protection={protection}",
    )
    tree = instrument.record(program).tree("-F", "main")
    turn = "relay(thrower(leaf)) jumper(leaf) leaf"
    assert tree.replace("!", "") == f"main({turn} {turn})"
    assert tree.count("jumper(leaf)!") == 2


@only_on("aarch64", "return addresses are signed")
def test_a_backtrace_passes_functions_that_sign():
    source = """
        #define UNTRACED KEEP __attribute__((no_instrument_function))
        KEEP void target(void) { EFFECT; }
        UNTRACED void inner(void) { target(); EFFECT; }
        UNTRACED void outer(void) { inner(); EFFECT; }
        int main(void) { outer(); EFFECT; }
        """
    program = build("app.c", KEEP + source, "-O2", "-pg", "-mbranch-protection=standard")
    text = record("--backtrace", "target", program).replay()
    assert "inner" in text and "outer" in text


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("style", ["pg", "cyg"])
def test_frames_of_any_size_after_a_catch(compiler, style):
    source = """
        #define USE(room) __asm__ volatile("" :: "r"(room) : "memory")
        KEEP void thrower() { throw 1; }
        KEEP void large(long a, long b, long c) {
            char room[100000]; USE(room); EFFECT; USE(a + b + c);
        }
        KEEP void tail(int n) { large(n, n, n); }
        int main(int n, char **) { try { thrower(); } catch (int) {} tail(n); large(n, n, n); }
        """
    flags = ["-O2", *STYLES[style]]
    tree = record(build("app.cc", KEEP + source, *flags, compiler=compiler)).tree()
    assert tree.replace("!", "") == "main(thrower tail(large) large)"


def test_unwinding_through_a_traced_signal_handler(instrument):
    program = instrument(
        "app.c",
        r"""
        #include <execinfo.h>
        #include <signal.h>
        void *outermost(void) { void *stack[64]; return stack[backtrace(stack, 64) - 1]; }
        void *volatile seen;
        void handler(int number) { seen = outermost(); }
        int main(void) {
            signal(SIGUSR1, handler);
            raise(SIGUSR1);
            return seen != outermost();
        }
        """,
    )
    assert instrument.record(program).tree("-F", "main") == "main(handler(outermost) outermost)"


@only_on("aarch64", "the hook of -pg is an ordinary call, which takes the arguments' registers")
@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_arguments_that_the_prologue_has_moved(compiler, level):
    source = """
        KEEP long mixed(char a, short b, int c, long d) { EFFECT; return a + b + c + d; }
        KEEP long many(long a, long b, long c, long d, long e, long f, long g, long h, long i) {
            EFFECT;
            return a + b + c + d + e + f + g + h + i;
        }
        int main(int n, char **words) {
            return mixed(n + 64, -2 * n, 3 * n, 4 * n) + many(n, 2, 3, 4, 5, 6, 7, 8, 9) != 115;
        }
        """
    program = build("app.c", KEEP + source, level, "-pg", compiler=compiler)
    text = record("-A", "m*", program).replay()
    assert "mixed(a='A', b=-2, c=3, d=4)" in text
    assert "many(a=1, b=2, c=3, d=4, e=5, f=6, g=7, h=8, i=9)" in text


@only_on("aarch64", "the hook of -pg needs the unwind table")
def test_pg_without_unwind_tables_is_a_gap():
    flags = ["-pg", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
    result = xtrace("record", build("app.c", "int main(void) { return 7; }", *flags))
    assert result.returncode == 7
    assert ["no unwind table" in gap for gap in Trace().gaps()] == [True]


@only_on("aarch64", "these are its registers")
def test_a_patch_keeps_every_register_that_a_caller_may_rely_on():
    general = [f"x{number}" for number in [*range(16), 18]]
    has_sve = "sve" in Path("/proc/cpuinfo").read_text().split()
    vectors = [f"{'z' if has_sve else 'q'}{number}" for number in range(32)]
    place = "[{}, {}, mul vl]" if has_sve else "[{}, 16 * {}]"

    def move(instruction, words, room):
        lines = [f"{instruction} {name}, [{words}, {8 * i}]" for i, name in enumerate(general)]
        lines += [
            f"{instruction} {name}, {place.format(room, i)}" for i, name in enumerate(vectors)
        ]
        return "; ".join(lines)

    clobbers = [*general, "x16", "x17", "x30", *(f"v{number}" for number in range(32)), "memory"]
    source = f"""
        #include <string.h>
        KEEP void leaf(void) {{ __asm__ volatile("nop; nop; nop"); }}
        _Alignas(16) unsigned char in[9008], out[2][9008];
        #define AROUND(call, to) __asm__ volatile( \\
            "{move("ldr", "%0", "%1")};" call "; {move("str", "%2", "%3")}" \\
            :: "r"(in), "r"(in + 256), "r"(to), "r"(to + 256) : "{'", "'.join(clobbers)}")
        int main(void) {{
            for (int i = 0; i < sizeof(in); i++) in[i] = i % 251 + 1;
            AROUND("nop", out[0]);
            for (int i = 0; i < 3000; i++) {{
                AROUND("bl leaf", out[1]);
                if (memcmp(out[0], out[1], sizeof(in))) return 1;
            }}
        }}
        """
    program = build("app.c", KEEP + source, "-O1", *["-march=armv8.2-a+sve"] * has_sve)
    succeed(program)
    for options in [], ["-A", "leaf", "-R", "leaf", "--backtrace", "leaf"]:
        assert record("-P", "leaf", *options, program).calls() == {"leaf": 3000}


@only_on("aarch64", "its system calls keep SVE's registers on the stack")
def test_vector_registers_are_kept_as_the_stack_is_extended():
    source = """
        #include <sys/prctl.h>
        void widen(void) { prctl(50 /* PR_SVE_SET_VL */, 256, 0, 0, 0); }
        int keeps(void (*callback)(void)) {
            register double kept __asm__("d15") = 1.5;
            __asm__ volatile("" : "+w"(kept));
            callback();
            __asm__ volatile("" : "+w"(kept));
            return kept == 1.5;
        }
        """
    script = """
        import ctypes, sys
        def descend(depth):
            if depth:
                descend(depth - 1)
        sys.setrecursionlimit(50_000)
        library = ctypes.PyDLL(sys.argv[1])
        library.widen()
        assert library.keeps(ctypes.CFUNCTYPE(None)(lambda: descend(6000)))
        """
    library = build("keeps.c", source, "-O2", "-shared", "-fPIC")
    trace = record("--no-libcall", sys.executable, "-S", write("script.py", script), library)
    assert sum(n for name, n in trace.calls().items() if name.endswith("descend")) == 6001
