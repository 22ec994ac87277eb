/*
 * When each thread was not running, why, and who woke it. Times are a walk's, so a view merges a
 * thread's waits with its calls. They ignore filters. Memory follows the number of syncs.
 *
 *   syncs.c     reads the syncs
 *   family.c, gils.c, locks.c, queues.c, conditions.c, channels.c, polling.c
 *               find the sync that let each go on
 *   spans.c     makes waits of those, of the scheduler's switches and of CPU times
 */
#pragma once

#include "utils/trace/trace.h"

/* All of a thread's time is in exactly one of these. */
enum wait_state {
	STATE_RUNNING,
	STATE_GIL,
	STATE_LOCK, /* or a condition, a semaphore or a queue */
	STATE_IO,
	STATE_CHILD, /* a process, or a thread that is joined */
	STATE_SLEEP,
	STATE_PREEMPTED,
	STATE_OTHER, /* blocked where the runtime cannot see, or waiting for xtrace itself */
	WAIT_STATES
};

enum wait_reason {
	REASON_GIL,
	REASON_LOCK,
	REASON_CONDITION,
	REASON_SEMAPHORE,
	REASON_QUEUE,
	REASON_THREAD,
	REASON_PROCESS,
	REASON_PIPE,
	REASON_SOCKET,
	REASON_DEVICE,
	REASON_FILE,
	REASON_POLL,
	REASON_SLEEP,
	REASON_PREEMPTED,
	REASON_UNKNOWN,
	REASON_TRACER,
	WAIT_REASONS
};

struct wait_reason_row {
	enum wait_state state;
	const char *key;    /* for JSON, such as "gil" */
	const char *phrase; /* what follows "waited for", such as "the GIL"; NULL if nothing does */
};

extern const struct wait_reason_row wait_reasons[WAIT_REASONS];
extern const char *const wait_state_keys[WAIT_STATES];

#define WAITS_NO_THREAD UINT32_MAX

/* Only a damaged trace has later times, whose sums would overflow. */
#define WAITS_END_OF_TIME ((uint64_t)1 << 58)

/* A stretch in which a thread was off the CPU for `off` nanoseconds, which is more than 0. */
struct wait {
	uint64_t start;
	uint64_t end;
	uint64_t off;
	uint64_t woken;	     /* when the waker did what let it go on; never after `end` */
	uint64_t off_before; /* the sum over the thread's earlier waits */
	uint32_t waker;	     /* an index in trace->threads, or WAITS_NO_THREAD */
	uint32_t resource;   /* of a GIL or a lock that others held: 1 + an index in `resources` */
	uint32_t sync;	     /* see syncs.h */
	uint8_t reason;	     /* enum wait_reason */
	bool timed_out;
	/* From CPU times alone: `off` is right, but lies somewhere between `start` and `end`. */
	bool is_spread;
};

struct hold {
	uint64_t start;
	uint64_t end;
	uint32_t thread;
};

typedef ARRAY(struct hold) hold_array;

/* A GIL, a lock or a semaphore. */
struct resource {
	bool is_gil;
	bool is_mutex;	   /* of C, which has been waited for */
	bool is_queue;	   /* it guards one */
	bool is_waited_on; /* it guards a condition that a thread has waited for */
	uint32_t capacity;
	hold_array holds; /* by start; they overlap only if it admits several */
};

struct thread_waits {
	uint64_t start; /* of its life, as far as the trace has it */
	uint64_t end;
	uint32_t parent;   /* the thread that started it or that it replaced, or WAITS_NO_THREAD */
	uint64_t started;  /* when that did so */
	bool has_switches; /* else its preemptions are spread */
	ARRAY(struct wait) list; /* by start; they do not overlap */
};

struct waits {
	struct trace *trace;
	struct thread_waits *threads; /* one for each of trace->threads */
	ARRAY(struct resource) resources;
	uint32_t last_thread; /* whose end is the run's; WAITS_NO_THREAD if there are no threads */
	struct syncs *syncs;  /* for utils/whatif */
};

/* NULL if the trace was recorded without --waits. */
struct waits *waits_load(struct trace *trace);
void waits_free(struct waits *waits);

/* Adds the stretches that set the run's length, in order. Each ends where the next one begins. */
void waits_critical_path(const struct waits *waits, hold_array *path);

/* As wait_cursor_cpu(), for any time. */
uint64_t waits_cpu_at(const struct thread_waits *thread, uint64_t time);

static inline const struct thread_waits *waits_of(const struct waits *waits,
						  const struct thread *thread)
{
	return &waits->threads[thread - waits->trace->threads.items];
}

/* How much of a wait's `off` lies before a time. */
static inline uint64_t wait_off_until(const struct wait *wait, uint64_t time)
{
	if (time >= wait->end)
		return wait->off;
	return time <= wait->start ? 0
				   : (uint64_t)((unsigned __int128)wait->off *
						(time - wait->start) / (wait->end - wait->start));
}

/* Goes along one thread's waits. It starts zeroed but for `thread`, and times must not go back. */
struct wait_cursor {
	const struct thread_waits *thread;
	size_t next; /* the first wait that has not ended */
};

/* A clock that stands still while the thread is off the CPU. Only its differences mean anything. */
static inline uint64_t wait_cursor_cpu(struct wait_cursor *cursor, uint64_t time)
{
	const struct wait *list = cursor->thread->list.items;
	size_t count = cursor->thread->list.count;

	if (!list)
		return time;
	while (cursor->next + 1 < count && list[cursor->next].end <= time)
		cursor->next++;
	return time - list[cursor->next].off_before - wait_off_until(&list[cursor->next], time);
}

/* Goes along one thread's stretches of the tracer's own work. The last two members start at 0. */
struct stall_cursor {
	const struct waits *waits;
	const struct thread *thread;
	size_t passed;	  /* how many stretches have ended */
	uint64_t stalled; /* in those */
};

/* For how long the thread was off the CPU in those stretches by a time, which must not go back. */
uint64_t stall_cursor_read(struct stall_cursor *cursor, uint64_t time);
