#include "utils/gate/verdict.h"

#include <stdarg.h>
#include <stdio.h>

const char *const failed_rule_names[] = { "command", "forbid", "budget", "calls", "exact", "time" };

static char *format_text(const char *format, va_list arguments)
{
	char *text;

	return memory_check(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

static char *name_function(const struct comparison *comparison, const char *before,
			   uint32_t function, struct source source)
{
	const char *name = comparison->functions.items[function].name;

	if (function == NO_FUNCTION)
		return memory_string("");
	return source.file ? memory_format("%s%s (%s:%u)", before, name, source.file, source.line)
			   : memory_format("%s%s", before, name);
}

char *verdict_name_caller(const struct comparison *comparison, const struct failure *failure)
{
	return name_function(comparison, " by ", failure->caller, failure->caller_source);
}

void verdict_fail(struct verdict *verdict, const struct comparison *comparison,
		  struct failure failure, const char *format, ...)
{
	char *subject = name_function(comparison, "", failure.function, failure.source);
	va_list arguments;

	va_start(arguments, format);

	char *rest = format_text(format, arguments);

	va_end(arguments);
	failure.message = memory_format("%s%s", subject, rest);
	*array_add(&verdict->failures) = failure;
	free(subject);
	free(rest);
}

void verdict_note(struct verdict *verdict, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	*array_add(&verdict->notes) = format_text(format, arguments);
	va_end(arguments);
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
	bool *fails = memory_zeroed(comparison->functions.count, sizeof(*fails));

	array_for_each(failure, &verdict->failures)
		fails[failure->function] |= failure->rule >= FAILED_CALLS;
	array_for_each(failure, &verdict->failures)
		for (uint32_t i = 0; i < failure->path.count; i++)
			failure->is_consequence |=
				failure->path.functions[i] != failure->function &&
				fails[failure->path.functions[i]];
	array_sort(&verdict->failures, compare_failures);
	free(fails);
}

void verdict_free(struct verdict *verdict)
{
	array_for_each(failure, &verdict->failures)
		free(failure->message);
	array_for_each(note, &verdict->notes)
		free(*note);
	free(verdict->failures.items);
	free(verdict->notes.items);
}
