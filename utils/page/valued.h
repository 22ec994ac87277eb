/* The arguments and results of the longest calls that have any, for the table `values`. */
#pragma once

#include "utils/page/tables.h"
#include "utils/trace/walk.h"

struct valued_call {
	uint64_t start;
	uint64_t duration;
	uint32_t function;
	uint32_t thread; /* a row of the table of tracks */
	char *lines;	 /* each a label, a tab and a value */
};

/* Starts zeroed, but for the first. */
struct valued {
	size_t most;
	ARRAY(struct valued_call) calls;
	uint64_t seen;
	uint64_t least; /* a call that is shorter would not be kept */
	struct value_reader reader;
};

/* Takes a frame's exit. */
void valued_add(struct valued *valued, const struct trace *trace, uint32_t thread,
		const struct walk_event *exit, const struct values *values);

/* `rows` is as for the timeline. Frees the calls, and returns how many it wrote. */
size_t valued_write(struct tables *tables, struct valued *valued, const uint32_t *rows);
