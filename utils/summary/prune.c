/* Chooses which of the outline's nodes get a row. */
#include "utils/summary/runs.h"

/*
 * What earns a row, and what earns one for siblings together. These are percentages of the time
 * outside imports, so that a slow start does not crowd out the rest.
 */
#define LEAST_SHARE 1
#define LEAST_REST 3

/* Siblings that are each too small still get EXAMPLES rows, if they have this share together. */
#define EXAMPLES 3
#define EXAMPLES_SHARE 10

/* To leave out a node with this share is worse than to leave out the middle of a chain. */
#define VITAL_SHARE 2

/* What an import runs counts for less, since the import's own row and finding cover it. */
#define IMPORT_DISCOUNT 10

struct pruning {
	const struct outline *outline;
	const struct tree_node *nodes;
	uint64_t percent; /* one of them */
	bool skips_chains;
	number_array order; /* the nodes in the order in which they get rows */
	uint32_t *ranks;    /* by node: 1 + its place in that, or 0 */
	uint64_t worst_loss;
};

static bool is_sampled(const struct pruning *pruning, uint32_t at)
{
	return pruning->outline->of_node.items[at].kind == SUMMARY_SAMPLED;
}

/* On a busy machine, time off the CPU would crowd out the samples. So they go by their own sum. */
static uint64_t weigh_samples(const struct pruning *pruning, uint32_t at)
{
	const struct outline *outline = pruning->outline;
	const struct tree_node *node = &pruning->nodes[at];
	double factor = (double)outline->work / (double)MAX(outline->sampled, 1);
	double weighed =
		MIN((double)node->total * factor, (double)pruning->nodes[node->parent].total / 2);

	return MAX((uint64_t)weighed, node->total);
}

static uint64_t worth(const struct pruning *pruning, uint32_t at)
{
	bool is_in_import = pruning->outline->of_node.items[at].is_in_import;
	uint64_t time = is_sampled(pruning, at) && pruning->nodes[at].parent
				? weigh_samples(pruning, at)
				: pruning->nodes[at].total;

	return time / (is_in_import ? IMPORT_DISCOUNT : 1);
}

/* Whether nearly all its time is that of one child. */
static bool passes_on(const struct pruning *pruning, uint32_t at)
{
	const struct tree_node *node = &pruning->nodes[at];

	return at != TREE_ROOT && node->first_child != TREE_ROOT &&
	       pruning->nodes[node->first_child].total + LEAST_REST * pruning->percent >=
		       node->total &&
	       pruning->nodes[node->first_child].total >= node->total / 2;
}

/* The node whose row takes the place of this one's, and how many that leaves out. */
static uint32_t skip_chain(const struct pruning *pruning, uint32_t at, uint32_t *skipped)
{
	uint32_t parent = pruning->nodes[at].parent, last = at, length = 0;

	*skipped = 0;
	if (!pruning->skips_chains || !passes_on(pruning, parent))
		return at;
	for (; passes_on(pruning, at); length++) {
		if (pruning->outline->of_node.items[at].kind == SUMMARY_FRAME) {
			last = at;
			*skipped = length;
		}
		at = pruning->nodes[at].first_child;
	}
	return last;
}

static void offer_children(const struct pruning *pruning, uint32_t parent, number_array *offered)
{
	const struct tree_node *nodes = pruning->nodes;
	uint64_t small = 0;
	uint32_t skipped, examples = 0;

	for (uint32_t at = nodes[parent].first_child; at; at = nodes[at].next_sibling)
		small += worth(pruning, at) < LEAST_SHARE * pruning->percent ? worth(pruning, at)
									     : 0;
	for (uint32_t at = nodes[parent].first_child; at; at = nodes[at].next_sibling)
		if (worth(pruning, at) >= LEAST_SHARE * pruning->percent ||
		    (!is_sampled(pruning, at) && small >= EXAMPLES_SHARE * pruning->percent &&
		     examples++ < EXAMPLES))
			*array_add(offered) = skip_chain(pruning, at, &skipped);
}

