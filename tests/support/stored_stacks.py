"""Reading a trace's stack samples from doc/format.md alone, as the recorder has stored them."""

import struct
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

SEGMENT, FUNCTION, THREAD, SAMPLES = 41, 42, 43, 44
ENDS = ["frame", "root", "cut"]


@dataclass
class Thread:
    pid: int = 0
    tid: int = 0
    ring: int = 0
    log: int = 0
    name: str = ""


@dataclass
class Sample:
    ticks: int
    thread: Thread
    functions: tuple[tuple[str, str], ...]  # each a name and a binary, outermost first
    end: str
    in_kernel: bool
    in_runtime: bool

    @property
    def stack(self):
        return [name for name, _ in self.functions]


def records(path):
    log, at = Path(path).read_bytes(), 0
    while at < len(log):
        size, kind, count, string_count = struct.unpack_from("<IBBB", log, at)
        numbers, strings = list(struct.unpack_from(f"<{count}Q", log, at + 16)), []
        place = at + 16 + 8 * count
        for _ in range(string_count):
            (length,) = struct.unpack_from("<I", log, place)
            strings.append(log[place + 4 : place + 4 + length])
            place += length + 5
        yield kind, numbers + [0] * 16, strings + [b""] * 8
        at += size


def varints(data, group):
    numbers, number, shift = [], 0, 0
    for byte in data:
        number, shift = number | (byte & 127) << shift, shift + 7
        if byte < 128:
            numbers.append(number)
            number = shift = 0
    return zip(*[iter(numbers)] * group, strict=True)


def read(directory="xtrace.data"):
    samples, threads, functions, stacks = [], {}, [], []
    for kind, numbers, strings in records(Path(directory, "stack-samples")):
        texts = [string.decode(errors="replace") for string in strings[:2]]
        if kind == SEGMENT:
            functions, stacks = [], [()]
        elif kind == FUNCTION:
            functions.append(tuple(texts))
        elif kind == THREAD:
            vars(threads.setdefault(numbers[0], Thread())).update(
                vars(Thread(*numbers[1:5], texts[0]))
            )
        elif kind == SAMPLES:
            for caller, function in varints(strings[0], 2):
                stacks.append((*stacks[caller], functions[function - 1]))
            ticks = 0
            for step, key, stack, flags in varints(strings[1], 4):
                ticks += step >> 1 ^ -(step & 1)
                marks = ENDS[flags & 3], bool(flags & 4), bool(flags & 8)
                samples.append(Sample(ticks, threads[key], stacks[stack], *marks))
    return samples


def stacks_in(samples, innermost):
    """How often each stack and end occurs that has this innermost function."""
    return Counter(
        (" ".join(sample.stack), sample.end)
        for sample in samples
        if sample.stack[-1:] == [innermost]
    )
