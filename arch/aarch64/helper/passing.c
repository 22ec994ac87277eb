/* The AAPCS64, as Linux has it. */
#include "arch/common/passing.h"

#include <sys/param.h>

#include "arch/arguments.h"
#include "utils/macros.h"
#include "utils/symbols/parts.h"

#define FIRST_VECTOR_REGISTER 64
#define MAX_ELEMENTS 4
#define QUAD UINT64_C(16)

/* A homogeneous type is made of up to four equal floats or short vectors, with no room between. */
struct layout {
	struct type_parts parts;
	uint64_t element_size;
	bool has_vectors;
	bool is_mixed;
	unsigned elements; /* a bit for each that has been seen */
};

static void add_element(struct layout *layout, uint64_t offset, uint64_t size, bool is_vector)
{
	layout->is_mixed |= !size || offset % size || offset / size >= MAX_ELEMENTS ||
			    (layout->elements &&
			     (size != layout->element_size || is_vector != layout->has_vectors));
	if (layout->is_mixed)
		return;
	layout->element_size = size;
	layout->has_vectors = is_vector;
	layout->elements |= 1u << offset / size;
}

static void add_part(void *context, const struct type_part *part)
{
	struct layout *layout = context;
	bool is_vector = part->kind == PART_VECTOR;

	layout->parts.is_unknown |= is_vector && part->size != QUAD && part->size != QUAD / 2;
	layout->is_mixed |= part->kind == PART_INTEGER;
	add_element(layout, part->offset, part->size, is_vector);
}

/* How many vector registers the type takes, or 0 if it is not homogeneous. */
static unsigned count_elements(const struct layout *layout, uint64_t size)
{
	unsigned count = (unsigned)__builtin_popcount(layout->elements);

	return !layout->is_mixed && count * layout->element_size == size ? count : 0;
}

/* A result that fits no register goes where x8 points, so it never moves an argument. */
void passing_place_result(struct passing *passing UNUSED, Dwarf_Die *type UNUSED,
			  struct operand *operand)
{
	operand->place = operand->kind == OPERAND_FLOAT ? PLACE_VECTOR : PLACE_GENERAL;
}

/* Once an argument has not fitted, no later one gets a register of that kind. */
static bool take_registers(unsigned *used, unsigned limit, uint64_t count, struct operand *operand)
{
	bool fits = *used + count <= limit;

	operand->at = *used;
	*used = fits ? *used + (unsigned)count : limit;
	return fits;
}

void passing_place_argument(struct passing *passing, Dwarf_Die *type, struct operand *operand)
{
	struct layout layout = { 0 };

	type_visit_parts(&layout.parts, type, (MAX_ELEMENTS + 1) * QUAD, add_part, &layout);
	passing->is_lost |= layout.parts.is_unknown && !layout.parts.is_by_reference;
	if (passing->is_lost)
		return;

	uint64_t size = type_size(type);
	unsigned vectors = layout.parts.is_by_reference ? 0 : count_elements(&layout, size);
	bool is_pointer = layout.parts.is_by_reference || (!vectors && size > QUAD);
	unsigned alignment = !is_pointer && layout.parts.inner_alignment >= QUAD ? 2 : 1;
	uint64_t words = is_pointer ? 1 : howmany(size, 8);

	if (!vectors)
		passing->general = roundup(passing->general, alignment);
	operand->place = vectors ? PLACE_VECTOR : PLACE_GENERAL;
	if (vectors ? take_registers(&passing->vector, ARCH_VECTOR_ARGUMENTS, vectors, operand)
		    : take_registers(&passing->general, ARCH_GENERAL_ARGUMENTS, words, operand))
		return;
	operand->place = PLACE_STACK;
	operand->at = roundup(passing->stack, alignment);
	passing->stack = operand->at + words;
}

void passing_place_register(unsigned number, struct operand *operand)
{
	if (number < ARCH_GENERAL_ARGUMENTS) {
		operand->place = PLACE_GENERAL;
		operand->at = number;
	} else if (number - FIRST_VECTOR_REGISTER < ARCH_VECTOR_ARGUMENTS) {
		operand->place = PLACE_VECTOR;
		operand->at = number - FIRST_VECTOR_REGISTER;
	}
}
