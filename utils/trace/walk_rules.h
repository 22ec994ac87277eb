/* What a filter comes to for one trace, and what else a walk is to give. Cursors share these. */
#pragma once

#include "utils/trace/call_id.h"
#include "utils/trace/during.h"
#include "utils/trace/walk.h"

#define PLAIN_COSTS 8u

/* All that runs.h needs of an id. Zeroed if the function is unknown, or a filter looks at it. */
struct plain_id {
	uint32_t function_and_cost; /* the function's index times PLAIN_COSTS, plus its cost */
	uint32_t site;
};

struct walk_rules {
	const struct trace *trace;
	const struct filter *filter;
	struct during during;
	struct select_rule select;
	uint8_t *marks;		    /* these two are by function */
	uint8_t *costs;		    /* cost_of_function() */
	struct plain_id *plain_ids; /* by id, for one recording after another */
	bool *targets;	       /* by function: whether it matches -C. NULL without that filter */
	bool *leading_strands; /* with that and `awaits`: whether a target lies in each strand */
	struct call_id call;   /* its function is FUNCTION_UNKNOWN unless the filter asks for one */
	bool awaits;
	bool is_net;
	bool own_code;
	bool has_harness;
	uint64_t threshold;
	uint64_t from;
	uint64_t to;

	/* The walk_keep_ functions set these. */
	bool keeps_marks;
	bool keeps_strands;
	bool keeps_values;
	bool keeps_lines;
	bool keeps_heap;
	bool keeps_tracer;
	uint64_t shortest_stretch;
	bool keeps_payments;
	heap_kept_array *kept;	 /* or NULL */
	walk_wait_source *waits; /* or NULL */
	const void *waits_context;
};

/* Adds to `gaps` any damage that it meets in the search for a --during region. */
void walk_rules_init(struct walk_rules *rules, const struct trace *trace,
		     const struct filter *filter, struct gaps *gaps);
void walk_rules_free(struct walk_rules *rules);

bool walk_rules_want_thread(const struct walk_rules *rules, const struct thread *thread);

/* The thread's chunks before this one need not be read. */
size_t walk_rules_first_chunk(const struct walk_rules *rules, const struct thread *thread);

/* How many events the wanted threads have. */
uint64_t walk_rules_count_events(const struct walk_rules *rules);

/*
 * Whether the thread can be read only from its start. Chunks do not repeat lanes or strands, nor
 * which of their open frames have led to a target.
 */
bool walk_rules_need_start(const struct walk_rules *rules, const struct thread *thread);
