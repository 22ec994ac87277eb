"""Forged traces with the calls and times that a test chooses, so that every figure is known."""

import forge
from forge import CALL, RETURN, event
from harness import XTRACE, succeed

PYTHON, BUILTIN, NATIVE, REGION, GC = range(5)

# Their functions are named without them.
BARE = "__main__", "builtins"

HOSTILE = [
    "</script><script>window.broken = 1</script>",
    "<img src=x onerror='window.broken = 1'><!--",
    "${broken = 1}`\"'\\ %s%n &amp;",
    "new\nline\x1b[2J\x1b]0;title\x07\x9b\u202e",
    "漢字 e\u0301 😀",
    "__proto__",
    "long" * 5000,
]


def call(name, self_time, *inside, kind=PYTHON, file="app.py", line=0, tracer=0, module="__main__"):
    """Its own time passes first, and then what is inside: calls, the texts of marks, and the
    lengths of the tracer's long stretches. `tracer` is the part of its own time that is cost.
    """
    return (name, kind, file, line, module), self_time, tracer, inside


def library(name, self_time, *inside, **options):
    """A call in an installed package. Its name is "module:qualname"."""
    module, qualname = name.split(":", 1)
    file = f"/env/site-packages/{module}.py"
    return call(qualname, self_time, *inside, file=file, module=module, **options)


def events_of(calls, ids):
    events, now, pending = [], 1000, list(reversed(calls))
    while pending:
        step = pending.pop()
        if step is None:
            events.append(event(RETURN, 0, now))
        elif isinstance(step, str):
            events += forge.mark(step, now)
        elif isinstance(step, int):
            now += step
            events += forge.slow_path(step, now)
        else:
            function, self_time, tracer, inside = step
            events.append(event(CALL, ids.setdefault(function, len(ids) + 1), now))
            events += [forge.overhead("ticks", tracer)] if tracer else []
            now += self_time
            pending += [None, *reversed(inside)]
    return events


def tell(*threads, directory="xtrace.data", gap=None, header=(), ended=False):
    """Writes a trace in which each thread is a list of calls, and all start at once.

    `header` has more records for the header.
    """
    ids, chunks = {}, b""
    for thread, calls in enumerate(threads, 1):
        events = events_of(calls, ids)
        for first in range(0, len(events), forge.CHUNK_EVENTS):
            end = first + forge.CHUNK_EVENTS
            is_last = end >= len(events)
            chunks += forge.chunk(events[first:end], thread, first, is_last, pace=forge.UNIT_PACE)
    records = [
        forge.record(forge.FUNCTION, [number, kind, line, 0, module in BARE], [module, name, file])
        for (name, kind, file, line, module), number in ids.items()
    ]
    records += [forge.record(forge.GAP, [forge.PID], [gap])] if gap else []
    log = forge.log(*records, forge.record(forge.EXIT, [1]))
    files = {"events": chunks, "1.log": log, "control": forge.control(threads=len(threads))}
    if ended:
        header = [*header, forge.record(forge.END, [forge.PID, 0, 0, len(chunks), len(threads)])]
    forge.write_trace(files | {"header": forge.header(*header)}, directory)


def page_size(data_bytes):
    """The size of a page of the trace that has about this much data."""
    return len(succeed(XTRACE, "view", "-N", "*", "-o", "-").stdout.encode()) + data_bytes


MS = 10**6


def tell_of_cost(work=9 * MS, header=None, **options):
    """40 ms, of which 16 are the tracer's: most of `tiny`, and a stretch of 5 ms in `main`."""
    tiny = call("tiny", 5 * MS, tracer=4 * MS)
    main = call("main", 10 * MS, tiny, tiny, 5 * MS, call("work", work + 3 * MS, tracer=3 * MS))
    header = [forge.weights()] if header is None else header
    tell([call("run", 3 * MS, main)], header=header, ended=True, **options)


def tell_of_samples(time=100 * MS, misses=0, ended=True, **options):
    """By a clock with a period of 250 us, which saw one of four calls of `short`."""
    short = [call("short", time) for time in (0, 0, MS // 4, 0)]
    sampling = forge.record(forge.SAMPLING, [MS // 4, time, misses, 4 * MS * bool(misses)])
    main = call("main", 50 * MS, *short, call("middle", 3 * MS), call("long", 40 * MS))
    tell([main], header=[forge.weights(), sampling], ended=ended, **options)


def tell_of_shop(query_time=10 * MS, extra="audit", **options):
    """100 ms in one thread and 20 ms in another, with frames of every kind."""
    query = call("query", query_time, call("recv", 10 * MS, kind=NATIVE))
    load = call("load", 5 * MS, query, query, "loaded", call("parse", 15 * MS))
    save = call("save", 2 * MS, query, *[call("len", 1 * MS, kind=BUILTIN)] * 3)
    phase = call("closing", 1 * MS, save, call("<gc>", 4 * MS, kind=GC), kind=REGION)
    worker = call("worker", 12 * MS, call(extra, 8 * MS))
    tell([call("main", 10 * MS, load, phase)], [worker], **options)
