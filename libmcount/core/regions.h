/*
 * Regions and marks. A region is a frame that the program opens and closes by name, wherever it
 * likes. So a region that is still open when its function ends continues in the caller, and a
 * region that is open in a coroutine is suspended and resumed with the coroutine.
 */
#pragma once

#include <sys/param.h>

#include "libmcount/core/thread.h"

/* What a set of names stands for. One name in two families gives two handles. */
struct region_family {
	uint64_t key;	    /* tells the family from all others */
	const char *module; /* the framework whose operators these are; NULL for a program's own */
};

/* That of xtrace's own APIs. */
extern const struct region_family regions_plain __attribute__((visibility("hidden")));

/* Names the region if it is new. 0 if that fails. */
handle_t regions_handle(const struct region_family *family, const char *name);

/* What a frame of the region has as its `function`, or 0 if the region has never begun. */
uint32_t regions_function(const struct region_family *family, const char *name);

/* `thread` is the calling thread, with its frames up to date, as from resume_thread(). */
void regions_begin(struct thread *thread, handle_t handle);
bool regions_end(struct thread *thread, uint32_t function); /* false if none is open */
void regions_mark(struct thread *thread, const char *text);

/* A receipt stands for a region that the calling thread has begun, and that any thread may end. */
uint64_t regions_receipt(handle_t handle);

static inline uint32_t regions_function_in(uint64_t receipt)
{
	return (uint32_t)receipt;
}

bool regions_is_own(uint64_t receipt);

/*
 * Only a frame's own thread can close it. That thread does so when it next begins a region, or when
 * the function around the region returns.
 */
void regions_end_elsewhere(uint64_t receipt);

/*
 * A region has no place on the machine's stack, so its frame's position holds this instead. Regions
 * that never end pile up, and these fields keep a search from going through the pile at every call.
 */
union region_position {
	uintptr_t word;
	struct {
		uint64_t marks : 8;   /* those of its handle */
		uint64_t pile : 27;   /* how many regions lie directly beneath it, or fewer */
		uint64_t absent : 28; /* the id of a region that is not open here or further out */
		uint64_t is_region : 1; /* so that the word is no address */
	};
};

/* Returns the innermost function's frame at or outside `frame`, or frames[0] if there is none. */
static inline const struct frame *regions_skip(const struct thread *thread,
					       const struct frame *frame)
{
	while (frame > thread->frames && !(frame->function & (FRAME_PYTHON | FRAME_NATIVE)))
		frame -= MIN((union region_position){ frame->position }.pile + 1,
			     frame - thread->frames);
	return frame;
}

void regions_enter(struct thread *thread, handle_t handle, enum event_kind kind);

/* The depth of a region that has ended, with only open regions inside it; or 0. */
uint32_t regions_find_buried(const struct thread *thread);

/* At most this many open regions outlive their function. Any others end with the function. */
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
		regions_enter(thread, open->handles[i], EVENT_RESUME);
}

/* Keeps the `open` regions of a suspended coroutine, until regions_wake() resumes them. */
void regions_put_aside(const struct regions *open, uintptr_t coroutine);
void regions_wake(struct thread *thread, uintptr_t coroutine);
