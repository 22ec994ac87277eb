/*
 * Starts and stops recording at the program's request. Recording stops at once. The hooks and
 * patches are then taken out as soon as a thread holds the GIL, so that a stopped program runs as
 * fast as an untraced one.
 */
#pragma once

void switch_start(void);
void switch_stop(void);

/* Stops from inside a hook, where Python must not be called. Uses no vector register. */
void switch_stop_soon(void);

/* These two need the GIL. */

/* Joins the recording that has this run folder. Returns NULL, or why it cannot. */
const char *switch_begin(const char *folder);

/* Ends that recording, for the processes that have joined it too. */
void switch_end(void);
