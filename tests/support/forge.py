"""Writing a trace's files from doc/format.md alone, to make those that xtrace never would."""

import itertools
import struct
import zlib
from pathlib import Path

TRACE, CLOCK, SYMBOL, END, SEAL, HARNESS, WEIGHTS, SAMPLING = 1, 2, 3, 4, 5, 8, 11, 12
PROCESS, PYTHON, MODULE, NATIVE, FUNCTION, EXIT, PATCHES, GAP = 16, 17, 18, 19, 20, 21, 22, 32
CALL, RESUME, INHERIT, RETURN, SUSPEND, RAISE, ABANDON, EPOCH = 0, 1, 2, 4, 5, 6, 7, 8

NOTE, DATA, TASK, GREENLET, SYNC, SYNC_DATA, OVERHEAD = range(9, 16)
MARK, ARGUMENTS = 1, 3

# Kinds of cost, in the order of their weights
COSTS = ["call", "resume", "coroutine", "builtin", "native", "hidden_call", "hidden_resume"]
COSTS += ["hidden_native", "raised", "task", "values", "sync"]

# At this pace a step is a tick, and reading the clock is free.
UNIT_PACE = (32, 0)

PAGE = 4096
RING_EVENTS = 1 << 18
CHUNK_EVENTS = 1 << 15
CHUNK_MAX_OPEN = 4096
CHUNK_HEADER = 112
RUN = "run-forged"
PID = 100

# Offsets in a ring's header
RING_FIELDS = {"process": 12, "pid": 16, "stopped": 40, "spilled": 64, "head": 128, "tail": 192}


def words(values):
    return struct.pack(f"<{len(values)}Q", *values)


def padded(data, unit):
    return data + bytes(-len(data) % unit)


def record(kind, numbers=(), strings=()):
    texts = [text if isinstance(text, bytes) else text.encode() for text in strings]
    body = words(numbers) + b"".join(struct.pack("<I", len(t)) + t + b"\0" for t in texts)
    body = padded(body, 8)
    head = struct.pack("<IBBBx", 16 + len(body), kind, len(numbers), len(strings))
    check = int.from_bytes(head, "little")
    for (word,) in struct.iter_unpack("<Q", body):
        check = (check ^ word) * 0x9E3779B97F4A7C15 % 2**64
        check ^= check >> 32
    return head + words([check]) + body


def boundaries(log):
    """Where each record of a log starts, and where the last one ends."""
    offsets = [0]
    while size := int.from_bytes(log[offsets[-1] : offsets[-1] + 4], "little"):
        offsets.append(offsets[-1] + size)
    return offsets


def event(kind, operand=0, clock=0):
    return clock << 32 | operand << 4 | kind


def mark(text, clock=0):
    data = text.encode()
    pieces = [data[at : at + 7] for at in range(0, len(data), 7)]
    note = event(NOTE, len(data) << 8 | MARK, clock)
    return [note] + [int.from_bytes(piece, "little") << 8 | DATA for piece in pieces]


def overhead(cost, amount):
    return event(OVERHEAD, amount << 4 | (15 if cost == "ticks" else COSTS.index(cost)))


def slow_path(ticks, clock):
    """The sync that follows a long stretch of the runtime's own work."""
    return [ticks << 8 | SYNC_DATA, event(SYNC, 1 << 6 | 2, clock)]


def weights(**steps):
    return record(WEIGHTS, [round(1000 * steps.get(cost, 0)) % 2**64 for cost in COSTS])


def identity(thread, process=1):
    return struct.pack(
        "<IIii16s8x", thread, process, PID + process - 1, PID + thread - 1, b"forged"
    )


def zstd_frame(data):
    """A block for each run of one byte, if those are few, or else the bytes as they are."""
    runs = [(len(list(run)) << 3 | 2, bytes([byte])) for byte, run in itertools.groupby(data)]
    blocks = runs if 0 < 4 * len(runs) < len(data) else [(len(data) << 3, data)]
    frame = struct.pack("<IBI", 0xFD2FB528, 0xA0, len(data))
    for number, (head, content) in enumerate(blocks, 1):
        frame += (head | (number == len(blocks))).to_bytes(3, "little") + content
    return frame


