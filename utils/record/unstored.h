/* What some words cost the program, for the recorder to store in their place. */
#pragma once

#include <sys/param.h>

#include "utils/format/lines.h"
#include "utils/format/overhead.h"

/* Only the amounts that have a bit in `kinds` are set, so clearing that empties it. */
struct unstored {
	uint32_t kinds;
	uint64_t amounts[COST_TICKS + 1];
};

static inline void unstored_add(struct unstored *unstored, enum cost cost, uint32_t amount)
{
	unstored->amounts[cost] =
		amount + (unstored->kinds >> cost & 1 ? unstored->amounts[cost] : 0);
	unstored->kinds |= 1u << cost;
}

/* For a word that is no entry or exit. */
static inline void unstored_add_word(struct unstored *unstored, uint64_t word)
{
	if (event_kind(word) == EVENT_OVERHEAD) {
		unstored_add(unstored, overhead_cost(word), overhead_amount(word));
	} else if (event_kind(word) == EVENT_TASK) {
		unstored_add(unstored, COST_TASK, 1);
	} else if (line_is_hit(word)) {
		unstored_add(unstored, COST_LINE, 1);
		unstored_add(unstored, COST_LINE_STEP, line_length(word));
	} else if (event_kind(word) == EVENT_NOTE && note_is_of_frame(event_note_type(word))) {
		unstored_add(unstored, cost_of_note(event_note_type(word)), 1);
	}
}

/*
 * Writes as many overhead words as fit before `end`, returns where they end, and leaves it empty.
 * They repeat the time of the `next` word, which compresses well.
 */
static inline uint64_t *unstored_write(struct unstored *unstored, uint64_t *at, const uint64_t *end,
				       uint64_t next)
{
	for (; unstored->kinds; unstored->kinds &= unstored->kinds - 1) {
		enum cost cost = (enum cost)__builtin_ctz(unstored->kinds);

		for (uint64_t left = unstored->amounts[cost], amount; left && at < end;
		     left -= amount) {
			amount = MIN(left, OVERHEAD_MAX_AMOUNT);
			*at++ = event_make(EVENT_OVERHEAD, overhead_operand(cost, (uint32_t)amount),
					   event_clock(next));
		}
	}
	return at;
}
