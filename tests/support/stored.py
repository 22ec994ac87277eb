"""The raw words of a real trace, for what no command shows."""

import collections
import ctypes
import struct
from pathlib import Path

import forge

HEADER = struct.Struct("<4I40xQ5I2H3Q")
Chunk = collections.namedtuple("Chunk", "work clock words")


def decompress(payload, size):
    planes = ctypes.create_string_buffer(size)
    sized = ctypes.c_size_t
    zstd = ctypes.CDLL("libzstd.so.1")
    assert zstd.ZSTD_decompress(planes, sized(size), payload, sized(len(payload))) == size
    return planes.raw


def chunks(directory="xtrace.data"):
    """Each one's pace, and the low halves of its own words."""
    data, at = Path(directory, "events").read_bytes(), 0
    while at < len(data):
        *_, size, _, _, opened, count, _, _, work, clock, _, _, _ = HEADER.unpack_from(data, at)
        at += HEADER.size + size
        stride = -(-(opened + count) // 8) * 8
        planes = decompress(data[at - size : at], 8 * stride)
        halves = bytearray(4 * stride)
        for plane in range(4):
            halves[plane::4] = planes[plane * stride : (plane + 1) * stride]
        yield Chunk(work, clock, memoryview(halves).cast("I")[opened : opened + count])


def overheads(directory="xtrace.data"):
    """The sum of the amounts of each cost."""
    sums = collections.Counter()
    for chunk in chunks(directory):
        for word in chunk.words:
            if word & 15 == forge.OVERHEAD:
                cost = word >> 4 & 15
                sums["ticks" if cost == 15 else forge.COSTS[cost]] += word >> 8
    return sums
