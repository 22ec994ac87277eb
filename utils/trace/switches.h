/* When the kernel gave a task a CPU and took it away, where record --waits could see that. */
#pragma once

#include "utils/trace/trace.h"

enum switch_kind {
	SWITCH_IN,
	SWITCH_BLOCKED,
	SWITCH_PREEMPTED
};

struct task_switch {
	uint64_t time; /* as a walk's */
	enum switch_kind kind;
};

struct task_switches {
	bool are_whole; /* none is missing between the task's first event and its last */
	/*
	 * Empty unless they are whole. From its first event, when it is on a CPU, they go out and
	 * in by turns. They may go on after its last event, until it ends.
	 */
	ARRAY(struct task_switch) list;
};

/* One for each of trace->tasks. */
struct task_switches *switches_load(struct trace *trace);
void switches_free(const struct trace *trace, struct task_switches *switches);
