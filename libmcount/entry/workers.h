/*
 * Descendants that were running before an in-process recording began, such as a pool's workers.
 * They are not traced, so the trace has a gap if any that runs Python works in the meantime.
 *
 * Both functions are for use inside runtime_call(), by the thread that begins or ends a recording.
 */
#pragma once

/* Lists them, and notes how much each has done so far. */
void workers_note(void);

/* Leaves the gap if one has done more since, or has ended. */
void workers_check(void);
