"""The blocks of a trace from record --memory, decoded as doc/format.md describes them."""

import collections
import dataclasses
import math
import struct
from pathlib import Path

from stored import HEADER, decompress

SYMBOL, PROCESS, FUNCTION, HEAP, RESIDENT, HEAP_END, HEAP_FREE = 3, 16, 20, 48, 49, 50, 51
EPOCH, SYNC, SYNC_DATA = 8, 13, 14
ALLOCATE, FREE = 48, 49


@dataclasses.dataclass
class Block:
    process: int
    stack: tuple
    ticks: int
    size: int
    is_sampled: bool
    frees: list  # of (ticks, bytes)

    def left(self, ticks=math.inf):
        return self.size - sum(size for when, size in self.frees if when <= ticks)


def records(path):
    data, at = path.read_bytes(), 0
    while at < len(data) and any(data[at : at + 8]):
        size, kind, count, string_count = struct.unpack_from("<I3B", data, at)
        numbers = struct.unpack_from(f"<{count}Q", data, at + 16) + (0,) * 16
        place, strings = at + 16 + 8 * count, []
        for _ in range(string_count):
            (length,) = struct.unpack_from("<I", data, place)
            strings.append(data[place + 4 : place + 4 + length].decode(errors="replace"))
            place += length + 5
        yield kind, numbers, [*strings, "", ""]
        at += size


def chunks(directory):
    """Each one's thread, process and first ticks, and its words as (low half, clock)."""
    data, at = Path(directory, "events").read_bytes(), 0
    while at < len(data):
        *_, size, _, _, opened, count, _, _, _, _, first, _, _ = HEADER.unpack_from(data, at)
        thread, process = struct.unpack_from("<2I", data, at + 16)
        at += HEADER.size + size
        stride = -(-(opened + count) // 8) * 8
        planes, joined = decompress(data[at - size : at], 8 * stride), bytearray(8 * stride)
        for plane in range(8):
            joined[plane::8] = planes[plane * stride : (plane + 1) * stride]
        halves = memoryview(joined).cast("I")[: 2 * (opened + count)]
        yield thread, process, first, zip(halves[::2], halves[1::2])


class Heap:
    """Checks that no number is used twice, and that each free has its block and fits in it."""

    def __init__(self, directory="xtrace.data"):
        self.names, self.ends, self.logged_frees = {}, {}, 0
        self.resident = collections.defaultdict(list)
        self._frees, self._blocks = collections.defaultdict(list), {}
        self._read_log(Path(directory, "header"), 0)
        for log in Path(directory).glob("run-*/*.log"):
            self._read_log(log, int(log.stem))
        self._read_events(directory)
        self.blocks = list(self._blocks.values())
        assert self.whole_from or self._frees.keys() <= self._blocks.keys()
        assert all(block.left() >= 0 for block in self.blocks)

    def _read_log(self, path, process):
        for kind, numbers, strings in records(path):
            if kind in (SYMBOL, FUNCTION):
                self.names[numbers[0]] = strings[kind == FUNCTION]
            elif kind == HEAP:
                self.step, self.whole_from = numbers[:2]
            elif kind == RESIDENT:
                self.resident[numbers[0]].append(numbers[2])
            elif kind == HEAP_END:
                self.ends[process] = numbers[0]
            elif kind == HEAP_FREE:
                self._frees[process, numbers[1]].append((numbers[0], numbers[2]))
                self.logged_frees += 1

    def _read_events(self, directory):
        epochs, pending = {}, collections.defaultdict(list)
        for thread, process, first, words in chunks(directory):
            stack, clock, data = [], 0, pending[thread]
            epochs.setdefault(thread, first >> 32)
            for low, step in words:
                kind, clock = low & 15, (clock + step) & 0xFFFFFFFF
                if kind < 4:
                    stack.append(self.names.get(low >> 4))
                elif kind < EPOCH:
                    stack.pop()
                elif kind == EPOCH:
                    epochs[thread] = clock
                elif kind == SYNC_DATA:
                    data.append(clock << 24 | low >> 8)
                elif kind == SYNC and low >> 10 & 3 > len(data):
                    assert self.whole_from, "only a cut may part a sync from its data"
                    data.clear()
                elif kind == SYNC:
                    values = [data.pop() for _ in range(low >> 10 & 3)][::-1]
                    ticks = epochs[thread] << 32 | clock
                    self._take(process, stack, ticks, low, [*values, 0, 0])

    def _take(self, process, stack, ticks, low, values):
        kind, detail = low >> 4 & 63, low >> 12
        size, rest = (value if detail >> 19 else value & 0xFFFFFF for value in values[:2])
        key = process, rest << 18 | detail & 0x3FFFF
        if kind == ALLOCATE:
            assert key not in self._blocks
            is_sampled, frees = bool(detail >> 18 & 1), self._frees[key]
            self._blocks[key] = Block(process, tuple(stack), ticks, size, is_sampled, frees)
        elif kind == FREE:
            self._frees[key].append((ticks, size))

    def within(self, name):
        """The blocks that were allocated while a function ran, or with None all of them."""
        return [block for block in self.blocks if name is None or name in block.stack]

    def sizes(self, name):
        return [block.size for block in self.within(name)]

    def allocated(self, name=None):
        return sum(self.sizes(name))

    def retained(self, name=None):
        ends = [(block, self.ends.get(block.process, math.inf)) for block in self.within(name)]
        return sum(block.left(end) for block, end in ends if block.ticks <= end)
