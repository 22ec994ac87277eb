/* A program's steps before they are put in order. For program.c, delays.c and loops.c. */
#pragma once

#include "utils/whatif/program.h"

/* The order of the steps of one moment. A job starts at the moment at which the last one stops. */
enum rank {
	RANK_GIL,
	RANK_PICK,
	RANK_AWAIT,
	RANK_DELAY,
	RANK_LOCK,
	RANK_UNLOCK,
	RANK_MARK,
	RANK_STOP,
	RANK_START,
	RANK_JOB_AWAIT,
	RANK_JOB_LOCK,
};

struct point {
	uint64_t time;
	uint64_t from; /* of an await: the time of a mark, in the thread that is its operand */
	uint64_t delay;
	uint64_t wakes_from; /* these two as in struct waking, or 0 */
	uint64_t wakes_to;
	uint32_t operand;
	uint8_t operation;
	uint8_t rank;
};

typedef ARRAY(struct point) point_array;

/* One run of a callback of an event loop, with the loop's own work before it. */
struct job {
	uint64_t start;
	const struct sync *begin;
	const struct sync *end;
	const struct sync *loop; /* its SYNC_LOOP_BEGIN */
	const struct job *root;	 /* the job of an asyncio task that led straight to it, or NULL */
	size_t delayed; /* 1 + the index of the point whose timer or input led to it, or 0 */
	uint32_t lock;
	uint32_t timers;      /* that it set, and that never fell due */
	bool is_from_outside; /* what led to it was done while the loop was not running */
	bool is_last;	      /* of its asyncio task */
};

typedef ARRAY(struct job) job_array;

struct pick {
	struct moment at;
	uint32_t queue;
};

struct draft {
	const struct waits *waits;
	const struct syncs *syncs;
	const struct thread_awaits *awaits;
	struct program *program;
	point_array *points; /* by thread */
	job_array *jobs;     /* by thread, and then by time */
	ARRAY(struct pick) picks;
};

static inline struct point *draft_add(struct draft *draft, struct moment at, enum rank rank,
				      enum operation operation, uint32_t operand)
{
	struct point *point = array_add(&draft->points[at.thread]);

	*point = (struct point){
		.time = at.time, .operand = operand, .operation = operation, .rank = rank
	};
	return point;
}

static inline struct point *draft_delay(struct draft *draft, struct moment end, uint64_t length)
{
	struct point *point = draft_add(draft, end, RANK_DELAY, OP_DELAY, 0);

	point->delay = length;
	return point;
}

static inline void draft_await(struct draft *draft, struct moment from, struct moment to,
			       enum rank rank, enum operation operation, uint64_t delay)
{
	draft_add(draft, from, RANK_MARK, OP_MARK, 0);

	struct point *point = draft_add(draft, to, rank, operation, from.thread);

	point->from = from.time;
	point->delay = delay;
}

static inline uint64_t draft_cpu(const struct draft *draft, uint32_t thread, uint64_t from,
				 uint64_t to)
{
	const struct thread_waits *waits = &draft->waits->threads[thread];

	return waits_cpu_at(waits, to) - waits_cpu_at(waits, from);
}

/* Makes a strand of each job, which waits for what made it due. Call it first. */
void loops_add(struct draft *draft);

/* The job that has this moment, or NULL. */
struct job *loops_job_at(const struct draft *draft, struct moment moment);

/* Adds a thread's delays, and then where it takes and drops a GIL that others want. */
void delays_add(struct draft *draft, uint32_t thread);
