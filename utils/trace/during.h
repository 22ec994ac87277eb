/* --during: when, and in which processes, a region was open. */
#pragma once

#include "utils/trace/trace.h"

struct during {
	uint64_t from; /* nanoseconds, from its first entry to its last exit */
	uint64_t to;
	bool *processes; /* malloc'd, by index: those that ran it, or were started from them
			    meanwhile */
};

/* The index in trace->functions of the region with this name, or FUNCTION_UNKNOWN. */
uint32_t during_find_region(const struct trace *trace, const char *name);

/* If it was never entered, no process is chosen. */
struct during during_find(const struct trace *trace, const char *name, struct gaps *gaps);
