/* Calls and times, added up by function or by group. */
#pragma once

#include "utils/analysis/counts.h"
#include "utils/analysis/histogram.h"
#include "utils/trace/suspensions.h"
#include "utils/waits/waits.h"

enum stats_group {
	STATS_BY_FUNCTION,
	STATS_BY_MODULE,
	STATS_BY_PACKAGE,
	STATS_BY_KIND,
	STATS_BY_THREAD,
	STATS_BY_PROCESS,
	STATS_BY_RANK,
	STATS_BY_HOST,
	STATS_BY_LANE,	   /* and by thread, for what is in none */
	STATS_BY_LINE,	   /* that made the call; the trace must have sites */
	STATS_BY_IMPORT,   /* see imports.h */
	STATS_BY_ARGUMENT, /* see arguments.h */
};

static inline bool stats_are_by_place(enum stats_group group)
{
	return group == STATS_BY_RANK || group == STATS_BY_HOST;
}

/* Whether a frame's row depends on where it ran, and not on its function. */
static inline bool stats_are_by_thread(enum stats_group group)
{
	return group >= STATS_BY_THREAD && group <= STATS_BY_LANE;
}

/* The other groupings are of calls, which sampled frames lack. */
static inline bool stats_take_samples(enum stats_group group)
{
	return group <= STATS_BY_HOST;
}

enum stats_key {
	STATS_TOTAL,
	STATS_SELF,
	STATS_CALLS,
	STATS_AVERAGE,
	STATS_MAX,
	STATS_NAME,
	STATS_ELAPSED,
	STATS_CPU, /* these two need `has_cpu` */
	STATS_SELF_CPU,
	STATS_ALLOCATED, /* the rest need `has_bytes` */
	STATS_SELF_ALLOCATED,
	STATS_RETAINED,
	STATS_AT_PEAK,
};

static inline bool stats_key_is_cpu(enum stats_key key)
{
	return key == STATS_CPU || key == STATS_SELF_CPU;
}

static inline bool stats_key_is_size(enum stats_key key)
{
	return key >= STATS_ALLOCATED;
}

/* In the order of the enums, and ending with NULL. */
extern const char *const stats_group_names[];
extern const char *const stats_key_names[];

/* Times are in nanoseconds. */
struct stats_row {
	const char *name;
	const struct function *function; /* by function */
	const struct thread *thread;	 /* by thread and the like: one of its threads */
	const struct lane *lane;
	const struct call_site *site; /* by line: one of its sites, or NULL for a row of the rest */
	bool is_cut;		      /* by argument: the value lacks its end */
	const char *importer; /* by import: the module whose import first made this one, or NULL */
	uint64_t failures;    /* and how many of its calls raised */
	WITH_COUNTS;
	uint64_t cpu; /* the parts of `total` and `self` that were spent on a CPU */
	uint64_t self_cpu;
	struct heap_counts bytes;
	bool is_sampled; /* it has only sampled frames, and so no calls */

	/* What the figures below are worked out from. */
	uint64_t open; /* frames */
	bool is_seen;
	uint64_t sampled_cpu; /* what stack samples add to `cpu`, which may then exceed `total` */
	uint64_t sampled_self_cpu;
	uint32_t place; /* its index before any row was dropped or moved */
	uint64_t first; /* of a lane: the times of its first and last events */
	uint64_t last;
	struct histogram durations; /* of the calls and resumes, each on its own */

	uint64_t suspended; /* of a lane: from its first event to its last, less the time it ran */
	uint64_t min;
	uint64_t median;
	uint64_t p99;
	uint64_t max;
	uint64_t average;

	/* These two are `total` and `max`, until elapsed.h adds the time suspended. */
	uint64_t elapsed;
	uint64_t max_elapsed;
};

struct stats {
	enum stats_group group;
	enum stats_key key;   /* after stats_sort() */
	const char *argument; /* by argument: its name */
	uint64_t total;	      /* of the outermost frames, and so of every row's self time */
	uint64_t tracer;      /* what net times take off that */
	uint64_t wall;	      /* as recorded */
	uint64_t first;	      /* the times of the first and last events */
	uint64_t last;
	bool has_cpu;
	bool has_bytes;
	bool shows_peak; /* the caller may set it, for a column in text */
	bool has_elapsed;
	bool has_awaits; /* totals include the time for which calls were suspended */
	bool is_net;
	ARRAY(struct stats_row) rows;
	struct intern names;
	uint32_t *places; /* by function: its row's `place`; NULL unless rows go by functions */
	struct suspensions suspensions; /* from elapsed.h */
	const struct balance *balance;	/* the caller may add it, for the columns of ranks */
};

/*
 * Gives statistics of the whole trace, with CPU times if there are `waits` or samples. Rows
 * point into the trace, which must outlive them.
 */
void stats_collect(struct stats *stats, struct trace *trace, const struct filter *filter,
		   enum stats_group group, const struct waits *waits);

/* The same, and with bytes if the trace's heap is loaded. That takes another walk. */
void stats_collect_with_bytes(struct stats *stats, struct trace *trace, const struct filter *filter,
			      enum stats_group group, const struct waits *waits);

/* For a collector in another file: finds or adds a row, and works out the figures at the end. */
uint32_t stats_row_named(struct stats *stats, const char *name, size_t length);
void stats_finish(struct stats *stats);

/* Largest first, or in the order of the alphabet. */
void stats_sort(struct stats *stats, enum stats_key key);

/* Leaves out the rows that had no block of their own at the peak. */
void stats_keep_at_peak(struct stats *stats);
void stats_free(struct stats *stats);
