"""-P, -U, --libcall and --interpreter, on binaries that were not built for tracing."""

import os
import re
from pathlib import Path

import pytest
from harness import (
    BRANCH_PROTECTION,
    BUILD,
    STYLES,
    Trace,
    build,
    by_cpu,
    check_wrong_cache_only_costs_time,
    on_pythons,
    only_on,
    record,
    record_default,
    record_python,
    record_without_writable_code,
    succeed,
    xtrace,
)

APP = """
    void red(void) {}
    void green(void) { red(); }
    int main(void) { green(); red(); }
    """


def test_patterns_choose_and_unchoose():
    program = build("app.c", APP)
    assert record("-P", "*", program).tree() == "main(green(red) red)"
    assert record("-P", "red", "-P", "ma*@app", program).tree() == "main(red red)"
    assert record("-P", "*", "-U", "green", program).tree() == "main(red red)"
    assert record("--match=regex", "-P", "re", "-N", "^r", program).tree() == "green"
    (binary,) = Trace().info()["patches"]
    assert binary == {"path": str(program), "patched": 2, "refused": []}
    assert "no patched function was called" in xtrace("record", "-P", "red@libz", program).stderr
    for spec in ("@libz", "red@"):
        assert "is not PATTERN or PATTERN@LIB" in xtrace("record", "-P", spec, program).stderr


GUARDED_PLT = [BRANCH_PROTECTION, *by_cpu(x86_64=["-Wl,-z,ibtplt"], aarch64=[])]


@pytest.mark.parametrize("flags", STYLES.values())
@pytest.mark.parametrize("linking", [[], ["-fno-plt"], GUARDED_PLT])
def test_an_instrumented_function_appears_once(flags, linking):
    program = build("app.c", APP, *flags, *linking)
    assert record("-P", "*", program).tree("-F", "main") == "main(green(red) red)"


def test_patchable_entries_after_a_landing_pad():
    program = build("app.c", APP, BRANCH_PROTECTION, "-fpatchable-function-entry=5")
    assert record("-P", "*", program).tree() == "main(green(red) red)"


@only_on("aarch64", "its start file has unwind information")
def test_the_start_file_is_left_out_when_only_relocations_point_at_it():
    program = build("app.c", APP, "-pie", "-Wl,--no-apply-dynamic-relocs")
    assert record("-P", "*", program).tree() == "main(green(red) red)"


def test_functions_around_a_destructor_are_not_taken_for_the_start_file():
    source = """
        volatile int count;
        __attribute__((noinline)) void first(void) { count += 1; }
        __attribute__((noinline)) void clean(void) { count += 2; }
        __attribute__((destructor)) void last(void) { clean(), count += 3; }
        __attribute__((noinline)) void finish(void) { clean(); }
        int main(void) { first(), finish(); }
        """
    program = build("app.c", source, "-O2", compiler="clang")
    calls = record("-P", "*", program).calls()
    assert calls == {"main": 1, "first": 1, "finish": 1, "last": 1, "clean": 2}


def assembly(**functions):
    """Each function takes an int and returns one."""
    lines = [
        f".globl {name}; .type {name}, @function; {name}: .cfi_startproc; {body}; "
        f".cfi_endproc; .size {name}, . - {name}"
        for name, body in functions.items()
    ]
    return "".join(f'asm(".text; {line}");\n' for line in lines)


PUSHED, POPPED = ".cfi_adjust_cfa_offset 8", ".cfi_adjust_cfa_offset -8"

MOVABLE = {
    "loads": "mov value(%rip), %eax; ret",
    "compares": "cmpl $7, value(%rip); sete %al; movzbl %al, %eax; ret",
    "branches": "test %edi, %edi; je 1f; mov $3, %eax; ret; 1: mov $4, %eax; ret",
    "jumps": "inc %edi; jmp 1f; nop; nop; 1: mov %edi, %eax; ret",
    "calls": f"push %rax; {PUSHED}; call inner; pop %rcx; {POPPED}; ret",
    "calls_by_pointer": f"push %rax; {PUSHED}; call *pointer(%rip); pop %rcx; {POPPED}; ret",
    "has_avx512": "mov $8, %eax; ret; kmovd %k1, %eax; vpcmpeqb (%rdi), %ymm16, %k0; ret",
    "padded": "mov %edi, %eax; ret; .cfi_endproc; int3; int3; .cfi_startproc; ret",
}

