/* A cursor's way through the strands of the logical tree; see logical.h. For cursor.c alone. */
#pragma once

#include "utils/trace/cursor.h"

/* Before the first block. Does nothing for a thread that is read as it is. */
void nesting_begin(struct cursor *cursor);

/* Whether the events so far should go to the consumer first, as the next need another batch. */
bool nesting_ends_batch(const struct cursor *cursor);

/* Loads the next block, which may be empty. False after the last. */
bool nesting_advance(struct cursor *cursor);

/* Takes a word of the kind EVENT_GREENLET. */
void nesting_take(struct cursor *cursor, uint64_t word);
