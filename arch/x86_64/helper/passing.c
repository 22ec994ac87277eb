/* The System V calling convention. */
#include "arch/common/passing.h"

#include <string.h>
#include <sys/param.h>

#include "arch/arguments.h"
#include "utils/symbols/parts.h"

#define FIRST_VECTOR_REGISTER 17

/* When two meet in one word, the later one here wins. */
enum word_class {
	CLASS_NONE,
	CLASS_VECTOR,
	CLASS_GENERAL
};

struct layout {
	struct type_parts parts;
	uint64_t size;
	enum word_class words[2];
	bool has_x87;
};

static void add_part(void *context, const struct type_part *part)
{
	struct layout *layout = context;
	enum word_class class = part->kind == PART_FLOAT ? CLASS_VECTOR : CLASS_GENERAL;

	layout->parts.is_unknown |= part->kind == PART_VECTOR;
	if (part->kind == PART_FLOAT && part->size == 16) {
		layout->has_x87 = true;
		layout->parts.is_unknown |= !strstr(part->name, "long double");
	}
	for (uint64_t word = part->offset / 8; word < 2 && word * 8 < part->offset + part->size;
	     word++)
		layout->words[word] = MAX(layout->words[word], class);
}

static struct layout layout_of(Dwarf_Die *type)
{
	struct layout layout = { .size = type_size(type), .parts.alignment = 8 };

	type_visit_parts(&layout.parts, type, 16, add_part, &layout);
	if (layout.parts.is_by_reference)
		return (struct layout){ .size = 8,
					.words = { CLASS_GENERAL },
					.parts = { .alignment = 8, .is_by_reference = true } };
	return layout;
}

void passing_place_result(struct passing *passing, Dwarf_Die *type, struct operand *operand)
{
	struct layout layout = layout_of(type);
	Dwarf_Die peeled;
	bool is_record = type_peel(type, &peeled) && type_is_record(&peeled);

	passing->is_lost = is_record && layout.parts.is_unknown;

	/* The caller passes the address of room for it, before the first argument. */
	if (is_record &&
	    (layout.parts.is_by_reference || layout.parts.is_packed || layout.size > 16))
		passing->general++;
	else
		operand->place = layout.words[0] == CLASS_VECTOR ? PLACE_VECTOR : PLACE_GENERAL;
}

void passing_place_argument(struct passing *passing, Dwarf_Die *type, struct operand *operand)
{
	struct layout layout = layout_of(type);
	unsigned general = (layout.words[0] == CLASS_GENERAL) + (layout.words[1] == CLASS_GENERAL);
	unsigned vector = (layout.words[0] == CLASS_VECTOR) + (layout.words[1] == CLASS_VECTOR);

	passing->is_lost |= layout.parts.is_unknown;
	if (passing->is_lost)
		return;
	if (layout.size > 16 || layout.has_x87 || layout.parts.is_packed ||
	    passing->general + general > ARCH_GENERAL_ARGUMENTS ||
	    passing->vector + vector > ARCH_VECTOR_ARGUMENTS) {
		operand->place = PLACE_STACK;
		operand->at = roundup(passing->stack, layout.parts.alignment / 8);
		passing->stack = operand->at + howmany(layout.size, 8);

		/* Compilers disagree on where a 128-bit integer goes once registers run short. */
		passing->is_lost =
			layout.parts.alignment == 16 && layout.size == 16 && general == 2;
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
