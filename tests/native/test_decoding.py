"""The planner's readers of machine code and of unwind tables, against objdump and libdw."""

import random
import re
from collections import namedtuple
from pathlib import Path

import pytest
from harness import BUILD, CPU, ROOT, by_cpu, interpreter, only_on, succeed

Instruction = namedtuple("Instruction", "size flow target")

PREFIXES = r"(?:(?:rex\S*|data16|addr32|bnd|notrack|repn?z|[c-gs]s) +)*"

# What objdump prints for each flow. A group is the target.
FLOWS = [
    (flow, re.compile(PREFIXES + pattern))
    for flow, pattern in [
        ("call*", r"callw? +\*(?:.*\(%rip\) +# (\w+))?"),
        ("jump*", r"jmpw? +\*(?:.*\(%rip\) +# (\w+))?"),
        ("call", r"call +(\w+)"),
        ("jump", r"jmp +(\w+)"),
        ("branch", r"(?:j|loop|xbegin)\S* +(\w+)"),
        ("address", r"lea +.*\(%rip\).*# (\w+)"),
        ("end", r"(?:ret|hlt|ud2)\b"),
        ("padding", r"nop|int3|xchg +%ax,%ax"),
    ]
]

own_decoder = only_on("x86_64", "aarch64 has a decoder and tests of its own")


def build_tool(folder, name, *sources):
    objects = [BUILD / f"objects/{source}.o" for source in sources]
    flags = "-D_GNU_SOURCE", f"-I{ROOT}", f"-I{BUILD}/include", "-o", folder / name
    libraries = BUILD / "objects/utils.a", "-ldw", "-lelf", "-pthread"
    succeed("gcc", *flags, ROOT / f"tests/native/{name}.c", *objects, *libraries)
    return folder / name


@pytest.fixture(scope="module")
def decode(tmp_path_factory):
    """From raw code to its instructions by offset. Checks that a sweep finds the same."""
    sources = [f"arch/x86_64/helper/{name}.c" for name in ("decode", "encoding", "sweep")]
    program = build_tool(tmp_path_factory.mktemp("tools"), "list_code", *sources)

    def instructions(path, stride=1 << 30):
        lines = succeed(program, "decode", path, str(stride)).stdout.splitlines()
        swept = succeed(program, "sweep", path, str(stride)).stdout.splitlines()
        assert swept == [line for line in lines if "plain" not in line]
        return {
            int(offset): Instruction(int(size), flow, int(target))
            for offset, size, flow, target in map(str.split, lines)
        }

    return instructions


@pytest.fixture(scope="module")
def compare_unwind(tmp_path_factory):
    decoder = by_cpu(x86_64=["decode", "encoding"], aarch64=["decode"])
    sources = [f"utils/patch/{name}.c" for name in ("image", "preludes", "unwind")]
    sources += ["utils/format/eh_frame.c", *(f"arch/{CPU}/helper/{name}.c" for name in decoder)]
    return build_tool(tmp_path_factory.mktemp("tools"), "compare_unwind", *sources)


def disassemble(path):
    """Yields each instruction's offset, bytes and text."""
    listing = succeed("objdump", "-Dz", "-bbinary", "-mi386:x86-64", "--insn-width=15", path)
    for offset, code, text in re.findall(r"(\w+):\t(.*)\t(.*)", listing.stdout):
        yield int(offset, 16), bytes.fromhex(code), text


def expectation(code, text):
    for flow, pattern in FLOWS:
        if found := pattern.match(text):
            return Instruction(len(code), flow, int(found[1], 16) if found.lastindex else 0)
    return Instruction(len(code), "plain", 0)


def agrees(ours, code, text):
    # objdump joins fwait to the next instruction.
    if code[0] == 0x9B:
        return ours == (1, "plain", 0)
    if ours and ours.flow == "constant":
        number = re.match(PREFIXES + r"(?:mov|cmp)\w* +\$(\w+)", text)
        low_bits = number and (int(number[1], 16) - ours.target) % 2**32
        return ours.size == len(code) and low_bits == 0
    return ours == expectation(code, text)


def library(name):
    return Path(succeed("gcc", f"-print-file-name={name}").stdout.strip())


