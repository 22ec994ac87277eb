/* The recorder's side of --clock sampled: a thread that publishes the clock on demand. */
#pragma once

#include <pthread.h>

#include "utils/format/control.h"
#include "utils/record/header.h"

#define SAMPLER_PERIOD 250000 /* nanoseconds, on average */

struct sampler {
	struct control *control; /* NULL without the option */
	struct header *header;
	pthread_t thread;
	bool is_running;
	atomic_bool is_to_stop;
	_Atomic uint64_t ticks; /* for how long it has published samples */
	_Atomic uint64_t misses;
	_Atomic uint64_t longest_miss; /* in ticks */
	uint64_t logged_ticks;
	uint64_t logged_misses;
};

/* If no thread can be started, there are no samples, and the program reads the real clock. */
void sampler_start(struct sampler *sampler);
void sampler_stop(struct sampler *sampler);

/* Stores the figures in the header: if `always`, or once they have doubled. */
void sampler_log(struct sampler *sampler, bool always);
