/* Reads the process logs of a trace whose threads are loaded, and works out the process tree. */
#pragma once

#include "utils/trace/completeness.h"
#include "utils/trace/functions.h"
#include "utils/trace/sleepers.h"

void processes_load(struct trace *trace, struct functions *functions,
		    struct completeness *completeness, struct sleepers *sleepers);

/* The image with this number, or NULL. */
struct process *processes_find(const struct trace *trace, uint32_t number);

/* The ticks until which any process is known to have run, or 0. */
uint64_t processes_end(const struct trace *trace);
