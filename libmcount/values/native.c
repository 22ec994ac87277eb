#include "libmcount/values/native.h"

#include <string.h>

#include "arch/arguments.h"
#include "libmcount/core/runtime.h"
#include "libmcount/values/objects.h"

void values_set_signature(handle_t handle, const struct signature *signature)
{
	struct log_record record = { .type = LOG_PARAMETERS };
	char names[SIGNATURE_MAX_ARGUMENTS * SIGNATURE_MAX_NAME + 1] = "", *at = names;

	for (uint32_t i = 0; i < signature->count; i++)
		at = stpcpy(stpcpy(at, signature->arguments[i].name), "\n");
	record.numbers[PARAMETERS_ID] = event_operand(handle);
	record.strings[PARAMETERS_NAMES] = log_text(names);
	process_log_for(&record, REPLAY_IN_EDITION);
	action_of(handle)->signature = signature;
}

static void add_word(struct values *values, const struct operand *operand, const char *word)
{
	values_tag(values, VALUE_WORD);
	values_name(values, operand->type);
	values_name(values, word);
}

static void add_number(struct values *values, enum value_tag tag, uint64_t number)
{
	values_tag(values, tag);
	values_number(values, number);
}

/* The pointer may be bad, so ask the kernel whether each page is readable before reading it. */
static void add_string(struct values *values, uintptr_t address)
{
	size_t size = 0;
	bool is_whole = false;

	for (; size <= values->text_limit; size++) {
		uintptr_t at = address + size;

		if ((!size || at % ARCH_MIN_PAGE_SIZE == 0) &&
		    !sys_is_readable((const void *)(at & -sizeof(long))))
			break;
		is_whole = !*(const volatile char *)at;
		if (is_whole)
			break;
	}
	if (!size && !is_whole) {
		add_number(values, VALUE_BAD, address);
		return;
	}

	size_t kept = values_keep(values, size, 1);

	add_number(values, VALUE_C_STRING, !is_whole || kept < size);
	values_text(values, (const void *)address, kept);
	values_count_extra(values, kept);
}

struct object {
	struct values *values;
	const void *pointer;
};

static void add_object(void *argument)
{
	const struct object *object = argument;

	values_add_pointer(object->values, object->pointer);
}

static void add_integer(struct values *values, const struct signature *signature,
			const struct operand *operand, uint64_t bits)
{
	const struct enumerator *enumerators =
		(const struct enumerator *)((const char *)signature + operand->enumerators);
	unsigned unused = 64 - 8u * operand->size;

	for (uint32_t i = 0; i < operand->enumerator_count; i++) {
		if (enumerators[i].value << unused == bits << unused) {
			add_word(values, operand, enumerators[i].name);
			return;
		}
	}
	if (operand->kind == OPERAND_SIGNED) {
		values_tag(values, VALUE_INT);
		values_signed(values, (int64_t)(bits << unused) >> unused);
	} else {
		add_number(values,
			   operand->kind == OPERAND_UNSIGNED ? VALUE_UNSIGNED
			   : operand->kind == OPERAND_CHAR   ? VALUE_CHAR
							     : VALUE_HEX,
			   bits << unused >> unused);
	}
}

/* A prologue may have made a promoted float short again. As a double, it has high bits unless it is
 * 0. */
static void add_float(struct values *values, const struct operand *operand, uint64_t bits)
{
	size_t size = operand->is_promoted && bits >> 32 ? sizeof(double) : operand->size;

	values_tag(values, size == sizeof(float) ? VALUE_FLOAT32 : VALUE_FLOAT);
	__builtin_memcpy(values->bytes + values->size, &bits, sizeof(bits));
	values->size += size;
}

static void add_operand(struct values *values, const struct signature *signature,
			const struct operand *operand, uint64_t bits, bool is_lost)
{
	enum operand_kind kind = operand->kind;
	bool is_known = operand->place != PLACE_NOWHERE && !is_lost;

	if (kind == OPERAND_OBJECT && is_known && bits) {
		/* Muted, since add_object() calls interpreter functions that may be traced. */
		runtime_call(add_object, &(struct object){ values, (const void *)bits });
	} else if (kind == OPERAND_OPAQUE || (recording.control->types_only && operand->type[0])) {
		values_tag(values, VALUE_OBJECT);
		values_name(values, operand->type);
	} else if (!is_known) {
		values_tag(values, VALUE_UNKNOWN);
	} else if (kind >= OPERAND_POINTER && !bits) {
		add_word(values, operand, "NULL");
	} else if (kind == OPERAND_STRING) {
		add_string(values, bits);
	} else if (kind == OPERAND_BOOL) {
		add_word(values, operand, (uint8_t)bits ? "true" : "false");
	} else if (kind == OPERAND_FLOAT) {
		add_float(values, operand, bits);
	} else {
		add_integer(values, signature, operand, bits);
	}
}

void values_add_native_arguments(struct values *values, handle_t handle, const uintptr_t *slot,
				 const uintptr_t *saved)
{
	const struct signature *signature = action_of(handle)->signature;

	for (uint32_t i = 0; signature && i < signature->count; i++) {
		const struct operand *operand = &signature->arguments[i];
		size_t before = values->size;
		uint64_t bits = operand->at;
		bool is_lost = false;

		if (operand->place == PLACE_GENERAL) {
			bits = arch_saved_argument(saved, operand->at);
			is_lost = arch_argument_is_lost(saved, operand->at);
		} else if (operand->place == PLACE_VECTOR) {
			bits = arch_vector_argument(operand->at);
		} else if (operand->place == PLACE_STACK) {
			const uintptr_t *word = arch_stack_arguments(slot) + operand->at;

			/* A signature may list more arguments than there are on the stack. */
			if (((uintptr_t)word ^ arch_position(slot)) >= ARCH_MIN_PAGE_SIZE &&
			    !sys_is_readable(word)) {
				values_tag(values, VALUE_MORE);
				return;
			}
			bits = *word;
		}
		add_operand(values, signature, operand, bits, is_lost);
		if (!values_fit(values, before))
			return;
	}
	if (!signature || signature->has_more)
		values_tag(values, VALUE_MORE);
}

void values_add_native_result(struct values *values, handle_t handle, const uintptr_t *slot)
{
	const struct signature *signature = action_of(handle)->signature;

	if (signature && signature->result.kind != OPERAND_VOID)
		add_operand(values, signature, &signature->result,
			    signature->result.place == PLACE_VECTOR ? arch_vector_argument(0)
								    : arch_result(slot),
			    false);
}
