#include "libmcount/native/recent.h"

#include "arch/hot.h"
#include "libmcount/code/stubs.h"
#include "libmcount/core/hidden.h"
#include "libmcount/core/stale_frames.h"
#include "libmcount/native/functions.h"

#define SAME(known, declared) _Static_assert((known) == (declared), #known " is out of date")

SAME(HOT_THREAD_STATE, offsetof(struct thread, state));
SAME(HOT_THREAD_KEY, offsetof(struct thread, key));
SAME(HOT_THREAD_LIMIT, offsetof(struct thread, limit));
SAME(HOT_THREAD_FRAMES, offsetof(struct thread, frames));
SAME(HOT_THREAD_SECTION, offsetof(struct thread, section));
SAME(HOT_THREAD_RING, offsetof(struct thread, ring.header));
SAME(HOT_THREAD_HIDDEN, offsetof(struct thread, hidden));
SAME(HOT_THREAD_SAMPLED_KEY, offsetof(struct thread, sampled.key));
SAME(HOT_THREAD_SAMPLED_NOW, offsetof(struct thread, sampled.now));
SAME(HOT_THREAD_GENERATION, offsetof(struct thread, generation));
SAME(HOT_FRAME_POSITION, offsetof(struct frame, position));
SAME(HOT_FRAME_FUNCTION, offsetof(struct frame, function));
SAME(HOT_FRAME_SELECTION, offsetof(struct frame, selection));
SAME(HOT_FRAME_SIZE, sizeof(struct frame));
SAME(HOT_RECORDING_CONTROL, offsetof(struct recording, control));
SAME(HOT_RECORDING_PAUSED, offsetof(struct recording, paused));
SAME(HOT_RECORDING_MAX_DEPTH, offsetof(struct recording, rule.max_depth));
SAME(HOT_RECORDING_DEEPEST, offsetof(struct recording, deepest_selection));
SAME(HOT_CONTROL_SAMPLE, offsetof(struct control, sample));
SAME(HOT_PROCESS_KEY, offsetof(struct process, key));
SAME(HOT_RING_HEAD, offsetof(struct ring_header, head));
SAME(HOT_RING_SLOTS, RING_HEADER_SIZE);
SAME(HOT_RING_EVENTS, RING_EVENTS);
SAME(HOT_EVENT_RETURN, EVENT_RETURN);
SAME(HOT_FRAME_STUB, FRAME_STUB);
SAME(HOT_FRAME_OBJECT, FRAME_OBJECT);
SAME(HOT_FRAME_MAY_BE_STALE, FRAME_NATIVE | FRAME_DOUBTFUL);
SAME(HOT_STALE_REACH, STALE_REACH);
SAME(HOT_SELECT_HIDDEN, SELECT_HIDDEN);
SAME(HOT_SELECT_MUTED, SELECT_MUTED);
SAME(HOT_SELECT_IN_RUN, SELECT_IN_RUN);
SAME(HOT_SELECT_LEVEL, SELECT_LEVEL);
SAME(HOT_SELECTION_ATTEND, SELECTION_ATTEND);
SAME(HOT_SELECTION_OWN, SELECTION_OWN);
SAME(HOT_HIDDEN_FULL_BIT, HIDDEN_BITS - 1);
SAME(HOT_HIDDEN_UNFRAMED_SHIFT, (COST_HIDDEN_NATIVE - COST_HIDDEN_CALL) * HIDDEN_BITS);
SAME(HOT_RECENT_STUBS, STUBS_RECENT);
SAME(HOT_DOUBTS, SAMPLING_DOUBTS);

/* No two calls of a hook are within four bytes of each other. */
#define PLACE_SHIFT 2
#define TAG_SHIFT 16

_Atomic uint64_t recent_functions[HOT_RECENT_FUNCTIONS] __attribute__((visibility("hidden")));

static atomic_bool is_used;

static _Atomic uint64_t *place_of(uintptr_t pc)
{
	return &recent_functions[(pc >> PLACE_SHIFT) % HOT_RECENT_FUNCTIONS];
}

void recent_note(uintptr_t pc, handle_t handle)
{
	unsigned marks = handle_plain_marks(handle);
	uint64_t word = (handle | (marks & SELECT_NOT ? HOT_RECENT_IS_EXCLUDED : 0)) << 32 |
			pc >> TAG_SHIFT;

	if ((handle & HANDLE_SPECIAL) || (marks && !(marks & SELECT_NOT)) ||
	    (handle & FRAME_TYPES) == FRAME_CALLABLE || pc >> TAG_SHIFT > UINT32_MAX ||
	    *place_of(pc) == word)
		return;
	if (!is_used)
		is_used = true;
	*place_of(pc) = word;

	/* Another thread may have changed the handle meanwhile. */
	if (address_map_get(&functions_known, pc) != handle)
		*place_of(pc) = 0;
}

void recent_forget(uintptr_t start, uintptr_t end)
{
	uintptr_t size = end - start < (1u << TAG_SHIFT) ? end - start : 1u << TAG_SHIFT;

	atomic_thread_fence(memory_order_seq_cst);
	for (uintptr_t at = 0; is_used && at < size + (1u << PLACE_SHIFT); at += 1u << PLACE_SHIFT)
		if (atomic_load_explicit(place_of(start + at), memory_order_relaxed))
			*place_of(start + at) = 0;
}
