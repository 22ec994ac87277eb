#include "utils/gate/causes.h"

#include <math.h>

#include "utils/analysis/name_table.h"

/* A rise belongs wholly to the cause that explains this much of it. */
#define MOST 0.5

/* Only for choosing between causes: what a call that leaves the process weighs. */
#define EXTERNAL_WEIGHT 1000

struct edge_state {
	number_array nodes; /* of the paths that end with it */
	uint32_t depth;	    /* how often the path in hand takes it */
	double left;	    /* of its gain, which no cause has taken */
	double spent;	    /* of its loss, on making up for causes */
	double potential;   /* the weight that it would have as the first cause */
	bool is_derived;    /* the rise of its caller accounts for most of its own */
	double traced;	    /* how much of its gain the edges that are not derived explain */

	/* For the lead in hand. */
	double beneath;
	double explained;
};

struct function_state {
	number_array fallen; /* its edges that have lost calls */
	double gain;	     /* from other functions */
	double potential;    /* of its edges that are not derived */
	uint32_t cause;	     /* 1 + an index, or 0 */
	uint32_t visit;	     /* 1 + the lead for which `fallen` was last looked at */
};

struct step {
	uint32_t node;
	double share; /* of the calls above it that are new */
};

struct grouping {
	const struct comparison *comparison;
	const struct rise *rises;
	struct edge_state *edges;
	number_array reached; /* the edges beneath the lead in hand */
	struct function_state *functions;
	cause_array causes;
};

static const struct compared_path *path_at(const struct grouping *grouping, uint32_t node)
{
	return &grouping->comparison->path_amounts.items[node];
}

/* Lists the nodes of each edge that has risen. In a recursion, the outer node covers the inner. */
static void find_nodes(struct grouping *grouping)
{
	AUTO_FREE number_array stack = { 0 };

	tree_for_each(node, depth, &grouping->comparison->paths) {
		uint32_t edge = path_at(grouping, node)->edge;

		while (stack.count && stack.count >= depth)
			grouping->edges[stack.items[--stack.count]].depth--;
		*array_add(&stack) = edge;
		if (!grouping->edges[edge].depth++ && grouping->rises[edge].gain > 0)
			*array_add(&grouping->edges[edge].nodes) = node;
	}
}

/*
 * Visits the paths beneath a lead. They end at a function whose calls have not risen, since a rise
 * beneath that one has another cause. The first pass adds up each edge's calls, and the second how
 * many of them the lead's new calls have made.
 */
static void descend(struct grouping *grouping, uint32_t lead, bool is_first)
{
	const struct comparison *comparison = grouping->comparison;
	const struct tree_node *nodes = comparison->paths.nodes.items;
	double share = grouping->edges[lead].left /
		       (double)comparison->edges.items[lead].amounts[AFTER].calls;
	AUTO_FREE ARRAY(struct step) pending = { 0 };

	array_for_each(node, &grouping->edges[lead].nodes)
		*array_add(&pending) = (struct step){ *node, share };
	while (pending.count) {
		struct step step = pending.items[--pending.count];

		for (uint32_t node = nodes[step.node].first_child; node != TREE_ROOT;
		     node = nodes[node].next_sibling) {
			uint32_t index = path_at(grouping, node)->edge;
			struct edge_state *edge = &grouping->edges[index];
			double calls = (double)path_at(grouping, node)->amounts[AFTER].calls /
				       comparison->sides[AFTER].runs;
			double gain = grouping->rises[index].gain, own = step.share;

			/* A generator that began elsewhere has no calls here. */
			if (calls && !gain)
				continue;
			if (calls && index != lead && is_first) {
				if (!edge->beneath)
					*array_add(&grouping->reached) = index;
				edge->beneath += calls;
			} else if (calls && index != lead) {
				own = fmin(own, gain / edge->beneath);
				edge->explained += own * calls;
			}
			*array_add(&pending) = (struct step){ node, own };
		}
	}
}

/* Sets `reached`, and for those edges `explained`. */
static void follow(struct grouping *grouping, uint32_t lead)
{
	array_for_each(index, &grouping->reached)
		grouping->edges[*index].beneath = grouping->edges[*index].explained = 0;
	grouping->reached.count = 0;
	descend(grouping, lead, true);
	descend(grouping, lead, false);
}

