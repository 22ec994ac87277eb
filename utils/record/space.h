/* Keeping a recording within --max-size, --keep-last, and what the disk can spare. */
#pragma once

#include "utils/record/drain.h"
#include "utils/record/header.h"

/* The caller sets the pointers. */
struct space {
	const struct record_options *options;
	const struct datadir *datadir;
	struct control *control;
	struct drain *drain;
	struct header *header;

	uint64_t logs_size;
	uint64_t logs_size_at_cut;
	uint64_t next_measure; /* monotonic */
	bool has_cut;
};

/* How much free space a recording into this directory is to leave. */
uint64_t space_reserve(const char *directory);

/* Call before each pass. It sets the drain's limit, drops old events, or stops the recording. */
void space_keep(struct space *space, struct clock_sample now);
