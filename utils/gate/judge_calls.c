#include <inttypes.h>
#include <math.h>

#include "utils/gate/judge.h"
#include "utils/gate/upgrades.h"
#include "utils/gate/weighing.h"

/* A failure tells its weight if that is this many times its own calls, or more. */
#define NOTABLE_WEIGHT 3

struct judge {
	struct verdict *verdict;
	const struct comparison *comparison;
	const struct rise *rises;
};

static const struct compared_edge *edge_at(const struct judge *judge, uint32_t index)
{
	return &judge->comparison->edges.items[index];
}

static const struct compared_function *callee_of(const struct judge *judge, uint32_t edge)
{
	return &judge->comparison->functions.items[edge_at(judge, edge)->callee];
}

static bool is_multiple(uint64_t left, uint64_t right)
{
	return left && right && (left % right == 0 || right % left == 0);
}

/*
 * Whether one change is likely to have made both rise, though neither is beneath the other. The
 * calls in one loop rise in step, and so do a call that hands work on and that work. Calls
 * outside any loop rise with new lines in their caller.
 */
static bool rise_together(const struct judge *judge, uint32_t left, uint32_t right)
{
	const struct compared_edge *a = edge_at(judge, left), *b = edge_at(judge, right);
	uint64_t a_rise = change_size(amount_change(a->amounts, false));
	uint64_t b_rise = change_size(amount_change(b->amounts, false));

	if (a->caller == NO_FUNCTION || b->caller == NO_FUNCTION)
		return a_rise == b_rise;
	if (a->caller != b->caller)
		return false;

	uint64_t loop =
		LOOP_CALLS * judge->comparison->functions.items[a->caller].amounts[AFTER].calls;

	return a_rise == b_rise || (a_rise < loop && b_rise < loop) ||
	       (is_multiple(a_rise, b_rise) && a->amounts[BEFORE].calls &&
		(double)a->amounts[BEFORE].calls * (double)b_rise ==
			(double)b->amounts[BEFORE].calls * (double)a_rise);
}

/* Whether the first is a leap inside a library's call, and that call makes those of the second. */
static bool encloses(const struct judge *judge, const struct cause *outer,
		     const struct cause *inner)
{
	const struct tree_node *nodes = judge->comparison->paths.nodes.items;
	const struct compared_edge *leap = edge_at(judge, *outer->leads.items);

	for (size_t i = 0; leap->kind == EDGE_INSIDE && i < inner->leads.count; i++) {
		const struct compared_edge *edge = edge_at(judge, inner->leads.items[i]);

		if (edge->caller == leap->caller && edge->kind != EDGE_INSIDE &&
		    nodes[nodes[edge->path].parent].function == leap->callee)
			return true;
	}
	return false;
}

static bool belong_together(const struct judge *judge, const struct cause *a, const struct cause *b)
{
	return rise_together(judge, *a->leads.items, *b->leads.items) || encloses(judge, a, b) ||
	       encloses(judge, b, a);
}

/* A request to a server in the same program comes before its handler, which has no caller. */
static int precedence(const struct judge *judge, const struct cause *cause)
{
	const struct compared_edge *lead = edge_at(judge, *cause->leads.items);

	if (cause->is_binding)
		return lead->caller == NO_FUNCTION ? 1 : 2;
	return 0;
}

/* One that leaves the process leads, or else the heavier. */
static void absorb(const struct judge *judge, struct cause *cause, struct cause *other)
{
	int order = ORDER(precedence(judge, other), precedence(judge, cause));

	if (order > 0 || (!order && !cause->is_binding && other->weight > cause->weight)) {
		struct cause lighter = *cause;

		*cause = *other;
		*other = lighter;
	}
	array_append(&cause->effects, other->leads.items, other->leads.count);
	array_append(&cause->effects, other->effects.items, other->effects.count);
	cause->weight += other->weight;
}

static int compare_effects(const void *left, const void *right, void *context)
{
	const struct judge *judge = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	int order = ORDER(rises_external(judge->comparison, edge_at(judge, b)) != NULL,
			  rises_external(judge->comparison, edge_at(judge, a)) != NULL);

	order = order ? order
		      : ORDER(judge->rises[b].gain *
				      (judge->rises[b].weight - judge->rises[b].inside),
			      judge->rises[a].gain *
				      (judge->rises[a].weight - judge->rises[a].inside));
	return order ? order : comparison_order_edges(judge->comparison, a, b);
}

