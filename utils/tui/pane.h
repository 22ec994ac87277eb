/* One list that can be browsed: a call tree, or the report. It knows nothing of the terminal. */
#pragma once

#include "utils/analysis/stats.h"
#include "utils/analysis/tree.h"

enum pane_kind {
	PANE_GRAPH,
	PANE_REPORT,
	PANE_CALLERS,
	PANE_CALLEES
};

struct pane_row {
	uint32_t node;
	uint32_t depth;
};

struct pane {
	enum pane_kind kind;
	const struct trace *trace;
	struct tree tree;	   /* the report's has one level */
	const struct stats *stats; /* of the report: node n is its row n - 1 */
	enum stats_key key;
	bool has_resumes;
	bool has_followed; /* the hottest path */

	bool *is_open;		     /* by node */
	ARRAY(struct pane_row) rows; /* the nodes that no fold hides */
	size_t cursor;

	/* What is scrolled out of sight: rows, levels of indentation, and columns of the names. */
	size_t top;
	uint32_t hidden_levels;
	int shift;
};

/* These take over the tree, which is sorted, and borrow the stats. */
void pane_init_tree(struct pane *pane, enum pane_kind kind, const struct trace *trace,
		    const struct tree *tree);
void pane_init_report(struct pane *pane, const struct trace *trace, const struct stats *stats);
void pane_free(struct pane *pane);

/* The node at the cursor, or NULL if the pane is empty. */
const struct tree_node *pane_node(const struct pane *pane);

bool pane_has_key(const struct pane *pane, enum stats_key key);
uint64_t pane_value(const struct pane *pane, uint32_t node, enum stats_key key);

/* The cursor of a tree stays on its node, and the report's goes to the top. */
void pane_sort(struct pane *pane, enum stats_key key);

void pane_move(struct pane *pane, long rows);

/* Folds or unfolds the node at the cursor, and with `is_deep` all below it. */
void pane_fold(struct pane *pane, bool open, bool is_deep);

/* Puts the cursor on a node, unfolding what hides it. */
void pane_go_to(struct pane *pane, uint32_t node);

/*
 * Goes down from the cursor for as long as a child takes more time than the node itself. Idle time
 * does not count, unless there is no other. A first search from the top row covers all threads.
 */
bool pane_follow_hottest(struct pane *pane);

/* Goes to the function's node with the most time. False if it has none. */
bool pane_find_function(struct pane *pane, uint32_t function);

/* Goes to the next or the previous node of a function in `matches`, round at the ends. */
bool pane_find_next(struct pane *pane, const bool *matches, bool backwards);
