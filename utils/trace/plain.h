/*
 * A cursor's fast path. It takes plain events: calls and returns about which the filters have
 * nothing to say, in a frame that is shown. For cursor.c alone, which takes all the others.
 */
#pragma once

#include "utils/trace/frames.h"

#define PLAIN_UNLESS (SELECT_HIDDEN | SELECT_MUTED | SELECT_MERGED | SELECT_IN_RUN | STATE_OWNERS)

static inline bool plain_is_allowed(const struct walk_rules *rules)
{
	return !rules->threshold && !rules->own_code && !rules->keeps_values &&
	       !rules->keeps_payments;
}

static inline bool plain_can_begin(const struct cursor *cursor)
{
	return cursor->levels.count && !(frames_state(cursor) & PLAIN_UNLESS) &&
	       cursor->shown == cursor->wanted.count && !cursor->stretches.count &&
	       cursor->now >= cursor->rules->from;
}

/* Takes words for as long as they are plain. Returns whether it has reached `end`. */
bool plain_take(struct cursor *cursor, const uint64_t *end);
