/* What xtrace waits prints, as text or JSON. */
#pragma once

#include "utils/trace/filter.h"
#include "utils/view/format.h"
#include "utils/waits/waits.h"

struct waits_options {
	bool critical_path;
	bool self;
	uint64_t top;
};

void waits_print(struct output *out, const struct waits *waits, const struct filter *filter,
		 const struct waits_options *options, enum view_format format);
