/* What recording cost the program, as xtrace info shows it. */
#pragma once

#include "utils/view/format.h"

/* `times` are the recorded ones. Prints nothing for a trace that does not know its costs. */
void overhead_print(struct output *out, const struct trace *trace, const struct times *times);

/* The members that give the cost of each kind of call. */
void overhead_json(struct json *json, const struct trace *trace);
