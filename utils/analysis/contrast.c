#include "utils/analysis/contrast.h"

#include <sys/param.h>

#include "utils/analysis/tree.h"

/* A row needs this share of the whole difference, or more if there would be too many rows. */
#define LEAST_SHARE 0.03

/* A frame merely leads to its one row if that has this much of its difference. */
#define LEADING_SHARE 0.9

/* Another row may be the cause if it has this much of the greatest `own_extra`. */
#define RIVAL_SHARE 0.75

struct sums {
	uint64_t time;
	uint64_t calls;
};

struct comparison {
	const struct trace *trace;
	struct tree tree;	    /* its counts are the slowest call's */
	ARRAY(struct sums) typical; /* beside its nodes */
	uint64_t typical_count;
	double least;
	bool skips_own; /* the project's frames may be skipped too */
};

static void add_event(struct comparison *comparison, const struct walk_event *event,
		      bool is_slowest)
{
	struct tree *tree = &comparison->tree;

	if (!(event->flags & WALK_EXIT)) {
		tree->current = tree_child_at(tree, tree->current, event->function,
					      tree->current == TREE_ROOT ? 0 : event->site);
		return;
	}

	struct sums *typical = array_at(&comparison->typical, tree->current);

	if (is_slowest) {
		counts_add_exit(&tree->nodes.items[tree->current].counts, event, true);
	} else {
		typical->time += event->duration;
		typical->calls += !(event->flags & WALK_NOT_A_CALL);
	}
	tree->current = tree->nodes.items[tree->current].parent;
}

static void read_calls(struct comparison *comparison, const struct slowest *slowest,
		       struct trace *trace, const struct filter *filter)
{
	struct walk *walk = walk_new(trace, filter, WALK_BY_THREAD);
	const struct slow_call *slow = slowest->calls.items;
	uint64_t ordinal = 0;
	size_t taken = 0;
	uint32_t depth = 0;
	bool is_open = false;

	for (struct walk_batch batch; walk_next(walk, &batch);) {
		walk_for_each(event, &batch) {
			if (event->function == slow->id.function && !(event->flags & WALK_EXIT) &&
			    slowest_counts(event, is_open)) {
				is_open = true;
				depth = event->depth;
			}
			if (!is_open)
				continue;

			bool is_typical = taken < slowest->typical.count &&
					  slowest->typical.items[taken].ordinal == ordinal;

			if (is_typical || ordinal == slow->ordinal)
				add_event(comparison, event, !is_typical);
			if ((event->flags & WALK_EXIT) && event->depth == depth) {
				is_open = false;
				taken += is_typical;
				ordinal++;
			}
		}
	}
	walk_end(walk, &trace->gaps);
}

static uint64_t typical_time(const struct comparison *comparison, uint32_t node)
{
	return comparison->typical.items[node].time / comparison->typical_count;
}

static double extra_of(const struct comparison *comparison, uint32_t node)
{
	return (double)comparison->tree.nodes.items[node].total -
	       (double)typical_time(comparison, node);
}

static int compare_nodes(const void *left, const void *right, void *comparison)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	int order = ORDER(extra_of(comparison, b), extra_of(comparison, a));

	return order ? order : ORDER(a, b);
}

static bool matters(const struct comparison *comparison, uint32_t node)
{
	return node != TREE_ROOT && extra_of(comparison, node) >= comparison->least;
}

static bool is_library(const struct comparison *comparison, uint32_t node)
{
	const struct function *function =
		&comparison->trace->functions.items[comparison->tree.nodes.items[node].function];

	return (!function->is_own || comparison->skips_own) &&
	       function->kind != FUNCTION_KIND_AWAIT;
}

/* The first frame of a library says what the project asked for, and the last what it came to. */
static bool merely_leads(const struct comparison *comparison, uint32_t node)
{
	const struct tree_node *nodes = comparison->tree.nodes.items;
	uint32_t child = nodes[node].first_child;

	return matters(comparison, child) && !matters(comparison, nodes[child].next_sibling) &&
	       extra_of(comparison, child) >= LEADING_SHARE * extra_of(comparison, node) &&
	       is_library(comparison, node) && is_library(comparison, nodes[node].parent) &&
	       nodes[child].function != comparison->trace->await_function;
}

