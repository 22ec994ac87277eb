/*
 * The events that no recorder took from a ring. A checksum would slow the hot path, so these are
 * only checked for what no thread can have written.
 */
#pragma once

#include "utils/format/chunk.h"
#include "utils/format/ring_reader.h"
#include "utils/trace/trace.h"

struct ring_scan {
	uint64_t end; /* the number of the event after the last good one */
	struct chunk_times times;
	bool whole;
};

/* Scans what follows the thread's chunks. `events` has room for CHUNK_EVENTS. */
struct ring_scan rings_scan(const struct trace *trace, const struct thread *thread,
			    const struct ring_reader *ring, uint64_t *events);

/* Whether a file that does not open as a ring is one that was never filled in. */
bool rings_is_blank(const struct trace *trace, uint32_t number);
