/* Takes a DWARF type apart into the scalars by which a calling convention places it. */
#pragma once

#include "utils/symbols/types.h"

enum type_part_kind {
	PART_INTEGER, /* or a pointer, or the first byte of a bit field */
	PART_FLOAT,   /* a complex number is two */
	PART_VECTOR,
};

struct type_part {
	enum type_part_kind kind;
	uint64_t offset;
	uint64_t size;
	const char *name; /* of its type */
};

/* What is learnt of the whole. Starts zeroed. */
struct type_parts {
	uint64_t alignment;
	uint64_t inner_alignment; /* leaves out what is asked for the whole type */
	bool is_packed;		  /* some part is not aligned */
	bool is_by_reference;	  /* it is a C++ class that only its own code may copy */
	bool is_unknown;
};

/* Visits the parts in any order. Of an array it visits only the first `limit` bytes. */
void type_visit_parts(struct type_parts *parts, Dwarf_Die *type, uint64_t limit,
		      void (*visit)(void *context, const struct type_part *part), void *context);