static double rank_weight(const struct grouping *grouping, uint32_t index)
{
	const struct comparison *comparison = grouping->comparison;

	return rises_external(comparison, &comparison->edges.items[index])
		       ? EXTERNAL_WEIGHT
		       : grouping->rises[index].weight;
}

static void find_potential(struct grouping *grouping, uint32_t lead)
{
	struct edge_state *edges = grouping->edges;

	follow(grouping, lead);
	edges[lead].potential = edges[lead].left * rank_weight(grouping, lead);
	array_for_each(index, &grouping->reached)
		edges[lead].potential += edges[*index].explained * rank_weight(grouping, *index);
}

static double rank_of(const struct grouping *grouping, uint32_t lead)
{
	const struct edge_state *edge = &grouping->edges[lead];

	if (!edge->is_derived)
		return grouping->functions[grouping->comparison->edges.items[lead].callee]
			.potential;

	/* An effect of many small causes outweighs each of them. But a recursion may have no other.
	 */
	return edge->traced >= MOST * edge->left ? 0 : edge->potential;
}

static int compare_leads(const void *left, const void *right, void *context)
{
	const struct grouping *grouping = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	int order = ORDER(rank_of(grouping, b), rank_of(grouping, a));

	order = order ? order : ORDER(grouping->edges[b].potential, grouping->edges[a].potential);
	return order ? order : comparison_order_edges(grouping->comparison, a, b);
}

/*
 * A cause weighs more than any of its effects, so it comes first and takes them. A function that
 * many callers call more, as when it has lost its cache, is ranked by all of those together.
 */
static void rank(struct grouping *grouping, number_array *leads)
{
	const struct comparison *comparison = grouping->comparison;
	const struct compared_edge *edges = comparison->edges.items;
	struct function_state *functions = grouping->functions;

	array_for_each(lead, leads)
		if (edges[*lead].kind == EDGE_DIRECT && edges[*lead].caller != edges[*lead].callee)
			functions[edges[*lead].callee].gain += grouping->rises[*lead].gain;
	array_for_each(lead, leads) {
		const struct compared_edge *edge = &edges[*lead];
		struct edge_state *state = &grouping->edges[*lead];
		double callers =
			(double)comparison->functions.items[edge->caller].amounts[AFTER].calls;

		find_potential(grouping, *lead);
		state->is_derived =
			(double)edge->amounts[AFTER].calls * functions[edge->caller].gain >
			MOST * state->left * callers;
		if (state->is_derived)
			continue;
		functions[edge->callee].potential += state->potential;
		array_for_each(index, &grouping->reached)
			grouping->edges[*index].traced += grouping->edges[*index].explained;
	}
	array_sort_with(leads, compare_leads, grouping);
}

static void take(struct grouping *grouping, struct cause *cause, uint32_t index, double calls)
{
	const struct rise *rise = &grouping->rises[index];

	cause->weight += calls * rise->weight;
	cause->inside += calls * rise->inside;
	grouping->edges[index].left -= calls;
	if (grouping->edges[index].left <= 0) {
		cause->is_beyond |= rise->is_beyond;
		cause->is_binding |= rise->is_binding;
	}
}

/* Work that only takes the place of other work is no rise. Returns at most `wanted`. */
static double find_replaced(struct grouping *grouping, uint32_t lead, double wanted)
{
	const struct compared_edge *edges = grouping->comparison->edges.items;
	AUTO_FREE number_array pending = { 0 };
	double found = 0;

	*array_add(&pending) = edges[lead].caller;
	while (pending.count && found < wanted) {
		struct function_state *function =
			&grouping->functions[pending.items[--pending.count]];

		if (function->visit == lead + 1)
			continue;
		function->visit = lead + 1;
		array_for_each(index, &function->fallen) {
			const struct rise *rise = &grouping->rises[*index];
			double *spent = &grouping->edges[*index].spent;
			double weight = fmin(wanted - found, rise->loss * rise->weight - *spent);

			*spent += weight;
			found += weight;
			*array_add(&pending) = edges[*index].callee;
		}
	}
	return found;
}

