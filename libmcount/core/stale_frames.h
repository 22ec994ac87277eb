/*
 * Closes frames that were left without an exit. The stubs' personality routine and the wrappers of
 * longjmp close most of them at once. The rest are recognised at the thread's next event, from the
 * stack pointer.
 *
 * Two other kinds of frame are marked FRAME_DOUBTFUL. One is a Python frame that began before the
 * hooks were set, whose end they may not see; its position holds the interpreter's frame. The other
 * is a region that was ended from a deeper call; it is closed once that call has returned.
 */
#pragma once

#include "arch/stubs.h"
#include "libmcount/core/thread_lifecycle.h"

/*
 * Without a link register, an open frame's position holds its stub. That is checked only when it is
 * this close above the running code. One further off may be on a stack that has been freed.
 */
#define STALE_REACH ARCH_MIN_PAGE_SIZE

/* How far a function's stack pointer may rise when it pops the arguments of earlier calls. */
#define STALE_SLACK 64

/* Taken off the position of a native frame that began unseen, which then ends as by a return. */
#define STALE_INHERITED 1

/* Whether any thread has been seen on an alternate stack, which may lie above its own. */
extern bool stale_knows_signal_stack __attribute__((visibility("hidden")));

/* Whether code that runs at stack address `position` is inside the frame, as far as can be told. */
ALWAYS_INLINE bool stale_is_ruled_out(const struct frame *frame, uintptr_t position)
{
	if (!(frame->function & (FRAME_NATIVE | FRAME_DOUBTFUL)))
		return true;
	if (likely(frame->position - position - 1 < STALE_REACH))
		return ARCH_HAS_LINK_REGISTER || !(frame->function & FRAME_STUB) ||
		       arch_is_stub(*(uintptr_t *)frame->position);
	return (frame->function & FRAME_NATIVE) && frame->position > position &&
	       !stale_knows_signal_stack;
}

/* Closes frames, innermost first, until code at `position` could be inside the one on top. */
void stale_close(struct thread *thread, uintptr_t position);

static inline bool stale_is_of(const struct frame *frame, handle_t handle)
{
	return (frame->function & ~(uint32_t)FRAME_INLINED) == (uint32_t)handle;
}

/* The depth of the innermost open frame of this function, or 0. */
uint32_t stale_find(const struct thread *thread, handle_t handle);

/* Closes the frames inside the one at `depth`, which has turned out to be the innermost. */
void stale_close_inside(struct thread *thread, uint32_t depth);

/* The same, and then closes that frame too. The regions that were open in it go on outside. */
void stale_close_from(struct thread *thread, uint32_t depth);

/* Whether a doubtful Python frame has left the interpreter's stack. Set in entry/features.c. */
extern bool (*stale_python_has_ended)(const struct frame *frame);

/* Closes the doubtful frames that are innermost and have ended. */
void stale_close_ended(struct thread *thread);

/* Leaves a gap because a function returned whose frame is not open, unless a pause explains it. */
void stale_note_stray_exit(const struct thread *thread);
