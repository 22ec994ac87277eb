/* -L: which functions are shown, by the file that they are in. For filter.c alone. */
#pragma once

#include "utils/trace/filter.h"

/* False if a pattern is not valid. */
bool file_filter_check(const struct filter *filter, struct error *error);

/* Adds SELECT_HIDE to the marks of the functions that are left out. */
void file_filter_mark(const struct filter *filter, const struct trace *trace, uint8_t *marks);

/* Calls `warn` with a message for each pattern that matches no file. */
void file_filter_find_unused(const struct filter *filter, const struct trace *trace,
			     void (*warn)(const char *format, ...));
