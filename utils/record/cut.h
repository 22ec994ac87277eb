/* Dropping the oldest part of a trace that is being recorded. */
#pragma once

#include "utils/record/drain.h"

/*
 * Replaces the events file with one of about its last `kept` bytes, and deletes the logs that are
 * then of no use. A reader that has the old file open goes on reading it. Failure sets the drain's
 * `write_error`. Returns the ticks of the latest event that was dropped.
 */
uint64_t cut_events(struct drain *drain, const struct datadir *datadir, uint64_t kept);
