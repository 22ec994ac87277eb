#include <sys/param.h>

#include "utils/gate/judge.h"

/* A rough count passes up to so many times its own bound, or the busiest function's calls. */
#define ROUGH_FACTOR 2
#define ROUGH_LEAST_LIMIT 1000

static uint64_t find_rough_limit(const struct comparison *comparison)
{
	uint64_t limit = ROUGH_LEAST_LIMIT;

	array_for_each(edge, &comparison->edges) {
		uint64_t calls = comparison->functions.items[edge->callee].amounts[BEFORE].calls;

		if (!edge->is_rough)
			limit = MAX(limit, ROUGH_FACTOR * calls);
	}
	return limit;
}

void judge_exactly(struct verdict *verdict, const struct comparison *comparison,
		   const struct rules *rules)
{
	uint64_t rough_limit = find_rough_limit(comparison);

	for (uint32_t i = 0; i < comparison->edges.count; i++) {
		const struct compared_edge *edge = &comparison->edges.items[i];
		const struct compared_function *callee = &comparison->functions.items[edge->callee];

		if (!edge_is_plain(edge) || !amount_change(edge->amounts, false))
			continue;

		const struct tolerance *tolerance =
			tolerance_find(&rules->tolerances, callee->name, callee->alias);
		uint64_t before = edge->amounts[BEFORE].calls;

		if (!tolerance && !edge->is_rough)
			tolerance = &rules->tolerance;

		uint64_t allowed = tolerance ? tolerance_allowance(tolerance, before) : 0;
		struct failure failure = {
			.rule = FAILED_EXACT,
			.before = before,
			.after = edge->amounts[AFTER].calls,
			.limit = (edge->is_rough ? MAX(rough_limit, ROUGH_FACTOR * before)
						 : before) +
				 allowed,
		};

		if (failure.after > failure.limit ||
		    (!edge->is_rough && failure.after + allowed < before))
			verdict_fail_edge(verdict, comparison, i, failure, false, "");
	}
}
