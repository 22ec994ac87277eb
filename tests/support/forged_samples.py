"""Stack samples for a forged trace, one for each millisecond, so that every figure is known."""

import forge
from stories import MS, call, library, tell

STACK_SAMPLING, SEGMENT, FUNCTION, THREAD, SAMPLES = range(40, 45)
AT_FRAME, AT_ROOT, CUT_OFF, IN_RUNTIME = 0, 1, 2, 8
BUILTIN = 1
POOL = 50  # threads from this number on make no traced call
START = 1000  # the ticks of a story's first event


def varints(*numbers):
    data = bytearray()
    for number in numbers:
        while number > 127:
            data.append(number & 127 | 128)
            number >>= 7
        data.append(number)
    return bytes(data)


def ran(thread, start, end, *frames, flags=AT_FRAME):
    """From and to these milliseconds. A frame is "name" or "name@binary", outermost first."""
    return [(START + ms * MS + MS // 2, thread, frames, flags) for ms in range(start, end)]


def file_of(samples, names):
    functions, stacks, stack_bytes, sample_bytes, last = {}, {}, b"", b"", 0
    for ticks, thread, frames, flags in sorted(samples):
        stack = 0
        for frame in frames:
            key = stack, functions.setdefault(frame, len(functions) + 1)
            stack_bytes += b"" if key in stacks else varints(*key)
            stack = stacks.setdefault(key, len(stacks) + 1)
        sample_bytes += varints(2 * (ticks - last), thread, stack, flags)
        last = ticks
    records = [forge.record(SEGMENT)]
    for frame in functions:
        name, _, binary = frame.partition("@")
        records.append(forge.record(FUNCTION, [0], [name, f"/env/{binary or 'engine.so'}"]))
    for thread in sorted({sample[1] for sample in samples}):
        numbers = [thread, forge.PID, forge.PID + thread - 1, thread * (thread < POOL), 1]
        name = names.get(thread, f"pool-{thread}" if thread >= POOL else "app")
        records.append(forge.record(THREAD, numbers, [name]))
    return b"".join(records) + forge.record(SAMPLES, [], [stack_bytes, sample_bytes])


def add_samples(*runs, names=None, directory="xtrace.data"):
    """Adds them to the trace that is there. `names` are those of threads, by number."""
    data = file_of([sample for run in runs for sample in run], names or {})
    forge.path_of("header", directory).with_name("stack-samples").write_bytes(data)
    with forge.path_of("header", directory).open("ab") as header:
        header.write(forge.record(STACK_SAMPLING, [MS, 1, len(data)]))


def compiled(name, self_time, *inside, binary="engine.so", **options):
    """A call of a C function of an installed package."""
    options |= {"kind": BUILTIN, "file": f"/env/{binary}", "module": "engine"}
    return call(name, self_time, *inside, **options)


def tell_of_engine(**options):
    """200 ms: 10 of Python, 60 in `fit`, which is blocked for 10, 100 in `collect`, which waits for
    two threads, and 30 in `idle`, in which one of those spins and the other does something else.
    """
    fit, collect = compiled("fit", 60 * MS), compiled("collect", 100 * MS)
    tell([call("main", 10 * MS, fit, collect, library("lib:idle", 30 * MS))], **options)
    add_samples(
        ran(1, 0, 10),
        ran(1, 10, 40, "solve", "gemm@libblas.so"),
        ran(1, 40, 55, "solve"),
        ran(1, 55, 60, "kernel@libblas.so", flags=CUT_OFF),
        ran(50, 70, 170, "start_thread@libc.so.6", "work", "join", flags=AT_ROOT),
        ran(51, 70, 130, "start_thread@libc.so.6", "work", "scan", flags=AT_ROOT),
        ran(50, 170, 200, "work", "rayon_core::sleep::Sleep::no_work_found", flags=AT_ROOT),
        ran(51, 180, 188, "work", "purge", flags=AT_ROOT),
        directory=options.get("directory", "xtrace.data"),
    )
