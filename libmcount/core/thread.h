/*
 * A thread's open frames, and the hot path that records its events.
 *
 * An instrumented signal handler may interrupt any of this and record events of its own. So one
 * word, `state`, holds both the ring's head and the depth; an event is decided from one reading of
 * it, and committed only if it has not changed.
 */
#pragma once

#include <linux/rseq.h>
#include <stdbool.h>
#include <stdint.h>

#include "arch/clock.h"
#include "libmcount/core/handle.h"
#include "libmcount/core/process.h"
#include "libmcount/core/ring.h"
#include "libmcount/os/sys.h"
#include "utils/format/event.h"
#include "utils/format/select.h"
#include "utils/format/sync.h"

struct frame {
	uintptr_t position; /* of a native frame: the stack slot of its return address */
	uint32_t function;  /* the low half of its handle */
	uint32_t selection; /* see utils/format/select.h; 0 where nothing is filtered */
};

/* Set in the position of a coroutine's frame. The rest is the hook's: 0, or an aligned address. */
#define POSITION_COROUTINE 1u

/* In a native frame's selection, above all that select.h uses. */
#define SELECTION_RESULT (1u << 31) /* record the function's result */
#define SELECTION_WARY (1u << 30)   /* see calls_are_wary() */
#define SELECTION_OWN (SELECTION_RESULT | SELECTION_WARY)

#define STATE_EVENT ((uint64_t)1 << 32)

struct thread {
	uint64_t state; /* head << 32 | depth */

	/* process.key | epoch while the hot path may be used, else THREAD_CLOSED. */
	uint64_t key;

	/* Up to this head, there is room for events in the ring and for their frames. */
	uint32_t limit;

	uint32_t epoch;
	struct frame *frames; /* frames[depth] is the innermost; frames[0] is no function */
	uint64_t *section;    /* for arch_commit() */
	struct ring ring;

	uint32_t capacity; /* of frames */
	uint32_t process;  /* the serial of the process that the ring belongs to */
	bool stopped;	   /* the ring failed; frames are only counted */
	uint8_t exit_rounds;
	uint32_t generation;	/* see pause.h */
	uintptr_t signal_stack; /* the alternate stack, as last seen */
	size_t signal_stack_size;
	uint64_t spare;	     /* takes the stores that have nowhere to go */
	struct thread *next; /* with `tid`, for a thread that is recorded past its destructors */
	int32_t tid;
	bool has_rseq; /* `rseq` is registered; see rseq.h */
	struct rseq rseq;
};

#define THREAD_CLOSED UINT64_MAX

/* How often this process has been started after a stop; see pause.h. */
extern uint32_t thread_generation __attribute__((visibility("hidden")));

/* Never NULL: a thread that is not recording points at a stand-in with the hot path closed. */
extern THREAD_LOCAL struct thread *thread_current __attribute__((visibility("hidden")));

ALWAYS_INLINE uint64_t thread_state(const struct thread *thread)
{
	return __atomic_load_n(&thread->state, __ATOMIC_ACQUIRE);
}

ALWAYS_INLINE struct frame *thread_top(const struct thread *thread, uint64_t state)
{
	return &thread->frames[(uint32_t)state];
}

ALWAYS_INLINE bool thread_has_room(const struct thread *thread, uint64_t state)
{
	return (int32_t)(thread->limit - (uint32_t)(state >> 32)) > 0;
}

ALWAYS_INLINE bool thread_is_open(const struct thread *thread, uint64_t state, uint64_t now)
{
	return (process.key | now >> 32) == thread->key && thread_has_room(thread, state);
}

ALWAYS_INLINE bool thread_commit_enter(struct thread *thread, uint64_t state, uint64_t event,
				       uintptr_t position, uint64_t function_and_selection)
{
	struct ring_header *header = thread->ring.header;
	uint32_t head = (uint32_t)(state >> 32);

	if (!arch_commit_pair(thread->section, &thread->state, state, state + STATE_EVENT + 1,
			      ring_slot(header, head), event, thread_top(thread, state) + 1,
			      position, function_and_selection))
		return false;
	atomic_store_explicit(&header->head, head + 1, memory_order_release);
	return true;
}

ALWAYS_INLINE bool thread_commit_exit(struct thread *thread, uint64_t state, uint64_t event)
{
	struct ring_header *header = thread->ring.header;
	uint32_t head = (uint32_t)(state >> 32);

	if (!arch_commit(thread->section, &thread->state, state, state + STATE_EVENT - 1,
			 ring_slot(header, head), event))
		return false;
	atomic_store_explicit(&header->head, head + 1, memory_order_release);
	return true;
}

