/* Deciding which causes add enough work to fail. xtrace-check(1) has the rules. */
#pragma once

#include "utils/gate/causes.h"

struct weighed {
	bool fails;
	const char *test; /* in which it weighs most, if it does not fail in the whole run */
};

/* One for each cause, malloc'd. */
struct weighed *weigh_causes(const struct comparison *comparison, const struct rise *rises,
			     const cause_array *causes);
