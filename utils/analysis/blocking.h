/* What is known, by name, of the functions that block, and of the loops that call them. */
#pragma once

#include "utils/trace/trace.h"

enum blocking_role {
	BLOCKING_NONE,

	/* These call others. */
	BLOCKING_START,	      /* calls the target of a thread or a process */
	BLOCKING_LOOP,	      /* waits for jobs, and runs them */
	BLOCKING_OPAQUE_LOOP, /* the same, but it waits in its self time, where no call shows */
	BLOCKING_JOB,	      /* runs one job, such as a test or a pool's task */

	/* These block. */
	BLOCKING_LISTEN, /* until a client, a signal or the user comes */
	BLOCKING_POLL,	 /* until one of some files is ready */
	BLOCKING_MEET,	 /* until another thread or process has something, or ends */
	BLOCKING_LOCK,
	BLOCKING_SLEEP,
	BLOCKING_READ,
	BLOCKING_AWAIT, /* the time for which a coroutine is suspended */

	/* These make a round trip out of the process. */
	BLOCKING_QUERY,
	BLOCKING_REQUEST,
	BLOCKING_COMMAND,
};

static inline bool blocking_is_loop(enum blocking_role role)
{
	return role == BLOCKING_LOOP || role == BLOCKING_OPAQUE_LOOP;
}

/* True of a round trip too. */
static inline bool blocking_blocks(enum blocking_role role)
{
	return role >= BLOCKING_LISTEN;
}

static inline bool blocking_is_trip(enum blocking_role role)
{
	return role >= BLOCKING_QUERY;
}

/* The enum blocking_role of each function, malloc'd. The project's own functions have none. */
uint8_t *blocking_find_roles(const struct trace *trace);
