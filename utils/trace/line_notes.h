/* What a cursor makes of the notes of record --lines. For this folder alone. */
#pragma once

#include "utils/format/lines.h"
#include "utils/trace/cursor.h"

/* Takes a word for which line_is_word() holds. */
void line_notes_take_word(struct cursor *cursor, uint64_t event);

/* Takes the NOTE_LINE_ENTRY that the cursor's note has just become. */
void line_notes_take_entry(struct cursor *cursor);
