/* Where the CPU's calling convention puts a function's arguments. */
#pragma once

#include <elfutils/libdw.h>

#include "utils/format/signature.h"

/* What the arguments so far have taken. Starts zeroed. */
struct passing {
	unsigned general;
	unsigned vector;
	uint64_t stack;
	bool is_lost; /* there was a type whose passing is not known */
};

/* Call these in order, the result first. They set the operand's place, if they can. */
void passing_place_result(struct passing *passing, Dwarf_Die *type, struct operand *operand);
void passing_place_argument(struct passing *passing, Dwarf_Die *type, struct operand *operand);

/* The same from a DWARF register's number. */
void passing_place_register(unsigned number, struct operand *operand);
