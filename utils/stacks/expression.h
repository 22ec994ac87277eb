/* Evaluates the DWARF expressions that unwind rules are made of. */
#pragma once

#include <elfutils/libdw.h>

#include "utils/stacks/registers.h"
#include "utils/stacks/target.h"

struct expression_context {
	struct target *target;
	const struct registers *registers;
	uint64_t cfa;
};

/* False if it needs a register that is not known, unreadable memory, or a rare operation. */
bool expression_evaluate(const struct expression_context *context, const Dwarf_Op *operations,
			 size_t count, uint64_t *result);
