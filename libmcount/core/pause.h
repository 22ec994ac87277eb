/*
 * Pausing. While recording is off, a thread keeps no frames, so that its hooks cost next to
 * nothing. Its first event in a pause closes the frames that were open, as of when the pause began.
 * Its first event afterwards asks the interpreter which frames are open now.
 *
 * A whole recording is paused through its control file. A program may also stop its own process,
 * which takes the hooks away, so that a thread may have no event in between. Each start is then a
 * new generation, and a new key for the process sends every thread to pause_notice().
 */
#pragma once

#include "libmcount/core/runtime.h"
#include "libmcount/core/thread.h"

/* What the calling thread has yet to catch up with. */
enum {
	PAUSE_MISSED_NATIVE = 1,
	PAUSE_MISSED_PYTHON = 2,
	PAUSE_OWN_CALL =
		4, /* no lapse: the builtin that is being called is the runtime's business */
};

extern THREAD_LOCAL uint32_t pause_missed __attribute__((visibility("hidden")));
extern THREAD_LOCAL uint32_t pause_generation __attribute__((visibility("hidden")));

/* `state` is the value of LAYOUT_STATE, or NULL. */
void pause_setup(struct control *control, const char *state);

ALWAYS_INLINE bool pause_is_on(void)
{
	return atomic_load_explicit(runtime.paused, memory_order_relaxed);
}

/* False for nearly every event, which then needs nothing else from here. */
ALWAYS_INLINE bool pause_matters(uint32_t missed)
{
	return unlikely(atomic_load_explicit(runtime.paused, memory_order_relaxed) |
			(pause_missed & missed));
}

/* Whether recording is off, and the thread has nothing to do about it. */
ALWAYS_INLINE bool pause_is_settled(void)
{
	return pause_is_on() && (pause_missed & PAUSE_MISSED_NATIVE);
}

/* These use no vector register. */

void pause_catch_up(void);

/* Every slow way in or out begins with this. */
ALWAYS_INLINE void pause_notice(void)
{
	if (unlikely(pause_generation != thread_generation))
		pause_catch_up();
}

/* Whether recording is off. If so, the thread's frames are closed. */
bool pause_holds(void);

/* For a native function's entry or exit, on the slow way. */
ALWAYS_INLINE bool pause_skips_native(void)
{
	pause_notice();
	return pause_matters(PAUSE_MISSED_NATIVE) && (pause_is_settled() || pause_holds());
}

/* The rest are for use inside runtime_call(). */

/* Closes the thread's frames if a pause has begun since they were opened. */
void pause_close_frames(struct thread *thread);

/* What this process does: as the recording's control file says, or as the program has asked. */
enum pause_choice {
	PAUSE_FOLLOWS,
	PAUSE_STARTED,
	PAUSE_STOPPED
};

enum pause_choice pause_chosen(void);
void pause_choose(enum pause_choice choice);

/* Makes every thread close its frames, and find them anew. */
void pause_new_generation(void);
