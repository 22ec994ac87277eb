/*
 * Which calls --keep-slow drops.
 *
 * A **subject** is a call that a pattern matches, or work that is handed on from one: a task, a
 * greenlet or a job. Its parent is the subject that it lies in, or that handed it on.
 *
 * - A call that outlasts its limit is slow. It stays, with all subjects that begin in it.
 * - A subject stays if it holds a slow call, or one whose start or end is not in the trace.
 * - Any other call is dropped, and so is the work that it hands on, if that ends before it does.
 *
 * So no verdict waits for longer than a limit. Times are in ticks.
 */
#pragma once

#include "utils/record/triggers.h"

#define SUBJECT_OPEN UINT64_MAX

enum verdict {
	VERDICT_PENDING,
	VERDICT_KEEP,
	VERDICT_DROP
};

struct subject {
	uint64_t start;
	uint64_t end;	/* or SUBJECT_OPEN */
	uint64_t limit; /* of a call */
	uint32_t function;
	bool is_call;
	bool may_have_ended; /* it has been suspended, and the next word will say whether for good
			      */
	bool splits_runs;    /* it has some runs of a coroutine that is no work of its own */

	/* For verdicts.c alone. */
	uint8_t verdict;
	bool is_slow;
	bool must_stay;
	bool seeks_giver;
	uint32_t references;
	struct subject *parent; /* after the verdict: the slow call that it began in, or NULL */
	uint64_t dropped_until; /* after the verdict: the end of the dropped calls that it is of */
};

/* The caller has the one reference. `parent` may be NULL. */
struct subject *subject_new(struct subject *parent, uint32_t function, uint64_t start);

/* These two take NULL too. */
struct subject *subject_hold(struct subject *subject);
void subject_release(struct subject *subject);

void subject_end(struct subject *subject, uint64_t ticks);

/* The trace lacks its start or its end. */
void subject_spare(struct subject *subject);

enum verdict verdicts_find(struct triggers *triggers, struct subject *subject);

/* Takes for slow the subject on which this one's verdict waits. */
void verdicts_force(struct triggers *triggers, struct subject *subject);

/* `giver`, which may be NULL, hands on the work that has this ticket in this process. */
void verdicts_give(struct triggers *triggers, uint32_t process, uint32_t ticket,
		   struct subject *giver);

/* A reference to the subject that has handed on this work, or NULL. */
struct subject *verdicts_take(struct triggers *triggers, uint32_t process, uint32_t ticket);

/* For work whose giver is not known, and may be in a thread that has yet to be watched so far. */
void verdicts_seek_giver(struct triggers *triggers, uint32_t process, uint32_t ticket,
			 struct subject *work);

void verdicts_forget_tickets(struct triggers *triggers);
