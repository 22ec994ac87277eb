#include <math.h>

#include "utils/base/units.h"
#include "utils/gate/judge.h"

/* The median absolute deviation of normal noise, times this, is its standard deviation. */
#define DEVIATION_PER_MAD 1.4826
#define NOISE_DEVIATIONS 3

struct summary {
	uint64_t min;
	uint64_t median;
	uint64_t max;
	double deviation; /* which one stray run does not move */
};

static uint64_t sort_for_median(time_array *times)
{
	array_sort(times, compare_numbers);
	return times->count ? times->items[(times->count - 1) / 2] / 2 +
				      times->items[times->count / 2] / 2
			    : 0;
}

static struct summary summarise(time_array *times)
{
	struct summary summary = { .median = sort_for_median(times) };
	AUTO_FREE time_array distances = { 0 };

	summary.min = times->items[0];
	summary.max = *array_last(times);
	array_for_each(time, times)
		*array_add(&distances) = change_size((int64_t)(*time - summary.median));
	summary.deviation = DEVIATION_PER_MAD * (double)sort_for_median(&distances);
	return summary;
}

static void judge_time(struct verdict *verdict, struct comparison *comparison, uint32_t index,
		       const struct tolerance *tolerance)
{
	struct compared_function *function = &comparison->functions.items[index];
	struct summary before = summarise(&function->times[BEFORE]);
	struct summary after = summarise(&function->times[AFTER]);
	double variance = before.deviation * before.deviation + after.deviation * after.deviation;
	double noise = fmin(NOISE_DEVIATIONS * sqrt(variance), 0x1p62);
	uint64_t limit =
		before.median + tolerance_allowance(tolerance, before.median) + (uint64_t)noise;

	if (after.median <= limit || after.min <= before.max)
		return;

	struct failure failure =
		function->main_edge == NO_EDGE
			? (struct failure){ .function = index, .source = function->source }
			: verdict_blame(comparison, function->main_edge);

	failure.rule = FAILED_TIME;
	failure.before = before.median;
	failure.after = after.median;
	failure.limit = limit;

	AUTO_FREE char *caller = verdict_name_caller(comparison, &failure);

	verdict_fail(verdict, comparison, failure,
		     " takes %s%s%s; the baseline has %s, and with %s of noise the limit is %s",
		     units_time(after.median).text, *caller ? " when called" : "", caller,
		     units_time(before.median).text, units_time((uint64_t)noise).text,
		     units_time(limit).text);
}

/* The first time rule for which the side has too few times, or NULL. */
static const struct tolerance_rule *find_untimed(const struct comparison *comparison,
						 enum side side, const tolerance_array *rules)
{
	AUTO_FREE bool *is_timed = memory_zeroed(rules->count, sizeof(*is_timed));
	AUTO_FREE number_array found = { 0 };

	array_for_each(function, &comparison->functions) {
		if (!rules->count || function->times[side].count < JUDGE_MIN_RUNS)
			continue;
		globs_find(&rules->index, function->name, function->alias, &found);
		array_for_each(index, &found)
			is_timed[*index] = true;
	}
	for (size_t i = 0; i < rules->count; i++)
		if (!is_timed[i])
			return &rules->items[i];
	return NULL;
}

/* Estimates may pass or fail by chance, which the spread of a few runs need not show. */
static void note_estimates(struct verdict *verdict, struct comparison *comparison)
{
	const struct compared_side *sides = comparison->sides;
	struct times_notes notes = times_clock_notes(&sides[AFTER].times);

	for (size_t i = 0; i < notes.count; i++)
		verdict_note(verdict, "%s", notes.items[i]);
	if (comparison_has_timed(comparison, BEFORE) &&
	    sides[BEFORE].is_sampled != sides[AFTER].is_sampled)
		verdict_note(verdict,
			     "only %s has --clock sampled, which costs less, so the times may "
			     "differ for that reason",
			     sides[sides[AFTER].is_sampled ? AFTER : BEFORE].label);
	array_for_each(function, &comparison->functions) {
		const struct counts *sum = &function->amounts[AFTER];
		size_t runs = function->times[AFTER].count;
		uint64_t time = runs ? *array_last(&function->times[AFTER]) : 0;

		if (runs && times_is_rough(&sides[AFTER].times, time, sum->tracer / runs))
			verdict_note(
				verdict,
				"the time of %s is rough, so its rule may pass or fail by chance",
				function->name);
	}
}

bool judge_times(struct verdict *verdict, struct comparison *comparison, const struct rules *rules,
		 struct error *error)
{
	const char *baseline = comparison->sides[BEFORE].label;
	const struct tolerance_rule *untimed = find_untimed(comparison, AFTER, &rules->times);

	if (untimed)
		return error_set(error, "no function matches the time rule '%s'", untimed->pattern);
	untimed = baseline ? find_untimed(comparison, BEFORE, &rules->times) : NULL;
	if (untimed && comparison->sides[BEFORE].is_commit)
		verdict_note(
			verdict,
			"%s calls nothing that the time rule '%s' matches, so that is not judged",
			baseline, untimed->pattern);
	else if (untimed)
		return error_set(error, "%s has no times for '%s'; run --update with this rule",
				 baseline, untimed->pattern);
	if (rules->times.count)
		note_estimates(verdict, comparison);
	for (uint32_t i = 0; i < comparison->functions.count; i++) {
		const struct compared_function *function = &comparison->functions.items[i];

		if (function->times[BEFORE].count >= JUDGE_MIN_RUNS &&
		    function->times[AFTER].count >= JUDGE_MIN_RUNS)
			judge_time(verdict, comparison, i,
				   tolerance_find(&rules->times, function->name, function->alias));
	}
	return true;
}