/* False if there are too many. Each level of the recursion adds a row, so it is not deep. */
static bool add_rows(struct contrast *contrast, const struct comparison *comparison, uint32_t node,
		     uint32_t parent)
{
	const struct tree_node *nodes = comparison->tree.nodes.items;
	uint32_t index = (uint32_t)contrast->rows.count, skipped = 0;
	bool is_last = !matters(comparison, nodes[node].next_sibling);

	if (index == CONTRAST_MAX_ROWS)
		return false;
	for (; index && merely_leads(comparison, node); skipped++)
		node = nodes[node].first_child;

	struct contrast_row row = {
		.function = nodes[node].function,
		.site = nodes[node].site,
		.depth = index ? contrast->rows.items[parent].depth + 1 : 0,
		.parent = parent,
		.skipped = skipped,
		.is_last = is_last,
		.time = nodes[node].total,
		.calls = nodes[node].calls,
		.typical_time = typical_time(comparison, node),
		.typical_calls = (double)comparison->typical.items[node].calls /
				 (double)comparison->typical_count,
	};

	row.own_extra = contrast_extra(&row);
	if (index)
		contrast->rows.items[parent].own_extra -= row.own_extra;
	*array_add(&contrast->rows) = row;
	for (uint32_t child = nodes[node].first_child; matters(comparison, child);
	     child = nodes[child].next_sibling)
		if (!add_rows(contrast, comparison, child, index))
			return false;
	return true;
}

static bool is_await(const struct contrast_row *row, const struct trace *trace)
{
	return trace->functions.items[row->function].kind == FUNCTION_KIND_AWAIT;
}

/*
 * One task often awaits an event that another sets, as in Starlette's middleware, and then both are
 * late by about as much. The one that waits for the other takes the longer, and is not the cause.
 */
static uint32_t find_cause(const struct contrast *contrast, const struct trace *trace)
{
	const struct contrast_row *most = contrast->rows.items;

	array_for_each(row, &contrast->rows)
		if (row->own_extra > most->own_extra)
			most = row;

	const struct contrast_row *cause = most;

	/* They ran side by side if their differences would not both fit in the whole. */
	array_for_each(row, &contrast->rows)
		if (is_await(cause, trace) && row->time < cause->time &&
		    row->own_extra >= RIVAL_SHARE * most->own_extra &&
		    RIVAL_SHARE * (row->own_extra + most->own_extra) >
			    contrast_extra(contrast->rows.items))
			cause = row;
	return (uint32_t)(cause - contrast->rows.items);
}

void contrast_collect(struct contrast *contrast, const struct slowest *slowest, struct trace *trace,
		      const struct filter *filter)
{
	struct comparison comparison = { .trace = trace,
					 .typical_count = MAX(slowest->typical.count, 1) };

	tree_init(&comparison.tree);
	read_calls(&comparison, slowest, trace, filter);
	array_at(&comparison.typical, comparison.tree.nodes.count);
	tree_sort_with(&comparison.tree, compare_nodes, &comparison);

	uint32_t top = comparison.tree.nodes.items[TREE_ROOT].first_child;
	double whole = MAX(extra_of(&comparison, top), 1);

	/* With too many rows, more frames are skipped, and then more paths are left out. */
	comparison.least = LEAST_SHARE * whole;
	while (!add_rows(contrast, &comparison, top, 0) && comparison.least < whole) {
		contrast->rows.count = 0;
		comparison.least *= comparison.skips_own ? 1.5 : 1;
		comparison.skips_own = !comparison.skips_own;
	}
	contrast->cause = find_cause(contrast, trace);
	tree_free(&comparison.tree);
	free(comparison.typical.items);
}

void contrast_free(struct contrast *contrast)
{
	free(contrast->rows.items);
}
