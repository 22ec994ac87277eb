/* Keeping a recording within --max-size, --keep-last, and what the disk can spare. */
#pragma once

#include "utils/record/drain.h"
#include "utils/record/header.h"
#include "utils/record/stack_sampler.h"

/* The caller sets the pointers. */
struct space {
	const struct record_options *options;
	const struct datadir *datadir;
	struct control *control;
	struct drain *drain;
	struct header *header;
	const struct stack_sampler *stack_sampler;

	/* Called before a cut, which drops about what came before these ticks. */
	void (*before_cut)(void *context, uint64_t ticks);
	void *context;

	uint64_t logs_size;
	uint64_t logs_size_at_cut;
	uint64_t size_at_look; /* of all but the logs, when the disk was last looked at */
	uint64_t spare;	       /* what it had then, beyond the reserve */

	/* Monotonic. To set `next_measure` to 0 makes all three due. */
	uint64_t next_measure;
	uint64_t next_look;
	uint64_t next_retry;

	uint64_t half_at;    /* the ticks at which the half that the next cut keeps began */
	uint64_t whole_from; /* see HEAP_WHOLE_FROM */
	bool has_cut;
};

/* How much free space a recording into this directory is to leave. */
uint64_t space_reserve(const char *directory);

/* Whether a file of this size in `directory` would leave the recording its reserve. */
bool space_has_room(const struct drain *drain, const char *directory, uint64_t size);

/*
 * Call before each pass. It sets the drain's limits, lets it try again after a failure, drops old
 * events, or stops the recording.
 */
void space_keep(struct space *space, struct clock_sample now);
