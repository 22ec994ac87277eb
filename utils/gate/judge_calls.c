#include <inttypes.h>
#include <sys/param.h>

#include "utils/gate/baseline.h"
#include "utils/gate/judge.h"

static const struct tolerance usual_tolerance = { .percent = 20, .amount = 3 };
static const struct tolerance no_tolerance = { 0 };

/* A new helper may run once or twice for each item, and the busiest function tells of how many. */
#define HELPER_FACTOR 2
#define HELPER_MIN_LIMIT 1000

#define ROUGH_FACTOR 2

/* Of the edges that are held to a tolerance. */
struct sum {
	struct counts amounts[SIDES];
	const struct compared_edge *most_risen;
	bool has_failed;
};

struct judge {
	struct verdict *verdict;
	const struct comparison *comparison;
	const struct rules *rules;
	uint64_t helper_limit;
	struct sum *sums; /* for each function */
};

static const struct compared_function *function_at(const struct judge *judge, uint32_t index)
{
	return &judge->comparison->functions.items[index];
}

/* Malloc'd. */
static char *describe_baseline(const struct judge *judge, const struct compared_edge *edge,
			       const struct counts *counts)
{
	uint64_t calls = counts[BEFORE].calls;
	uint64_t all = function_at(judge, edge->callee)->amounts[BEFORE].calls;

	if (edge->is_rough)
		return memory_format("at most %" PRIu64, calls ? calls : BASELINE_ROUGH_MIN);
	if (counts != edge->amounts || all == calls)
		return memory_format("%" PRIu64, calls);
	return memory_format("%" PRIu64 " (%" PRIu64 " by all callers)", calls, all);
}

/* The counts are the edge's own, or those of all that lead to its function. */
static void fail(struct judge *judge, const struct compared_edge *edge, const struct counts *counts,
		 uint64_t limit)
{
	const struct comparison *comparison = judge->comparison;
	struct failure failure =
		verdict_blame(comparison, (uint32_t)(edge - comparison->edges.items));
	AUTO_FREE char *caller = verdict_name_caller(comparison, &failure);
	AUTO_FREE char *before = describe_baseline(judge, edge, counts);
	AUTO_FREE char *bound = counts[AFTER].calls > limit && limit != counts[BEFORE].calls
					? memory_format(", and the limit is %" PRIu64, limit)
					: memory_string("");

	failure.rule = judge->rules->exact ? FAILED_EXACT : FAILED_CALLS;
	failure.before = counts[BEFORE].calls;
	failure.after = counts[AFTER].calls;
	failure.limit = limit;
	verdict_fail(judge->verdict, comparison, failure,
		     " is called %" PRIu64 " time%s%s%s; the baseline has %s%s", failure.after,
		     failure.after == 1 ? "" : "s",
		     counts != edge->amounts && *caller ? " in all, with the largest rise" : "",
		     caller, before, bound);
	judge->sums[edge->callee].has_failed = true;
}

static const struct tolerance *own_tolerance(const struct judge *judge, uint32_t function)
{
	const struct compared_function *compared = function_at(judge, function);

	return tolerance_find(&judge->rules->tolerances, compared->name, compared->alias);
}

static uint64_t allowance(const struct judge *judge, uint32_t function, uint64_t base)
{
	const struct rules *rules = judge->rules;
	const struct tolerance *tolerance = own_tolerance(judge, function);

	if (!tolerance)
		tolerance = rules->has_tolerance ? &rules->tolerance
			    : rules->exact	 ? &no_tolerance
						 : &usual_tolerance;
	return tolerance_allowance(tolerance, base);
}

static bool rose_by_more(const struct counts *amounts, uint64_t allowed)
{
	return amounts[AFTER].calls > amounts[BEFORE].calls + allowed;
}

