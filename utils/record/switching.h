/* Storing the scheduler's switches in the header, for --waits. */
#pragma once

#include "utils/record/header.h"
#include "utils/record/perf.h"

/* Starts zeroed. Until it is opened, and if that fails, the other functions do nothing. */
struct switching {
	struct perf perf;
	struct perf_batch batch;
	const struct control *control;
	struct header *header;
	struct clock_sample anchor; /* from before the entries that are still to be read */
	bool was_paused;

	/* The record that is being filled. */
	byte_array entries;
	byte_array owners;
	struct switch_entry last;
	uint64_t until;
	uint64_t lost_from;
	uint64_t lost_to;
	uint64_t due; /* monotonic */
};

/* For a process that has yet to exec. */
void switching_open(struct switching *switching, pid_t pid, const char *run_folder,
		    const struct control *control, struct header *header);
void switching_close(struct switching *switching);

static inline bool switching_is_open(const struct switching *switching)
{
	return switching->perf.buffers.count;
}

/* Takes what the kernel has, and stores it now and then. Returns whether that was much. */
bool switching_drain(struct switching *switching);

/* The same, and stores it at once. */
void switching_flush(struct switching *switching);
