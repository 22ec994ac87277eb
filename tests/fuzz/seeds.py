"""Writes the fuzzers' first inputs into FOLDER/reader and FOLDER/planner."""

import random
import struct
import subprocess
import sys
from pathlib import Path

import forge
import forged_heap
import forged_lines
import forged_samples
import forged_waits
from forge import CALL, EPOCH, INHERIT, PID, RAISE, RESUME, RETURN, SUSPEND, event, record
from harness import BRANCH_PROTECTION, STYLES

# The kinds of part in reader.c
HEADER, EVENTS, CONTROL, LOG_1, LOG_2, LOG_3, RING_1, RING_2, CHUNK, OPTIONS, SAMPLES = range(11)

CHANCE = random.Random(1)


def part(kind, data):
    return struct.pack("<HH", kind, len(data)) + data


def chunk(events, **fields):
    return part(CHUNK, forge.chunk(events, **fields)[: forge.CHUNK_HEADER] + forge.words(events))


def log(kind, *records):
    return part(kind, b"".join(records))


def trace():
    """It has every type of record, a fork, an exec, chunks and a ring."""
    kinds = [(CALL, 1), (CALL, 3), (CALL, 3), (RETURN, 0), (RAISE, 0), (RESUME, 2), (CALL, 4)]
    kinds += [(RETURN, 0), (SUSPEND, 0), (CALL, 5), (RETURN, 0), (CALL, 6)]
    calls = [event(*kind, 10 + 7 * n) for n, kind in enumerate(kinds)]
    many = [event(*kind, 100 + n * n) for n, kind in enumerate([(CALL, 2), (RETURN, 0)] * 18)]
    child = [event(EPOCH), event(INHERIT, 1, 50), event(CALL, 2, 60), event(RETURN, 0, 70)]
    header = forge.header(
        record(forge.SYMBOL, [4, 16, 3], ["h", "h(int)", "/work/h.c"]),
        record(forge.SEAL, [1, 64]),
        record(forge.END, [PID, 0, 5000, 1, 2]),
    )
    parent = log(
        LOG_1,
        record(forge.PROCESS, [PID, 1, 1], ["/app", "app\0'a b'\0"]),
        record(forge.PYTHON, [1], ["3.11", "/work/env", "/usr"]),
        forge.function(1, "f"),
        forge.function(2, "g"),
        record(forge.FUNCTION, [3], ["importlib._bootstrap", "<module>", "/work/../\u202e\n"]),
        record(forge.MODULE, [1], ["lib.so", "id"]),
        record(forge.NATIVE, [4, 1, 16]),
        record(forge.NATIVE, [5, 1, 32]),
        record(forge.FUNCTION, [6, 1], ["time", "=sleep", ""]),
        record(forge.PATCHES, [1, 2], ["short\ta\nshort\tb\n"]),
        record(forge.EXIT, [4000]),
    )
    forked = log(LOG_2, record(forge.PROCESS, [PID + 1, PID, 50, 1]))
    executed = log(
        LOG_3, record(forge.PROCESS, [PID + 1, PID, 80]), record(forge.GAP, [PID, 2], ["lost"])
    )
    ring = forge.ring(child, thread=2, process=2)
    return b"".join(
        [
            part(HEADER, header),
            part(CONTROL, forge.control(3, 2, 1)),
            parent + forked + executed,
            chunk(calls, last=False) + chunk(many, first=len(calls)),
            part(RING_2, ring[:256] + forge.words(child + [0, 0])),
        ]
    )


def note(kind, data, clock=0):
    head, *rest = forge.mark("x" * len(data), clock)
    pieces = (int.from_bytes(data[7 * n : 7 * n + 7], "little") for n in range(len(rest)))
    return [head + (kind - forge.MARK << 4), *(piece << 8 | forge.DATA for piece in pieces)]


