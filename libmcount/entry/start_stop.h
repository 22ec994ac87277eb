/*
 * Starts and stops recording at the program's request. Recording stops at once. The hooks and
 * patches are then taken out as soon as a thread holds the GIL, so that a stopped program runs as
 * fast as an untraced one.
 */
#pragma once

#include <stdbool.h>

void switch_start(void);
void switch_stop(void);

/* Stops from inside a hook, where Python must not be called. Uses no vector register. */
void switch_stop_soon(void);

/* Stops without marking the trace as paused, as for a forked child at the end of the block. */
void switch_leave(void);

/* Opens the thread's Python frames now, because its next call may release the GIL. */
void switch_open_frames(void);

/* These two are for a block's end and beginning. They run inside runtime_call(). */
void switch_take_out(void);
void switch_put_in(bool has_python, bool is_held); /* until pause_release() */

/*
 * During a hold, the builtins are hooked in slices of a few milliseconds, so that the program is
 * never held up for long. switch_hook_slice() needs the GIL and objects_call().
 */
bool switch_is_hooking(void);
void switch_hook_slice(void);

/* The same for all that is left, if the hold has ended early, as it does in a forked child. */
void switch_hook_rest(void);
