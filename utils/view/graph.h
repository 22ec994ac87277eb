/* Call trees, as text or JSON. */
#pragma once

#include "utils/analysis/graph.h"
#include "utils/view/format.h"

/* As `min_share`: whatever leaves a readable number of lines. */
#define GRAPH_ANY_SHARE (-1)

struct graph_style {
	enum view_format format;
	bool source;
	bool is_net;	  /* as the tree's filter was */
	double min_share; /* the percentage of a tree's time below which a path is left out */
	enum weight weight;
};

/* Prunes the tree. */
void graph_print(struct output *out, const struct trace *trace, struct tree *tree,
		 struct graph_style style);

/* The callers and callees of each of its functions. */
void graph_print_focus(struct output *out, const struct graph_focus *focus,
		       struct graph_style style);
