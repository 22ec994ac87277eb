/* Waits among the calls of a walk, and what every view says of them. */
#pragma once

#include "utils/trace/walk.h"
#include "utils/waits/waits.h"

/* Call it before the first batch. It does nothing if `waits` is NULL. */
void shown_waits_keep(struct walk *walk, const struct waits *waits);

struct shown_wait {
	const struct wait *wait;
	const struct wait_reason_row *reason;
	const struct thread *waker; /* or NULL */
	bool was_held;		    /* the waker had what it waited for */
};

/* From the `wait` of one of that walk's events. */
struct shown_wait shown_wait(const struct waits *waits, const struct thread *thread,
			     uint32_t index);

/* A name for a slice, such as "waiting for the GIL". Malloc'd. */
char *shown_wait_title(enum wait_reason reason);
