"""Forged traces of one thread that ended well."""

import forge
from forge import CALL, RETURN, event


def nest(functions):
    """The events of calls to these, each inside the last, 10 ns apart."""
    opening = [event(CALL, function, 10 * time) for time, function in enumerate(functions, 1)]
    return opening + [event(RETURN, 0, 10 * (len(opening) + 1 + i)) for i in range(len(opening))]


def write_events(events, *functions):
    size = forge.CHUNK_EVENTS
    chunks = [
        forge.chunk(events[at : at + size], first=at, last=at + size >= len(events))
        for at in range(0, len(events), size)
    ]
    log = {"1.log": forge.log(*functions, forge.record(forge.EXIT, [1]))} if functions else {}
    end = forge.record(forge.END, [forge.PID, 0, 0, sum(map(len, chunks)), 1])
    forge.write_trace({"events": b"".join(chunks), "header": forge.header(end), **log})
