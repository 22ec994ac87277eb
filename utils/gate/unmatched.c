#include "utils/gate/unmatched.h"

static bool has_match(const struct comparison *comparison, const char *pattern)
{
	array_for_each(function, &comparison->functions)
		if (rules_match(pattern, function->name, function->alias))
			return true;
	array_for_each(folded, &comparison->folded)
		if (rules_match(pattern, folded->name, NULL))
			return true;
	return false;
}

struct nearest_hint unmatched_hint(const struct comparison *comparison, const char *pattern)
{
	struct nearest nearest = nearest_new(pattern, false);

	if (!has_match(comparison, pattern))
		array_for_each(function, &comparison->functions)
			nearest_offer(&nearest, function->name, !function->is_library);
	return nearest_hint(&nearest, "");
}

static void check_rule(const struct comparison *comparison, const char *keyword,
		       const char *pattern, void (*warn)(const char *format, ...))
{
	if (!has_match(comparison, pattern))
		warn("no function matches the %s rule '%s'%s", keyword, pattern,
		     unmatched_hint(comparison, pattern).text);
}

void unmatched_find(const struct comparison *comparison, const struct rules *rules,
		    void (*warn)(const char *format, ...))
{
	array_for_each(pattern, &rules->ignores)
		check_rule(comparison, "ignore", *pattern, warn);
	array_for_each(rule, &rules->tolerances)
		check_rule(comparison, "tolerance", rule->pattern, warn);
}
