"""Forged traces of record --memory, in which every block is known."""

import forge
from forge import CALL, RETURN, event

ALLOCATE, FREE = 48, 49
HEAP, RESIDENT, HEAP_END, HEAP_FREE = range(48, 52)
KB, MB = 10**3, 10**6

# Each step of a thread takes this long. The first is at this time too, which is the trace's 0.
STEP = 1000


def change(kind, block, size, is_sampled=False):
    detail = block % 2**18 | is_sampled << 18 | 1 << 19
    data = [value << 8 | forge.SYNC_DATA for value in (size, block >> 18)]
    return lambda now: [*data, event(forge.SYNC, detail << 8 | 2 << 6 | kind, now)]


def new(block, size, is_sampled=False):
    return change(ALLOCATE, block, size, is_sampled)


def free(block, size):
    return change(FREE, block, size)


def call(name, *inside):
    """Inside are calls, allocations, frees, and numbers of steps in which nothing happens."""
    return name, inside


def events_of(steps, ids):
    events, now, pending = [], 0, list(reversed(steps))
    while pending:
        step = pending.pop()
        now += STEP * (step if isinstance(step, int) else 1)
        if step is None:
            events.append(event(RETURN, 0, now))
        elif callable(step):
            events += step(now)
        elif isinstance(step, tuple):
            events.append(event(CALL, ids.setdefault(step[0], len(ids) + 1), now))
            pending += [None, *reversed(step[1])]
    return events


def tell(*threads, step=1, end=None, log=(), header=(), lose=None, directory="xtrace.data"):
    """Writes one process, whose threads start at once, in chunks of 16 words.

    Its own code ends at the step `end`, or else after all others; with 0, it is killed. `lose` is
    the number of a chunk of the first thread. A function with a dot in its name is a library's.
    """
    ids = {}
    streams = [events_of(steps, ids) for steps in threads]
    chunks = [forge.chunks(events, 16, thread) for thread, events in enumerate(streams, 1)]
    if lose is not None:
        del chunks[0][lose]
    last = max(events[-1] >> 32 for events in streams)
    records = [
        forge.record(
            forge.FUNCTION, [number], [*name.rsplit(".", 1), "/env/site-packages/library.py"]
        )
        if "." in name
        else forge.record(forge.FUNCTION, [number, 0, 0, 0, 1], ["__main__", name, "/work/app.py"])
        for name, number in ids.items()
    ]
    if end != 0:
        records += [forge.record(HEAP_END, [end * STEP if end else last])]
        records += [forge.record(forge.EXIT, [last])]
    files = {
        "events": b"".join(map(b"".join, chunks)),
        "1.log": forge.log(*records, *log),
        "control": forge.control(threads=len(threads)),
        "header": forge.header(*([forge.record(HEAP, [step])] if step else []), *header),
    }
    forge.write_trace(files, directory)


def tell_of_job(**options):
    """18 MB are allocated. At the peak, `load` has 8 MB and `sort` 6 MB. At the end, `load` and
    `main` have 2 MB each.
    """
    load = call("load", new(2, 8 * MB), call("parse", new(3, 2 * MB), free(3, 2 * MB)))
    sort = call("sort", new(4, 6 * MB), free(4, 6 * MB), free(2, 6 * MB))
    tell([call("main", load, call("idle"), sort, new(1, 2 * MB))], **options)
