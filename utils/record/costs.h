/* Measuring what recording adds to a call and to a sync, on this machine. */
#pragma once

#include "utils/record/header.h"

/*
 * Fills in a LOG_COSTS record by timing a script under this interpreter, with the hook and without.
 * It shows nothing, leaves nothing, and gives up after a few seconds.
 */
bool costs_time_python(const char *python, const struct record_options *options,
		       struct log_record *costs);

/* The same from the clock reads and stores alone, which is the least that they can be. */
void costs_time_events(const struct header *header, struct log_record *costs);
