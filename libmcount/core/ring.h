/* The writing side of a thread's ring file. Only that thread calls these, inside runtime_call(). */
#pragma once

#include <stdint.h>

#include "utils/format/ring.h"

struct ring {
	struct ring_header *header; /* NULL when there is no file; the slots follow it */
	uint32_t number;
	uint32_t allocated; /* slots that have disk blocks */
	uint32_t touched;   /* those whose pages are mapped */
	bool has_lapped;
	uint64_t stalled_at; /* 1 + the tail at which a wait for the recorder last timed out */
};

static inline uint64_t *ring_slot(struct ring_header *header, uint32_t head)
{
	return (uint64_t *)((char *)header + RING_HEADER_SIZE) + head % RING_EVENTS;
}

/* Returns 0 or -errno. */
long ring_create(struct ring *ring);

/* The same for another thread of this process, which calls ring_own() before it writes there. */
long ring_create_for(struct ring *ring, int32_t tid);
void ring_own(struct ring *ring);

/* Makes room from `head` on. Returns how many events fit, which is at least one, or -errno. */
long ring_make_room(struct ring *ring, uint32_t head);

/* Has the recorder open this process's modules, so that deleting them cannot lose their names. */
void ring_pin_modules(struct ring *ring);

void ring_close(struct ring *ring);
