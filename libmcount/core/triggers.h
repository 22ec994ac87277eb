/*
 * --start-on and --stop-on. A function that one of them matches has HANDLE_ACTS, and its hook calls
 * triggers_meet() before it looks at the pause. So the first is recorded, and the second is not.
 *
 * A pause ordinarily leaves new functions unnamed. While one of them could end it, each is named at
 * its first call, and is as cheap as ever from then on.
 */
#pragma once

#include "libmcount/core/action.h"
#include "libmcount/core/pause.h"
#include "libmcount/core/thread_lifecycle.h"

/* These use no vector register. */

bool triggers_are_armed_slowly(void);
void triggers_fire(unsigned marks);

/* Whether recording is off, and a call can turn it on. */
ALWAYS_INLINE bool triggers_may_start(void)
{
	return unlikely(recording.has_start) && triggers_are_armed_slowly();
}

/* Whether a pause makes it needless to name a new function. */
ALWAYS_INLINE bool triggers_are_idle(void)
{
	return pause_is_on() && !triggers_may_start();
}

/* Whether a hook must know the function that it has entered, before it looks at the pause. */
ALWAYS_INLINE bool triggers_are_watching(void)
{
	return unlikely(recording.has_triggers) && !triggers_are_idle() && !thread_is_muted();
}

ALWAYS_INLINE unsigned triggers_of(handle_t handle)
{
	return handle & HANDLE_ACTS ? action_of(handle)->triggers : 0;
}

/* The function is being called. Returns whether it has a trigger. */
ALWAYS_INLINE bool triggers_meet(handle_t handle)
{
	unsigned marks = triggers_of(handle);

	if (unlikely(marks))
		triggers_fire(marks);
	return marks;
}
