#include "utils/tui/pane.h"

#include "utils/analysis/idle.h"

/* Lists the rows anew, and puts the cursor on this node if it is among them. */
static void list_rows(struct pane *pane, uint32_t wanted)
{
	const struct tree_node *nodes = pane->tree.nodes.items;
	uint32_t depth = 0;

	pane->rows.count = pane->cursor = 0;
	for (uint32_t at = nodes[TREE_ROOT].first_child; at != TREE_ROOT;) {
		if (at == wanted)
			pane->cursor = pane->rows.count;
		*array_add(&pane->rows) = (struct pane_row){ at, depth };
		if (pane->is_open[at] && nodes[at].first_child != TREE_ROOT) {
			at = nodes[at].first_child;
			depth++;
			continue;
		}
		for (; depth && nodes[at].next_sibling == TREE_ROOT; depth--)
			at = nodes[at].parent;
		at = nodes[at].next_sibling;
	}
}

static uint32_t current(const struct pane *pane)
{
	return pane->rows.count ? pane->rows.items[pane->cursor].node : TREE_ROOT;
}

const struct tree_node *pane_node(const struct pane *pane)
{
	return pane->rows.count ? &pane->tree.nodes.items[current(pane)] : NULL;
}

void pane_init_tree(struct pane *pane, enum pane_kind kind, const struct trace *trace,
		    const struct tree *tree)
{
	*pane = (struct pane){
		.kind = kind,
		.trace = trace,
		.tree = *tree,
		.is_open = memory_zeroed(tree->nodes.count, sizeof(*pane->is_open)),
	};
	for (size_t i = 1; i < tree->nodes.count; i++) {
		pane->is_open[i] = tree->nodes.items[i].parent == TREE_ROOT;
		pane->has_resumes |= tree->nodes.items[i].resumes > 0;
	}

	/* Whoever asks for callers wants to see the main way here. */
	for (uint32_t at = TREE_ROOT;
	     kind == PANE_CALLERS && (at = tree->nodes.items[at].first_child) != TREE_ROOT;)
		pane->is_open[at] = true;
	list_rows(pane, TREE_ROOT);
}

void pane_init_report(struct pane *pane, const struct trace *trace, const struct stats *stats)
{
	struct tree tree;

	tree_init(&tree);
	array_for_each(row, &stats->rows) {
		uint32_t function = (uint32_t)(row->function - trace->functions.items);
		uint32_t index = tree_child(&tree, TREE_ROOT, function);

		tree.nodes.items[index].counts = row->counts;
	}
	pane_init_tree(pane, PANE_REPORT, trace, &tree);
	pane->stats = stats;
	pane_sort(pane, STATS_TOTAL);
}

void pane_free(struct pane *pane)
{
	tree_free(&pane->tree);
	free(pane->is_open);
	free(pane->rows.items);
}

bool pane_has_key(const struct pane *pane, enum stats_key key)
{
	if (key == STATS_AVERAGE || key == STATS_MAX)
		return pane->kind == PANE_REPORT;
	return key != STATS_SELF || pane->kind != PANE_CALLERS;
}

uint64_t pane_value(const struct pane *pane, uint32_t node, enum stats_key key)
{
	switch (key) {
	case STATS_TOTAL:
		return pane->tree.nodes.items[node].total;
	case STATS_SELF:
		return pane->tree.nodes.items[node].self;
	case STATS_CALLS:
		return pane->tree.nodes.items[node].calls;
	case STATS_AVERAGE:
		return pane->stats->rows.items[node - 1].average;
	case STATS_MAX:
		return pane->stats->rows.items[node - 1].max;
	default:
		return 0;
	}
}

static const char *name_of(const struct pane *pane, uint32_t node)
{
	return function_shown(&pane->trace->functions.items[pane->tree.nodes.items[node].function]);
}

static int compare_nodes(const void *left, const void *right, void *context)
{
	const struct pane *pane = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	int order = ORDER(pane_value(pane, b, pane->key), pane_value(pane, a, pane->key));

	if (!order)
		order = strcmp(name_of(pane, a), name_of(pane, b));
	return order ? order : ORDER(a, b);
}

