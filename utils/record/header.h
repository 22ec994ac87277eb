/* Writing a trace's header file, and keeping the measure of its clock. */
#pragma once

#include <time.h>

#include "utils/base/error.h"
#include "utils/format/control.h"
#include "utils/format/log.h"
#include "utils/record/command.h"
#include "utils/record/datadir.h"

struct clock_sample {
	uint64_t ticks;
	uint64_t monotonic;
};

struct header {
	int fd;	   /* holds an exclusive flock, which tells others that the recording goes on */
	int error; /* the errno of the first write that failed */
	enum clock_source source;
	struct clock_sample first;
	struct clock_sample latest; /* the last that was written */
	uint64_t switches_size;	    /* of the records that grow with the run, as events do */
};

/* Chooses the clock and takes its first sample. The earlier, the better the first estimate. */
void header_start_clock(struct header *header, enum record_clock wanted);

bool header_create(struct header *header, const struct datadir *datadir,
		   const struct record_options *options, const struct command *command,
		   const char *project, struct error *error);
void header_append(struct header *header, const struct log_record *record);
void header_add_gap(struct header *header, int pid, const char *reason);

/* Notes how long the process's log is, if it has one; see format/log.h. */
void header_add_seal(struct header *header, const char *run_folder, uint32_t process);

/* In nanoseconds. */
uint64_t header_read_clock(clockid_t id);

uint64_t header_read_ticks(const struct header *header);
struct clock_sample header_sample_clock(const struct header *header);

/* The kernel steers CLOCK_MONOTONIC, so only samples from around that time will do. */
static inline uint64_t header_ticks_between(struct clock_sample from, struct clock_sample to,
					    uint64_t monotonic)
{
	__int128 part = (__int128)(int64_t)(monotonic - from.monotonic) * (to.ticks - from.ticks);
	uint64_t span = to.monotonic - from.monotonic;

	return from.ticks + (uint64_t)(part / (span ? span : 1));
}

/* Writes a sample if `always`, or if the recording has become twice as long as at the last one. */
void header_update_clock(struct header *header, bool always);

/* Ticks in a nanosecond, as far as that is known yet. */
double header_rate(const struct header *header);

/* A duration in ticks, rounded down by more than the estimate can be wrong. */
uint64_t header_ticks_at_least(const struct header *header, uint64_t nanoseconds);