REFUSED = {
    "tiny": ("mov %edi, %eax; ret", "too short"),
    "loops_inside": ("xor %eax, %eax; 1: inc %eax; dec %edi; jg 1b; ret", "jumps into its first"),
    "loops_to_entry": ("1: sub $1, %edi; nop; nop; jg 1b; mov %edi, %eax; ret", "a loop returns"),
    "counts": ("mov %edi, %ecx; jrcxz 1f; nop; 1: mov $5, %eax; ret", "jumps into|cannot be moved"),
    "switches": (
        "jmp 3f; 2: mov $9, %eax; ret; 3: lea 4f(%rip), %rdx; movslq (%rdx), %rax; "
        "add %rdx, %rax; jmp *%rax; .section .rodata; 4: .long 2b - 4b; .text",
        "jumps into its first",
    ),
    "pointed_into": (
        "xor %eax, %eax; 1: add $6, %eax; ret; .section .data.rel; .align 8; .quad 1b; .text",
        "jumps into its first",
    ),
    "holds_data": ("mov $2, %eax; ret; .byte 0xff, 0xff", "cannot be decoded"),
    "ends_in_data": ("mov $2, %eax; ret; .byte 0xb8, 1", "cannot be decoded"),
}


x86_code = only_on("x86_64", "test_patching_aarch64.py has the other CPU's instructions")


@x86_code
def test_prologues_are_moved_or_refused():
    functions = {**MOVABLE, **{name: body for name, (body, _) in REFUSED.items()}}
    uses = "".join(f'int {n}(int); printf("%d %d ", {n}(0), {n}(2));' for n in functions)
    source = """
        #include <stdio.h>
        #define HIDDEN __attribute__((visibility("hidden")))
        HIDDEN int inner(int n) { return n + 10; }
        HIDDEN int value = 7, (*pointer)(int) = inner;
        """
    program = build("app.c", f"{source}{assembly(**functions)} int main(void) {{ {uses} }}")
    trace = record("-P", "*", program)
    assert trace.result.stdout == succeed(program).stdout
    assert trace.calls() == {"main": 1, "inner": 4, **dict.fromkeys(MOVABLE, 2)}
    refused = trace.refusals()
    assert [name for name, (_, why) in REFUSED.items() if not re.search(why, refused[name])] == []
    assert "1: a loop returns to its entry (loops_to_entry)" in trace.read("info")


@x86_code
def test_a_jump_from_the_far_end_of_a_large_binary_counts():
    """Threads share such a binary, so one thread reads the jump and another its target."""
    source = assembly(
        entered="xor %eax, %eax; .Linside: add $6, %eax; ret",
        filler=".fill 2 << 20, 1, 0x90; ret",
        enters="mov $100, %eax; jmp .Linside",
    )
    main = "int entered(void), enters(void); int main(void) { return entered() + enters(); }"
    trace = record("-P", "ente*", build("app.c", source + main), status=112)
    assert trace.tree() == "enters"
    assert "jumps into its first" in trace.refusals()["entered"]


@x86_code
def test_exception_passes_through_a_moved_call():
    source = """
        extern "C" __attribute__((visibility("hidden"))) int inner(int n) { throw n; }
        extern "C" int calls(int);
        int main() { try { calls(3); } catch (int n) { return n; } }
        """
    program = build("app.cc", assembly(calls=MOVABLE["calls"]) + source)
    assert record("-P", "*", program, status=3).tree() == "main(calls(inner!)!)"


@pytest.mark.parametrize("strip", [[], ["-s"]], ids=["symbols", "stripped"])
def test_statically_linked_unwinder_is_left_alone(strip):
    source = """
        #include <stdexcept>
        void fail() { throw std::runtime_error("no"); }
        int main() { try { fail(); } catch (const std::exception &) { return 6; } }
        """
    program = build("app.cc", source, "-O1", "-static-libgcc", "-static-libstdc++", *strip)
    assert "own return address" in str(record("-P", "*", program, status=6).refusals())


@x86_code
def test_vector_arguments_survive():
    if "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU has no AVX2")
    source = """
        typedef double wide __attribute__((vector_size(32)));
        __attribute__((noipa)) wide add(wide a, wide b) { return a + b + b + a; }
        int main(void) {
            wide sum = { 0 };
            for (int i = 0; i < 100000; i++) sum += add((wide){ 0, 0, 1, 2 }, (wide){ 0, 0, 3, 4 });
            return sum[2] != 800000 || sum[3] != 1200000;
        }
        """
    assert record("-P", "add", build("app.c", source, "-O2", "-mavx2")).calls() == {"add": 100000}


