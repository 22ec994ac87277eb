#pragma once

#include "utils/analysis/usage.h"
#include "utils/view/format.h"

/* The usage must be sorted. A `top` of 0 means every function. */
void usage_print(struct output *out, const struct usage *usage, enum view_format format,
		 uint64_t top);
