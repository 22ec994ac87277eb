/* -t while recording. Short calls are not stored, but what they cost the program is. */
#pragma once

#include "utils/record/catalog.h"

struct threshold {
	uint64_t ticks; /* 0 for none */
	struct catalog *catalog;
};

/*
 * Removes the calls that begin and end within these events of a process and take less than `ticks`,
 * and returns how many events are left. A few short calls survive, across a chunk's end or an
 * epoch's; the reader knows the threshold and leaves those out.
 */
size_t threshold_apply(struct threshold *threshold, uint32_t process, uint64_t *events,
		       size_t count);