LIBRARY = """
    __attribute__((noipa)) int inner(int n) { return n * 1000 + 1; }
    __attribute__((noipa)) int outer(int n) { return inner(n) + 1; }
    __attribute__((noipa)) int relay(int n) { return inner(n + 1000); }
    """


@pytest.mark.parametrize("linking", [[], ["-fno-plt"]], ids=["plt", "no-plt"])
def test_libcall_records_only_what_enters_from_outside(linking):
    library = build("libmath.c", LIBRARY, "-O2", "-shared", *linking)
    source = """
        __attribute__((noipa)) int last(int n) { return inner(n + 1000); }
        int main(void) { outer(1); inner(1); relay(1); last(1); }
        """
    program = build("app.c", source, "-O2", library, *linking)
    trace = record("--libcall", "math", "-P", "last", program)
    assert trace.tree() == "outer inner relay last(inner)"


def test_libcall_sees_a_tail_call_from_a_hidden_callback():
    """The return address is then in the library, though the call comes from outside."""
    visit = "int visit(int (*callback)(int)) { return callback(1) + 1; }"
    library = build("libmath.c", LIBRARY + visit, "-O2", "-shared")
    source = """
        int last(int n) { return inner(n + 1000); }
        int main(void) { for (int i = 0; i < 5; i++) visit(last); }
        """
    program = build("app.c", source, "-O2", library)
    assert record("--libcall", "math", "-P", "last", "-F", "inner", program).calls() == {"inner": 5}


def test_libcall_of_functions_that_an_ifunc_chooses():
    source = """
        #include <math.h>
        #include <string.h>
        int main(int argc, char **argv) { return cos(argc) + cos(strlen(argv[0])) > 2; }
        """
    trace = record("--libcall", "libm", build("app.c", source, "-fno-builtin", "-lm"))
    assert trace.tree() == "cos cos"
    assert record("-P", "cos@libm", "./app").tree() == "cos cos"


def test_libcall_of_libc_under_python(python):
    source = "import os\ndef main():\n    for _ in range(100): os.getppid()\nmain()"
    trace = record_python(python, source, "--libcall", "libc")
    assert trace.calls("-F", "main")["getppid"] == 100


def test_library_loaded_and_reloaded_while_threads_run():
    library = build("libmath.c", LIBRARY, "-O2", "-shared")
    source = """
        #include <dlfcn.h>
        #include <pthread.h>
        volatile int done;
        void tick(void) {}
        void *spin(void *unused) { while (!done) tick(); }
        int main(int argc, char **argv) {
            pthread_t thread;
            pthread_create(&thread, 0, spin, 0);
            for (int i = 0; i < 3; i++) {
                void *library = dlopen(argv[1], RTLD_NOW);
                ((int (*)(int))dlsym(library, "outer"))(1);
                dlclose(library);
            }
            done = 1;
            pthread_join(thread, 0);
        }
        """
    trace = record("-P", "*@libmath.so", "-P", "tick", build("app.c", source), library)
    assert trace.tree("-N", "tick") == "outer(inner) outer(inner) outer(inner)"


def test_library_that_gives_no_notice_is_reported():
    library = build("libmath.c", LIBRARY, "-O2", "-shared", "-nostartfiles")
    source = "#include <dlfcn.h>\nint main(int argc, char **argv) { return !dlopen(argv[1], 2); }"
    result = xtrace("record", "-P", "*@math", build("app.c", source), library)
    assert result.returncode == 0 and "gave no notice" in result.stderr


def test_code_that_cannot_be_made_writable_is_reported():
    result = record_without_writable_code("-P", "*@app", command=[build("app.c", APP)])
    assert result.returncode == 0 and "cannot change the code" in result.stderr


def test_a_wrong_cache_only_costs_time():
    program = build("app.c", APP)

    def check(env):
        assert record("-P", "*", program, env=env).tree() == "main(green(red) red)"

    check_wrong_cache_only_costs_time(check, "*", offset=-10)


