/*
 * Regions and marks. A region is a frame that the program opens and closes by name, wherever it
 * likes. So one that is still open when its function ends goes on in the caller, and one that is
 * open in a coroutine is suspended and resumed with that.
 */
#pragma once

#include "libmcount/thread.h"

/* These do nothing unless the thread is being recorded. */
void regions_begin(const char *name);
void regions_end(const char *name);
void regions_mark(const char *text);

/* More than this in one function end with it. */
#define REGIONS_MAX 32

struct regions {
	uint32_t count;
	handle_t handles[REGIONS_MAX]; /* innermost first */
};

/* How many coroutines are suspended inside regions. */
extern uint32_t regions_waiting __attribute__((visibility("hidden")));

void regions_lift_slowly(struct thread *thread, uint32_t depth, struct regions *open);

/* Suspends the regions that are open in the frame at `depth`, which is about to end. */
ALWAYS_INLINE void regions_lift(struct thread *thread, uint32_t depth, struct regions *open)
{
	open->count = 0;
	if (thread_depth(thread) > depth)
		regions_lift_slowly(thread, depth, open);
}

ALWAYS_INLINE void regions_put_back(struct thread *thread, const struct regions *open)
{
	for (uint32_t i = open->count; i--;)
		thread_enter(thread, open->handles[i], EVENT_RESUME,
			     handle_marks(open->handles[i]));
}

/* Keeps them for the coroutine with this identity, until it is resumed. */
void regions_put_aside(const struct regions *open, uintptr_t coroutine);
void regions_wake(struct thread *thread, uintptr_t coroutine);
