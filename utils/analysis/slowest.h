/* The slowest calls of some functions, and a sample of the others. Times are in nanoseconds. */
#pragma once

#include "utils/trace/call_id.h"
#include "utils/trace/walk.h"

struct slow_call {
	struct call_id id;
	uint64_t elapsed;
	uint64_t tracer;
	uint64_t ordinal; /* among the calls of its function that count, in the walk's order */
	uint32_t flags;	  /* of its exit */
	struct values values;
};

struct sampled_call {
	uint64_t elapsed;
	uint64_t ordinal;
};

struct slowest {
	ARRAY(struct slow_call) calls; /* slowest first */
	uint64_t count;		       /* of all that matched */
	uint64_t dropped; /* those of them that --keep-slow has left only a stand-in for */
	uint64_t total;
	uint64_t tracer;

	/* The rest is of the slowest call's function. */
	uint64_t peers;		/* its calls */
	uint64_t dropped_peers; /* if there are any, no call that is left is typical */
	uint64_t median;
	ARRAY(struct sampled_call)
	typical; /* some of the middle half, in order, but not the slowest */
};

/* Whether the event is the entry of a call that counts: a recursion counts once. */
static inline bool slowest_counts(const struct walk_event *entry, uint32_t open_calls)
{
	return !(entry->flags & WALK_NOT_A_CALL) && !open_calls;
}

/* `is_wanted` is by function. */
void slowest_collect(struct slowest *slowest, struct trace *trace, const struct filter *filter,
		     const bool *is_wanted, size_t top);
void slowest_free(struct slowest *slowest);
