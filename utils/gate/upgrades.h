/* The libraries whose versions differ between the sides of a comparison. */
#pragma once

#include "utils/gate/comparison.h"

/* Whether the function is of such a library. */
bool upgrades_have(const struct comparison *comparison, const struct compared_function *function);

/*
 * Such as "the change of MarkupSafe from 2.1.5 to 3.0.2", for those that are on the edge's path or
 * at the end of one of the others. Malloc'd, or NULL if there is none.
 */
char *upgrades_describe(const struct comparison *comparison, uint32_t edge,
			const number_array *others);

/* The same for all of them. */
char *upgrades_describe_all(const struct comparison *comparison);
