/*
 * Sorts a thread's events into strands, and joins the runs of each suspended call into one call.
 * No other reader matches a resume with its suspension. While recording, utils/record/watcher.h
 * does, for the triggers.
 *
 * A suspension is an await if it is a coroutine's, or if it goes all the way out of its task.
 * Otherwise a generator has yielded, and its call ends there, as it does in any walk.
 *
 * A greenlet that a coroutine makes and switches to, as SQLAlchemy's are, stays in the coroutine's
 * strand. What the coroutine does for it between two switches then lies inside the greenlet's
 * calls.
 */
#pragma once

#include "utils/format/event.h"
#include "utils/trace/strand.h"
#include "utils/trace/stream.h"
#include "utils/trace/walk_rules.h"

struct drafts;

/* What the filters on names and depth make of a call. */
enum sight {
	SIGHT_SHOWN,
	SIGHT_OUTSIDE, /* it would be shown if it ran inside a match of -F */
	SIGHT_HIDDEN,
};

struct stitch_entry {
	enum event_kind kind;
	uint32_t shown_as; /* the function that a walk gives for it */
	uint32_t site;
	enum sight sight;
	uint64_t ticks;
};

/* Who is told what. Any of the functions may be NULL. Times are in ticks. */
struct stitch_follower {
	struct drafts *drafts;		/* is given every word, if it is set */
	const struct walk_rules *rules; /* if set, calls have a `state` */
	void *context;
	size_t first_chunk; /* those before it are not read */

	/*
	 * The strand has a new innermost call; that call is about to end. Without drafts, its
	 * `anchor` is the follower's. The first needs `rules`.
	 */
	void (*began)(void *context, struct strand *strand, const struct stitch_entry *entry);
	void (*finished)(void *context, const struct strand *strand, enum event_kind exit,
			 uint64_t now);

	/* The strand is about to run inside this call of another, or NULL. */
	void (*lent)(void *context, const struct strand *strand, const struct strand_call *outer);

	/* The strand's innermost call, if it has any, hands on the work that has this ticket. */
	void (*gave)(void *context, const struct strand *strand, uint32_t ticket, uint64_t now);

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
