"""The words of record --lines, from doc/format.md alone."""

import struct

import forge
from forge import DATA, NOTE, event

LINE, LINE_HIDDEN, LINE_PLACE, LINE_ENTRY = range(12, 16)


def line(number, clock, length=0, kind=LINE):
    return event(NOTE, (length << 14 | number % 2**14) << 8 | kind, clock)


def place(clock, frames=0, number=0):
    return event(NOTE, (frames << 10 | number >> 14) << 8 | LINE_PLACE, clock)


def entry(generator=None, number=0):
    data = struct.pack("<QI", generator, number) if generator else b""
    pieces = (int.from_bytes(data[at : at + 7], "little") for at in range(0, len(data), 7))
    return [event(NOTE, len(data) << 8 | LINE_ENTRY), *(piece << 8 | DATA for piece in pieces)]


def weights(line=0, step=0, entry=0):
    """They follow the others, and the number that says whether they were timed."""
    return forge.record(forge.WEIGHTS, [0] * 13 + [1000 * line, 1000 * step, 1000 * entry])
