/*
 * The lines that a failure points to, for a trace from record --call-sites. They are found apart
 * from the counts, so that no verdict or baseline depends on them.
 */
#pragma once

#include "utils/gate/comparison.h"

#define CALL_SITES_NAMED 3

/* The lines that made the most calls, and how many lines there are in all. */
struct blamed_lines {
	struct source sources[CALL_SITES_NAMED];
	uint64_t calls[CALL_SITES_NAMED]; /* or 0 if that is not known */
	size_t count;
};

/* After collect_run() with this tree. The lines replace those of any earlier run. */
void call_sites_collect(struct comparison *comparison, struct trace *trace,
			const struct filter *filter, struct tree *tree);

struct blamed_lines call_sites_of_edge(const struct comparison *comparison, uint32_t edge);

struct source call_sites_source(struct comparison *comparison, const struct trace *trace,
				uint32_t site);

/* Such as " at app.py:7", or "" if there are no lines. Malloc'd. */
char *call_sites_describe(const struct blamed_lines *lines);
