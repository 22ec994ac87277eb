/* The slowest calls, and how the slowest of all differs from a typical one, as text or JSON. */
#pragma once

#include "utils/analysis/contrast.h"
#include "utils/view/format.h"

/* `options` are the words that another command needs to read the same calls, each after a space. */
void slowest_print(struct output *out, const struct trace *trace, const struct slowest *slowest,
		   const struct contrast *contrast, enum view_format format, bool is_net,
		   const char *options);
