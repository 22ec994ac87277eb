/* Finding a sync's data words, between which a signal handler's syncs may have come. */
#pragma once

#include <stddef.h>

#include "utils/format/sync.h"
#include "utils/macros.h"

#define SYNC_MAX_NESTING 8

/* Starts zeroed. */
struct sync_words {
	uint64_t items[2 * SYNC_MAX_NESTING];
	size_t count;
};

/* Takes an EVENT_SYNC_DATA. */
static inline void sync_words_add(struct sync_words *words, uint64_t event)
{
	words->count %= COUNT_OF(words->items);
	words->items[words->count++] = event >> 8;
}

/* Takes an EVENT_SYNC, and gives its values, or 0 for those it has not. False if any is lost. */
static inline bool sync_words_take(struct sync_words *words, uint64_t event, uint64_t values[2])
{
	unsigned count = sync_words_of(event);

	if (count > words->count)
		return false;
	words->count -= count;
	for (unsigned i = 0; i < 2; i++)
		values[i] = i < count ? words->items[words->count + i] : 0;
	return true;
}
