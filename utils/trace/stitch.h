/*
 * Sorts a thread's events into strands, and joins the runs of each suspended call into one call.
 * This is the one place that matches a resume with its suspension. For this folder alone.
 *
 * A suspension is an await if it is a coroutine's, or if it goes all the way out of its task.
 * Otherwise a generator has yielded, and its call ends there, as it does in any walk.
 *
 * A greenlet that a coroutine makes and switches to, as SQLAlchemy's are, stays in the coroutine's
 * strand. What the coroutine does for it between two switches then lies inside the greenlet's
 * calls.
 */
#pragma once

#include "utils/trace/strand.h"
#include "utils/trace/stream.h"
#include "utils/trace/walk_rules.h"

struct drafts;

/* Who is told what. Any of the functions may be NULL. Times are in ticks. */
struct stitch_follower {
	struct drafts *drafts;		/* is given every word, if it is set */
	const struct walk_rules *rules; /* if set, calls have a `state` */
	void *context;

	/* The call goes on, or has been given up, after a pause since `call->paused_at`. */
	void (*after_pause)(void *context, struct strand_call *call, uint64_t now);

	/* The strand's innermost call, which has paused, has ended. */
	void (*ended)(void *context, const struct strand *strand, uint64_t now);

	/* The thread has ended while this strand was awaiting. Its calls end after this. */
	void (*left_waiting)(void *context, const struct strand *strand, uint64_t now);
};

/* `roles` are from roles_find(). */
void stitch_thread(struct stream_pool *pool, const struct thread *thread, const uint16_t *roles,
		   const struct stitch_follower *follower);
