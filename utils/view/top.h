/* One table of xtrace top. */
#pragma once

#include "utils/analysis/activity.h"
#include "utils/view/table.h"

struct top_view {
	enum view_format format;
	enum activity_span span;
	enum activity_key key;
	size_t skipped; /* rows */
	size_t limit;	/* of rows, or 0 */
	const char *command;
	const char *gap; /* what the trace lacks, or NULL */
};

/* In text: a line about the whole, any notes, the headings and the rows. Returns how many rows
 * there are in all. */
size_t top_print(struct output *out, const struct activity *activity, const struct top_view *view);
