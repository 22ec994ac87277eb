/*
 * A ring file: a header page, RING_EVENTS slots, then the spill area.
 *
 * Events are numbered from 0. Those before `tail` are in chunks, those from there to `spilled` are
 * in the spill area, and the rest, up to the head, are in the slots. The thread writes everything
 * but `tail`; neither side ever locks, so either may be stopped or killed at any point.
 *
 * A ring is finished when its thread says so, or when the kernel marks one of its watches, which
 * it does at thread exit, exec and death alike. Without such a mark, a ring counts as in use.
 */
#pragma once

#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "utils/format/overhead.h"

#define RING_MAGIC 0x31676e6972727478u /* "xtrring1" */
#define RING_HEADER_SIZE 4096u
#define RING_EVENTS (1u << 18)
#define RING_SIZE (RING_HEADER_SIZE + RING_EVENTS * sizeof(uint64_t))

/* Ids cannot tell these apart, since they are used again and each PID namespace has its own. */
enum thread_origin {
	THREAD_ORIGIN_UNKNOWN,
	THREAD_ORIGIN_NEW,
	THREAD_ORIGIN_STRAGGLER, /* a thread that makes calls after its last destructor */
	THREAD_ORIGIN_VFORK,
};

/* A thread belongs to one process image: exec starts a new one. */
struct thread_identity {
	uint32_t number;
	uint32_t process; /* the number of the log that holds its names */
	int32_t pid;	  /* differs from that log's in a vfork child */
	int32_t tid;
	char name[16];	  /* as the kernel has it; not always terminated */
	uint32_t stopped; /* it ran on unrecorded, as its ring failed */
	uint32_t origin;  /* enum thread_origin */
};

/* Laid out like a robust mutex; see libmcount/os/watch.h. */
struct ring_watch {
	_Atomic uint32_t owner; /* a thread id, which the kernel replaces with FUTEX_OWNER_DIED */
	uint64_t unused[3];
	uint64_t next; /* an address in the traced process */
};

enum ring_watch_role {
	RING_WATCH_THREAD, /* the thread itself sets this one to 0 when it closes the ring */
	RING_WATCH_EXEC,   /* holds the process id, which any thread takes on when it calls exec */
	RING_WATCHES
};

struct ring_header {
	_Atomic uint64_t magic; /* stored last: the rest is valid once it is there */
	struct thread_identity thread;
	uint32_t is_watched; /* the kernel will mark the watches */

	/* Event `spill_base` is at file offset RING_SIZE. It moves only while tail >= spilled. */
	_Atomic uint64_t spill_base;
	_Atomic uint64_t spilled;

	/* The thread sets it to have its process's modules opened; the recorder clears it. */
	_Atomic uint32_t pin_request;

	/*
	 * A thread that cannot make the file longer sets it to 1. The recorder gives the file all
	 * its slots, and sets it to 0, or else to -errno.
	 */
	_Atomic int32_t growth_request;

	_Atomic struct pace pace;

	/* The low half of the number of events written, stored with release order. */
	_Alignas(64) _Atomic uint32_t head;

	/* Moves only after the chunk is in the events file. */
	_Alignas(64) _Atomic uint64_t tail;

	_Alignas(64) struct ring_watch watches[RING_WATCHES];
};

/* Whether the thread is known to be gone, so that nothing more will be written. */
static inline bool ring_is_finished(const struct ring_header *header)
{
	return !(header->watches[RING_WATCH_THREAD].owner & FUTEX_TID_MASK) ||
	       (header->watches[RING_WATCH_EXEC].owner & FUTEX_OWNER_DIED);
}