def payload_of(events):
    clocks = [0] + [word >> 32 << 32 for word in events]
    data = padded(words([(word - clocks[i]) % 2**64 for i, word in enumerate(events)]), 64)
    return b"".join(zstd_frame(data[plane::8]) for plane in range(8))


def sealed(payload, thread, process, fields):
    rest = struct.pack("<II", zlib.crc32(payload), len(payload)) + identity(thread, process)
    rest += struct.pack("<Q5I2H3Q", *fields, 0)
    return b"xcnk" + struct.pack("<I", zlib.crc32(rest)) + rest + payload


def chunk(events, thread=1, first=0, last=True, process=1, payload=None, pace=(0, 0)):
    ticks = [events[0] >> 32, events[-1] >> 32]
    fields = [first, len(events), 0, len(events), 0, last, *pace, *ticks]
    return sealed(payload or payload_of(events), thread, process, fields)


def chunks(events, size, thread=1, pace=lambda number: (0, 0)):
    """All of a thread's, as the recorder writes them: each repeats the frames that are open."""
    made, stack, epoch, now = [], [], 0, 0
    for first in range(0, len(events), size):
        own, times, is_deep = events[first : first + size], [], len(stack) > CHUNK_MAX_OPEN
        repeated = [] if is_deep else list(stack)
        for word in own:
            kind = word & 15
            epoch = word >> 32 if kind == EPOCH else epoch
            times += [epoch << 32 | word >> 32] if kind < EPOCH or kind in (NOTE, SYNC) else []
            if kind < RETURN:
                stack.append(word % 2**32 >> 4)
            elif kind < EPOCH:
                del stack[-1:]
        start, now = (times[0], times[-1]) if times else (now, now)
        flags = (first + size >= len(events)) | 2 * is_deep
        fields = [first, len(own), len(repeated), len(own), epoch, flags, *pace(len(made))]
        payload = payload_of([event(INHERIT, id_, start % 2**32) for id_ in repeated] + own)
        made.append(sealed(payload, thread, 1, [*fields, start, now]))
    return made


def ring(events, thread=1, process=1, tail=0, pace=(0, 0)):
    """The ring of a thread that has written these events, of which `tail` are in chunks."""
    slots = [0] * (512 if len(events) < 512 else RING_EVENTS)
    for number, word in enumerate(events):
        slots[number % RING_EVENTS] = word
    header = b"xtrring1" + identity(thread, process) + struct.pack("<I", 1)
    header = header.ljust(80, b"\0") + struct.pack("<2H", *pace)
    header = header.ljust(128, b"\0") + words([len(events)]).ljust(64, b"\0") + words([tail])
    return padded(header, PAGE) + words(slots)


def control(processes=1, threads=1, gaps=0):
    return b"xtrctrl1" + bytes(32) + struct.pack("<5I", 0, 0, processes, threads, gaps) + bytes(84)


def header(*records, version=1):
    """A tick is a nanosecond."""
    first = record(TRACE, [version], ["9.9", RUN, "app\0", "", "/work", "/work"])
    return first + record(CLOCK, [10**9, 10**9]) + b"".join(records)


def function(number, name):
    return record(FUNCTION, [number], ["__main__", name, "app.py"])


def log(*records, process=1):
    first = record(PROCESS, [PID + process - 1, 1, 1], ["/app", "app\0"])
    return padded(first + b"".join(records), PAGE)


def write_trace(files, directory="xtrace.data"):
    """Writes these files, and for those left out, the ones of a process with functions f and g."""
    usual = {
        "header": header(),
        "events": b"",
        "control": control(),
        "1.log": log(function(1, "f"), function(2, "g"), record(EXIT, [1])),
    }
    (Path(directory) / RUN).mkdir(parents=True, exist_ok=True)
    for name, data in (usual | files).items():
        path_of(name, directory).write_bytes(data)


def path_of(name, directory="xtrace.data"):
    return Path(directory, "" if name in ("header", "events") else RUN, name)
