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

/* Declare one with AUTO(values_end) if objects or strings are added to it. */
struct values {
	uint8_t *bytes; /* `own`, or those of the loan */
	size_t size;
	size_t extra; /* the part of `size` that is items and long text; it crowds out no value */
	uint32_t text_limit;
	bool is_full;
	struct values_loan *loan;
	uint8_t own[NOTE_MAX_SIZE + VALUES_ROOM];
};

ALWAYS_INLINE void values_begin(struct values *values)
{
	values->bytes = values->own;
	values->size = values->extra = 0;
	values->text_limit = recording.control->value_size;
	values->is_full = false;
	values->loan = NULL;
}

void values_give_back(struct values_loan *loan);

ALWAYS_INLINE void values_end(struct values *values)
{
	if (unlikely(values->loan))
		values_give_back(values->loan);
}

/* Whether `size` extra bytes may be added, with VALUES_ROOM left. This may move `bytes`. */
bool values_make_room(struct values *values, size_t size);

/* How many of a text's characters, of up to `width` bytes each, to keep. Makes room for them. */
size_t values_keep(struct values *values, size_t length, size_t width);

/* Call after adding a text that took `size` bytes. */
ALWAYS_INLINE void values_count_extra(struct values *values, size_t size)
{
	values->extra += size > VALUE_MAX_TEXT ? size - VALUE_MAX_TEXT : 0;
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
	if (unlikely(values->size >= NOTE_MAX_SIZE) &&
	    (values->size - values->extra >= NOTE_MAX_SIZE || !values_make_room(values, 0))) {
		values->size = before;
		values_tag(values, VALUE_MORE);
		values->is_full = true;
	}
	return !values->is_full;
}

/* As values_fit(), for what is no argument, and so leaves no VALUE_MORE. */
ALWAYS_INLINE bool values_fit_or_drop(struct values *values, size_t before)
{
	if (!values_fit(values, before))
		values->size = before;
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

/* Writes in a slow path, whose time is measured: a note's own weight is that of a short one. */
void values_write_long(struct thread *thread, enum note_type type, const struct values *values);

/* Attaches values to the innermost frame, unless it is hidden. An empty argument list is kept. */
ALWAYS_INLINE void values_write(struct thread *thread, enum note_type type,
				const struct values *values)
{
	if ((!values->size && type != NOTE_ARGUMENTS) ||
	    (thread_top(thread, thread_state(thread))->selection & SELECT_HIDDEN))
		return;
	if (unlikely(values->size > NOTE_MAX_SIZE))
		values_write_long(thread, type, values);
	else
		thread_attach_note(thread, type, values->bytes, values->size);
}
