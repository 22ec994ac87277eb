/* Which package a function is in, whatever its language. */
#pragma once

#include "utils/base/map.h"
#include "utils/trace/trace.h"

struct packages {
	const struct trace *trace;
	MAP(char *) names; /* by folder, and by the name of a binary */
};

void packages_init(struct packages *packages, const struct trace *trace);
void packages_free(struct packages *packages);

/*
 * 0 unless the function is in this package, module, class or library. Of two that it is in, the
 * inner one gets more.
 */
size_t packages_match(const struct packages *packages, const struct function *function,
		      const char *package);
