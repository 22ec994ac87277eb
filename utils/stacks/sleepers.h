/*
 * Finds the **sleepers** for the recorder: the Python threads that have no event after xtrace ctl
 * start or --start-on, as a rule because they are blocked. A thread opens its frames only at its
 * next event, so the recorder reads them from outside, and puts them in the header.
 * utils/trace/sleepers.h says how they are read. No thread need be stopped: without an event, its
 * frames cannot have changed.
 */
#pragma once

#include "utils/base/map.h"
#include "utils/record/header.h"

struct sleeper_thread {
	uint32_t process; /* the number of its log */
	int32_t inner_tid;
	pid_t tid;
};

/* Starts zeroed. */
struct sleeper_finder {
	ARRAY(struct sleeper_thread) threads; /* those that are noted, and not yet ended */
	MAP(uint32_t) ids;		      /* by module, qualified name, file and line */
	uint64_t noted;			      /* how many, in all */

	/* By CLOCK_MONOTONIC. */
	uint64_t checked_at;
	uint64_t next_look; /* the earliest for --start-on */
};

/* For `on_pass` of struct record_options. The context is a finder, whose memory the last frees. */
void sleepers_on_pass(void *finder, const struct record_pass *pass);
