/* Encodes values for the ring, as in utils/format/value.h. These use no vector register. */
#pragma once

#include "libmcount/core/action.h"
#include "libmcount/core/runtime.h"
#include "libmcount/core/thread.h"
#include "utils/format/value.h"
#include "utils/format/varint.h"

/* Spare room past NOTE_MAX_SIZE: more than any one value takes, with its keyword and type. */
#define VALUES_ROOM 640u

/* The names of types and keywords are cut to this length. */
#define VALUES_MAX_NAME 100u

struct values {
	size_t size;
	bool is_full;
	uint8_t bytes[NOTE_MAX_SIZE + VALUES_ROOM];
};

ALWAYS_INLINE void values_begin(struct values *values)
{
	values->size = 0;
	values->is_full = false;
}

ALWAYS_INLINE void values_tag(struct values *values, enum value_tag tag)
{
	values->bytes[values->size++] = (uint8_t)tag;
}

ALWAYS_INLINE void values_number(struct values *values, uint64_t number)
{
	values->size = (size_t)(varint_put(values->bytes + values->size, number) - values->bytes);
}

ALWAYS_INLINE void values_signed(struct values *values, int64_t number)
{
	values_number(values, varint_zigzag((uint64_t)number));
}

/* `bytes` is volatile so that the compiler does not call memcpy, which uses vector registers. */
ALWAYS_INLINE void values_raw(struct values *values, const volatile void *bytes, size_t size)
{
	uint8_t *at = values->bytes + values->size;

	for (size_t i = 0; i < size; i++)
		at[i] = ((const volatile uint8_t *)bytes)[i];
	values->size += size;
}

ALWAYS_INLINE void values_text(struct values *values, const void *bytes, size_t size)
{
	values_number(values, size);
	values_raw(values, bytes, size);
}

static inline void values_name(struct values *values, const char *name)
{
	size_t size = 0;

	while (size < VALUES_MAX_NAME && ((const volatile char *)name)[size])
		size++;
	values_text(values, name, size);
}

/* Call after each value, with the size before it. A value that overflows becomes VALUE_MORE. */
ALWAYS_INLINE bool values_fit(struct values *values, size_t before)
{
	if (unlikely(values->size >= NOTE_MAX_SIZE)) {
		values->size = before;
		values_tag(values, VALUE_MORE);
		values->is_full = true;
	}
	return !values->is_full;
}

/* The marks of a function that is about to be entered, or none if the filters leave it out. */
ALWAYS_INLINE unsigned values_wanted(const struct thread *thread, handle_t handle)
{
	uint32_t caller = thread_top(thread, thread_state(thread))->selection & ~SELECTION_OWN;

	return recording.filtering && (select_enter(&recording.rule, caller, handle_marks(handle)) &
				       SELECT_HIDDEN)
		       ? 0
		       : action_values(handle);
}

/* Attaches values to the innermost frame, unless it is hidden. An empty argument list is kept. */
ALWAYS_INLINE void values_write(struct thread *thread, enum note_type type,
				const struct values *values)
{
	if ((values->size || type == NOTE_ARGUMENTS) &&
	    !(thread_top(thread, thread_state(thread))->selection & SELECT_HIDDEN))
		thread_attach_note(thread, type, values->bytes, values->size);
}
