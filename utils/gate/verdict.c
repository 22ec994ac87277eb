#include "utils/gate/verdict.h"

const char *const failed_rule_names[] = { "command", "forbid", "budget", "calls", "exact", "time" };

static char *name_function(const struct comparison *comparison, const char *before,
			   uint32_t function, struct source source)
{
	const char *name = comparison->functions.items[function].name;

	if (function == NO_FUNCTION)
		return memory_string("");
	return source.file ? memory_format("%s%s (%s:%u)", before, name, source.file, source.line)
			   : memory_format("%s%s", before, name);
}

struct failure verdict_blame(const struct comparison *comparison, uint32_t index)
{
	const struct compared_edge *edge = &comparison->edges.items[index];
	struct failure failure = {
		.function = edge->callee,
		.caller = edge->caller,
		.source = edge->source.file ? edge->source
					    : comparison->functions.items[edge->callee].source,
		.lines = call_sites_of_edge(comparison, index),
		.path = comparison_explain(comparison, index),
	};

	if (failure.caller == NO_FUNCTION && failure.path.count > 1)
		failure.caller = failure.path.functions[failure.path.count - 2];
	failure.caller_source = comparison->functions.items[failure.caller].source;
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
	array_for_each(failure, &verdict->failures)
		free(failure->message);
	array_for_each(note, &verdict->notes)
		free(*note);
	array_for_each(hint, &verdict->hints)
		free(*hint);
	free(verdict->failures.items);
	free(verdict->notes.items);
	free(verdict->hints.items);
}
