/* Sends the table of calls as batch_format.h says. */
#pragma once

#include "utils/base/output.h"
#include "utils/trace/filter.h"

/* Returns how many gaps a report with this filter would find, at least. */
size_t batches_write(struct output *out, struct trace *trace, const struct filter *filter);

/* Tells the reader that it has the whole table. */
void batches_end(struct output *out);
