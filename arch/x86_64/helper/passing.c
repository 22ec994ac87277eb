#include "arch/helper/passing.h"

#include <string.h>
#include <sys/param.h>

#include "arch/arguments.h"
#include "utils/symbols/types.h"

#define FIRST_VECTOR_REGISTER 17

/* When two meet in one word, the later one here wins. */
enum word_class {
	CLASS_NONE,
	CLASS_VECTOR,
	CLASS_GENERAL
};

struct layout {
	uint64_t size;
	uint64_t alignment;
	enum word_class words[2];
	bool has_x87;
	bool is_packed;
	bool is_by_reference;
	bool is_unknown;
	unsigned visits;
};

static void mark(struct layout *layout, uint64_t offset, uint64_t size, enum word_class class)
{
	for (uint64_t word = offset / 8; word < 2 && word * 8 < offset + size; word++)
		layout->words[word] = MAX(layout->words[word], class);
}

static void add_scalar(struct layout *layout, Dwarf_Die *type, uint64_t offset)
{
	uint64_t size = type_size(type), encoding = die_number(type, DW_AT_encoding, 0);
	bool is_complex = encoding == DW_ATE_complex_float;
	bool is_float = is_complex || encoding == DW_ATE_float;
	uint64_t alignment = is_complex ? size / 2 : size;

	if (dwarf_tag(type) == DW_TAG_ptr_to_member_type)
		alignment = 8;
	layout->alignment = MAX(layout->alignment, alignment);
	layout->is_packed |= alignment && offset % alignment;
	layout->is_unknown |= !size || encoding == DW_ATE_decimal_float;
	if (is_float && alignment == 16) {
		layout->has_x87 = true;
		layout->is_unknown |= !strstr(die_name(type), "long double");
	}
	mark(layout, offset, size, is_float ? CLASS_VECTOR : CLASS_GENERAL);
}

static void add_type(struct layout *layout, Dwarf_Die *declared, uint64_t offset, unsigned depth);

static void add_members(struct layout *layout, Dwarf_Die *type, uint64_t offset, unsigned depth)
{
	uint64_t convention = die_number(type, DW_AT_calling_convention, 0);
	Dwarf_Die member, inner;

	layout->is_unknown |= dwarf_hasattr(type, DW_AT_declaration);
	layout->is_by_reference |= convention == DW_CC_pass_by_reference;
	die_for_each(&member, type) {
		int tag = dwarf_tag(&member);

		if (tag == DW_TAG_subprogram && !convention) {
			enum copying copying = type_copying(type, &member);

			layout->is_by_reference |= copying == COPYING_BY_CODE;
			layout->is_unknown |= copying == COPYING_UNKNOWN;
		}
		if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
		    dwarf_hasattr(&member, DW_AT_declaration) || !die_type(&member, &inner))
			continue;

		uint64_t at = offset + die_number(&member, DW_AT_data_member_location, 0);
		uint64_t bit = die_number(&member, DW_AT_data_bit_offset, 0);

		layout->alignment = MAX(layout->alignment, die_number(&member, DW_AT_alignment, 0));
		if (die_number(&member, DW_AT_virtuality, 0))
			layout->is_by_reference = true;
		else if (dwarf_hasattr(&member, DW_AT_bit_size))
			mark(layout, at + bit / 8, 1, CLASS_GENERAL);
		else
			add_type(layout, &inner, at, depth + 1);
	}
}

static void add_type(struct layout *layout, Dwarf_Die *declared, uint64_t offset, unsigned depth)
{
	Dwarf_Die type, element;

	if (depth > TYPE_MAX_DEPTH || ++layout->visits > 10000 || !type_peel(declared, &type) ||
	    dwarf_hasattr(&type, DW_AT_GNU_vector)) {
		layout->is_unknown = true;
		return;
	}
	layout->alignment = MAX(layout->alignment, die_number(&type, DW_AT_alignment, 0));
	if (type_is_record(&type)) {
		add_members(layout, &type, offset, depth);
	} else if (dwarf_tag(&type) == DW_TAG_array_type && die_type(&type, &element)) {
		uint64_t step = MAX(type_size(&element), 1), size = MIN(type_size(&type), 16);

		for (uint64_t at = 0; at < size; at += step)
			add_type(layout, &element, offset + at, depth + 1);
	} else {
		add_scalar(layout, &type, offset);
	}
}

static struct layout layout_of(Dwarf_Die *type)
{
	struct layout layout = { .size = type_size(type), .alignment = 8 };

	add_type(&layout, type, 0, 0);
	if (layout.is_by_reference)
		return (struct layout){ .size = 8,
					.alignment = 8,
					.words = { CLASS_GENERAL },
					.is_by_reference = true };
	return layout;
}

void passing_place_result(struct passing *passing, Dwarf_Die *type, struct operand *operand)
{
	struct layout layout = layout_of(type);
	Dwarf_Die peeled;
	bool is_record = type_peel(type, &peeled) && type_is_record(&peeled);

	passing->is_lost = is_record && layout.is_unknown;

	/* The caller passes the address of room for it, before the first argument. */
	if (is_record && (layout.is_by_reference || layout.is_packed || layout.size > 16))
		passing->general++;
	else
		operand->place = layout.words[0] == CLASS_VECTOR ? PLACE_VECTOR : PLACE_GENERAL;
}

void passing_place_argument(struct passing *passing, Dwarf_Die *type, struct operand *operand)
{
	struct layout layout = layout_of(type);
	unsigned general = (layout.words[0] == CLASS_GENERAL) + (layout.words[1] == CLASS_GENERAL);
	unsigned vector = (layout.words[0] == CLASS_VECTOR) + (layout.words[1] == CLASS_VECTOR);

	passing->is_lost |= layout.is_unknown;
	if (passing->is_lost)
		return;
	if (layout.size > 16 || layout.has_x87 || layout.is_packed ||
	    passing->general + general > ARCH_GENERAL_ARGUMENTS ||
	    passing->vector + vector > ARCH_VECTOR_ARGUMENTS) {
		operand->place = PLACE_STACK;
		operand->at = roundup(passing->stack, layout.alignment / 8);
		passing->stack = operand->at + howmany(layout.size, 8);

		/* Compilers disagree on where a 128-bit integer goes once registers run short. */
		passing->is_lost = layout.alignment == 16 && layout.size == 16 && general == 2;
		return;
	}
	operand->place = vector ? PLACE_VECTOR : PLACE_GENERAL;
	operand->at = vector ? passing->vector : passing->general;
	passing->general += general;
	passing->vector += vector;
}

void passing_place_register(unsigned number, struct operand *operand)
{
	static const uint8_t numbers[ARCH_GENERAL_ARGUMENTS] = { 5, 4, 1, 2, 8, 9 };
	const uint8_t *found = memchr(numbers, (int)number, sizeof(numbers));

	if (found) {
		operand->place = PLACE_GENERAL;
		operand->at = (uint64_t)(found - numbers);
	} else if (number - FIRST_VECTOR_REGISTER < ARCH_VECTOR_ARGUMENTS) {
		operand->place = PLACE_VECTOR;
		operand->at = number - FIRST_VECTOR_REGISTER;
	}
}
