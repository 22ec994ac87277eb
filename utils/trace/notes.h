/* Putting a note together from its words, which may lie in several blocks. */
#pragma once

#include "utils/base/array.h"
#include "utils/format/event.h"

/* Starts zeroed. The caller frees the bytes, which come first so that AUTO_FREE can. */
struct note {
	byte_array bytes;
	uint32_t type; /* 0 unless one is being read */
	uint32_t size;
};

static inline bool note_has_word(uint64_t event)
{
	return event_kind(event) == EVENT_NOTE || event_kind(event) == EVENT_DATA;
}

/* Takes such a word. Returns the type of the note that it completes, or 0. A NUL ends the bytes. */
static inline uint32_t note_add(struct note *note, uint64_t event)
{
	if (event_kind(event) == EVENT_NOTE) {
		note->type = event_operand(event) % (1u << NOTE_TYPE_BITS);
		note->size = event_operand(event) >> NOTE_TYPE_BITS;
		note->bytes.count = 0;
	} else if (note->type) {
		array_append(&note->bytes, (char *)&event + 1, NOTE_BYTES_PER_WORD);
	}

	uint32_t type = note->bytes.count < note->size ? 0 : note->type;

	if (type) {
		array_reserve(&note->bytes, note->size + 1)[note->size] = '\0';
		note->type = 0;
	}
	return type;
}