/* Opens or closes a frame that leaves no event. */
ALWAYS_INLINE bool thread_commit_hidden_enter(struct thread *thread, uint64_t state,
					      uintptr_t position, uint64_t function_and_selection)
{
	return arch_commit_pair(thread->section, &thread->state, state, state + 1, &thread->spare,
				0, thread_top(thread, state) + 1, position, function_and_selection);
}

ALWAYS_INLINE bool thread_commit_hidden_exit(struct thread *thread, uint64_t state)
{
	return arch_commit(thread->section, &thread->state, state, state - 1, &thread->spare, 0);
}

/* The hot path for a call that the filters hide, which must cost less than a recorded call. */
ALWAYS_INLINE bool thread_try_hide(struct thread *thread, uint64_t state, handle_t handle,
				   uintptr_t position)
{
	uint64_t selection =
		select_enter(&recording.rule, thread_top(thread, state)->selection & ~SELECTION_OWN,
			     handle_marks(handle));

	return (selection & SELECT_HIDDEN) && (uint32_t)state + 1 < thread->capacity &&
	       thread->generation == thread_generation &&
	       thread_commit_hidden_enter(thread, state, position,
					  selection << 32 | (uint32_t)handle);
}

/* The hot path. These return false if they did nothing; then call thread_enter or thread_exit. */

ALWAYS_INLINE bool thread_try_enter(struct thread *thread, uint64_t state, handle_t handle,
				    enum event_kind kind, uintptr_t position)
{
	if (unlikely(thread->key == THREAD_CLOSED))
		return thread_try_hide(thread, state, handle, position);

	uint64_t now = arch_ticks();

	return likely(thread_is_open(thread, state, now)) &&
	       likely(thread_commit_enter(thread, state,
					  event_make(kind, event_operand(handle), now), position,
					  (uint32_t)handle));
}

ALWAYS_INLINE bool thread_try_exit(struct thread *thread, uint64_t state, enum event_kind kind)
{
	if (unlikely(thread->key == THREAD_CLOSED))
		return (thread_top(thread, state)->selection & SELECT_HIDDEN) &&
		       thread->generation == thread_generation &&
		       thread_commit_hidden_exit(thread, state);

	uint64_t now = arch_ticks();

	return likely(thread_is_open(thread, state, now)) &&
	       likely(thread_commit_exit(thread, state, event_make(kind, 0, now)));
}

/* The general functions. They use no vector register, and are safe in signal handlers. */

/* False if no frame was opened. */
bool thread_enter(struct thread *thread, handle_t handle, enum event_kind kind, uintptr_t position);
void thread_exit(struct thread *thread, enum event_kind kind);

/* Resumes a frame that was copied from this place in `frames`. */
bool thread_reenter(struct thread *thread, const struct frame *frame);

/* Writes an event that opens and closes nothing. */
void thread_tell(struct thread *thread, enum event_kind kind, uint32_t operand);

/* Writes a note of a type for which note_is_of_frame() holds. May read 8 bytes past the end. */
void thread_attach_note(struct thread *thread, enum note_type type, const uint8_t *bytes,
			size_t size);

/* Writes a sync, and returns its ticks. */
uint64_t thread_sync(struct thread *thread, enum sync_type type, uint32_t detail, uint64_t first,
		     uint64_t second);

static inline uint32_t thread_depth(const struct thread *thread)
{
	return (uint32_t)thread_state(thread);
}

/* The rest are for use inside runtime_call(). */

/* Closes every frame as unfinished, at a time that may have passed. */
void thread_abandon(struct thread *thread, uint64_t ticks);

/* Writes a note, cut to NOTE_MAX_SIZE. */
void thread_note(struct thread *thread, enum note_type type, const void *bytes, size_t size);

/* Opens the hot path again after the process's key has changed. */
void thread_renew_key(struct thread *thread);

/* The most events between two visits to the slow path, which is what wakes the recorder. */
#define THREAD_STRIDE (RING_EVENTS / 8)

/* Makes room for a stride of frames above `depth`. */
bool thread_reserve_frames(struct thread *thread, uint32_t depth);

/* Gives the thread a new ring, which starts at `now` inside the frames that are open. */
void thread_begin_ring(struct thread *thread, uint64_t now);