def annotated_trace():
    """It has a value of every tag, marks, a region, an asyncio task and a greenlet."""
    lane, arguments, result, thread_name = 2, 3, 4, 6  # notes
    task, greenlet = 11, 12  # events
    lanes, parameters, thread_names = 24, 25, 26  # records
    values = b"\0\1\2\3\4\x81\1\5\2\1\x80\6" + bytes(8) + b"\7abcd\x08" + b"\xff" * 16
    values += b"\x09\x70\2a'\x0a\1\1\xff\x0b\1l\3\x0c\1a\1f\2\3\4\x0d\1t\x0e\1d\x0f\1o"
    values += b"\x12\7\x13\7\x14c\x15\1\1s\x16\1\x22\1\x21\1k\x20\1T\4\2\x11"
    events = [*note(thread_name, b"main", 5), event(CALL, 1, 10), *note(arguments, values)]
    events += [event(CALL, 3, 20), *forge.mark("here", 25)]
    events += [*note(lane, struct.pack("<4I", 1, 1, 7, 0) + b"Task-1", 26)]
    events += [event(CALL, 2, 30), event(task, 1), *note(arguments, values), event(SUSPEND, 0, 40)]
    events += [event(RESUME, 2, 50), event(task, 1), event(CALL, 4, 52), *note(arguments, b"")]
    events += [*note(result, b"\x10\1E"), event(RAISE, 0, 54), *note(result, b"\4\2")]
    events += [event(RETURN, 0, 60), event(RETURN, 0, 70), event(SUSPEND, 0, 80)]
    events += [event(greenlet, 2), event(CALL, 2, 90), *forge.mark("there", 95)]
    events += [event(RETURN, 0, 99)]
    strings = ["9.9", forge.RUN, "app\0", "", "/work", "/work"]
    header = record(forge.TRACE, [1, 0, 0, 0, 0, 0, 0, 1], strings)
    process = log(
        LOG_1,
        record(forge.PROCESS, [PID, 1, 1], ["/app", "app\0"]),
        record(lanes) + record(thread_names),
        forge.function(1, "f") + forge.function(2, "g") + record(parameters, [2], ["a\nb\n"]),
        record(forge.FUNCTION, [3, 3, 0, 0, 1, 15], ["", "step", ""]),
        record(forge.FUNCTION, [4, 1], ["lib._c", "h", "/site-packages/lib/_c.so"]),
        record(forge.EXIT, [100]),
    )
    header += record(forge.CLOCK, [10**9, 10**9])
    return part(HEADER, header) + part(CONTROL, forge.control()) + process + chunk(events)


def waiting_trace():
    """Two threads take turns at a lock, and then write every kind of sync."""
    story = forged_waits.turns_at_lock()
    first, second = story.main.start(), story.main.start()
    for kind in range(forged_waits.TAKE, 30):
        for thread in (first, second):
            thread.sync(kind, 5, 9)
            thread.call("f", 0.1)
            thread.wait(kind % 16, thread.now / forged_waits.MS + 0.2, 5, result=1)
    first.sync(forged_waits.LOOP_BEGIN)
    for kind in (forged_waits.TIMER, forged_waits.SCHEDULE, forged_waits.READY):
        first.sync(kind, 8, 100)
        first.sync(forged_waits.JOB_BEGIN, 8)
        first.event(forged_waits.TASK, 1)
        first.sync(forged_waits.JOB_END)
    process = log(LOG_1, record(forge.PROCESS, [PID, 1, 1], ["/app", "app\0"]), *story.names())
    chunks = b"".join(chunk(thread.words, thread=thread.number) for thread in story.threads)
    return part(HEADER, story.header()) + part(CONTROL, forge.control(1, 5)) + process + chunks


