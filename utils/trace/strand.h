/*
 * A strand is one line of work that can be suspended or handed on: an asyncio task, a coroutine
 * that something else drives, a greenlet, or a worker's job. The rest of a thread is a strand too.
 * These are the strands that stitch.h has open.
 */
#pragma once

#include "utils/base/array.h"
#include "utils/format/ring.h"

enum strand_kind {
	STRAND_THREAD,
	STRAND_TASK,
	STRAND_COROUTINE,
	STRAND_GREENLET,
	STRAND_JOB,
};

/* A call that has begun and not ended, whether or not it is running. Times are in ticks. */
struct strand_call {
	uint64_t start;
	uint64_t paused_at;
	uint64_t resumed_at;
	uint64_t serial; /* no other call in the thread has it */
	uint64_t paused; /* for the follower */
	uint32_t function;
	uint32_t state;	 /* see select.h; by its callers when it began */
	uint32_t anchor; /* for the follower */
	bool is_parked;	 /* it has suspended itself, and a resume of its function goes on with it */
	bool is_paused;	 /* parked, or in a greenlet that is not running */
	bool has_paused;
	bool is_whole; /* it began with a call, and not before the events do */
};

/* What is known of a strand's words so far; see drafts.h. */
struct strand_draft {
	ARRAY(uint64_t) words; /* those that are not stored yet */
	uint64_t stored;
	uint32_t number; /* its index among the logical strands, once it has one */
	uint32_t last_segment;
	uint32_t epoch;
	struct pace pace;
};

struct strand {
	uint64_t key;	 /* its kind, and below that a lane's number or a coroutine's identity */
	uint32_t ticket; /* of the hand-off that it was given by, or 0 */
	bool is_open;
	bool is_awaiting;
	bool has_awaited;
	uint64_t start;
	uint64_t since; /* when it began to await */
	ARRAY(struct strand_call) calls;
	struct strand_draft draft;
};

static inline uint64_t strand_key(enum strand_kind kind, uint32_t number)
{
	return (uint64_t)kind << 32 | number;
}

static inline enum strand_kind strand_kind(const struct strand *strand)
{
	return (enum strand_kind)(strand->key >> 32);
}

static inline bool strand_is_async(const struct strand *strand)
{
	return strand_kind(strand) == STRAND_TASK || strand_kind(strand) == STRAND_COROUTINE;
}
