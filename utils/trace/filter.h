/* The filters that every reading command takes. A zeroed one lets everything through. */
#pragma once

#include "utils/format/pattern.h"
#include "utils/trace/trace.h"

struct time_range {
	uint64_t from;
	uint64_t to;
	bool has_to;
};

struct filter {
	string_array only;
	string_array exclude;
	string_array hide;
	bool regex;
	uint64_t depth;
	uint64_t threshold;
	struct time_range range;
	number_array tids;
	number_array pids;
	bool own_code;
	bool all_frames;
};

/* False if a pattern is not valid. */
bool filter_check(const struct filter *filter, struct error *error);

bool filter_wants_task(const struct filter *filter, const struct task *task);

/* Each function's enum select_mark bits, malloc'd. The filter must have passed its check. */
uint8_t *filter_mark_functions(const struct filter *filter, const struct trace *trace);

/* Calls `warn` with a message for each pattern and id that matches nothing. */
void filter_find_unused(const struct filter *filter, const struct trace *trace,
			void (*warn)(const char *format, ...));
