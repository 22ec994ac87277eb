/* A function's signature, from DWARF. */
#pragma once

#include "utils/base/array.h"
#include "utils/format/signature.h"
#include "utils/symbols/binary.h"

struct prototype {
	struct signature signature;
	ARRAY(struct enumerator) enumerators; /* an operand has the index of its first */
};

/* Takes a zeroed prototype. Without DWARF, it says that there is more than it knows. */
void prototype_read(struct prototype *prototype, struct binary *binary,
		    const struct binary_function *function);

/* Adds it to an answer as the runtime reads it, and frees it. */
void prototype_store(struct prototype *prototype, byte_array *answer);
