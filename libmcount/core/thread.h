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
#include "arch/common/commit.h"
#include "libmcount/core/handle.h"
#include "libmcount/core/process.h"
#include "libmcount/core/ring.h"
#include "libmcount/core/sampling.h"
#include "libmcount/os/sys.h"
#include "utils/format/event.h"
#include "utils/format/overhead.h"
#include "utils/format/select.h"
#include "utils/format/sync.h"

struct frame {
	uintptr_t position; /* of a native frame: see arch_position() */
	uint32_t function;  /* the low half of its handle */
	uint32_t selection; /* see utils/format/select.h */

	/* The plain path does not write the rest, so it counts only if `sited` is `function`. */
	uint32_t sited;
	uint32_t site; /* see sites.h */
	void *owner;   /* NULL, or the thread state that runs a Python frame */
};

ALWAYS_INLINE void frame_set_site(struct frame *frame, handle_t handle, uint32_t site, void *owner)
{
	frame->owner = owner;
	frame->site = site;
	frame->sited = (uint32_t)handle;
}

/* The id that the frame's entry had. */
static inline uint32_t frame_site(const struct frame *frame)
{
	return recording.control->call_sites &&
			       event_operand(frame->sited) == event_operand(frame->function)
		       ? frame->site
		       : event_operand(frame->function);
}

/* Set in the position of a coroutine's frame. The rest is the hook's: 0, or an aligned address. */
#define POSITION_COROUTINE 1u

/* In a frame's selection, above all that select.h uses. The first two are for native frames. */
#define SELECTION_RESULT (1u << 31) /* record the function's result */
#define SELECTION_WARY (1u << 30)   /* see calls_are_wary() */
#define SELECTION_ATTEND (1u << 29) /* its next event must write counts, or check the time */
#define SELECTION_ENDS (1u << 28)   /* of a native frame: a region around it ends with it */
#define SELECTION_OWN (SELECTION_RESULT | SELECTION_WARY | SELECTION_ATTEND | SELECTION_ENDS)

#define STATE_EVENT ((uint64_t)1 << 32)

struct thread {
	uint64_t state; /* head << 32 | depth */

	/* process.key | epoch while the hot path may read the counter, else THREAD_CLOSED. */
	uint64_t key;

	uint64_t limit;	      /* the state at which the hot path closes, at `room_end` or before */
	struct frame *frames; /* frames[depth] is the innermost; frames[0] is no function */
	uint64_t *section;    /* for arch_commit() */
	struct ring ring;
	uint64_t hidden; /* counts the calls that filters have hidden since the last event */
	struct sampled_clock sampled;
	uint32_t generation; /* see pause.h */

	/* Up to this head, there is room for events in the ring and for their frames. */
	uint32_t room_end;

