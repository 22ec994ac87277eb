#include <inttypes.h>

#include "utils/base/units.h"
#include "utils/gate/judge.h"

/* Exact if it would read the same as the other. Malloc'd. */
static char *spell_size(uint64_t bytes, uint64_t other)
{
	return strcmp(units_bytes(bytes).text, units_bytes(other).text) == 0
		       ? memory_format("%" PRIu64 " bytes", bytes)
		       : memory_string(units_bytes(bytes).text);
}

static void fail_bytes(struct verdict *verdict, const struct comparison *comparison,
		       const struct budget *budget, struct failure failure)
{
	AUTO_FREE char *spent = spell_size(failure.after, failure.limit);
	AUTO_FREE char *limit = spell_size(failure.limit, failure.after);

	failure.rule = FAILED_BYTES;
	verdict_fail(
		verdict, comparison, failure, " %s too much; '%s' has %s%s%s, and the budget is %s",
		budget->weight == WEIGHT_RETAINED ? "retains" : "allocates", budget->pattern, spent,
		failure.under ? " in one call of " : "", failure.under ? failure.under : "", limit);
}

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

	if (budget->weight != WEIGHT_TIME) {
		fail_bytes(verdict, comparison, budget, failure);
		return;
	}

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

static const struct {
	enum doubt doubt;
	const char *reason;
} doubts[] = {
	{ DOUBT_FILTERED,
	  "with -t, -C or --call, work is not followed into other tasks and threads" },
	{ DOUBT_UNLINKED, "the trace does not say which call started its threads and tasks" },
	{ DOUBT_WORKER, "some are made by a worker that serves others too, as from a queue" },
	{ DOUBT_NO_TICKET,
	  "work is not followed into a loop's callbacks, a bare thread or a process" },
	{ DOUBT_MEAN,
	  "several of its calls were suspended at once, and only their mean is judged" },
};

void judge_budgets(struct verdict *verdict, const struct comparison *comparison,
		   const struct rules *rules, const struct spending *spending)
{
	AUTO_FREE bool *is_broken = memory_zeroed(rules->budgets.count, sizeof(*is_broken));

	array_for_each(overrun, &spending->overruns) {
		fail_overrun(verdict, comparison, overrun);
		is_broken[overrun->budget - rules->budgets.items] = true;
	}
	for (size_t i = 0; i < spending->doubts.count; i++) {
		const struct budget *budget = &rules->budgets.items[i];

		if (is_broken[i] || !budget->under || !budget_has_matched(spending, budget->under))
			continue;
		for (size_t row = 0; row < COUNT_OF(doubts); row++)
			if (spending->doubts.items[i] & doubts[row].doubt)
				verdict_note(
					verdict,
					"'%s' may have more calls under '%s' than were judged: %s",
					budget->pattern, budget->under, doubts[row].reason);
	}
}