def test_names_come_from_a_separate_debug_file():
    program = build("app.c", APP)
    succeed("objcopy", "--only-keep-debug", program, "app.debug")
    succeed("objcopy", "--strip-all", "--add-gnu-debuglink=app.debug", program)
    assert record("-P", "green", program).rows()["green"]["line"] == 2
    os.unlink("app.debug")
    assert sorted(record("-P", "app+0x*", program).calls().values()) == [1, 1, 2]


def test_cython_names_read_as_they_were_written():
    names = {
        "__pyx_pw_7skimage_4draw_5_draw_3_line": "skimage.draw._draw._line",
        "__pyx_pf_4shop_4Cart_2add_item": "shop.Cart.add_item",
        "__pyx_pf_4shop_total": "shop.total",
        "__pyx_f_4shop_fast_sum": "shop.fast_sum",
        "__pyx_tp_new_Cart": "__pyx_tp_new_Cart",
    }
    source = "".join(f"void {symbol}(void) {{}}" for symbol in names)
    program = build("app.c", f"{source} int main(void) {{ {'();'.join(names)}(); }}")
    assert record("-P", "__pyx*", program).tree() == " ".join(names.values())


@on_pythons("2.7", "3.8", "system", "3.12", "3.14", "3.14t")
def test_interpreter_shows_under_the_script(python):
    source = """
        def key(n): return -n
        def work(): print(sorted(range(5), key=key))
        work()
        """
    trace = record_python(python, source, "--interpreter")
    assert trace.result.stdout == "[4, 3, 2, 1, 0]\n"
    events = [event for event in trace.events("-F", "work") if event["event"] == "enter"]
    depths = [event["depth"] for event in events if event["name"] == "key"]
    assert len(depths) == 5 and min(depths) > 1
    assert {event["kind"] for event in events} == {"python", "native"}


def test_numpy_gives_the_same_results_with_everything_patched(python):
    source = """
        import numpy as np
        a = np.random.default_rng(1).normal(size=(40, 40))
        print(np.linalg.eigvalsh(a @ a.T).sum().round(6), np.fft.fft(a[0]).round(6)[:2])
        print(np.sort(a, axis=None)[:3], np.unique(a.astype(int).astype(str)), np.exp(a).std())
        """
    trace = record_python(python, source, "-P", "*@*.cpython-*")
    assert trace.result.stdout == succeed(python, "script.py").stdout
    assert sum(binary["patched"] for binary in trace.info()["patches"]) > 5000


def test_live_objects_name_the_functions_of_stripped_binaries(python):
    source = """
        import numpy as np
        a = np.ones(3)
        def main(): a[0], a.shape, a + a, repr({})
        main()
        """
    trace = record_default(python, source, "--interpreter", "-P", "*@_multiarray_umath")
    if "array_add" in trace.calls("-F", "main"):
        pytest.skip("this NumPy has its symbols")
    assert trace.calls("-F", "main", "-C", "numpy.ndarray.mp_subscript")["main"] == 1
    names = ["ndarray.__getitem__", "ndarray.shape.__get__", "ndarray.nb_add"]
    calls = trace.calls("-F", "main")
    assert [calls[f"numpy.{name}"] for name in names] == [1, 1, 1]
    assert calls["add.loop_dd"] == 1


def test_a_full_table_of_return_stubs_is_reported():
    source = """
        int count;
        void tick(void) { count++; }
        int main(void) {
            asm(".rept 524300; CALL tick; .endr" ::: "memory" LINK);
            return count != 524300;
        }
        """
    call, link = by_cpu(x86_64=("call", ""), aarch64=("bl", ', "x30"'))
    source = source.replace("CALL", call).replace("LINK", link)
    result = xtrace("record", "-P", "tick", build("app.c", source))
    assert result.returncode == 0 and "too many call sites" in result.stderr
    assert Trace().calls() == {"tick": 524287}


@only_on("x86_64", "the shadow stack is Intel's")
def test_shadow_stacks_stay_off():
    """glibc turns them on only if every object is marked as fit for them."""
    program = build("app.c", APP, "-fcf-protection=full", "-Wl,-z,shstk")
    assert "SHSTK" in succeed("readelf", "-n", program).stdout
    assert "SHSTK" not in succeed("readelf", "-n", BUILD / "lib/xtrace/libmcount.so").stdout
    env = {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=SHSTK"}
    assert record("-P", "*", program, env=env).tree() == "main(green(red) red)"
