/* The filters, as the C programs in this folder take them. Times are in nanoseconds. */
#pragma once

#include <unistd.h>

#include "utils/trace/filter.h"

/* -n net times; -o own code; -f from; -u until; -r during a region. The rest are xtrace's. */
#define FILTER_LETTERS "noF:N:H:D:t:f:u:r:"

static inline uint64_t option_number(void)
{
	return strtoull(optarg, NULL, 10);
}

static inline void take_filter_option(struct filter *filter, int letter)
{
	if (letter == 'n')
		filter->is_net = true;
	else if (letter == 'o')
		filter->own_code = true;
	else if (letter == 'F')
		*array_add(&filter->only) = optarg;
	else if (letter == 'N')
		*array_add(&filter->exclude) = optarg;
	else if (letter == 'H')
		*array_add(&filter->hide) = optarg;
	else if (letter == 'D')
		filter->depth = option_number();
	else if (letter == 't')
		filter->threshold = option_number();
	else if (letter == 'f')
		filter->range.from = option_number();
	else if (letter == 'u')
		filter->range = (struct time_range){ filter->range.from, option_number(), true };
	else if (letter == 'r')
		filter->during = optarg;
}
