#include "utils/gate/changes.h"

#include "utils/gate/baseline.h"

struct finder {
	const struct comparison *comparison;
	enum change_key key;
	const struct tolerance *tolerance;
	bool has_times;
};

static bool time_moved(const struct finder *finder, uint64_t before, uint64_t after)
{
	return finder->has_times &&
	       change_size((int64_t)(after - before)) >
		       tolerance_allowance(finder->tolerance, before < after ? before : after);
}

/* A baseline has only the rounded count of a rough edge. */
static bool calls_moved(const struct finder *finder, const struct counts *amounts, bool is_rough)
{
	if (is_rough && !finder->has_times)
		return baseline_round(amounts[BEFORE].calls) !=
		       baseline_round(amounts[AFTER].calls);
	return amounts[BEFORE].calls != amounts[AFTER].calls;
}

static bool is_present(const struct finder *finder, const struct counts *amount)
{
	return amount->calls || (finder->has_times && amount->total);
}

static void consider(const struct finder *finder, change_array *changes, struct change change)
{
	const struct counts *before = &change.amounts[BEFORE], *after = &change.amounts[AFTER];
	bool is_rough =
		change.edge != NO_EDGE && finder->comparison->edges.items[change.edge].is_rough;

	if (!calls_moved(finder, change.amounts, is_rough) &&
	    !time_moved(finder, before->total, after->total) &&
	    !time_moved(finder, before->self, after->self))
		return;

	uint64_t calls = change_size(amount_change(change.amounts, false));
	uint64_t total = finder->has_times * change_size(amount_change(change.amounts, true));
	uint64_t self = finder->has_times * change_size((int64_t)(after->self - before->self));

	change.ranks[0] = finder->key == CHANGE_CALLS  ? calls
			  : finder->key == CHANGE_SELF ? self
						       : 0;
	change.ranks[1] = total;
	change.ranks[2] = calls;
	change.status = !is_present(finder, before)  ? "appeared"
			: !is_present(finder, after) ? "vanished"
						     : "changed";
	*array_add(changes) = change;
}

static int compare_changes(const void *left, const void *right, void *context)
{
	const struct comparison *comparison = context;
	const struct compared_function *functions = comparison->functions.items;
	const struct change *a = left, *b = right;

	for (size_t i = 0; i < COUNT_OF(a->ranks); i++)
		if (a->ranks[i] != b->ranks[i])
			return ORDER(b->ranks[i], a->ranks[i]);
	if (a->function != b->function || a->edge == b->edge)
		return strcmp(functions[a->function].name, functions[b->function].name);
	return strcmp(functions[comparison->edges.items[a->edge].caller].name,
		      functions[comparison->edges.items[b->edge].caller].name);
}

void changes_find(struct changes *changes, const struct comparison *comparison, enum change_key key,
		  const struct tolerance *time_tolerance)
{
	bool has_times = comparison->sides[BEFORE].runs && comparison->sides[AFTER].runs;
	const struct finder finder = { comparison, key, time_tolerance, has_times };

	*changes = (struct changes){ .has_times = has_times };
	for (uint32_t i = NO_FUNCTION + 1; i < comparison->functions.count; i++) {
		const struct compared_function *function = &comparison->functions.items[i];

		consider(&finder, &changes->functions,
			 (struct change){ .function = i,
					  .edge = function->main_edge,
					  .amounts = function->amounts });
	}
	for (uint32_t i = 0; i < comparison->edges.count; i++) {
		const struct compared_edge *edge = &comparison->edges.items[i];

		if (edge_is_plain(edge))
			consider(&finder, &changes->edges,
				 (struct change){ .function = edge->callee,
						  .edge = i,
						  .amounts = edge->amounts });
	}
	array_sort_with(&changes->functions, compare_changes, comparison);
	array_sort_with(&changes->edges, compare_changes, comparison);
}

void changes_free(struct changes *changes)
{
	free(changes->functions.items);
	free(changes->edges.items);
}
