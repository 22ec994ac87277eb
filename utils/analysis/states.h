/* Each thread's and each function's time by wait state, and who held what others waited for. */
#pragma once

#include "utils/trace/filter.h"
#include "utils/waits/waits.h"

/* After the states: the time that others waited for a GIL or a lock while it had that. */
enum {
	HELD_GIL = WAIT_STATES,
	HELD_LOCK,
	STATE_CLOCKS
};

struct state_times {
	uint64_t of[STATE_CLOCKS];
};

struct state_row {
	uint32_t index;		  /* of a thread or a function */
	struct state_times total; /* frames inside another of the same function add nothing */
	struct state_times self;
	bool is_used_directly; /* by a function that is not standard */
};

typedef ARRAY(struct state_row) state_rows;

struct states {
	state_rows threads; /* all their time in the filter's range, in calls or not */
	state_rows functions;
};

void states_collect(struct states *states, const struct waits *waits, const struct filter *filter);
void states_free(struct states *states);

/* The sum of the states. */
uint64_t states_total(const struct state_times *times);

/* Goes along one thread. It starts zeroed but for `thread`, and times must not go back. */
struct state_cursor {
	const struct thread_waits *thread;
	size_t next;
	uint64_t off;
	struct state_times passed;
};

/* Fills in the states' clocks at a time. Only their differences mean anything. */
void state_cursor_read(struct state_cursor *cursor, uint64_t time, struct state_times *clocks);
