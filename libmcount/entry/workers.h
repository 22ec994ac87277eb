/*
 * Descendants that were running before an in-process recording began, such as a pool's workers.
 * They are not traced, so the trace has a gap if any that runs Python works in the meantime.
 *
 * Both functions are for use inside runtime_call(), by the thread that begins or ends a recording.
 */
#pragma once

/* Lists the descendants, and notes each one's CPU time and bytes of I/O so far. */
void workers_note(void);

/* Leaves a gap if a worker has done more since workers_note(), or has ended. */
void workers_check(void);
