/* The options that shape a call tree, for each command that makes one. */
#pragma once

#include "cmds/command.h"
#include "utils/analysis/graph.h"

/* Such a command's settings start with these. */
struct folding_settings {
	struct settings common;
	struct graph_options graph;
};

extern const struct option_row folding_options[];
