/* The source of functions, with the hits and times of each line. */
#pragma once

#include "utils/analysis/lines.h"
#include "utils/view/table.h"

/* As text or JSON. It shows the first `count` listings. */
void annotate_print(struct output *out, const struct trace *trace, const struct listings *listings,
		    size_t count, enum view_format format);
