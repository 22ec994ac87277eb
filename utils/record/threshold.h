/* -t while recording. Short calls are not stored, but what they cost the program is. */
#pragma once

#include "utils/base/array.h"
#include "utils/format/control.h"

struct threshold {
	uint64_t ticks; /* 0 for none */
	const struct control *control;
	const char *run_folder;

	byte_array costs; /* by function id: 1 + the enum cost of a call, or 0 if not looked up */
	number_array callees; /* by id: for a call site, its function's id */

	/* By process: how far its log has been read, and which it was forked from. */
	ARRAY(size_t) log_offsets;
	number_array parents;
};

/*
 * Removes the calls that begin and end within these events of a process and take less than `ticks`,
 * and returns how many events are left. A few short calls survive, across a chunk's end or an
 * epoch's; the reader knows the threshold and leaves those out.
 */
size_t threshold_apply(struct threshold *threshold, uint32_t process, uint64_t *events,
		       size_t count);

void threshold_free(struct threshold *threshold);
