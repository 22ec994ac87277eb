/* Reads the process logs of a trace whose threads are loaded, and works out the process tree. */
#pragma once

#include "utils/trace/completeness.h"
#include "utils/trace/functions.h"
#include "utils/trace/sleepers.h"

void processes_load(struct trace *trace, struct functions *functions,
		    struct completeness *completeness, struct sleepers *sleepers);

/* The image with this number, or NULL. */
struct process *processes_find(const struct trace *trace, uint32_t number);

/* The same for a number as that recording's files give it. */
struct process *processes_find_stored(const struct trace *trace, const struct recording *recording,
				      uint64_t number);

/* The one that is known to have run the latest, or NULL if there is none. */
const struct process *processes_last(const struct trace *trace);
