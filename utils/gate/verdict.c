#include "utils/gate/verdict.h"

#include <inttypes.h>

#include "utils/gate/baseline.h"

const char *const failed_rule_names[] = { "command", "forbid", "budget", "bytes",
					  "calls",   "exact",  "time" };

static char *name_function(const struct comparison *comparison, const char *before,
			   uint32_t function, struct source source)
{
	const char *name = comparison->functions.items[function].name;

	if (function == NO_FUNCTION)
		return memory_string("");
	return source.file ? memory_format("%s%s (%s:%u)", before, name, source.file, source.line)
			   : memory_format("%s%s", before, name);
}

static void blame(struct failure *failure, const struct comparison *comparison, uint32_t index)
{
	const struct compared_edge *edge = &comparison->edges.items[index];
	const struct compared_function *functions = comparison->functions.items;

	failure->function = edge->callee;
	failure->caller = edge->caller;
	failure->source = edge->source.file ? edge->source : functions[edge->callee].source;
	failure->lines = call_sites_of_edge(comparison, index);
	failure->path = comparison_explain(comparison, index);
	if (failure->caller == NO_FUNCTION && failure->path.count > 1)
		failure->caller = failure->path.functions[failure->path.count - 2];
	failure->caller_source = functions[failure->caller].source;
}

struct failure verdict_blame(const struct comparison *comparison, uint32_t index)
{
	struct failure failure = { 0 };

	blame(&failure, comparison, index);
	return failure;
}

char *verdict_name_caller(const struct comparison *comparison, const struct failure *failure)
{
	AUTO_FREE char *caller =
		name_function(comparison, " by ", failure->caller, failure->caller_source);
	AUTO_FREE char *lines = call_sites_describe(&failure->lines);

	return memory_format("%s%s", caller, lines);
}

void verdict_add(struct verdict *verdict, const struct comparison *comparison,
		 struct failure failure, char *rest)
{
	AUTO_FREE char *subject = name_function(comparison, "", failure.function, failure.source);

	failure.message = memory_format("%s%s", subject, rest);
	*array_add(&verdict->failures) = failure;
	free(rest);
}

/* Malloc'd. */
static char *describe_baseline(const struct comparison *comparison,
			       const struct compared_edge *edge, uint64_t calls, bool is_spread)
{
	const struct compared_function *callee = &comparison->functions.items[edge->callee];
	uint64_t all = callee->amounts[BEFORE].calls;
	char *text =
		edge->is_rough
			? memory_format("at most %" PRIu64, calls ? calls : BASELINE_ROUGH_MIN)
		: is_spread || edge->kind != EDGE_DIRECT || all == calls
			? memory_format("%" PRIu64, calls)
			: memory_format("%" PRIu64 " (%" PRIu64 " by all callers)", calls, all);

	if (callee->renamed_from)
		memory_replace(
			&text,
			memory_format("%s under the name %s", text,
				      comparison->functions.items[callee->renamed_from].name));
	return text;
}

void verdict_fail_edge(struct verdict *verdict, const struct comparison *comparison, uint32_t index,
		       struct failure failure, bool is_spread, const char *ending)
{
	const struct compared_edge *edge = &comparison->edges.items[index];

	blame(&failure, comparison, index);

	AUTO_FREE char *count =
		edge->kind == EDGE_INSIDE
			? memory_format("makes %" PRIu64 " calls inside libraries when called",
					failure.after)
			: memory_format("is called %" PRIu64 " time%s", failure.after,
					failure.after == 1 ? "" : "s");
	AUTO_FREE char *caller = verdict_name_caller(comparison, &failure);
	AUTO_FREE char *before = describe_baseline(comparison, edge, failure.before, is_spread);
	AUTO_FREE char *bound =
		failure.after > failure.limit && failure.limit != failure.before
			? memory_format(", and the limit is %" PRIu64, failure.limit)
			: memory_string("");

	verdict_fail(verdict, comparison, failure, " %s%s%s; the baseline has %s%s%s", count,
		     is_spread && *caller ? " in all, with the largest rise" : "", caller, before,
		     bound, ending);

	struct failure *added = array_last(&verdict->failures);

	added->ending = *ending ? added->message + strlen(added->message) - strlen(ending) : NULL;
}

void verdict_add_note(struct verdict *verdict, char *note, const char *hint)
{
	*array_add(&verdict->notes) = note;
	*array_add(&verdict->hints) = memory_string(hint);
}

static int compare_failures(const void *left, const void *right)
{
	const struct failure *a = left, *b = right;
	int by_size = ORDER(change_size((int64_t)(b->after - b->before)),
			    change_size((int64_t)(a->after - a->before)));

	if (a->rule != b->rule)
		return ORDER(a->rule, b->rule);
	if (!a->external != !b->external)
		return a->external ? -1 : 1;
	if (a->weight != b->weight)
		return ORDER(b->weight, a->weight);
	if (a->is_consequence != b->is_consequence)
		return ORDER(a->is_consequence, b->is_consequence);
	return by_size ? by_size : strcmp(a->message, b->message);
}

void verdict_sort(struct verdict *verdict, const struct comparison *comparison)
{
	AUTO_FREE bool *fails = memory_zeroed(comparison->functions.count, sizeof(*fails));

	array_for_each(failure, &verdict->failures)
		fails[failure->function] |= failure->rule >= FAILED_CALLS;
	array_for_each(failure, &verdict->failures)
		for (uint32_t i = 0; i < failure->path.count; i++)
			failure->is_consequence |=
				failure->path.functions[i] != failure->function &&
				fails[failure->path.functions[i]];
	array_sort(&verdict->failures, compare_failures);
}

void verdict_free(struct verdict *verdict)
{
	array_for_each(failure, &verdict->failures) {
		free(failure->message);
		free(failure->consequences.items);
		free(failure->upgrade);
	}
	array_for_each(note, &verdict->notes)
		free(*note);
	array_for_each(hint, &verdict->hints)
		free(*hint);
	free(verdict->failures.items);
	free(verdict->notes.items);
	free(verdict->hints.items);
}
