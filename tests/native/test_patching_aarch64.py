"""Patches and arguments on aarch64: moved instructions, veneers, PAC, BTI and the AAPCS64."""

import re
from pathlib import Path

import pytest
from harness import BUILD, Trace, build, only_on, record, succeed

pytestmark = only_on("aarch64", "its instructions and its calling convention")

CPU_FEATURES = set(Path("/proc/cpuinfo").read_text().split())


def assembly(functions):
    """Each function takes a long and returns one."""
    lines = [
        f".globl {name}; .type {name}, %function; {name}: .cfi_startproc; {body}; "
        f".cfi_endproc; .size {name}, . - {name}"
        for name, body in functions.items()
    ]
    return "".join(f'asm(".arch armv8.5-a+sve; .text; .align 2; {line}");\n' for line in lines)


def signed(key):
    return (
        f"{'.cfi_b_key_frame;' * (key == 'b')} paci{key}sp; .cfi_negate_ra_state; "
        f"add x0, x0, 20; auti{key}sp; .cfi_negate_ra_state; ret"
    )


EITHER = "mov x0, 3; ret; 1: mov x0, 4; ret"
LITERAL = "ret; .align 4; 1: .quad -5, 6"

# A body, and its results for 0 and 2.
MOVABLE = {
    "returns": ("ret", 0, 2),
    "takes_address": (f"adr x1, 1f; ldr x0, [x1, 8]; {LITERAL}", 6, 6),
    "takes_page": ("adrp x1, value; ldr x0, [x1, :lo12:value]; ret", 7, 7),
    "takes_page_in_x16": ("adrp x16, value; ldr x0, [x16, :lo12:value]; ret", 7, 7),
    "sets_x16": ("mov x16, x0; add x0, x16, 1; ret", 1, 3),
    "sets_x17": ("mov x17, x0; add x0, x17, 1; ret", 1, 3),
    "loads_x": (f"ldr x0, 1f; {LITERAL}", -5, -5),
    "loads_x16": (f"ldr x16, 1f; mov x0, x16; {LITERAL}", -5, -5),
    "loads_w": (f"ldr w0, 1f; {LITERAL}", 2**32 - 5, 2**32 - 5),
    "loads_signed": (f"ldrsw x0, 1f; {LITERAL}", -5, -5),
    "loads_s": (f"ldr s0, 1f; fmov x0, d0; {LITERAL}", 2**32 - 5, 2**32 - 5),
    "loads_d": (f"ldr d0, 1f; fmov x0, d0; {LITERAL}", -5, -5),
    "loads_q": (f"ldr q0, 1f; mov x0, v0.d[1]; {LITERAL}", 6, 6),
    "prefetches": (f"prfm pldl1keep, 1f; {LITERAL}", 0, 2),
    "jumps": (f"b 1f; {EITHER}", 4, 4),
    "branches": (f"b.al 1f; {EITHER}", 4, 4),
    "compares": (f"cmp x0, 1; b.hi 1f; {EITHER}", 3, 4),
    "if_zero": (f"cbz x0, 1f; {EITHER}", 4, 3),
    "unless_zero": (f"cbnz w0, 1f; {EITHER}", 3, 4),
    "if_bit": (f"tbnz x0, 1, 1f; {EITHER}", 3, 4),
    "unless_high_bit": (f"tbz x0, 33, 1f; {EITHER}", 4, 4),
    "loops_to_second": (
        "mov x1, 1; 1: lsl x1, x1, 1; subs x0, x0, 1; b.ge 1b; mov x0, x1; ret",
        2,
        8,
    ),
}

SIGNED = {"signs_a": (signed("a"), 20, 22), "signs_b": (signed("b"), 20, 22)}

REFUSED = {
    "loops_to_entry": ("1: subs x0, x0, 1; b.gt 1b; ret", "a loop returns"),
    "loops_to_patch": ("bti c; 1: subs x0, x0, 1; b.gt 1b; ret", "jumps into its first"),
    "lands_twice": ("bti c; bti j; ret", "cannot be moved"),
    "calls_the_kernel": ("svc 0; ret", "cannot be moved"),
    "reads_x17": ("mov x1, 1; add x0, x17, x1; ret", "a register that calls may change"),
}

# Neither the room below the library nor that above it is within a branch's reach of its code.
FAR = ["-Wl,--section-start=.text=0x9000000", "-DROOM=(140 << 20)"]

GUARDED = ["-mbranch-protection=standard"]

DATA = """
    __attribute__((visibility("hidden"))) long value = 7;
    #ifdef ROOM
    char room[ROOM];
    #endif
    """

PRINT_CODE_FLAGS = r"""
    FILE *maps = fopen("/proc/self/smaps", "r");
    for (char line[999], is_code = 0; fgets(line, sizeof(line), maps);) {
        is_code |= strstr(line, "r-xp") && strstr(line, "libcode");
        if (is_code && !strncmp(line, "VmFlags", 7))
            puts(strstr(line, " bt") ? "guarded" : "plain"), is_code = 0;
    }
    """


