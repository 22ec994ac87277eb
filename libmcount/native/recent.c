#include "libmcount/native/recent.h"

#include "arch/hot.h"
#include "libmcount/code/stubs.h"
#include "libmcount/core/hidden.h"
#include "libmcount/core/pause.h"
#include "libmcount/core/stale_frames.h"
#include "libmcount/native/functions.h"

HOT_CHECK(HOT_THREAD_STATE, offsetof(struct thread, state));
HOT_CHECK(HOT_THREAD_KEY, offsetof(struct thread, key));
HOT_CHECK(HOT_THREAD_LIMIT, offsetof(struct thread, limit));
HOT_CHECK(HOT_THREAD_FRAMES, offsetof(struct thread, frames));
HOT_CHECK(HOT_THREAD_SECTION, offsetof(struct thread, section));
HOT_CHECK(HOT_THREAD_RING, offsetof(struct thread, ring.header));
HOT_CHECK(HOT_THREAD_HIDDEN, offsetof(struct thread, hidden));
HOT_CHECK(HOT_THREAD_SAMPLED_KEY, offsetof(struct thread, sampled.key));
HOT_CHECK(HOT_THREAD_SAMPLED_NOW, offsetof(struct thread, sampled.now));
HOT_CHECK(HOT_THREAD_GENERATION, offsetof(struct thread, generation));
HOT_CHECK(HOT_FRAME_POSITION, offsetof(struct frame, position));
HOT_CHECK(HOT_FRAME_FUNCTION, offsetof(struct frame, function));
HOT_CHECK(HOT_FRAME_SELECTION, offsetof(struct frame, selection));
HOT_CHECK(HOT_FRAME_SIZE, sizeof(struct frame));
HOT_CHECK(HOT_RECORDING_CONTROL, offsetof(struct recording, control));
HOT_CHECK(HOT_RECORDING_PAUSED, offsetof(struct recording, paused));
HOT_CHECK(HOT_RECORDING_MAX_DEPTH, offsetof(struct recording, rule.max_depth));
HOT_CHECK(HOT_RECORDING_DEEPEST, offsetof(struct recording, deepest_selection));
HOT_CHECK(HOT_RECORDING_HAS_LIBCALL, offsetof(struct recording, has_libcall));
HOT_CHECK(HOT_CONTROL_SAMPLE, offsetof(struct control, sample));
HOT_CHECK(HOT_PROCESS_KEY, offsetof(struct process, key));
HOT_CHECK(HOT_PAUSE_MISSED_PYTHON, PAUSE_MISSED_PYTHON);
HOT_CHECK(HOT_RING_HEAD, offsetof(struct ring_header, head));
HOT_CHECK(HOT_RING_SLOTS, RING_HEADER_SIZE);
HOT_CHECK(HOT_RING_EVENTS, RING_EVENTS);
HOT_CHECK(HOT_EVENT_RETURN, EVENT_RETURN);
HOT_CHECK(HOT_FRAME_STUB, FRAME_STUB);
HOT_CHECK(HOT_FRAME_NATIVE, FRAME_NATIVE);
HOT_CHECK(HOT_FRAME_OBJECT, FRAME_OBJECT);
HOT_CHECK(HOT_FRAME_OF_BUILTIN, FRAME_CALLABLE & ~FRAME_STUB);
HOT_CHECK(HOT_FRAME_MAY_BE_STALE, FRAME_NATIVE | FRAME_DOUBTFUL);
HOT_CHECK(HOT_STALE_REACH, STALE_REACH);
HOT_CHECK(HOT_SELECT_HIDDEN, SELECT_HIDDEN);
HOT_CHECK(HOT_SELECT_MUTED, SELECT_MUTED);
HOT_CHECK(HOT_SELECT_IN_RUN, SELECT_IN_RUN);
HOT_CHECK(HOT_SELECT_LEVEL, SELECT_LEVEL);
HOT_CHECK(HOT_SELECTION_ATTEND, SELECTION_ATTEND);
HOT_CHECK(HOT_SELECTION_OWN, SELECTION_OWN);
HOT_CHECK(HOT_HIDDEN_FULL_BIT, HIDDEN_BITS - 1);
HOT_CHECK(HOT_HIDDEN_UNFRAMED_SHIFT, (COST_HIDDEN_NATIVE - COST_HIDDEN_CALL) * HIDDEN_BITS);
HOT_CHECK(HOT_RECENT_STUBS, STUBS_RECENT);
HOT_CHECK(HOT_DOUBTS, SAMPLING_DOUBTS);

/* No two calls of a hook are within four bytes of each other. */
#define PLACE_SHIFT 2
#define TAG_SHIFT 16
#define TAG_BITS (HOT_HAS_SITES ? HOT_RECENT_SITED_BIT : 32)

_Atomic uint64_t recent_functions[HOT_RECENT_FUNCTIONS] __attribute__((visibility("hidden")));

static atomic_bool is_used;

static _Atomic uint64_t *place_of(uintptr_t pc)
{
	return &recent_functions[(pc >> PLACE_SHIFT) % HOT_RECENT_FUNCTIONS];
}

void recent_note(uintptr_t pc, handle_t handle)
{
	unsigned marks = handle_plain_marks(handle);
	bool is_sited = handle & HANDLE_SITED;
	uint64_t word = (handle | (marks & SELECT_NOT ? HOT_RECENT_IS_EXCLUDED : 0)) << 32 |
			(uint64_t)is_sited << HOT_RECENT_SITED_BIT | pc >> TAG_SHIFT;

	/* The assembly tells a builtin by its type. */
	if (is_sited && (!HOT_HAS_SITES ||
			 !(handle & HANDLE_BUILTIN) != ((handle & FRAME_TYPES) == FRAME_STUB)))
		return;
	if ((handle & HANDLE_SPECIAL & ~HANDLE_SITED) || (marks && !(marks & SELECT_NOT)) ||
	    (handle & FRAME_TYPES) == FRAME_CALLABLE || pc >> TAG_SHIFT >> TAG_BITS ||
	    *place_of(pc) == word)
		return;
	if (!is_used)
		is_used = true;
	*place_of(pc) = word;

	/* Another thread may have changed the handle meanwhile. */
	atomic_thread_fence(memory_order_seq_cst);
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