void pane_sort(struct pane *pane, enum stats_key key)
{
	pane->key = key;
	tree_sort_with(&pane->tree, compare_nodes, pane);
	list_rows(pane, pane->kind == PANE_REPORT ? TREE_ROOT : current(pane));
}

void pane_move(struct pane *pane, long rows)
{
	long last = (long)pane->rows.count - 1, to = (long)pane->cursor + rows;

	pane->cursor = (size_t)(to < 0 || last < 0 ? 0 : to > last ? last : to);
}

void pane_fold(struct pane *pane, bool open, bool is_deep)
{
	uint32_t top = current(pane), at = top, depth = 0;

	do
		pane->is_open[at] = open;
	while (is_deep && (at = tree_next(&pane->tree, at, top, &depth)) != TREE_ROOT);
	list_rows(pane, top);
}

void pane_go_to(struct pane *pane, uint32_t node)
{
	for (uint32_t at = node; at != TREE_ROOT;)
		pane->is_open[at = pane->tree.nodes.items[at].parent] = true;
	list_rows(pane, node);
}

/* `idle` is NULL where idle time counts like any other. */
static uint64_t heat_of(const struct tree *tree, const struct idle *idle, uint32_t node)
{
	return idle ? idle_busy_time(idle, tree, node) : tree->nodes.items[node].total;
}

static uint64_t own_heat_of(const struct tree *tree, const struct idle *idle, uint32_t node)
{
	return idle && idle->nodes[node].is_idle ? 0 : tree->nodes.items[node].self;
}

static uint32_t hottest_child(const struct tree *tree, const struct idle *idle, uint32_t parent)
{
	const struct tree_node *nodes = tree->nodes.items;
	uint32_t best = nodes[parent].first_child;

	for (uint32_t at = best; at != TREE_ROOT; at = nodes[at].next_sibling)
		if (heat_of(tree, idle, at) > heat_of(tree, idle, best))
			best = at;
	return best;
}

bool pane_follow_hottest(struct pane *pane)
{
	const struct tree *tree = &pane->tree;
	uint32_t start = current(pane), at = start;
	AUTO(idle_free) struct idle found = { 0 };
	const struct idle *idle = NULL;

	/* A tree of callers is upside down. */
	if (pane->kind != PANE_CALLERS) {
		idle_find(&found, tree, pane->trace);
		if (!pane->cursor && !pane->has_followed)
			at = hottest_child(tree, &found, TREE_ROOT);
		idle = idle_busy_time(&found, tree, at) ? &found : NULL;
	}

	/* The first step is always taken, so that asking again goes on. */
	for (uint32_t child; (child = hottest_child(tree, idle, at)) != TREE_ROOT; at = child)
		if (at != start && heat_of(tree, idle, child) < own_heat_of(tree, idle, at))
			break;
	pane->has_followed = true;
	pane_go_to(pane, at);
	return at != start;
}

bool pane_find_function(struct pane *pane, uint32_t function)
{
	const struct tree_node *nodes = pane->tree.nodes.items;
	uint32_t best = TREE_ROOT;

	for (uint32_t i = 1; i < pane->tree.nodes.count; i++)
		if (nodes[i].function == function &&
		    (best == TREE_ROOT || nodes[i].total > nodes[best].total))
			best = i;
	if (best != TREE_ROOT)
		pane_go_to(pane, best);
	return best != TREE_ROOT;
}

bool pane_find_next(struct pane *pane, const bool *matches, bool backwards)
{
	uint32_t start = current(pane), at = start, found = TREE_ROOT, depth = 0;

	/* One lap, which passes through the root. The last match of it is the previous one. */
	do {
		at = tree_next(&pane->tree, at, TREE_ROOT, &depth);
		if (at != TREE_ROOT && matches[pane->tree.nodes.items[at].function] &&
		    (at != start || found == TREE_ROOT))
			found = at;
	} while (at != start && (backwards || found == TREE_ROOT));
	if (found != TREE_ROOT)
		pane_go_to(pane, found);
	return found != TREE_ROOT;
}