def build_library(functions, *flags):
    """Debian's start files are not fit for BTI, and would take the mark off a library."""
    return build("libcode.c", DATA + assembly(functions), "-shared", "-nostartfiles", *flags)


@pytest.mark.parametrize("distance", [[], FAR], ids=["near", "far"])
@pytest.mark.parametrize("guard", [[], GUARDED], ids=["plain", "guarded"])
def test_first_instructions_are_moved(guard, distance):
    pad = "bti c; " if guard else ""
    cases = {name: (pad + body, *results) for name, (body, *results) in MOVABLE.items()} | SIGNED
    if "sve" in CPU_FEATURES:
        cases["is_scalable"] = (f"{pad}ptrue p0.b; ret", 0, 2)
    if "paca" in CPU_FEATURES:  # as clang signs from Armv8.3 on
        cases["signs_by_name"] = (f"{pad}pacia x30, sp; .cfi_negate_ra_state; retaa", 0, 2)
    bodies = {name: body for name, (body, *_) in (cases | REFUSED).items()}
    library = build_library(bodies, *guard, *distance)
    uses = "".join(f'long {n}(long); printf("%ld %ld\\n", {n}(0), {n}(2));' for n in cases)
    source = (
        f"#include <stdio.h>\n#include <string.h>\nint main(void) {{ {uses}{PRINT_CODE_FLAGS} }}"
    )
    trace = record("-P", "*@libcode.so", build("app.c", source, library))
    lines = trace.result.stdout.splitlines()
    assert lines[: len(cases)] == [f"{first} {second}" for _, first, second in cases.values()]
    assert set(lines[len(cases) :]) == {"guarded" if guard and "bti" in CPU_FEATURES else "plain"}
    assert trace.calls() == dict.fromkeys(cases, 2)
    refused = trace.refusals()
    assert [name for name, (_, why) in REFUSED.items() if not re.search(why, refused[name])] == []


@pytest.mark.parametrize("call", ["bl report", "blr x0"])
def test_a_moved_call_gives_its_own_return_address(call):
    source = """
        #include <stdlib.h>
        void ends(void (*)(void));
        __attribute__((visibility("hidden"))) void report(void) {
            exit((char *)__builtin_return_address(0) - (char *)ends);
        }
        int main(void) { ends(report); }
        """
    program = build("app.c", source + assembly({"ends": f"{call}; brk 1"}))
    assert record("-P", "ends", program, status=4).calls() == {"ends": 1}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", ["-O0", "-O1 -s", "-O1 -fpatchable-function-entry=2"])
def test_exceptions_pass_signed_frames(compiler, flags):
    source = """
        extern "C" __attribute__((noinline)) int inner(int n) { if (n) throw n; return 1; }
        extern "C" __attribute__((noinline)) int outer(int n) { return inner(n) + 1; }
        int main() { try { outer(0), outer(3); } catch (int n) { return n; } }
        """
    flags = "-mbranch-protection=standard", "-rdynamic", *flags.split()
    program = build("app.cc", source, *flags, compiler=compiler)
    trace = record("-P", "*er", "-P", "main", program, status=3)
    assert trace.tree() == "main(outer(inner) outer(inner!)!)"


@pytest.mark.parametrize("entry", ["2", "3,1"])
def test_patchable_entries_of_a_stripped_binary(entry):
    source = """
        static void direct(void) {}
        static void pointed(void) { direct(); }
        void (*pointer)(void) = pointed;
        int main(void) { pointer(), pointer(), direct(); }
        """
    program = build("app.c", source, f"-fpatchable-function-entry={entry}")
    address = re.search(r"0*(\w+) t pointed", succeed("nm", program).stdout)[1]
    succeed("strip", program)
    calls = record("-P", "*", program).calls()
    assert calls[f"app+0x{address}"] == 2 and 3 in calls.values()


def test_an_address_is_found_however_far_apart_its_halves_are():
    """An ifunc's forms get its name only if its resolver is seen to take their addresses."""
    forms = {name: f"mov x0, {n}; ret" for n, name in enumerate(["moved", "kept", "spilled"])}
    resolvers = {
        "moved": "adrp x1, moved; mov x2, x1; add x0, x2, :lo12:moved; ret",
        "kept": "b 2f; 1: add x0, x3, :lo12:kept; ret; 2: adrp x3, kept; b 1b",
        "spilled": "adrp x1, spilled; str x1, [sp, -16]!; mov x1, 0; b 1f; "
        "1: ldr x2, [sp], 16; add x0, x2, :lo12:spilled; ret",
    }
    source = assembly(forms | {f"by_{name}": body for name, body in resolvers.items()})
    source += "".join(
        f'asm(".hidden {name}; .type by_{name}, %gnu_indirect_function");' for name in forms
    )
    library = build("libcode.c", source, "-shared", "-s")
    program = build("app.c", "int main(void) { by_moved(), by_kept(), by_spilled(); }", library)
    assert record("--libcall", "code", program).tree() == "by_moved by_kept by_spilled"