/* Sets `external` and `external_calls`. The edges are sorted, and `shown` is not among them. */
static void find_external(const struct judge *judge, struct failure *failure, uint32_t shown)
{
	failure->external = rises_external(judge->comparison, edge_at(judge, shown));

	double calls = failure->external ? judge->rises[shown].gain : 0;

	array_for_each(index, &failure->consequences) {
		const struct compared_edge *edge = edge_at(judge, *index);
		const char *kind = rises_external(judge->comparison, edge);

		if (!failure->external)
			failure->external = kind;

		/* Without a caller, it may be the same call again, in a library's own thread. */
		if (kind && strcmp(kind, failure->external) == 0 && (edge->caller || !calls))
			calls += judge->rises[*index].gain;
	}
	failure->external_calls = (uint64_t)llround(calls);
}

/* What follows the counts in the message. Malloc'd. */
static char *describe_weight(const struct failure *failure)
{
	char *text = failure->external_calls
			     ? memory_format("; that adds %" PRIu64 " %s call%s",
					     failure->external_calls, failure->external,
					     failure->external_calls == 1 ? "" : "s")
		     : failure->weight >= NOTABLE_WEIGHT * (failure->after - failure->before)
			     ? memory_format("; that adds the work of %" PRIu64 " calls",
					     failure->weight)
			     : memory_string("");

	if (failure->test)
		memory_replace(&text, memory_format("%s; see %s", text, failure->test));
	if (failure->upgrade)
		memory_replace(&text,
			       memory_format("%s; it comes with %s", text, failure->upgrade));
	return text;
}

static void fail(struct judge *judge, const struct cause *cause, const char *test)
{
	uint32_t shown = cause->shown;
	const struct rise *rise = &judge->rises[shown];
	const struct counts *all = callee_of(judge, shown)->amounts;
	bool is_spread = shown == *cause->leads.items && cause->leads.count > 1 &&
			 edge_at(judge, shown)->kind == EDGE_DIRECT &&
			 !edge_at(judge, shown)->is_rough &&
			 !rises_external(judge->comparison, edge_at(judge, shown)) &&
			 all[AFTER].calls > rise->shared_limit;
	const struct counts *counts = is_spread ? all : edge_at(judge, shown)->amounts;
	struct failure failure = {
		.rule = FAILED_CALLS,
		.before = counts[BEFORE].calls,
		.after = counts[AFTER].calls,
		.limit = is_spread ? rise->shared_limit : rise->limit,
		.weight = (uint64_t)llround(cause->weight),
		.test = test,
	};

	/* New calls, and a few more calls, fail for their weight and not for their number. */
	if (failure.after <= failure.limit || (!failure.before && !rise->is_binding))
		failure.limit = failure.before;
	array_append(&failure.consequences, cause->leads.items + 1, cause->leads.count - 1);
	array_for_each(effect, &cause->effects)
		if (*effect != shown)
			*array_add(&failure.consequences) = *effect;
	array_sort_with(&failure.consequences, compare_effects, judge);
	find_external(judge, &failure, shown);
	failure.upgrade = upgrades_describe(judge->comparison, shown, &failure.consequences);

	AUTO_FREE char *ending = describe_weight(&failure);

	verdict_fail_edge(judge->verdict, judge->comparison, shown, failure, is_spread, ending);
}

void judge_calls(struct verdict *verdict, const struct comparison *comparison,
		 const struct rules *rules)
{
	AUTO_FREE struct rise *rises = rises_find(comparison, rules);
	AUTO(causes_free) cause_array causes = causes_find(comparison, rises);
	AUTO_FREE struct weighed *results = weigh_causes(comparison, rises, &causes);
	struct judge judge = { verdict, comparison, rises };

	for (size_t i = 0; i < causes.count; i++) {
		struct cause *cause = &causes.items[i];

		if (!results[i].fails)
			continue;
		for (size_t other = i + 1; other < causes.count; other++) {
			if (results[other].fails &&
			    belong_together(&judge, cause, &causes.items[other])) {
				absorb(&judge, cause, &causes.items[other]);
				results[other].fails = false;
			}
		}
		fail(&judge, cause, results[i].test);
	}
}