/* Takes the longest node whose parent has been taken, again and again. */
static void rank_nodes(struct pruning *pruning, size_t limit)
{
	AUTO_FREE number_array offered = { 0 };

	array_for_each(at, &pruning->order)
		pruning->ranks[*at] = 0;
	pruning->order.count = pruning->worst_loss = 0;
	offer_children(pruning, TREE_ROOT, &offered);
	while (offered.count) {
		uint32_t *best = offered.items;

		array_for_each(at, &offered)
			best = worth(pruning, *at) > worth(pruning, *best) ? at : best;

		uint32_t taken = *best;

		if (pruning->order.count == limit) {
			pruning->worst_loss = worth(pruning, taken);
			return;
		}
		*best = offered.items[--offered.count];
		*array_add(&pruning->order) = taken;
		pruning->ranks[taken] = (uint32_t)pruning->order.count;
		offer_children(pruning, taken, &offered);
	}
}

/* Adds the rows below a node. The recursion is no deeper than there are rows. */
static void add_rows(struct summary *summary, const struct pruning *pruning, uint32_t parent,
		     uint32_t depth, number_array *shown)
{
	struct summary_row rest = { SUMMARY_REST, SUMMARY_NO_FUNCTION, depth,
				    .end = SUMMARY_NO_FUNCTION };
	size_t before = summary->rows.count;
	uint64_t rest_worth = 0;

	for (uint32_t child = pruning->nodes[parent].first_child; child;
	     child = pruning->nodes[child].next_sibling) {
		uint32_t skipped, at = skip_chain(pruning, child, &skipped);
		const struct tree_node *node = &pruning->nodes[pruning->ranks[at] ? at : child];

		if (!pruning->ranks[at] && is_sampled(pruning, child))
			continue;
		if (!pruning->ranks[at]) {
			rest.others += node->total > 0;
			rest.calls += node->total ? node->calls : 0;
			rest.spent.time += node->total;
			rest.spent.tracer += node->tracer;
			rest_worth += worth(pruning, child);
			continue;
		}
		*array_add(shown) = at;
		*array_add(&summary->rows) = (struct summary_row){
			pruning->outline->of_node.items[at].kind,
			node->function,
			depth,
			skipped,
			node->calls,
			{ node->total, node->tracer },
			.end = SUMMARY_NO_FUNCTION,
		};
		add_rows(summary, pruning, at, depth + 1, shown);
	}
	if (summary->rows.count > before && rest_worth >= LEAST_REST * pruning->percent) {
		*array_add(shown) = TREE_ROOT;
		*array_add(&summary->rows) = rest;
	}
}

/* The rows for the rest of a node's children take room too, so this may need several tries. */
static void fit(struct summary *summary, struct pruning *pruning, size_t rows, number_array *shown)
{
	size_t limit = rows;

	do {
		summary->rows.count = shown->count = 0;
		rank_nodes(pruning, limit--);
		add_rows(summary, pruning, TREE_ROOT, 0, shown);
	} while (summary->rows.count > rows);
}

void summary_prune(struct summary *summary, size_t rows)
{
	const struct tree *tree = &summary->outline->tree;
	AUTO_FREE number_array shown = { 0 };
	struct pruning pruning = {
		summary->outline,
		tree->nodes.items,
		.percent = MAX(MAX(summary->outline->work, summary->busy.time / 4) / 100, 1),
		.ranks = memory_zeroed(tree->nodes.count, sizeof(*pruning.ranks)),
	};

	fit(summary, &pruning, rows, &shown);
	pruning.skips_chains = pruning.worst_loss >= VITAL_SHARE * pruning.percent;
	if (pruning.skips_chains)
		fit(summary, &pruning, rows, &shown);
	runs_describe(summary, shown.items);
	free(pruning.order.items);
	free(pruning.ranks);
}