def trace_with_lines():
    """A generator that is resumed, recurses, and has a line inside a region."""
    line, entry = forged_lines.line, forged_lines.entry
    events = [event(CALL, 1, 10), *entry(8), line(3, 12, 2), event(SUSPEND, 0, 20)]
    events += [line(0, 25, 1, forged_lines.LINE_HIDDEN), event(RESUME, 1, 30), *entry(8, 3)]
    events += [event(CALL, 2, 35), forged_lines.place(40, 1, 2**14), line(4, 40)]
    events += [event(CALL, 1, 50), *entry(), line(3, 55), event(RAISE, 0, 60)]
    events += [event(RETURN, 0, 70), line(5, 80), event(RETURN, 0, 90)]
    process = log(
        LOG_1,
        record(forge.PROCESS, [PID, 1, 1], ["/app", "app\0"]),
        forge.function(1, "f") + record(forge.FUNCTION, [2, 3, 0, 0, 1], ["", "step", ""]),
    )
    header = part(HEADER, forge.header(forged_lines.weights(2, 1, 3)))
    return header + part(CONTROL, forge.control()) + process + chunk(events, pace=forge.UNIT_PACE)


def trace_with_sites():
    """Calls from Python, from native code and from Cython."""
    site, has_sites = 31, 33  # records
    header = forge.header(
        record(has_sites),
        record(forge.SYMBOL, [3, 16, 3, 5, 1], ["h", "h()", "/work/h.c", "", "/work/h.pyx"]),
    )
    process = log(
        LOG_1,
        record(forge.PROCESS, [PID, 1, 1], ["/app", "app\0"]),
        forge.function(1, "f") + forge.function(2, "g") + record(forge.NATIVE, [3, 1, 20, 1]),
        record(site, [4, 2, 1, 7]) + record(site, [5, 1, 3]) + record(site, [6, 2, 3, 0, 4]),
        record(forge.EXIT, [100]),
    )
    events = [event(CALL, id_, 10 + n) for n, id_ in enumerate([1, 4, 5, 6, 4])]
    events += [event(RETURN, 0, 20 + n) for n in range(5)]
    return part(HEADER, header) + part(CONTROL, forge.control()) + process + chunk(events)


def trace_with_links(changes=0):
    """A task awaits a job, a greenlet, a coroutine that is driven by hand, and a cancelled task.

    Each change repeats, drops or moves some steps, which a fuzzer of bytes rarely does.
    """
    give, take, identity, task, greenlet = 7, 8, 9, 11, 12
    f, g, run, submit, switch, items = range(1, 7)
    steps = [(CALL, f), (forge.NOTE, give, 1), (CALL, g), (task, 1), (forge.NOTE, give, 2)]
    steps += [(forge.NOTE, give, 3), (CALL, submit), (forge.NOTE, give, 4), (RETURN, 0)]
    steps += [(forge.NOTE, give, 3), (CALL, switch), *[(SUSPEND, 0)] * 3, (greenlet, 3), (CALL, f)]
    steps += [(SUSPEND, 0), (greenlet, 0), (RESUME, f), (RESUME, g), (task, 1), (RESUME, switch)]
    steps += [(RETURN, 0), (CALL, items), (CALL, g), *[(SUSPEND, 0)] * 3]
    steps += [(CALL, g), (task, 2), (CALL, g), (SUSPEND, 0), (SUSPEND, 0)]
    steps += [(CALL, g), (forge.NOTE, identity, 2**31), (SUSPEND, 0)]
    steps += [(RESUME, g), (task, 2), (RAISE, 0), (RESUME, g), (task, 2), (RAISE, 0)]
    steps += [(RESUME, g), (task, 1), (RESUME, items), (RESUME, g), (RETURN, 0), (SUSPEND, 0)]
    steps += [(RETURN, 0), (RESUME, g), (forge.NOTE, identity, 2**31), (SUSPEND, 0), (RETURN, 0)]
    for _ in range(changes):
        at, start = CHANCE.randrange(len(steps)), CHANCE.randrange(len(steps))
        steps[at : at + CHANCE.randrange(3)] = steps[start : start + CHANCE.randrange(6)]
    first = [event(*(*step, 10 + 4 * n)[:3]) for n, step in enumerate(steps)]
    second = [event(forge.NOTE, take, 4), event(CALL, run, 60), event(CALL, f, 62)]
    second += [event(RETURN, 0, 150), event(RETURN, 0, 152)]
    pool = "concurrent.futures.thread"
    process = log(
        LOG_1,
        record(forge.PROCESS, [PID, 1, 1], ["/app", "app\0"]),
        record(24) + record(34, [0]) + record(34, [1]) + forge.function(f, "f"),
        record(forge.FUNCTION, [g, 0, 0, 0, 0, 0, 1], ["__main__", "g", "app.py"]),
        record(forge.FUNCTION, [items, 0, 0, 0, 0, 0, 2], ["__main__", "items", "app.py"]),
        record(forge.FUNCTION, [run], [pool, "_WorkItem.run", ""]),
        record(forge.FUNCTION, [submit], [pool, "submit", ""]),
        record(forge.FUNCTION, [switch, 1], ["greenlet", "switch", ""]),
        record(forge.EXIT, [300]),
    )
    chunks = chunk(first) + chunk(second, thread=2)
    return part(HEADER, forge.header()) + part(CONTROL, forge.control(1, 2)) + process + chunks


