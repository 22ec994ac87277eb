/* Reads the process logs of a trace whose threads are loaded, and works out the thread tree. */
#pragma once

#include "utils/trace/completeness.h"
#include "utils/trace/functions.h"

/* `logs` holds the numbers of the log files, in order. */
void processes_load(struct trace *trace, const number_array *logs, struct functions *functions,
		    struct completeness *completeness);

/* The image with this number, or NULL. */
struct process *processes_find(const struct trace *trace, uint32_t number);
