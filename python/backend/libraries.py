"""The libraries that a wheel may bundle. A build fails if it links one that has no row here."""

import enum
from typing import NamedTuple


class Use(enum.Enum):
    LINKED = "auditwheel copies it in, if anything needs it"
    ASSUMED = "linked too, but auditwheel would count on the system's copy"
    ON_DEMAND = "loaded with dlopen from lib/xtrace, which auditwheel cannot see"
    STATIC = "linked into the commands"


class Library(NamedTuple):
    name: str  # as in -lNAME
    use: Use
    project: str
    licence: str
    source: str
    file: str = ""  # where ldd cannot tell: the archive, or the name that dlopen is given


ELFUTILS = ("elfutils", "LGPL-3.0-or-later OR GPL-2.0-or-later", "https://sourceware.org/elfutils/")
NCURSES = ("ncurses", "X11", "https://invisible-island.net/ncurses/")

LIBRARIES = [
    Library("bz2", Use.LINKED, "bzip2", "bzip2-1.0.6", "https://sourceware.org/bzip2/"),
    Library("capstone", Use.LINKED, "Capstone", "BSD-3-Clause", "https://www.capstone-engine.org/"),
    Library("dw", Use.LINKED, *ELFUTILS),
    Library("elf", Use.LINKED, *ELFUTILS),
    Library(
        "iberty",
        Use.STATIC,
        "GCC's libiberty",
        "LGPL-2.1-or-later",
        "https://gcc.gnu.org/",
        "libiberty.a",
    ),
    Library("lzma", Use.LINKED, "XZ Utils", "public domain, or 0BSD", "https://tukaani.org/xz/"),
    Library("ncursesw", Use.LINKED, *NCURSES),
    Library("sqlite3", Use.LINKED, "SQLite", "blessing", "https://sqlite.org/"),
    Library("tinfo", Use.LINKED, *NCURSES),
    Library(
        "unwind",
        Use.ON_DEMAND,
        "libunwind",
        "MIT",
        "https://www.nongnu.org/libunwind/",
        "libunwind.so.8",
    ),
    Library("z", Use.ASSUMED, "zlib", "Zlib", "https://zlib.net/"),
    Library("zstd", Use.LINKED, "Zstandard", "BSD-3-Clause", "https://facebook.github.io/zstd/"),
]

# The wheel's tag says which glibc it needs.
GLIBC = {"c", "dl", "m", "pthread", "rt"}