def build_with_runtime(source, *flags):
    folder = BUILD / "lib/xtrace"
    linking = f"-I{BUILD}/include", f"-L{folder}", f"-Wl,-rpath,{folder}", "-lmcount"
    return build("app.c", source, *flags, *linking)


@pytest.mark.parametrize("distance", [[], FAR], ids=["near", "far"])
def test_patches_come_and_go_while_threads_run_them(distance):
    source = """
        #include <pthread.h>
        #include <string.h>
        #include <unistd.h>
        #include <xtrace.h>
        long signs_a(long);
        _Atomic long turns, done;
        void *spin(void *unused) {
            while (!done && signs_a(1) == 21) turns++;
            return (void *)done;
        }
        int main(void) {
            long code = *(long *)signs_a, results[2];
            pthread_t threads[2];
            for (int i = 0; i < 2; i++) pthread_create(&threads[i], 0, spin, 0);
            for (int i = 0; i < 2; i++) {
                if (xtrace_record_begin("xtrace.data", (const char *[]){ "-P", "*@code", 0 }))
                    return 1;
                for (long start = turns; turns < start + 100;) usleep(100);
                if (xtrace_record_end() || *(volatile long *)signs_a != code) return 2;
            }
            done = 1;
            for (int i = 0; i < 2; i++) pthread_join(threads[i], (void **)&results[i]);
            return results[0] && results[1] ? 0 : 3;
        }
        """
    succeed(
        build_with_runtime(source, build_library({"signs_a": signed("a")}, *GUARDED, *distance))
    )
    assert Trace().calls()["signs_a"] >= 98 and Trace().gaps() == []


def test_a_function_with_no_room_in_reach_is_a_gap():
    source = """
        #include <stdio.h>
        #include <string.h>
        #include <sys/mman.h>
        #include <unistd.h>
        #include <xtrace.h>
        long returns(long);
        int main(void) {
            char *code = (char *)((long)returns & -getpagesize());
            int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
            FILE *maps = fopen("/proc/self/maps", "r");
            for (char line[999], *start, *end; fgets(line, sizeof(line), maps);)
                if (strstr(line, "---p") && strstr(line, "libcode")) {
                    sscanf(line, "%p-%p", &start, &end);
                    mmap(start, end - start, PROT_NONE, flags, -1, 0);
                }
            if (xtrace_record_begin("xtrace.data", (const char *[]){ "-P", "*@code", 0 })) return 1;
            printf("%ld", returns(5));
            xtrace_record_end();
        }
        """
    library = build_library({"returns": "ret"}, *FAR)
    assert succeed(build_with_runtime(source, library)).stdout == "5"
    assert "within a branch's reach" in str(Trace().gaps())


TYPES = """
    struct Three { float a, b, c; };
    struct Nested { struct { double a[2]; } inner; _Complex double z; };
    struct Five { float a[5]; };
    struct Unlike { float a; double b; };
    union Either { float a[2]; float b; };
    struct Wide { __int128 a; };
    struct alignas(16) Aligned { long a, b; };
    struct Big { long a, b, c; };
    struct Empty {};
    struct Derived : Empty { double a; };
    struct Holder { Empty e; float a; };
    struct Owner { double a; ~Owner() {} };
    typedef int Vector __attribute__((vector_size(16)));
    struct Vectors { Vector a, b; };
    typedef __int128 Huge;
    typedef long double Quad;
    typedef _Complex float Complex;
    void *kept;
    """
PASSED = """
    Three Nested Five Unlike Either Wide Aligned Big Empty Derived Holder Owner Vector Vectors
    Huge Quad Complex
    """.split()


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_numbers_are_found_after_every_kind_of_argument(compiler):
    """Each type comes first, then where it may just not fit, and then on the stack."""
    functions, uses, expected = "", "", {}
    for name in PASSED:
        for taken in 1, 7, 9:
            types = ["long", "double"] * taken + [name, "int", "float", name, "long", "double"]
            numbers = {
                f"a{i}": str(i + 0.5 if type in ("float", "double") else i)
                for i, type in enumerate(types)
                if type != name
            }
            parameters = ", ".join(f"{type} a{i}" for i, type in enumerate(types))
            arguments = ", ".join(numbers.get(f"a{i}", f"{name}()") for i in range(len(types)))
            kept = "".join(f"kept = &a{i};" for i, type in enumerate(types) if type == name)
            functions += f"Big t_{name}{taken}({parameters}) {{ {kept} return {{}}; }}\n"
            uses += f"t_{name}{taken}({arguments});"
            expected[f"t_{name}{taken}"] = numbers
    program = build("app.cc", f"{TYPES}{functions} int main() {{ {uses} }}", compiler=compiler)
    found = {
        event["name"]: {name: text for name, text in event["args"].items() if text[0] != "<"}
        for event in record("-P", "t_*", "-A", "t_*", program).events()
        if event["event"] == "enter"
    }
    assert found == expected
