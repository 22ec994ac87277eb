/* Holds the threads of a traced process still while one of them changes code; see BROKER_FREEZE. */
#pragma once

#include "utils/format/broker.h"
#include "utils/record/tracee.h"

/* Starts zeroed. */
struct freezer {
	ARRAY(struct tracee) stopped;
	ARRAY(struct broker_thread) places;
};

/*
 * Stops every thread but the one that knows itself as `caller`. The process must have a file of the
 * run folder with this name mapped. Returns 0 or -errno; either way, call freezer_thaw().
 */
int freezer_freeze(struct freezer *freezer, pid_t pid, pid_t caller, const char *run_name);
void freezer_thaw(struct freezer *freezer);
