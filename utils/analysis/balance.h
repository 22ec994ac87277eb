/*
 * How evenly a job's time is spread over its ranks.
 *
 * The other ranks wait for a slow one, so all take about as long. Ranks are therefore compared by
 * their work: the time that is not spent waiting for other ranks, nor in imports. Imports are left
 * out because mpi4py waits for the whole job as it loads. Times are in nanoseconds.
 */
#pragma once

#include "utils/base/map.h"
#include "utils/trace/filter.h"

struct balance_rank {
	uint32_t rank;
	const struct thread *thread; /* one of its own */
	uint64_t waiting;
	uint64_t work;
	uint64_t *totals; /* by function, over all of the rank's threads and processes */
};

/* A function's total time in each rank. A rank that never ran the function counts with 0. */
struct balance_spread {
	uint64_t least;
	uint64_t mean;
	uint64_t most;
	const struct balance_rank *slowest; /* NULL if no rank has any time in it */
	uint32_t ranks;			    /* how many have some */
};

struct balance {
	const struct trace *trace;
	MAP(struct balance_rank) ranks; /* those that have frames, by their number */
	struct balance_spread *spreads; /* by function; NULL with fewer than two ranks */
	bool has_exchanges; /* the ranks talk through MPI, or another library that is known */
	uint8_t *roles;
};

struct straggler {
	const struct balance_rank *rank;
	uint64_t usual;		    /* the median of the other ranks' work */
	uint64_t waiting;	    /* and that of their waiting */
	uint32_t function;	    /* where most of the extra time is, or FUNCTION_UNKNOWN */
	uint64_t usual_in_function; /* the mean of the other ranks */
};

/* Reads the trace, unless it has no ranks. The trace must outlive the result. */
void balance_collect(struct balance *balance, struct trace *trace, const struct filter *filter);

/* NULL if the rank has no frames. */
const struct balance_rank *balance_find(const struct balance *balance, uint32_t rank);

/* False if no rank works clearly longer than the others. */
bool balance_find_straggler(const struct balance *balance, struct straggler *straggler);

void balance_free(struct balance *balance);