static struct cause *cause_for(struct grouping *grouping, const struct compared_edge *edge)
{
	uint32_t *slot = &grouping->functions[edge->callee].cause;

	if (edge->kind == EDGE_INSIDE)
		return array_add(&grouping->causes);
	if (!*slot) {
		array_add(&grouping->causes);
		*slot = (uint32_t)grouping->causes.count;
	}
	return &grouping->causes.items[*slot - 1];
}

static void add_lead(struct grouping *grouping, uint32_t lead)
{
	const struct compared_edge *edge = &grouping->comparison->edges.items[lead];
	double gain = grouping->edges[lead].left;
	struct cause *cause = cause_for(grouping, edge);
	double earlier = cause->weight;

	follow(grouping, lead);
	*array_add(&cause->leads) = lead;
	cause->gain += gain;
	take(grouping, cause, lead, gain);
	array_for_each(index, &grouping->reached) {
		const struct edge_state *effect = &grouping->edges[*index];
		bool is_effect = effect->left > 0 && effect->explained >= MOST * effect->left;

		if (is_effect)
			*array_add(&cause->effects) = *index;
		if (effect->left > 0)
			take(grouping, cause, *index, is_effect ? effect->left : effect->explained);
	}
	cause->replaced += find_replaced(grouping, lead, cause->weight - earlier);
}

/* A new function that only loops over a known one, or that has no name, is not what to look at. */
static uint32_t choose_shown(const struct grouping *grouping, const struct cause *cause)
{
	const struct compared_function *functions = grouping->comparison->functions.items;
	const struct compared_edge *edges = grouping->comparison->edges.items;
	uint32_t shown = *cause->leads.items;

	while (!is_known_work(&functions[edges[shown].callee])) {
		bool has_name = *name_last_part(functions[edges[shown].callee].name) != '<';
		uint32_t next = shown;

		array_for_each(effect, &cause->effects)
			if (edges[*effect].caller == edges[shown].callee &&
			    grouping->rises[*effect].gain > grouping->rises[next].gain &&
			    !rises_is_cheap(&grouping->rises[*effect]))
				next = *effect;

		bool is_loop =
			grouping->rises[next].gain >= LOOP_CALLS * grouping->rises[shown].gain &&
			grouping->edges[next].potential >= MOST * grouping->edges[shown].potential;

		if (next == shown ||
		    (has_name && !(is_loop && is_known_work(&functions[edges[next].callee]))))
			break;
		shown = next;
	}
	return shown;
}

cause_array causes_find(const struct comparison *comparison, const struct rise *rises)
{
	size_t count = comparison->edges.count, functions = comparison->functions.count;
	struct grouping grouping = {
		.comparison = comparison,
		.rises = rises,
		.edges = memory_zeroed(count, sizeof(struct edge_state)),
		.functions = memory_zeroed(functions, sizeof(struct function_state)),
	};
	AUTO_FREE number_array leads = { 0 };

	for (uint32_t i = 0; i < count; i++) {
		grouping.edges[i].left = rises[i].gain;
		if (rises[i].gain > 0)
			*array_add(&leads) = i;
		if (rises[i].loss > 0)
			*array_add(&grouping.functions[comparison->edges.items[i].caller].fallen) =
				i;
	}
	find_nodes(&grouping);
	rank(&grouping, &leads);
	array_for_each(lead, &leads)
		if (grouping.edges[*lead].left > 0)
			add_lead(&grouping, *lead);
	array_for_each(cause, &grouping.causes)
		cause->shown = choose_shown(&grouping, cause);

	for (size_t i = 0; i < count; i++)
		free(grouping.edges[i].nodes.items);
	for (size_t i = 0; i < functions; i++)
		free(grouping.functions[i].fallen.items);
	free(grouping.edges);
	free(grouping.functions);
	free(grouping.reached.items);
	return grouping.causes;
}

void causes_free(cause_array *causes)
{
	array_for_each(cause, causes) {
		free(cause->leads.items);
		free(cause->effects.items);
	}
	free(causes->items);
}
