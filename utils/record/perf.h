/* The kernel's records of a process's context switches, and of its descendants'. */
#pragma once

#include <sys/types.h>

#include "utils/base/array.h"
#include "utils/format/switch.h"

/* Starts zeroed. */
struct perf {
	ARRAY(struct perf_event_mmap_page *) buffers; /* one for each CPU; none if it is closed */
	const char *run_name;			      /* of the folder that holds the rings */
	size_t size;				      /* of each one's data */
};

/* What one reading found. Times, also those in `ticks`, are nanoseconds of CLOCK_MONOTONIC. */
struct perf_batch {
	ARRAY(struct switch_entry) entries;
	ARRAY(struct switch_owner) owners;
	uint64_t lost_from; /* records may be missing from here to the reading's end; or 0 */
	bool is_large;	    /* the next reading had better come soon */
};

/* False if the kernel refuses. It needs no privilege where perf_event_paranoid is 2 or less. */
bool perf_open(struct perf *perf, pid_t pid, const char *run_folder);
void perf_close(struct perf *perf);

/* Replaces the batch's contents with all that is new. */
void perf_read(struct perf *perf, struct perf_batch *batch);
