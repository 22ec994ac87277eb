/*
 * Begins and ends a recording in a program that is running already, as for a `with xtrace.record()`
 * block. The recorder must be running. If Python is running too, the caller must hold the GIL.
 */
#pragma once

#include <stdbool.h>

/* Joins the recording that has this run folder. Returns NULL, or why it cannot. */
const char *block_begin(const char *folder, bool has_python);

/* Ends that recording, also for the processes that have joined it. */
void block_end(void);