/* A call of a new function of the project, or that one's call of a builtin or of anything new. */
static bool is_helpers(const struct judge *judge, const struct compared_edge *edge)
{
	const struct compared_function *callee = function_at(judge, edge->callee);
	bool is_new = !callee->is_seen[BEFORE];

	if (judge->rules->exact || own_tolerance(judge, edge->callee))
		return false;
	return function_at(judge, edge->caller)->is_seen[BEFORE] ? is_new && !callee->is_library
								 : is_new || callee->is_language;
}

static void judge_loosely(struct judge *judge, const struct compared_edge *edge)
{
	uint64_t before = edge->amounts[BEFORE].calls;
	uint64_t limit = MAX(judge->helper_limit, ROUGH_FACTOR * before);

	if (own_tolerance(judge, edge->callee))
		limit += allowance(judge, edge->callee, before);
	if (edge->amounts[AFTER].calls > limit)
		fail(judge, edge, edge->amounts, limit);
}

static void judge_edge(struct judge *judge, const struct compared_edge *edge)
{
	const struct counts *amounts = edge->amounts, *all = judge->sums[edge->callee].amounts;
	bool is_exact = judge->rules->exact;

	/* A new caller has no count of its own to go by. */
	const struct counts *base =
		is_exact || function_at(judge, edge->caller)->is_seen[BEFORE] ? amounts : all;
	uint64_t allowed = allowance(judge, edge->callee, base[BEFORE].calls);

	/* Calls that only moved from one caller to another are no rise. */
	if (is_exact ? change_size(amount_change(amounts, false)) > allowed
		     : rose_by_more(amounts, allowed) && rose_by_more(all, allowed))
		fail(judge, edge, amounts, amounts[BEFORE].calls + allowed);
}

static void add_to_sum(struct sum *sum, const struct compared_edge *edge)
{
	for (enum side side = BEFORE; side < SIDES; side++)
		sum->amounts[side].calls += edge->amounts[side].calls;
	if (!sum->most_risen ||
	    amount_change(edge->amounts, false) > amount_change(sum->most_risen->amounts, false))
		sum->most_risen = edge;
}

/* Catches a rise that is spread over many callers. */
static void judge_sum(struct judge *judge, uint32_t function)
{
	const struct sum *sum = &judge->sums[function];

	if (judge->rules->exact || !sum->most_risen || sum->has_failed ||
	    !function_at(judge, function)->is_seen[BEFORE])
		return;

	uint64_t allowed = allowance(judge, function, sum->amounts[BEFORE].calls);

	if (rose_by_more(sum->amounts, allowed))
		fail(judge, sum->most_risen, sum->amounts, sum->amounts[BEFORE].calls + allowed);
}

static uint64_t find_helper_limit(const struct comparison *comparison)
{
	uint64_t limit = HELPER_MIN_LIMIT;

	array_for_each(edge, &comparison->edges) {
		uint64_t calls = comparison->functions.items[edge->callee].amounts[BEFORE].calls;

		if (!edge->is_rough && HELPER_FACTOR * calls > limit)
			limit = HELPER_FACTOR * calls;
	}
	return limit;
}

void judge_calls(struct verdict *verdict, const struct comparison *comparison,
		 const struct rules *rules)
{
	struct judge judge = {
		.verdict = verdict,
		.comparison = comparison,
		.rules = rules,
		.helper_limit = find_helper_limit(comparison),
		.sums = memory_zeroed(comparison->functions.count, sizeof(struct sum)),
	};
	AUTO_FREE number_array strict = { 0 };

	array_for_each(edge, &comparison->edges) {
		if (!edge_is_plain(edge))
			continue;
		if (edge->is_rough || is_helpers(&judge, edge)) {
			judge_loosely(&judge, edge);
		} else {
			add_to_sum(&judge.sums[edge->callee], edge);
			*array_add(&strict) = (uint32_t)(edge - comparison->edges.items);
		}
	}
	array_for_each(index, &strict)
		judge_edge(&judge, &comparison->edges.items[*index]);
	for (uint32_t i = 0; i < comparison->functions.count; i++)
		judge_sum(&judge, i);
	free(judge.sums);
}
