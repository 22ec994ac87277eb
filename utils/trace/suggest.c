#include "utils/trace/suggest.h"

#include "utils/trace/spellings.h"

bool suggest_has_match(const struct trace *trace, const char *text, bool is_regex)
{
	struct pattern pattern;
	bool found = false;

	if (!pattern_compile(&pattern, text, is_regex, 1, NULL, 0))
		return false;
	array_for_each(function, &trace->functions)
		found = found || spellings_mark(&pattern, 1, function);
	pattern_free(&pattern);
	return found;
}

struct nearest_hint suggest_function(const struct trace *trace, const char *pattern, bool is_regex,
				     const char *otherwise)
{
	struct nearest nearest = nearest_new(pattern, is_regex);

	if (!suggest_has_match(trace, pattern, is_regex))
		for (size_t i = FUNCTION_IMPORT + 1; i < trace->functions.count; i++)
			nearest_offer(&nearest, function_shown(&trace->functions.items[i]),
				      trace->functions.items[i].is_own);
	return nearest_hint(&nearest, otherwise);
}

struct nearest_hint suggest_region(const struct trace *trace, const char *name)
{
	struct nearest nearest = nearest_new(name, false);

	array_for_each(function, &trace->functions)
		if (function->kind == FUNCTION_KIND_REGION)
			nearest_offer(&nearest, function->qualname, false);
	return nearest_hint(&nearest, "");
}
