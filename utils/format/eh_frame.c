#include "utils/format/eh_frame.h"

#include <dwarf.h>
#include <string.h>

/* Far above any compiler's output. These bound the work on a broken file. */
#define MAX_COMMON_SIZE 1024
#define MAX_SIZE_PER_BYTE 64
#define MAX_REMEMBERED 8 /* these take stack, which may be a signal handler's */

/* The operand of the three commonest operations is in their own byte. */
#define INLINE_OPERAND 0x3f

/* Reading past the end gives zeros, and breaks it. */
struct reader {
	const uint8_t *at, *end;
	bool is_broken;
};

struct frame {
	uint64_t code_factor;
	uint64_t data_factor;

	uint64_t offset; /* in the function, from which `rules` hold */
	struct eh_rules rules;
	struct eh_rules first; /* those of the CIE */
	size_t depth;
	struct eh_rules remembered[MAX_REMEMBERED];
};

static void skip(struct reader *reader, uint64_t size)
{
	reader->is_broken |= size > (uint64_t)(reader->end - reader->at);
	reader->at = reader->is_broken ? reader->end : reader->at + size;
}

static inline uint64_t read_byte(struct reader *reader)
{
	if (reader->at != reader->end)
		return *reader->at++;
	reader->is_broken = true;
	return 0;
}

static uint64_t read_fixed(struct reader *reader, size_t size)
{
	const uint8_t *bytes = reader->at;
	uint64_t number = 0;

	skip(reader, size);
	while (!reader->is_broken && size--)
		number = number << 8 | bytes[size];
	return number;
}

static uint64_t read_leb(struct reader *reader, bool is_signed)
{
	uint64_t number = 0, weight = 1, byte;

	do {
		byte = read_byte(reader);
		number += (byte & 0x7f) * weight;
		weight <<= 7;
	} while (byte & 0x80);
	return is_signed && (byte & 0x40) ? number - weight : number;
}

static uint64_t read_number(struct reader *reader)
{
	return read_leb(reader, false);
}

/* The contents of a CIE or an FDE, after its length. */
static struct reader open_record(struct eh_record record)
{
	uint32_t size;

	if (record.available < sizeof(size))
		return (struct reader){ .is_broken = true };
	memcpy(&size, record.bytes, sizeof(size));
	if (size > record.available - sizeof(size))
		return (struct reader){ .is_broken = true };
	return (struct reader){ record.bytes + sizeof(size), record.bytes + sizeof(size) + size,
				false };
}

static void set_rule(struct frame *frame, uint64_t number, bool is_saved, uint64_t distance)
{
	if (number >= EH_REGISTERS)
		return;
	frame->rules.saved = (frame->rules.saved & ~(1u << number)) | (uint32_t)is_saved << number;
	frame->rules.distances[number] = (int32_t)distance;
}

static void restore(struct frame *frame, uint64_t number)
{
	if (number < EH_REGISTERS)
		set_rule(frame, number, eh_is_saved(&frame->first, number),
			 (uint64_t)frame->first.distances[number]);
}

/* False if it is no operation that we know. */
static bool change_register(struct frame *frame, struct reader *reader, uint64_t operation)
{
	uint64_t number = read_number(reader);

	switch (operation) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
	case DW_CFA_GNU_negative_offset_extended:
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
	case DW_CFA_register:
		set_rule(frame, number, true, 0);
		read_number(reader);
		return true;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		set_rule(frame, number, true, 0);
		skip(reader, read_number(reader));
		return true;
	case DW_CFA_undefined:
	case DW_CFA_same_value:
		set_rule(frame, number, false, 0);
		return true;
	case DW_CFA_restore_extended:
		restore(frame, number);
		return true;
	default:
		return false;
	}
}