def samples():
    """To add to a trace: those of its first two threads, and of a pool."""
    names = "<a::B<C> as d::E>::f::{{closure}}", "g<(h)1>::operator<<", "gomp_wait@libgomp.so.1"
    taken = [
        (ticks, (1, 2, 50, 51)[ticks % 4], names[ticks % 2 : ticks % 5], ticks % 11)
        for ticks in range(5, 200, 3)
    ]
    sampling = record(forged_samples.STACK_SAMPLING, [4])
    return part(HEADER, sampling) + part(SAMPLES, forged_samples.file_of(taken, {51: "app"}))


def trace_with_heap():
    """A leak, a free by another thread and one in the log, and a block outside any call."""
    call, new, free = forged_heap.call, forged_heap.new, forged_heap.free
    leaks = [call("g", new(block, 50000, block % 2)) for block in range(4, 16)]
    threads = [new(1, 9), call("f", new(2, 500), new(3, 70), *leaks)], [9, call("f", free(2, 200))]
    ids = {"f": 1, "g": 2}
    process = log(
        LOG_1,
        record(forge.PROCESS, [PID, 1, 1], ["/app", "app\0"]),
        record(34, [1]) + forge.function(1, "f") + forge.function(2, "g"),
        record(forged_heap.HEAP_FREE, [9000, 3, 70]) + record(forged_heap.HEAP_END, [41000]),
    )
    header = forge.header(
        record(forged_heap.HEAP, [4096, 10]), record(forged_heap.RESIDENT, [1, 2000, 4096, 8192])
    )
    chunks = [
        chunk(forged_heap.events_of(steps, ids), thread=n) for n, steps in enumerate(threads, 1)
    ]
    return part(HEADER, header) + part(CONTROL, forge.control(1, 2)) + process + b"".join(chunks)


