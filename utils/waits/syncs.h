/* A trace's syncs, and what each one needed of other threads. For utils/waits and utils/whatif. */
#pragma once

#include "utils/base/map.h"
#include "utils/format/sync.h"
#include "utils/waits/waits.h"

#define NO_SYNC UINT32_MAX

/* A call that takes longer than this, in nanoseconds, is taken to have slept. */
#define SYNC_SLEPT 100000

enum sync_flag {
	/* Of a wake. */
	SYNC_IS_EXPLAINED = 1,	/* its length follows from what other threads did */
	SYNC_IS_UNFINISHED = 2, /* the thread ended in it */
	SYNC_WAS_HELD = 4,	/* its cause gave up what it had taken */

	/* Of an acquire. */
	SYNC_IS_SIGNAL = 8, /* the lock is used to wait for another, and guards nothing */
	SYNC_IS_CLOSED = 16,
	SYNC_LASTS_FOR_LIFE = 32, /* the lock that Thread.join() waits for, before 3.13 */
	SYNC_NOTIFIES = 64,
	SYNC_HAS_ITEM = 128, /* something is put in or taken from a queue under it */
	SYNC_WAITS = 256,    /* it ends in a wait for a condition */

	SYNC_ENDS_PROCESS = 512,
	SYNC_AWAITS_CHILD = 1024, /* a sleep between looks at whether a child has ended */
};

/*
 * A SYNC_BLOCK is folded into the SYNC_WAKE or GIL sync that ends it. Each thread has a SYNC_BEGIN
 * first and a SYNC_END last, and no two of its syncs overlap or touch.
 */
struct sync {
	uint64_t began; /* of one that cannot block, its `time` */
	uint64_t time;
	uint64_t object;
	uint64_t extra; /* the second word; of a SYNC_JOB_BEGIN, its asyncio task's number, or 0 */
	uint64_t result;
	uint32_t thread;
	uint32_t detail;
	uint32_t cause; /* what let it go on, or NO_SYNC */
	/*
	 * Of an acquire that its own thread releases, that release, and the reverse. Of a wait for
	 * a condition, the acquire that it interrupts. Else NO_SYNC.
	 */
	uint32_t partner;
	uint32_t resource; /* 1 + an index in waits->resources, or 0 */
	uint16_t flags;
	uint8_t type;
	uint8_t outcome : 3;
	uint8_t reason : 5; /* enum wait_reason */
};

typedef ARRAY(struct sync *) sync_array;

struct cpu_sample {
	uint64_t time;
	uint64_t used;
	uint32_t sleeps; /* a count that wraps */
};

struct stretch {
	uint64_t start;
	uint64_t end;
};

struct thread_syncs {
	struct sync *first; /* its SYNC_BEGIN and SYNC_END */
	struct sync *last;
	ARRAY(struct cpu_sample) samples;
	ARRAY(struct stretch) tracer; /* in which the runtime worked for itself */
};

struct moment {
	uint64_t time;
	uint32_t thread;
};

enum link_kind {
	LINK_WAKE,
	LINK_ITEM,  /* the same, and it is waited for before the locks that guard it are taken */
	LINK_PART,  /* the same as a wake, but it is needed only `delay` after `to` */
	LINK_DELAY, /* `delay` must pass after `from`, whoever is early */
};

/* A thread could not have passed `to` before another had passed `from`. */
struct link {
	struct moment from;
	struct moment to;
	uint64_t delay;
	enum link_kind kind;
};

/* A sync at which one of a queue's consumers goes for its next job. */
struct pickup {
	const struct sync *sync;
	uint32_t queue;
};

struct syncs {
	struct trace *trace;
	ARRAY(struct sync) list; /* by thread, and then by time */
	number_array order;	 /* the same by time */
	struct thread_syncs *threads;
	ARRAY(struct link) links;
	ARRAY(struct pickup) pickups; /* by queue, and then by time */
	uint32_t queue_count;
	sync_array exits; /* the ends of processes, by time */
};

struct syncs *syncs_read(struct trace *trace);
void syncs_free(struct syncs *syncs);

/* Each fills in causes, reasons and links for its own kinds. Call them in this order. */
void family_link(struct syncs *syncs, struct waits *waits);
void gils_link(struct syncs *syncs, struct waits *waits);
void locks_link(struct syncs *syncs, struct waits *waits);
void queues_link(struct syncs *syncs, const struct waits *waits);
void conditions_link(struct syncs *syncs, struct waits *waits);
void channels_link(struct syncs *syncs);
void polling_link(struct syncs *syncs);

/* Fills in the threads' lists of waits. */
void spans_find(const struct syncs *syncs, struct waits *waits);

#define syncs_for_each(item, syncs)                                                                \
	array_for_each(item##_index, &(syncs)->order)                                              \
		for (struct sync * (item) = &(syncs)->list.items[*item##_index]; (item);           \
		     (item) = NULL)

static inline uint32_t syncs_index(const struct syncs *syncs, const struct sync *sync)
{
	return (uint32_t)(sync - syncs->list.items);
}

/* NULL for NO_SYNC. */
static inline struct sync *syncs_at(const struct syncs *syncs, uint32_t index)
{
	return index == NO_SYNC ? NULL : &syncs->list.items[index];
}

/* The sync must have a resource. */
static inline struct resource *sync_resource(const struct waits *waits, const struct sync *sync)
{
	return &waits->resources.items[sync->resource - 1];
}

static inline bool sync_is_wake(const struct sync *sync, enum sync_cause cause)
{
	return sync->type == SYNC_WAKE && sync->detail == cause;
}

static inline bool sync_is_of_gil(const struct sync *sync)
{
	return sync->type == SYNC_GIL_TAKE || sync->type == SYNC_GIL_DROP;
}

/* When it could first have let another go on: a write does so before it returns. */
static inline struct moment sync_effect(const struct sync *sync)
{
	return (struct moment){ sync_is_wake(sync, CAUSE_WRITE) ? sync->began : sync->time,
				sync->thread };
}

/* The neighbours in its thread but for yields and the GIL. They stop at its first and last. */
struct sync *sync_before(const struct sync *sync);
struct sync *sync_after(const struct sync *sync);

/* Numbers the objects of syncs 0, 1, 2, …, telling those of different processes apart. */
uint32_t syncs_number(const struct syncs *syncs, struct intern *table, const struct sync *sync,
		      uint64_t object);

/* map_at(), for a map whose keys are such objects. */
#define syncs_slot(syncs, map, sync, object)                                                       \
	map_item(map, syncs_number(syncs, &(map)->keys, sync, object))

/* These two do nothing if `from` is NULL or comes later. */
void syncs_link(struct syncs *syncs, const struct sync *from, const struct sync *to,
		enum link_kind kind);
void syncs_explain(const struct syncs *syncs, struct sync *wake, const struct sync *cause);
