/*
 * What record --waits adds to a thread's events: why it stopped, and what it did that may let
 * another go on.
 *
 * A sync is up to two EVENT_SYNC_DATA words of 56 bits, and then an EVENT_SYNC, which has the time
 * and says how many of the words before are its own. So a signal handler's syncs may come between.
 * Its operand is | detail: 20 | words: 2 | enum sync_type: 6 |.
 */
#pragma once

#include "utils/format/event.h"

/* Each comment gives the detail in brackets, and then the words. */
enum sync_type {
	SYNC_CPU = 1,	 /* [voluntary switches] the thread's CPU time in nanoseconds */
	SYNC_TRACER = 2, /* the ticks that the runtime has just spent on itself */

	SYNC_BEGIN =
		3, /* the number of the sync that started it, or 0 after an exec; its pthread_t */
	SYNC_END = 4,		/* [1 if the process ends too] */
	SYNC_START_THREAD = 5,	/* a number */
	SYNC_START_PROCESS = 6, /* a number, before a fork; none before a spawn */

	/* These stand around a call that may block, and are written whether or not it does. */
	SYNC_BLOCK = 7, /* [enum sync_cause] one or two objects */
	SYNC_WAKE = 8,	/* [enum sync_outcome] a result */

	SYNC_GIL_TAKE = 9, /* [which of the process's] this also ends a wait for it */
	SYNC_GIL_DROP =
		10, /* [the same] if another has asked for it, the ticks after which it did */

	SYNC_ACQUIRE = 11, /* [SYNC_REENTRANT, or how many more a semaphore admits] the lock */
	SYNC_RELEASE = 12, /* [SYNC_REENTRANT if every level is released] the lock */
	SYNC_SIGNAL = 13,  /* a condition, barrier or read-write lock of C */
	SYNC_NOTIFY = 14,  /* Python's Condition.notify(), under the lock that was acquired last */
	SYNC_PUT = 15,	   /* a queue, or 0 for the one under the lock that was acquired last */
	SYNC_GET = 16,	   /* the same */
	SYNC_CLOSE = 17,   /* the channel that it wrote to */
	SYNC_PAIR = 18,	   /* the two channels of a socket pair */
	SYNC_YIELD = 19,   /* sched_yield(); not each one of a quick series */

	/* An asyncio loop. A job is one run of a callback, which a handle stands for. */
	SYNC_LOOP_BEGIN = 20,
	SYNC_LOOP_END = 21,
	SYNC_SCHEDULE = 22,  /* a new handle */
	SYNC_TIMER = 23,     /* the handle that is scheduled next; nanoseconds until it is due */
	SYNC_READY = 24,     /* a handle that I/O has made due */
	SYNC_JOB_BEGIN = 25, /* a handle */
	SYNC_JOB_END = 26,

	SYNC_KILL = 27,	  /* a pid that is sent a signal */
	SYNC_GATHER = 28, /* a barrier of Python's, at which the others have written SYNC_SIGNAL */
	SYNC_EXPECT = 29, /* it needs a notification under the lock that it acquires next */
	SYNC_TYPES,	  /* how many are about waits */

	/* With record --memory; see heap.h. */
	SYNC_ALLOCATE = 48,
	SYNC_FREE = 49,
};

/* Each comment gives the object, and then the result. */
enum sync_cause {
	CAUSE_NONE,
	CAUSE_GIL,	 /* which */
	CAUSE_LOCK,	 /* the lock or semaphore, and 1 if it is a mutex */
	CAUSE_CONDITION, /* what SYNC_SIGNAL names */
	CAUSE_QUEUE,	 /* the queue */
	CAUSE_JOIN,	 /* a pthread_t */
	CAUSE_CHILD,	 /* none; the pid of one that has ended, if that is known */
	CAUSE_READ,	 /* a channel, and if it is a socket's the other direction; bytes */
	CAUSE_WRITE,	 /* a channel; bytes */
	CAUSE_POLL,	 /* none; the first channel that is ready */
	CAUSE_FILE,
	CAUSE_SLEEP,
	CAUSE_SHARED_LOCK, /* a read-write lock */
	CAUSE_SPAWN,	   /* until the child has begun its program; its pid, if that is known */
	CAUSE_BARRIER,
	CAUSE_SIGNAL,
	SYNC_CAUSES
};

enum sync_outcome {
	OUTCOME_DONE,
	OUTCOME_TIMED_OUT, /* or it would have had to block */
	OUTCOME_FAILED,
	OUTCOME_WRITABLE, /* of a poll whose result is a channel with room */
};

#define SYNC_TYPE_BITS 6
#define SYNC_DETAIL_SHIFT 8
#define SYNC_DETAIL_MASK 0xfffffu
#define SYNC_REENTRANT 0x80000u
#define SYNC_WORD_MASK (((uint64_t)1 << 56) - 1)

/* In a lock or a queue: it is the same in every process. Others are addresses in one. */
#define SYNC_SHARED ((uint64_t)1 << 55)

/* A channel is one direction of a pipe or a socket: a hash, with its kind in the lowest bits. */
enum channel_kind {
	CHANNEL_DEVICE,
	CHANNEL_PIPE,
	CHANNEL_SOCKET,
	CHANNEL_PEER, /* what is written to the other one of the pair that has this hash */
	CHANNEL_KINDS = 3
};

static inline enum sync_type sync_type_of(uint64_t event)
{
	return (enum sync_type)(event_operand(event) % (1u << SYNC_TYPE_BITS));
}

static inline unsigned sync_words_of(uint64_t event)
{
	return event_operand(event) >> SYNC_TYPE_BITS & 3;
}

static inline uint32_t sync_detail_of(uint64_t event)
{
	return event_operand(event) >> SYNC_DETAIL_SHIFT;
}

static inline uint32_t sync_operand(enum sync_type type, unsigned words, uint32_t detail)
{
	return (detail & SYNC_DETAIL_MASK) << SYNC_DETAIL_SHIFT | words << SYNC_TYPE_BITS | type;
}
