#include "utils/symbols/parts.h"

#include <sys/param.h>

#define MAX_VISITS 10000

struct visitor {
	struct type_parts *parts;
	uint64_t limit;
	void (*visit)(void *context, const struct type_part *part);
	void *context;
	unsigned visits;
};

static void align(struct type_parts *parts, uint64_t alignment, bool is_inner)
{
	parts->alignment = MAX(parts->alignment, alignment);
	if (is_inner)
		parts->inner_alignment = MAX(parts->inner_alignment, alignment);
}

static void add_scalar(const struct visitor *visitor, Dwarf_Die *type, uint64_t offset)
{
	uint64_t size = type_size(type), encoding = die_number(type, DW_AT_encoding, 0);
	bool is_complex = encoding == DW_ATE_complex_float;
	struct type_part part = {
		.kind = dwarf_hasattr(type, DW_AT_GNU_vector)	 ? PART_VECTOR
			: is_complex || encoding == DW_ATE_float ? PART_FLOAT
								 : PART_INTEGER,
		.offset = offset,
		.size = is_complex ? size / 2 : size,
		.name = die_name(type),
	};
	uint64_t alignment = dwarf_tag(type) == DW_TAG_ptr_to_member_type ? 8 : part.size;

	align(visitor->parts, alignment, true);
	visitor->parts->is_packed |= alignment && offset % alignment;
	visitor->parts->is_unknown |= !size || encoding == DW_ATE_decimal_float;
	visitor->visit(visitor->context, &part);
	part.offset += part.size;
	if (is_complex)
		visitor->visit(visitor->context, &part);
}

static void add_type(struct visitor *visitor, Dwarf_Die *declared, uint64_t offset, unsigned depth);

static void add_members(struct visitor *visitor, Dwarf_Die *type, uint64_t offset, unsigned depth)
{
	struct type_parts *parts = visitor->parts;
	uint64_t convention = die_number(type, DW_AT_calling_convention, 0);
	Dwarf_Die member, inner;

	parts->is_unknown |= dwarf_hasattr(type, DW_AT_declaration);
	parts->is_by_reference |= convention == DW_CC_pass_by_reference;
	die_for_each(&member, type) {
		int tag = dwarf_tag(&member);

		if (tag == DW_TAG_subprogram && !convention) {
			enum copying copying = type_copying(type, &member);

			parts->is_by_reference |= copying == COPYING_BY_CODE;
			parts->is_unknown |= copying == COPYING_UNKNOWN;
		}
		if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
		    dwarf_hasattr(&member, DW_AT_declaration) || !die_type(&member, &inner))
			continue;

		uint64_t at = offset + die_number(&member, DW_AT_data_member_location, 0);
		uint64_t bit = die_number(&member, DW_AT_data_bit_offset, 0);

		align(parts, die_number(&member, DW_AT_alignment, 0), true);
		if (die_number(&member, DW_AT_virtuality, 0))
			parts->is_by_reference = true;
		else if (dwarf_hasattr(&member, DW_AT_bit_size))
			visitor->visit(visitor->context,
				       &(struct type_part){ PART_INTEGER, at + bit / 8, 1, "" });
		else
			add_type(visitor, &inner, at, depth + 1);
	}
}

static void add_type(struct visitor *visitor, Dwarf_Die *declared, uint64_t offset, unsigned depth)
{
	Dwarf_Die type, element;

	if (depth > TYPE_MAX_DEPTH || ++visitor->visits > MAX_VISITS ||
	    !type_peel(declared, &type)) {
		visitor->parts->is_unknown = true;
		return;
	}
	align(visitor->parts, die_number(&type, DW_AT_alignment, 0), depth > 0);
	if (type_is_record(&type)) {
		add_members(visitor, &type, offset, depth);
	} else if (dwarf_tag(&type) == DW_TAG_array_type &&
		   !dwarf_hasattr(&type, DW_AT_GNU_vector) && die_type(&type, &element)) {
		uint64_t step = MAX(type_size(&element), 1);
		uint64_t size = MIN(type_size(&type), visitor->limit);

		for (uint64_t at = 0; at < size; at += step)
			add_type(visitor, &element, offset + at, depth + 1);
	} else {
		add_scalar(visitor, &type, offset);
	}
}

void type_visit_parts(struct type_parts *parts, Dwarf_Die *type, uint64_t limit,
		      void (*visit)(void *context, const struct type_part *part), void *context)
{
	add_type(&(struct visitor){ parts, limit, visit, context, 0 }, type, 0, 0);
}
