/*
 * Which time in a call tree is idle: spent waiting for work, as in a loop's epoll, a pool's queue
 * or accept. A wait inside the project's request is not idle, because it is why the request was
 * slow.
 *
 * This goes by the names in blocking.c and by the callers of each node, so it needs no --waits. The
 * tree must have its callers above their callees.
 */
#pragma once

#include "utils/analysis/blocking.h"
#include "utils/analysis/tree.h"

struct idle_node {
	uint64_t time; /* the idle part of the node's total, in nanoseconds */
	uint64_t self; /* that of its self time */
	bool is_idle;  /* it waits for work, or is called by a frame that does */
	bool is_first; /* and it is the outermost such frame, which best names the wait */
};

struct idle {
	struct idle_node *nodes; /* beside the tree's, with the sum at TREE_ROOT */
	uint8_t *roles;		 /* from blocking_find_roles() */
};

void idle_find(struct idle *idle, const struct tree *tree, const struct trace *trace);

/*
 * The same with what record --waits knows. `waited` has, for each node, the part of its self time
 * in which it waited for another thread or in a poll.
 */
void idle_find_with(struct idle *idle, const struct tree *tree, const struct trace *trace,
		    const uint64_t *waited);
void idle_free(struct idle *idle);

/* The node's total, less its idle time. */
static inline uint64_t idle_busy_time(const struct idle *idle, const struct tree *tree,
				      uint32_t node)
{
	uint64_t total = tree->nodes.items[node].total;

	return total > idle->nodes[node].time ? total - idle->nodes[node].time : 0;
}
