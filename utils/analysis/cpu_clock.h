/* A thread's CPU time, read as a walk goes through its events. Only differences mean anything. */
#pragma once

#include "utils/waits/waits.h"

/* Starts zeroed. */
struct cpu_clock {
	struct wait_cursor cursor;
	struct stall_cursor stalls;
};

/* Call before reading the clock for another thread, or for each batch. */
static inline void cpu_clock_follow(struct cpu_clock *clock, const struct waits *waits,
				    const struct thread *thread)
{
	if (clock->cursor.thread != waits_of(waits, thread))
		*clock = (struct cpu_clock){ { .thread = waits_of(waits, thread) },
					     { .waits = waits, .thread = thread } };
}

/*
 * The tracer's cost includes any time off the CPU during its own work. So for net times this clock
 * runs on through that time, and stats.c can then take the whole cost off.
 */
static inline uint64_t cpu_clock_read(struct cpu_clock *clock, uint64_t time, bool is_net)
{
	return wait_cursor_cpu(&clock->cursor, time) +
	       (is_net ? stall_cursor_read(&clock->stalls, time) : 0);
}
