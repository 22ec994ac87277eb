/* Measuring what recording adds to a call and to a sync, on this machine. */
#pragma once

#include "utils/record/header.h"

/* Fills in a LOG_COSTS record from the clock reads and stores alone: the least that they can be. */
void costs_time_events(const struct header *header, struct log_record *costs);

/*
 * Raises those by timing a script under this interpreter, recorded and not. It shows nothing,
 * leaves nothing, and gives up after a few seconds.
 */
bool costs_time_python(const char *python, const struct record_options *options,
		       struct log_record *costs);
