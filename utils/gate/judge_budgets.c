#include <inttypes.h>

#include "utils/gate/judge.h"
#include "utils/gate/unmatched.h"

static void fail_overrun(struct verdict *verdict, const struct comparison *comparison,
			 const struct overrun *overrun)
{
	const struct budget *budget = overrun->budget;
	const struct call_path *path = &overrun->path;
	struct failure failure = {
		.rule = budget->is_ban ? FAILED_FORBID : FAILED_BUDGET,
		.function = path->functions[path->count - 1],
		.caller = path->count > 1 ? path->functions[path->count - 2] : NO_FUNCTION,
		.source = overrun->source,
		.caller_source = overrun->caller_source,
		.lines = { .sources = { overrun->line }, .count = overrun->line.file != NULL },
		.under = budget->under ? comparison->functions.items[overrun->scope].name : NULL,
		.after = overrun->calls,
		.limit = budget->limit,
		.path = *path,
	};
	AUTO_FREE char *caller = verdict_name_caller(comparison, &failure);
	AUTO_FREE char *rule = budget->is_ban
				       ? memory_string("it is forbidden")
				       : memory_format("the budget is %" PRIu64, budget->limit);

	verdict_fail(verdict, comparison, failure,
		     " is called%s; '%s' has %" PRIu64 " call%s%s%s, and %s", caller,
		     budget->pattern, failure.after, failure.after == 1 ? "" : "s",
		     failure.under ? " in one call of " : "", failure.under ? failure.under : "",
		     rule);
}

void judge_budgets(struct verdict *verdict, const struct comparison *comparison,
		   const struct rules *rules, const struct spending *spending)
{
	array_for_each(overrun, &spending->overruns)
		fail_overrun(verdict, comparison, overrun);
	array_for_each(budget, &rules->budgets) {
		const char *unmatched =
			budget->under && !budget_has_matched(spending, budget->under)
				? budget->under
			: budget->limit && !budget_has_matched(spending, budget->pattern)
				? budget->pattern
				: NULL;

		if (unmatched)
			verdict_add_note(
				verdict,
				memory_format("no function matches '%s', so its rule has no effect",
					      unmatched),
				unmatched_hint(comparison, unmatched).text);
	}
}
