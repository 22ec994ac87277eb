/*
 * A trace as a program to simulate. Each thread is a series of steps: some work, and then an
 * operation. A strand runs from its start to an OP_STOP; a thread has several if it has an event
 * loop.
 */
#pragma once

#include "utils/waits/syncs.h"
#include "utils/whatif/awaits.h"

enum operation {
	OP_NONE,
	OP_START,
	OP_PICK,  /* goes on after the OP_PICK of this pool's next job */
	OP_AWAIT, /* until that step, a mark, is done; if it has to sleep, waking takes time */
	OP_AFTER, /* until `delay` after that step is done */
	OP_DELAY, /* the operand is a mask's number */
	OP_LOCK,
	OP_POLL, /* the same for a loop, at its next poll; an idle one takes `delay` to make that */
	OP_UNLOCK,
	OP_MARK,
	OP_STOP,
};

struct step {
	uint64_t time; /* in the trace */
	uint64_t delay;
	uint32_t operand;
	uint32_t first_piece; /* its pieces end where the next step's begin */
	uint32_t gil;	      /* that its work needs: 1 + an index in `locks`, or 0 */
	uint32_t operation : 8;
	uint32_t mask : 24; /* of an OP_AFTER: the number of the one that shortens its delay */
};

/* A step whose delay is an await's: that of the first to end between these times in its thread. */
struct waking {
	uint32_t step;
	uint32_t thread;
	uint64_t from;
	uint64_t to;
};

/* CPU time, in nanoseconds, that was spent with a certain set of the chosen functions open. */
struct piece {
	float work;
	float cost; /* the tracer's */
	uint32_t mask;
};

struct program_lock {
	uint32_t capacity;
	uint64_t interval; /* of a GIL: after how long a waiter demands it */
	bool is_loop;
	bool is_mutex; /* whoever has the GIL keeps that while it waits for this or holds it */
};

struct program {
	ARRAY(struct step) steps; /* by thread, and then by time; one more is at the end */
	uint32_t *first_step;	  /* by thread, and one more */
	number_array starts;
	ARRAY(struct program_lock) locks; /* waits->resources, and then two for each event loop */
	ARRAY(number_array) pools;	  /* each one's OP_PICKs, in the order of their jobs */
	ARRAY(struct waking) wakings;
	uint32_t last_step; /* the mark that ends the run */
	uint64_t latency;   /* from a wake-up to running */

	/* From work.h. */
	ARRAY(struct piece) pieces;
	ARRAY(uint64_t) masks;
};

typedef ARRAY(struct moment) moment_array;

/* There is a mark at each of the moments. The trace must have a thread. */
void program_build(struct program *program, const struct waits *waits,
		   const struct thread_awaits *awaits, const moment_array *marks);
void program_free(struct program *program);

uint32_t program_mark_at(const struct program *program, struct moment moment);