	uint32_t epoch;
	uint32_t paced_stride; /* see overhead.c */
	int32_t paces;
	uint32_t capacity; /* of frames */
	uint32_t process;  /* the serial of the process that the ring belongs to */
	bool stopped;	   /* the ring failed; frames are only counted */
	uint8_t exit_rounds;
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

/* Only the thread's own signal handlers race with it, so only the compiler need keep the order. */
ALWAYS_INLINE uint64_t thread_state(const struct thread *thread)
{
	uint64_t state = __atomic_load_n(&thread->state, __ATOMIC_RELAXED);

	atomic_signal_fence(memory_order_acquire);
	return state;
}

ALWAYS_INLINE struct frame *thread_top(const struct thread *thread, uint64_t state)
{
	return &thread->frames[(uint32_t)state];
}

/* A head as a `limit`. */
ALWAYS_INLINE uint64_t thread_limit_at(uint32_t head)
{
	return head * STATE_EVENT;
}

ALWAYS_INLINE bool thread_is_before(uint64_t state, uint64_t limit)
{
	return (int64_t)(state - limit) < 0;
}

/*
 * Gives the time for an event, or at least its low half, and returns whether the hot path may write
 * one. `function` is the one that it enters, or 0.
 */
ALWAYS_INLINE bool thread_is_open(const struct thread *thread, uint64_t state, uint32_t function,
				  uint64_t *now)
{
	if (thread->key != THREAD_CLOSED) {
		uint64_t epoch;

		*now = arch_ticks_in_halves(&epoch);
		if (unlikely((process.key | epoch) != thread->key))
			return false;
	} else {
		uint64_t sample =
			atomic_load_explicit(&recording.control->sample, memory_order_relaxed);

		if (unlikely(process.key + sample != thread->sampled.key ||
			     (function && *sampling_doubt(function))))
			return false;
		*now = thread->sampled.now;
	}
	return likely(thread_is_before(state, thread->limit));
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

/*
 * Whether the filters will show an unmarked call as they show its caller, one level deeper. That is
 * tested even without filters, so that one which keeps a call adds nothing to its cost.
 */
ALWAYS_INLINE bool thread_caller_is_plain(const struct frame *caller)
{
	return likely(!(caller->selection & (SELECT_HIDDEN | SELECT_IN_RUN))) &&
	       likely(caller->selection < recording.deepest_selection);
}

ALWAYS_INLINE bool thread_exit_is_plain(const struct frame *frame)
{
	return likely(!(frame->selection & (SELECT_HIDDEN | SELECTION_OWN)));
}

/* The hot path. These return false if they did nothing; then call thread_enter or thread_exit. */

/* `id` is what the event is to carry. */
ALWAYS_INLINE bool thread_try_plain_enter_as(struct thread *thread, uint64_t state, handle_t handle,
					     uint32_t id, enum event_kind kind, uintptr_t position)
{
	uint64_t selection = thread_top(thread, state)->selection + SELECT_LEVEL, now;

	return thread_is_open(thread, state, (uint32_t)handle, &now) &&
	       likely(thread_commit_enter(thread, state, event_make(kind, id, now), position,
					  selection << 32 | (uint32_t)handle));
}

ALWAYS_INLINE bool thread_try_plain_enter(struct thread *thread, uint64_t state, handle_t handle,
					  enum event_kind kind, uintptr_t position)
{
	return thread_try_plain_enter_as(thread, state, handle, event_operand(handle), kind,
					 position);
}

ALWAYS_INLINE bool thread_try_plain_exit(struct thread *thread, uint64_t state,
					 enum event_kind kind)
{
	uint64_t now;

	return thread_is_open(thread, state, 0, &now) &&
	       likely(thread_commit_exit(thread, state, event_make(kind, 0, now)));
}

bool thread_try_other_enter(struct thread *thread, uint64_t state, handle_t handle, uint32_t id,
			    enum event_kind kind, uintptr_t position);
bool thread_try_other_exit(struct thread *thread, uint64_t state, enum event_kind kind);

ALWAYS_INLINE bool thread_try_enter(struct thread *thread, uint64_t state, handle_t handle,
				    enum event_kind kind, uintptr_t position)
{
	return likely(!handle_plain_marks(handle)) &&
			       thread_caller_is_plain(thread_top(thread, state))
		       ? thread_try_plain_enter(thread, state, handle, kind, position)
		       : thread_try_other_enter(thread, state, handle, event_operand(handle), kind,
						position);
}

/* The same for a handle with HANDLE_SITED. A `site` of 0 fails. */
ALWAYS_INLINE bool thread_try_enter_from(struct thread *thread, uint64_t state, handle_t handle,
					 uint32_t site, void *owner, enum event_kind kind,
					 uintptr_t position)
{
	struct frame *caller = thread_top(thread, state);
	bool is_entered =
		likely(site) &&
		(likely(!handle_plain_marks(handle)) && thread_caller_is_plain(caller)
			 ? thread_try_plain_enter_as(thread, state, handle, site, kind, position)
			 : thread_try_other_enter(thread, state, handle, site, kind, position));

	if (likely(is_entered))
		frame_set_site(caller + 1, handle, site, owner);
	return is_entered;
}

/* The innermost frame's `owner`. After a stop, the frame may have ended and that may be freed. */
ALWAYS_INLINE void *thread_top_owner(const struct thread *thread)
{
	const struct frame *top = thread_top(thread, thread_state(thread));

	return top->sited == top->function && thread->generation == thread_generation ? top->owner
										      : NULL;
}

ALWAYS_INLINE bool thread_try_exit(struct thread *thread, uint64_t state, enum event_kind kind)
{
	return thread_exit_is_plain(thread_top(thread, state))
		       ? thread_try_plain_exit(thread, state, kind)
		       : thread_try_other_exit(thread, state, kind);
}

/* The general functions. They use no vector register, and are safe in signal handlers. */

/* False if no frame was opened. */
bool thread_enter(struct thread *thread, handle_t handle, enum event_kind kind, uintptr_t position);
bool thread_enter_from(struct thread *thread, handle_t handle, uint32_t site, enum event_kind kind,
		       uintptr_t position);
void thread_exit(struct thread *thread, enum event_kind kind);

/* Resumes a frame that was copied from this place in `frames`. */
bool thread_reenter(struct thread *thread, const struct frame *frame);

/* Writes an event that opens and closes nothing. */
void thread_tell(struct thread *thread, enum event_kind kind, uint32_t operand);

/* Writes a note of one word, with the time. */
void thread_stamp(struct thread *thread, uint32_t operand);

/* Whether any of its open frames has passed the filters. */
static inline bool thread_shows_any_frame(const struct thread *thread)
{
	uint64_t state = thread_state(thread);

	return recording.filtering
		       ? (thread_top(thread, state)->selection & ~SELECTION_OWN) >= SELECT_LEVEL
		       : (uint32_t)state > 0;
}

/* Writes a note for which note_is_link() holds. */
void thread_link(struct thread *thread, enum note_type type, uint32_t number);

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

/* Writes a note, cut to NOTE_LONGEST. */
void thread_note(struct thread *thread, enum note_type type, const void *bytes, size_t size);

/* Opens the hot path with the real clock if it may be used, and else closes it. */
void thread_renew_key(struct thread *thread);

/* The most events between two visits to the slow path, which is what wakes the recorder. */
#define THREAD_STRIDE (RING_EVENTS / 8)

/* Makes room for a stride of frames above `depth`. */
bool thread_reserve_frames(struct thread *thread, uint32_t depth);

/* Gives the thread a new ring, which starts at `now` inside the frames that are open. */
void thread_begin_ring(struct thread *thread, uint64_t now);
