/* Holding a finished comparison to the rules. xtrace-check(1) says how. */
#pragma once

#include "utils/gate/budget.h"
#include "utils/gate/verdict.h"

/* Fewer runs say nothing of the noise. */
#define JUDGE_MIN_RUNS 3

/* By weight, with one failure for each cause. */
void judge_calls(struct verdict *verdict, const struct comparison *comparison,
		 const struct rules *rules);

/* For --exact, with one failure for each edge. */
void judge_exactly(struct verdict *verdict, const struct comparison *comparison,
		   const struct rules *rules);

void judge_budgets(struct verdict *verdict, const struct comparison *comparison,
		   const struct rules *rules, const struct spending *spending);

/* False if a time rule has too few times to go by. */
bool judge_times(struct verdict *verdict, struct comparison *comparison, const struct rules *rules,
		 struct error *error);
