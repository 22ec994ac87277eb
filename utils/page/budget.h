/* How much of each thing a page may hold. What does not fit is merged or left out, and it says so.
 */
#pragma once

#include <stddef.h>

struct budget {
	size_t functions;
	size_t nodes; /* of each tree */
	size_t tracks;
	size_t slices;
	size_t marks;
	size_t valued_calls;
	size_t source_bytes;
};
