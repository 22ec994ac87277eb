/* One recording, from the data directory's creation to the launched process's end. */
#pragma once

#include "utils/base/error.h"
#include "utils/format/effects.h"
#include "utils/record/options.h"
#include "utils/record/snapshot.h"
#include "utils/record/tally.h"

struct record_result {
	int status; /* the program's wait status */
	uint64_t calls;
	uint64_t size;	    /* of the events file */
	uint32_t threads;   /* threads that recorded anything */
	struct tally tally; /* if it was wanted */
	trigger_array triggers;
	struct snapshot_tally snapshots;
	uint64_t forced_calls; /* see struct triggers */
	struct effects effects;
	bool was_paused;
	bool was_deleted; /* while it was being recorded */
	bool is_exposed;  /* its file system lets other users read it */
	bool has_gaps;	  /* the trace says which */
	int write_error;  /* the errno with which the recorder could not go on writing, or 0 */
};

/* Returns 0 if the program ran, else the exit status for the error. */
int recorder_run(const struct record_options *options, struct record_result *result,
		 struct error *error);

/* After a program has run. */
void record_result_free(struct record_result *result);