def reader_seeds():
    for choice in range(96):
        filters = [choice % 5 // 3, choice % 7 // 6 * 2, choice % 11 // 9, choice % 64 << 2]
        options = bytes([*filters, choice % 4, 9 * (choice % 5 == 1), 0, 0, 0, choice % 3 // 2])
        traced = trace_with_links() if choice % 2 else trace()
        yield part(OPTIONS, options) + traced + samples() + bytes(choice % 3)
    for choice in range(300):
        limits = [choice % 4, 9 * (choice % 5 == 1), 20 * (choice % 7 == 2), 90 * (choice % 2)]
        options = bytes([0, 0, 0, choice % 64 << 2, *limits, 0, choice % 3])
        yield part(OPTIONS, options) + trace_with_links(choice // 12 % 25) + bytes(choice % 3)
    for choice in range(64):
        yield part(OPTIONS, bytes([0, 0, 0, choice << 2])) + trace_with_sites()
    for choice in range(24):
        options = [choice % 5 // 4, 0, 0, choice << 2, choice % 3, 0, 0, 0, 0, choice % 2]
        yield part(OPTIONS, bytes(options)) + trace_with_heap() + bytes(choice % 3)
    for choice in range(4):
        options = [0, 0, 0, choice << 2, 0, 15 * (choice == 2), 20 * (choice == 3)]
        yield part(OPTIONS, bytes(options)) + trace_with_lines()
    for choice in range(8):
        yield part(OPTIONS, bytes([0, 0, 0, choice << 2])) + waiting_trace()
    annotated = annotated_trace()
    for command in range(3):
        for choice in range(9):
            options = [0, 0, 0, choice << 2, 0, 0, 0, 0, choice // 4, command]
            yield part(OPTIONS, bytes(options)) + annotated
    whole = trace()
    for command in range(64):
        filters = [command % 3, command % 5 // 4 * 2, 0, command << 2 | command % 7 % 4]
        limits = [command % 4, 9 * (command % 5 == 1), 20 * (command % 7 == 2), 50 * (command % 2)]
        yield part(OPTIONS, bytes(filters + limits)) + whole
    yield whole + part(EVENTS, b"xcnk" + forge.chunk([event(CALL, 1, 9)], thread=3))


# It has a jump table, a cold part, a tail call, a loop, and methods of a module and of a type.
SUBJECT = r"""
struct method { const char *name; void *function; long flags; const char *doc; };
extern int outside(int);
__attribute__((cold)) extern void fail(void);
int counter;
int tiny(void) { return 0; }
int skipped(int n) { return outside(n) + counter; }
int tail(int n) { return outside(n); }
int loop(volatile int *p) { while (*p); return counter; }
int indirect(int (*f)(void)) { return f() + 1; }
int mangled(int n) __asm__("_ZN5space4nameEi");
int mangled(int n) { if (n < 0) { fail(); return outside(3); } return n * counter; }
static int __pyx_pw_3mod_1table(int n) {
    switch (n) {
    case 0: return outside(7) + 1; case 1: return counter; case 2: return outside(9) * 3;
    case 3: return tail(n) - 2; case 4: return 77; case 5: return outside(counter) ^ 5;
    }
    return 0;
}
void *address(void) { return (void *)tail; }
struct method functions[] = {
    { "table", __pyx_pw_3mod_1table, 1, "doc" }, { "alias", __pyx_pw_3mod_1table, 8, 0 },
    { "__pyx_fuse_0table", tiny, 4, 0 }, { 0 },
}, methods[] = { { "tail", tail, 0x48, 0 }, { "outside", outside, 0x82, 0 }, { 0 } };
struct { const char *name, *doc; long size; void *methods; } module = { "mod", 0, -1, functions };
struct { long slot; void *value; } slots[] = { { 52, loop }, { 64, methods }, { 0 } };
struct { const char *name; long sizes[2]; void *slots; } spec = { "mod.Type", { 16 }, slots };
"""

SMALL = ["-nostdlib", "-Wl,-z,max-page-size=16,-z,noseparate-code,-z,norelro,--eh-frame-hdr"]
BUILDS = [
    ["-O2", "-fPIC", "-shared"],
    ["-O2", "-fPIC", "-shared", "-s", BRANCH_PROTECTION, "-fno-plt"],
    ["-O1", "-fPIC", "-shared", *STYLES.get("fentry", ["-pg"])],
    ["-O2", "-fPIC", "-shared", "-g1"],
    ["-O2", "-fno-pie", "-no-pie", "-Wl,-e,tiny,--unresolved-symbols=ignore-all"],
]


def with_code_at(binary, address):
    """Makes the second segment executable, and moves it."""
    second = struct.unpack_from("<Q", binary, 32)[0] + 56
    changed = bytearray(binary)
    struct.pack_into("<I", changed, second + 4, 7)
    struct.pack_into("<Q", changed, second + 16, address)
    return changed


def main(folder):
    for name in ("reader", "planner"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(reader_seeds()):
        (folder / f"reader/seed-{number}").write_bytes(seed)
    for number, flags in enumerate(BUILDS):
        command = ["gcc", "-xc", "-", *SMALL, *flags, "-o", folder / f"planner/seed-{number}"]
        subprocess.run(command, input=SUBJECT, text=True, check=True)
    first = (folder / "planner/seed-0").read_bytes()
    for address in (1 << 46, 2**64 - 8):
        (folder / f"planner/seed-{address:x}").write_bytes(with_code_at(first, address))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