def in_wheels(pattern):
    folder = interpreter("wheels").path.parents[1]
    return next(folder.glob(f"lib/*/site-packages/{pattern}"))


BINARIES = {
    "libc": lambda: library("libc.so.6"),
    "libm": lambda: library("libm.so.6"),
    **by_cpu(x86_64={"libmvec": lambda: library("libmvec.so.1")}, aarch64={}),
    "libstdc++": lambda: library("libstdc++.so"),
    "numpy": lambda: in_wheels("numpy/_core/_simd.*.so"),
    "rust": lambda: in_wheels("pydantic_core/*.so"),
}


@pytest.mark.parametrize("name", ["libc", "libm", "libmvec", "numpy"])
@own_decoder
def test_real_code_is_decoded_as_objdump_does(decode, name):
    succeed("objcopy", "-Obinary", "--only-section=.text", BINARIES[name](), "code")
    ours, theirs = decode("code"), list(disassemble("code"))
    assert len(theirs) > 10000
    assert [(at, text) for at, code, text in theirs if not agrees(ours.get(at), code, text)] == []


LEADS = """
    - 48 41 66 67 6648 0f 480f 660f f20f f30f 0f38 660f38 660f3a c5f8 c5fd c4e179 c4e279 c4e379
    62f17c48 62f27d48 62f37d48 62f57c48 62f67d48 8fe878 8fe978 8fea78
    """


@own_decoder
def test_every_opcode_has_the_size_that_objdump_gives_it(decode):
    # A register, each form of address, and each operation of a group.
    operands = ["c0", "00", "05", "0424", "0425", "4424", "80", "8424"]
    operands += [f"{mode | operation << 3:02x}" for mode in (0, 0xC0) for operation in range(1, 8)]
    samples = [
        bytes.fromhex(f"{lead.strip('-')}{opcode:02x}{operand}")
        for lead in LEADS.split()
        for opcode in range(256)
        for operand in (operands if len(lead) <= 2 else ["c0", "05", "4424"])
    ]
    # Whatever a sample begins, the pushes bring both readers back into step.
    Path("code").write_bytes(b"".join(sample.ljust(16, b"\x50") for sample in samples))
    ours = decode("code")
    known = [
        (ours[at], code, text)
        for at, code, text in disassemble("code")
        if at % 16 == 0 and at in ours and not re.search(r"bad[)}]|\.byte|\?\?|rex\S*$", text)
    ]
    accepted = [row for row in known if row[0].flow != "unknown" and 0x9B not in row[1][:3]]
    assert len(accepted) > 20000
    assert [(code.hex(), text) for mine, code, text in accepted if mine.size != len(code)] == []


@pytest.mark.parametrize("stride", [23, 100, 5000])
@own_decoder
def test_a_sweep_stops_where_each_stretch_ends(decode, stride):
    """The stretches end anywhere, so some cut an instruction in two."""
    succeed("objcopy", "-Obinary", "--only-section=.text", library("libmvec.so.1"), "code")
    cut = [at for at, found in decode("code", stride).items() if found.flow == "unknown"]
    assert cut and all(-at % stride < 15 for at in cut[:1])


@own_decoder
def test_data_is_not_taken_for_code(decode):
    Path("code").write_bytes(random.Random(1).randbytes(1 << 18))
    ours = decode("code")
    assert sum(instruction.size for instruction in ours.values()) == 1 << 18
    stretches = {at // 256 for at, instruction in ours.items() if instruction.flow == "unknown"}
    assert len(stretches) >= 0.99 * (1 << 10)


@pytest.mark.parametrize("name", BINARIES)
def test_unwind_tables_are_read_as_libdw_does(compare_unwind, name):
    *disagreements, counts = succeed(compare_unwind, BINARIES[name]()).stdout.splitlines()
    assert disagreements == []
    assert int(counts.split()[0]) > 50


def test_an_unwinder_is_known_by_its_table(compare_unwind):
    _, others, unwinders = map(
        int, succeed(compare_unwind, library("libgcc_s.so.1")).stdout.split()
    )
    assert others > 0 and unwinders >= 4
