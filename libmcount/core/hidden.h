/*
 * Frames that the filters hide. They leave no event, but they cost time, so the thread counts them,
 * and writes the counts before its next event.
 */
#pragma once

#include "libmcount/core/thread.h"

/* thread->hidden has a count for each of the three COST_HIDDEN kinds. Its top bit means full. */
#define HIDDEN_BITS 21
#define HIDDEN_FULL (((uint64_t)1 << 20) + ((uint64_t)1 << 41) + ((uint64_t)1 << 62))

/*
 * The counts, with one more frame. A native frame costs about what a Python call's does, and
 * COST_HIDDEN_NATIVE is for the calls that the assembly hides without any.
 */
ALWAYS_INLINE uint64_t hidden_plus(const struct thread *thread, enum event_kind kind)
{
	return thread->hidden + (kind == EVENT_RESUME ? (uint64_t)1 << HIDDEN_BITS : 1);
}

ALWAYS_INLINE bool hidden_commit_enter(struct thread *thread, uint64_t state, uint64_t counts,
				       uintptr_t position, uint64_t function_and_selection)
{
	struct frame *top = thread_top(thread, state);

	if (!(top->selection & (SELECT_HIDDEN | SELECTION_ATTEND)))
		top->selection |= SELECTION_ATTEND;
	return arch_commit_pair(thread->section, &thread->state, state, state + 1, &thread->hidden,
				counts, top + 1, position, function_and_selection);
}

ALWAYS_INLINE bool hidden_commit_exit(struct thread *thread, uint64_t state)
{
	return arch_commit(thread->section, &thread->state, state, state - 1, &thread->spare, 0);
}

/* Writes one of the counts. The ring must have room. */
ALWAYS_INLINE bool hidden_commit_count(struct thread *thread, uint64_t state)
{
	struct ring_header *header = thread->ring.header;
	uint32_t head = (uint32_t)(state >> 32);
	uint64_t counts = thread->hidden;
	unsigned index = counts >> 2 * HIDDEN_BITS ? 2 : counts >> HIDDEN_BITS != 0;
	uint64_t count = counts >> index * HIDDEN_BITS;

	/* To repeat the last word's time compresses well. */
	uint64_t word = event_make(EVENT_OVERHEAD,
				   overhead_operand(COST_HIDDEN_CALL + index, (uint32_t)count),
				   event_clock(*ring_slot(header, head - 1)));

	if (!arch_commit_two(thread->section, &thread->state, state, state + STATE_EVENT,
			     ring_slot(header, head), word, &thread->hidden,
			     counts - (count << index * HIDDEN_BITS)))
		return false;
	atomic_store_explicit(&header->head, head + 1, memory_order_release);
	return true;
}