/* Likewise. */
static bool change_cfa(struct frame *frame, struct reader *reader, uint64_t operation)
{
	struct eh_rules *rules = &frame->rules;

	switch (operation) {
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
		rules->has_plain_cfa = true;
		rules->cfa_register = read_number(reader);
		rules->cfa_offset = operation == DW_CFA_def_cfa
					    ? read_number(reader)
					    : read_leb(reader, true) * frame->data_factor;
		return true;
	case DW_CFA_def_cfa_register:
		rules->cfa_register = read_number(reader);
		return true;
	case DW_CFA_def_cfa_offset:
		rules->cfa_offset = read_number(reader);
		return true;
	case DW_CFA_def_cfa_offset_sf:
		rules->cfa_offset = read_leb(reader, true) * frame->data_factor;
		return true;
	case DW_CFA_def_cfa_expression:
		rules->has_plain_cfa = false;
		skip(reader, read_number(reader));
		return true;
	default:
		return false;
	}
}

/* Carries out one operation. False if it is unknown or impossible. */
static bool step(struct frame *frame, struct reader *reader)
{
	uint64_t operation = read_byte(reader), operand = operation & INLINE_OPERAND;

	switch (operation > INLINE_OPERAND ? operation - operand : operation) {
	case DW_CFA_nop:
		return true;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		operand = read_fixed(reader, (size_t)1 << (operation - DW_CFA_advance_loc1));
		__attribute__((fallthrough));
	case DW_CFA_advance_loc:
		frame->offset += operand * frame->code_factor;
		return true;
	case DW_CFA_offset:
		set_rule(frame, operand, true, read_number(reader) * frame->data_factor);
		return true;
	case DW_CFA_GNU_args_size:
		read_number(reader);
		return true;
	case DW_CFA_AARCH64_negate_ra_state:
		frame->rules.is_signed = !frame->rules.is_signed;
		return true;
	case DW_CFA_restore:
		restore(frame, operand);
		return true;
	case DW_CFA_remember_state:
		if (frame->depth == MAX_REMEMBERED)
			return false;
		frame->remembered[frame->depth++] = frame->rules;
		return true;
	case DW_CFA_restore_state:
		if (!frame->depth)
			return false;
		frame->rules = frame->remembered[--frame->depth];
		return true;
	default:
		return change_cfa(frame, reader, operation) ||
		       change_register(frame, reader, operation);
	}
}

/* Carries out the operations that bear on `offset`. */
static bool run(struct frame *frame, struct reader *reader, uint64_t offset)
{
	while (reader->at != reader->end && frame->offset <= offset)
		if (!step(frame, reader))
			return false;
	return !reader->is_broken;
}

/* Reads a CIE. `has_extras` says whether it and its FDEs have data before their operations. */
static bool read_common(struct frame *frame, struct reader reader, bool *has_extras)
{
	if (reader.is_broken || reader.end - reader.at > MAX_COMMON_SIZE ||
	    read_fixed(&reader, 4) != 0)
		return false;

	uint64_t version = read_byte(&reader), letter = read_byte(&reader);

	for (*has_extras = letter == 'z'; letter; letter = read_byte(&reader)) {
		frame->rules.is_signal |= letter == 'S';
		frame->rules.has_b_key |= letter == 'B';
	}
	skip(&reader, version >= 4 ? 2 : 0); /* the sizes of addresses and segments */
	frame->code_factor = read_number(&reader);
	frame->data_factor = read_leb(&reader, true);
	frame->rules.return_register = version == 1 ? read_byte(&reader) : read_number(&reader);
	skip(&reader, *has_extras ? read_number(&reader) : 0);
	return run(frame, &reader, UINT64_MAX);
}

bool eh_find_rules(struct eh_rules *rules, struct eh_record common, struct eh_record description,
		   uint64_t offset)
{
	struct reader reader = open_record(description);
	struct frame frame;
	bool has_extras;

	memset(&frame, 0, offsetof(struct frame, remembered));
	if (reader.is_broken || !read_common(&frame, open_record(common), &has_extras))
		return false;
	frame.first = frame.rules;
	skip(&reader, 8); /* the link to the CIE, and the function's start */

	uint64_t size = read_fixed(&reader, 4);

	skip(&reader, has_extras ? read_number(&reader) : 0);
	if (offset >= size ||
	    (uint64_t)(reader.end - reader.at) > MAX_COMMON_SIZE + MAX_SIZE_PER_BYTE * size ||
	    !run(&frame, &reader, offset))
		return false;
	*rules = frame.rules;
	return true;
}
