/*
 * The call tree as the summary shows it: a node for each of the project's functions, and one for
 * each run of library frames, without idle time or recursion. For this folder alone.
 */
#pragma once

#include "utils/summary/paths.h"
#include "utils/summary/summary.h"

/* Beside a node of the outline's tree, whose `total` is the time that its row shows. */
struct outline_node {
	enum summary_row_kind kind;
	bool is_in_import;
	struct summary_time bound; /* the totals of its frames, which concurrent work can exceed */
};

/* The time of the samples beneath a traced node that have one innermost function. */
struct leaf_time {
	uint64_t time;
	uint32_t anchor;
	uint32_t function;
	uint32_t telling; /* that, or its nearest sampled caller whose name says more */
};

struct outline {
	struct paths paths;
	struct tree tree;
	ARRAY(struct outline_node) of_node;
	uint32_t *places;	      /* the outline's node for each of the paths' */
	MAP(struct leaf_time) leaves; /* their anchors are nodes of the paths */
	uint64_t sampled;	      /* as in the summary */
	const char *adopted;
	uint64_t work; /* the busy time, less that of the libraries' imports */
};

/* Fills in all the rest from `outline->paths`. */
void outline_build(struct outline *outline);
void outline_free(struct outline *outline);

/* The node's self time, less what is idle. */
static inline struct summary_time outline_busy_self(const struct paths *paths, uint32_t at)
{
	const struct tree_node *node = paths_node(paths, at);

	uint64_t idle = paths->idle.nodes[at].self;

	return (struct summary_time){ node->self - idle,
				      idle && idle == node->self ? 0 : node->self_tracer };
}
