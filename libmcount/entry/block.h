/*
 * Begins and ends a recording in a program that is running already, as for a `with xtrace.record()`
 * block. The recorder must be running. If Python is running too, the caller must hold the GIL.
 */
#pragma once

#include <stdbool.h>

/* Joins the recording that has this run folder. Returns NULL, or why it cannot. */
const char *block_begin(const char *folder, bool has_python);

/* The same for xtrace record -p, but recording is held until pause_release(). */
const char *block_begin_attached(const char *folder, const char *key, bool has_python);

/* Takes the hooks and patches out, once that xtrace has ended the block. For runtime_call(). */
void block_leave(void);

/* Ends that recording, also for the processes that have joined it. */
void block_end(void);
