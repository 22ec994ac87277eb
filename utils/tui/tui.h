/* Browsing a trace's graph and report in a terminal. */
#pragma once

#include "utils/analysis/graph.h"

struct tui_options {
	const struct filter *filter;
	struct graph_options graph;
	bool colour;
};

/* Returns when the user has had enough. Call screen_check() first, to fail before reading. */
bool tui_run(struct trace *trace, const struct tui_options *options, struct error *error);
