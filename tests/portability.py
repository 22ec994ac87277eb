"""Fails if the product's code names a CPU, or a thing of one CPU's, outside arch/.

Comments count too, since a comment about one CPU usually sits on an assumption about it.
"""

import re
import sys
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

FOLDERS = ["cmds", "include", "libmcount", "python", "utils"]
SUFFIXES = {".c", ".h", ".S", ".inc", ".map", ".mk", ".py", ".js"}

# What each pattern finds.
SIGNS = {
    "a CPU": r"(?i:x86|amd64|i386|aarch64|arm64)|__(?:arm|ARM|SSE|AVX)",
    "inline assembly": r"\b(?:asm|__asm(?:__)?)\b",
    "an intrinsic": r"__builtin_ia32|intrin\.h|arm_(?:neon|sve|acle)|\b_mm\d*_|cpuid",
    "a register": r"\br(?:[a-d]x|[sbi]p|[sd]i)\b|\b[xyz]mm\d|\bREG_R|\bx(?:1[6-8]|29|30)\b"
    r"|user_regs_struct|uc_mcontext",
    "an instruction": r"(?i:\b(?:endbr(?:64)?|rel32|rdtscp?|int3|adrp"
    r"|(?:pac|aut)i[ab]sp|cntvct\w*)\b)",
    "a fixed page size": r"\bPAGE_(?:SIZE|SHIFT|MASK)\b",
    "a system call that some CPUs lack": r"\b(?:SYS|__NR)_(?:access|alarm|arch_prctl|chmod|creat"
    r"|dup2|epoll_(?:create|wait)|v?fork|getdents|getpgrp|(?:un|read|sym|)link|l?stat|mkdir|open"
    r"|pause|pipe|poll|rename|rmdir|select|time)\b",
}

# A file, what it may have, and why.
EXCEPTIONS = [
    ("include/xtrace.h", "*", "it is installed alone, and so has a branch for each CPU"),
    ("utils/page/assets.c", "inline assembly", "it only includes files"),
    ("utils/worktree/redirect.c", "inline assembly", "it only includes a file"),
    ("utils/format/eh_frame.[ch]", "a CPU", "one of DWARF's operations is named after it"),
    ("python/*", "a fixed page size", "that page is HTML"),
]


def findings(path: Path) -> Iterator[str]:
    allowed = [what for name, what, _ in EXCEPTIONS if fnmatch(str(path), name)]
    text = path.read_text(encoding="utf-8")
    for what, pattern in SIGNS.items():
        if not any(fnmatch(what, name) for name in allowed):
            for found in re.finditer(pattern, text):
                line = text.count("\n", 0, found.start()) + 1
                yield f"{path}:{line}: '{found[0]}' is {what}; move it to arch/"


def missing_headers(path: Path) -> Iterator[str]:
    cpus = [flags.parent for flags in sorted(Path("arch").glob("*/flags.mk"))]
    for name in re.findall(r'#include "arch/(?!common/)(.*)"', path.read_text(encoding="utf-8")):
        for cpu in cpus:
            if not (cpu / name).exists():
                yield f"{path}: includes arch/{name}, which {cpu} lacks"


def main() -> None:
    paths = [path for folder in FOLDERS for path in sorted(Path(folder).rglob("*"))]
    sources = [path for path in paths if path.suffix in SUFFIXES]
    problems = [line for path in sources for line in (*findings(path), *missing_headers(path))]
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
