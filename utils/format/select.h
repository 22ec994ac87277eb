/*
 * Which frames the name and depth filters show. The runtime and the walk both decide with this,
 * so a filter means the same when recording as when reading.
 */
#pragma once

#include <stdint.h>

/* What is decided once per function. */
enum select_mark {
	SELECT_ONLY = 1,   /* matches -F */
	SELECT_NOT = 2,	   /* matches -N */
	SELECT_HIDE = 4,   /* left out, but not its callees */
	SELECT_IMPORT = 8, /* a run of such frames counts as one */
	SELECT_JOINS = 16, /* called from such a run, it is part of it */

	/* Only the runtime has these. */
	SELECT_ARGUMENTS = 32,	/* matches -A */
	SELECT_RESULT = 64,	/* -R */
	SELECT_BACKTRACE = 128, /* --backtrace */
	SELECT_LINES = 256,	/* --lines */
	SELECT_START = 512,	/* --start-on */
	SELECT_STOP = 1024,	/* --stop-on */
};

struct select_rule {
	uint32_t has_only;  /* there is a -F pattern */
	uint32_t max_depth; /* 0 for no limit */
};

/* A frame's state: these flags, and above them the number of levels shown so far. */
enum {
	SELECT_HIDDEN = 1,  /* this frame is not shown */
	SELECT_MUTED = 2,   /* nor is anything below it */
	SELECT_INSIDE = 4,  /* it is at or below a -F match */
	SELECT_MERGED = 8,  /* it continues a run of import frames */
	SELECT_IN_RUN = 16, /* it is part of a run of import frames that is shown */
	SELECT_LEVEL = 32,
};

/* The state of a new frame, from its caller's. An outermost frame's caller has state 0. */
static inline uint32_t select_enter(const struct select_rule *rule, uint32_t caller, unsigned marks)
{
	uint32_t state = caller & ~(uint32_t)(SELECT_HIDDEN | SELECT_MERGED | SELECT_IN_RUN);

	if ((caller & SELECT_MUTED) || (marks & SELECT_NOT))
		return state | SELECT_HIDDEN | SELECT_MUTED;
	if (marks & SELECT_ONLY)
		state |= SELECT_INSIDE;
	if ((marks & SELECT_HIDE) || (rule->has_only && !(state & SELECT_INSIDE)))
		return state | SELECT_HIDDEN;
	if ((marks & (SELECT_IMPORT | SELECT_JOINS)) && (caller & SELECT_IN_RUN))
		return state | SELECT_IN_RUN | SELECT_MERGED;
	if (marks & SELECT_IMPORT)
		state |= SELECT_IN_RUN;
	if (rule->max_depth && state / SELECT_LEVEL >= rule->max_depth)
		return state | SELECT_HIDDEN | SELECT_MUTED;
	return state + SELECT_LEVEL;
}
