#include "utils/gate/unmatched.h"

#include "utils/gate/hints.h"
#include "utils/gate/slips.h"

/* What is known of one distinct pattern. */
struct finding {
	bool has_match;
	bool is_in_baseline;
	uint32_t told;	    /* a bit for each enum pattern_use */
	string_array meant; /* if it has no match: see slips.h */
};

struct survey {
	const struct comparison *comparison;
	const struct spending *spending;
	MAP(struct finding) findings;
	struct globs unsought; /* the findings that search() has yet to fill in */
	struct intern strings;
	struct hints hints;
};

static struct finding *finding_of(struct survey *survey, const char *pattern)
{
	size_t known = survey->findings.count;
	struct finding *finding = map_at(&survey->findings, pattern, strlen(pattern));

	if (survey->findings.count > known)
		globs_add(&survey->unsought, pattern, (uint32_t)known);
	return finding;
}

static void search_name(struct survey *survey, const char *name, struct aliases alias,
			bool is_in_baseline)
{
	AUTO_FREE number_array found = { 0 };

	globs_find(&survey->unsought, name, alias, &found);
	array_for_each(number, &found) {
		struct finding *finding = array_at(&survey->findings, *number);

		finding->has_match = true;
		finding->is_in_baseline |= is_in_baseline;
	}
}

static void search(struct survey *survey)
{
	array_for_each(function, &survey->comparison->functions)
		if (*function->name)
			search_name(survey, function->name, function->alias,
				    function->is_seen[BEFORE]);
	array_for_each(folded, &survey->comparison->folded)
		search_name(survey, folded->name, NO_ALIASES, true);
	globs_free(&survey->unsought);
	survey->unsought = (struct globs){ 0 };
}

/* A budget has an effect only on calls that the filters pass, which the spending has seen. */
static bool is_spent(const struct survey *survey, const struct mention *mention)
{
	return mention->use <= USE_BAN && budget_has_matched(survey->spending, mention->pattern);
}

static void search_all(struct survey *survey, const struct rules *rules)
{
	array_for_each(mention, &rules->mentions)
		if (!is_spent(survey, mention))
			finding_of(survey, mention->pattern);
	search(survey);
	for (size_t i = 0, count = survey->findings.count; i < count; i++) {
		string_array meant = { 0 };

		if (!survey->findings.items[i].has_match)
			slips_mend(survey->findings.keys.keys.items[i].bytes, &survey->strings,
				   &meant);
		survey->findings.items[i].meant = meant;
		array_for_each(pattern, &meant)
			finding_of(survey, *pattern);
	}
	search(survey);
}

static bool is_matched(struct survey *survey, const struct rules *rules,
		       const struct mention *mention)
{
	if (is_spent(survey, mention))
		return true;

	const struct finding *finding = finding_of(survey, mention->pattern);

	if (mention->use <= USE_BAN)
		return mention->use == USE_BAN && finding->is_in_baseline;
	return finding->has_match ||
	       ((mention->use == USE_IGNORE || mention->use == USE_TOLERANCE) &&
		rules_is_kind(rules, mention->pattern));
}

static struct nearest_hint hint_for(struct survey *survey, const char *pattern)
{
	return finding_of(survey, pattern)->has_match ? (struct nearest_hint){ "" }
						      : hints_find(&survey->hints, pattern);
}

static bool refuse(struct survey *survey, const struct rules *rules, const struct mention *mention,
		   struct error *error)
{
	const string_array *meant = &finding_of(survey, mention->pattern)->meant;

	if (rules_is_kind(rules, mention->pattern))
		return !error_set(
			error,
			"%s: only tolerance and ignore take a kind such as %s; name the functions",
			mention->origin, mention->pattern);
	array_for_each(pattern, meant)
		if (finding_of(survey, *pattern)->has_match)
			return !error_set(error,
					  "%s: no function matches '%s'; did you mean '%s'?%s",
					  mention->origin, mention->pattern, *pattern,
					  strstr(mention->pattern, " under ")
						  ? " Quotes go around each pattern alone"
					  : meant->count > 1 ? " A rule has one pattern"
							     : "");
	return mention->use == USE_TIME &&
	       !error_set(error, "%s: no function matches the time rule '%s'%s", mention->origin,
			  mention->pattern, hint_for(survey, mention->pattern).text);
}

static void tell(struct survey *survey, const struct mention *mention, struct verdict *verdict,
		 void (*warn)(const char *format, ...))
{
	struct finding *finding = finding_of(survey, mention->pattern);
	const char *pattern = mention->pattern;

	if ((finding->told >> mention->use & 1) || (mention->use > USE_BAN && !warn) ||
	    (mention->under && !budget_has_matched(survey->spending, mention->under)))
		return;
	finding->told |= 1u << mention->use;

	struct nearest_hint hint = hint_for(survey, pattern);

	if (mention->use > USE_BAN)
		warn("no function matches the %s rule '%s'%s", mention->keyword, pattern,
		     hint.text);
	else if (mention->use == USE_BAN)
		verdict_add_note(verdict,
				 memory_format("no function matches '%s' in the trace%s, so its "
					       "rule forbids nothing here",
					       pattern,
					       survey->comparison->sides[BEFORE].label
						       ? " or the baseline"
						       : ""),
				 hint.text);
	else
		verdict_add_note(
			verdict,
			memory_format("no function matches '%s', so its rule has no effect",
				      pattern),
			hint.text);
}

static void free_survey(struct survey *survey)
{
	array_for_each(finding, &survey->findings)
		free(finding->meant.items);
	map_free(&survey->findings);
	intern_free(&survey->strings);
	hints_free(&survey->hints);
}

bool unmatched_judge(struct verdict *verdict, const struct comparison *comparison,
		     const struct rules *rules, const struct spending *spending,
		     void (*warn)(const char *format, ...), struct error *error)
{
	AUTO(free_survey)
	struct survey survey = { comparison, spending, .hints.comparison = comparison };
	AUTO_FREE ARRAY(const struct mention *) unmatched = { 0 };

	search_all(&survey, rules);
	array_for_each(mention, &rules->mentions)
		if ((mention->use != USE_TIME || rules->times.count) &&
		    !is_matched(&survey, rules, mention))
			*array_add(&unmatched) = mention;
	array_for_each(mention, &unmatched)
		if (refuse(&survey, rules, *mention, error))
			return false;
	array_for_each(mention, &unmatched)
		tell(&survey, *mention, verdict, warn);
	return true;
}
