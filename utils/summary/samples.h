/*
 * What stack samples add to a summary. For this folder alone.
 *
 * The outline and the findings go by the traced calls. In the list of functions, a sample counts
 * for its innermost. In the outline it counts for the innermost whose name is not vague, and the
 * few with most time beneath a row get rows of their own.
 */
#pragma once

#include "utils/summary/outline.h"

/* Call these in order, the first before outline_build(). Without samples they do nothing. */
void samples_collect(struct summary *summary, struct trace *trace, const struct filter *filter);
void samples_add_rows(struct outline *outline);

/* Sets `unseen`, for a trace without samples. */
void samples_find_need(struct summary *summary);
