/*
 * Pausing. While recording is off, a thread keeps no frames, so that its hooks cost next to
 * nothing. Its first event in a pause closes the frames that were open, as of when the pause began.
 * Its first event afterwards asks the interpreter which frames are open now.
 */
#pragma once

#include "libmcount/runtime.h"

/* What the calling thread has yet to catch up with. */
enum {
	PAUSE_MISSED_NATIVE = 1,
	PAUSE_MISSED_PYTHON = 2,
};

extern THREAD_LOCAL uint32_t pause_missed __attribute__((visibility("hidden")));

/* False for nearly every event, which then needs nothing else from here. */
ALWAYS_INLINE bool pause_matters(uint32_t missed)
{
	return unlikely(atomic_load_explicit(&runtime.control->paused, memory_order_relaxed) |
			(pause_missed & missed));
}

/* Whether recording is off, and the thread has nothing to do about it. */
ALWAYS_INLINE bool pause_is_settled(void)
{
	return atomic_load_explicit(&runtime.control->paused, memory_order_relaxed) &&
	       (pause_missed & PAUSE_MISSED_NATIVE);
}

/* Whether recording is off. If so, the thread's frames are closed. It uses no vector register. */
bool pause_holds(void);

/* For a native function's entry or exit. */
ALWAYS_INLINE bool pause_skips_native(void)
{
	return pause_matters(PAUSE_MISSED_NATIVE) && (pause_is_settled() || pause_holds());
}
