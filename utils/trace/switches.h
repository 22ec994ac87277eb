/* When the kernel gave a thread a CPU and took it away, where record --waits could see that. */
#pragma once

#include "utils/trace/trace.h"

struct thread_switch {
	uint64_t time;	 /* as a walk's */
	bool is_blocked; /* it went out because it had to wait, and was not preempted */
};

struct thread_switches {
	bool are_whole; /* none is missing between the thread's first event and its last */
	/*
	 * Empty unless they are whole. From its first event, when it is on a CPU, they go out and
	 * in by turns. They may go on after its last event, until it ends.
	 */
	ARRAY(struct thread_switch) list;
};

/* One for each of trace->threads. */
struct thread_switches *switches_load(struct trace *trace);
void switches_free(const struct trace *trace, struct thread_switches *switches);
