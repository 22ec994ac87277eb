/*
 * Pausing. While recording is off, a thread keeps no frames, so that its hooks cost next to
 * nothing. Its first event in a pause closes the frames that were open, as of when the pause began.
 * Its first event afterwards asks the interpreter which frames are open now.
 *
 * A whole recording is paused through its control file. A program may also stop its own process.
 * That removes the hooks, so a thread may have no event between a stop and the next start. So each
 * start begins a new generation, and changes process.key to send every thread to pause_notice().
 */
#pragma once

#include "libmcount/core/runtime.h"
#include "libmcount/core/thread.h"

/* What the calling thread has yet to catch up with. */
enum {
	PAUSE_MISSED_NATIVE = 1,
	PAUSE_MISSED_PYTHON = 2,
	PAUSE_OWN_CALL = 4, /* nothing was missed: the runtime itself is calling a builtin */
};

/* Beside the enum pause_reason, in the word that the hooks obey during PAUSE_HELD. */
#define PAUSE_IS_HELD 64u

extern THREAD_LOCAL uint32_t pause_missed __attribute__((visibility("hidden")));
extern THREAD_LOCAL uint32_t pause_generation __attribute__((visibility("hidden")));

/* `state` is the value of LAYOUT_STATE, or NULL. */
void pause_setup(struct control *control, const char *state);

/* What was stored before the change, such as its time, is then visible too. */
ALWAYS_INLINE bool pause_is_on(void)
{
	return atomic_load_explicit(__atomic_load_n(&recording.paused, __ATOMIC_ACQUIRE),
				    memory_order_acquire);
}

/* Whether recording is off, or the thread has yet to catch up on `missed`. Nearly always false. */
ALWAYS_INLINE bool pause_matters(uint32_t missed)
{
	return unlikely(atomic_load_explicit(recording.paused, memory_order_relaxed) |
			(pause_missed & missed));
}

/*
 * Whether recording is off, and the thread has closed its frames. An end is still to be acted on,
 * and a hold has to be watched.
 */
ALWAYS_INLINE bool pause_is_settled(void)
{
	uint32_t reasons = atomic_load_explicit(recording.paused, memory_order_relaxed);

	return reasons && !(reasons & (PAUSE_ENDED | PAUSE_IS_HELD)) &&
	       (pause_missed & PAUSE_MISSED_NATIVE);
}

ALWAYS_INLINE bool pause_is_held(void)
{
	return atomic_load_explicit(recording.paused, memory_order_relaxed) & PAUSE_IS_HELD;
}

/* These use no vector register. */

void pause_catch_up(void);

/* Catches up with a new generation. Every entry or exit off the hot path begins with this. */
ALWAYS_INLINE void pause_notice(void)
{
	if (unlikely(pause_generation != thread_generation))
		pause_catch_up();
}

/* Whether recording is off. If so, the thread's frames are closed. */
bool pause_holds(void);

/* Whether to skip a native function's entry or exit, off the hot path, because of a pause. */
ALWAYS_INLINE bool pause_skips_native(void)
{
	pause_notice();
	return pause_matters(PAUSE_MISSED_NATIVE) && (pause_is_settled() || pause_holds());
}

/* The rest are for use inside runtime_call(). */

/* Closes the thread's frames if a pause has begun since they were opened. */
void pause_close_frames(struct thread *thread);

/* Whether this process follows the control file, or has been started or stopped by the program. */
enum pause_choice {
	PAUSE_FOLLOWS,
	PAUSE_STARTED,
	PAUSE_STOPPED,
	PAUSE_HELD /* while the hooks go in. It counts as PAUSE_FOLLOWS. */
};

enum pause_choice pause_chosen(void);
void pause_choose(enum pause_choice choice);

/* Makes every thread close its frames, and find them anew. */
void pause_new_generation(void);

/* Ends PAUSE_HELD, if that is in force, and gives the threads their prepared frames. Takes no lock.
 */
void pause_release(void);
