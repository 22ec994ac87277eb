/*
 * A cursor's fast paths, which take runs of calls and returns. For cursor.c alone, which takes
 * each word that they leave. They stop at `end` at the latest.
 */
#pragma once

#include "utils/trace/frames.h"

/* A frame is plain if its state has none of these, and its function has a plain id. */
#define PLAIN_UNLESS (SELECT_HIDDEN | SELECT_MUTED | SELECT_MERGED | SELECT_IN_RUN | STATE_OWNERS)

/* Takes plain frames, about which the filters have nothing to say. Each word gives an event. */
void runs_take_plain(struct cursor *cursor, const uint64_t *end);

/*
 * Takes words that give no event: their frames are hidden, too short so far, or before the range.
 */
void runs_take_unseen(struct cursor *cursor, const uint64_t *end);

static inline void runs_take(struct cursor *cursor, const uint64_t *end)
{
	const struct walk_rules *rules = cursor->rules;

	if (!cursor->levels.count || cursor->stretches.count || rules->keeps_values ||
	    rules->keeps_payments || rules->targets)
		return;
	if (rules->threshold || cursor->now < rules->from ||
	    (frames_state(cursor) & STATE_UNWANTED))
		runs_take_unseen(cursor, end);
	else if (!(frames_state(cursor) & PLAIN_UNLESS) && !rules->own_code &&
		 cursor->shown == cursor->wanted.count)
		runs_take_plain(cursor, end);
}
