#include "utils/whatif/whatif.h"

#include <math.h>
#include <sys/param.h>

#include "utils/base/units.h"
#include "utils/format/select.h"
#include "utils/trace/during.h"
#include "utils/trace/spellings.h"
#include "utils/trace/suggest.h"
#include "utils/whatif/study.h"
#include "utils/whatif/warnings.h"
#include "utils/whatif/work.h"

#define SPARE_TURNS 100000

/* In percent. */
#define MISFIT 20
#define COSTLY 33

/* Sets `bit` for each function that matches. */
static bool match(const struct trace *trace, const char *pattern, bool regex, uint64_t *bits,
		  uint64_t bit, struct error *error)
{
	const struct filter filter = { .only = { &pattern, 1, 1 },
				       .regex = regex,
				       .all_frames = true };
	bool is_found = false;

	if (!filter_check(&filter, error))
		return false;

	AUTO_FREE uint8_t *marks = filter_mark_functions(&filter, trace);

	for (size_t i = 0; i < trace->functions.count; i++) {
		bool matches = (marks[i] & SELECT_ONLY) ||
			       spellings_include(&trace->functions.items[i], pattern);

		bits[i] |= matches ? bit : 0;
		is_found |= matches;
	}
	return is_found ||
	       error_set(error, "no function in %s matches '%s'%s", trace->directory, pattern,
			 suggest_function(trace, pattern, regex, SUGGEST_REPORT).text);
}

/* Where no region has the name, a function may. */
static bool *find_region(const struct trace *trace, const char *name)
{
	bool *is_region = memory_zeroed(trace->functions.count, sizeof(*is_region));
	uint32_t region = during_find_region(trace, name);

	if (region != FUNCTION_UNKNOWN)
		is_region[region] = true;
	else
		array_for_each(function, &trace->functions)
			is_region[function - trace->functions.items] =
				spellings_include(function, name) ||
				(function->former && strcmp(function->former, name) == 0);
	return is_region;
}

/* The model is tried on the run that was recorded. Where it is too slow, all its times are cut. */
static void find_baseline(struct study *study)
{
	struct whatif *whatif = study->whatif;
	const struct trace *trace = study->waits->trace;
	double cost = 0, work = 0;

	whatif->measured = study_outcome(study, true);
	study->scale = 1;

	uint64_t replayed = study_simulate(study, NULL, trace->cores, true).time;
	uint64_t stalled = study->marks.count ? 0 : study->survey.unexplained[REASON_TRACER];

	if (fabs(whatif_gain(whatif->measured,
			     (struct whatif_outcome){ .time = replayed + stalled })) > MISFIT)
		warnings_add(
			whatif,
			"the model replays what was recorded in %s, not %s; other programs may "
			"have had the cores, or it lacks a dependency",
			units_time(replayed).text, units_time(whatif->measured.time).text);
	if (replayed > whatif->measured.time)
		study->scale = (double)whatif->measured.time / (double)replayed;
	whatif->baseline = study_simulate(study, NULL, trace->cores, false);
	if (whatif->baseline.time > whatif->measured.time) {
		study->scale *= (double)whatif->measured.time / (double)whatif->baseline.time;
		whatif->baseline = study_outcome(study, false);
		whatif->baseline.time = MIN(whatif->baseline.time, whatif->measured.time);
	}
	whatif->predicted = whatif->baseline;
	array_for_each(piece, &study->program.pieces) {
		cost += piece->cost;
		work += piece->work;
	}
	whatif->tracer = (uint64_t)cost;
	if (100 * cost > COSTLY * (cost + work))
		warnings_add(
			whatif,
			"%.0f%% of the CPU time is taken to be the tracer's; that is an estimate, "
			"so the gains of functions that make many small calls are rough",
			100 * cost / (cost + work));
}

/* A real trace has syncs for each turn at the GIL. A damaged one must not get turns without end. */
static void limit_turns(struct study *study)
{
	const struct waits *waits = study->waits;
	double time = 0;

	array_for_each(piece, &study->program.pieces)
		time += (piece->work + piece->cost) * fmax(1000.0 / waits->trace->cores, 1);

	double least = fmin(time / (double)(SPARE_TURNS + waits->syncs->list.count),
			    (double)WAITS_END_OF_TIME);

	array_for_each(lock, &study->program.locks)
		lock->interval = MAX(lock->interval, (uint64_t)least);
}

static void build(struct study *study, const uint64_t *bits)
{
	AUTO_FREE moment_array moments = { 0 };
	struct thread_awaits *awaits = awaits_find(study->waits->trace, bits);

	array_for_each(instance, &study->survey.instances) {
		*array_add(&moments) = instance->begin;
		*array_add(&moments) = instance->end;
	}
	program_build(&study->program, study->waits, awaits, &moments);
	array_for_each(moment, &moments)
		*array_add(&study->marks) = program_mark_at(&study->program, *moment);
	work_share_out(&study->program, study->waits, awaits, bits);
	awaits_free(awaits, study->waits->trace);
	limit_turns(study);
	study_begin(study);
}

static void answer(struct study *study, const struct whatif_question *question, uint64_t *bits)
{
	struct whatif *whatif = study->whatif;
	double percents[WHATIF_MAX_SPEEDUPS] = { 0 };

	if (whatif_ranks(question))
		ranking_choose(study, bits);
	build(study, bits);
	warnings_find(whatif, study->waits, &study->survey);
	find_baseline(study);
	for (size_t i = 0; i < question->speedups.count; i++)
		percents[i] = question->speedups.items[i].percent;
	if (whatif_ranks(question))
		ranking_make(study, bits, question->top);
	else
		whatif->predicted = study_simulate(study, percents, whatif->cores, false);
	if (study->got_stuck)
		warnings_add(
			whatif,
			"the trace's dependencies contradict each other, so the model could not "
			"run to the end, and its times are too short");
	study_end(study);
}

static void free_study(struct study *study)
{
	survey_free(&study->survey);
	program_free(&study->program);
	free(study->marks.items);
}

bool whatif_answer(struct whatif *whatif, const struct waits *waits,
		   const struct whatif_question *question, struct error *error)
{
	const struct trace *trace = waits->trace;
	AUTO(free_study) struct study study = { .whatif = whatif, .waits = waits };
	AUTO_FREE uint64_t *bits = memory_zeroed(trace->functions.count, sizeof(*bits));
	AUTO_FREE bool *is_region = question->region ? find_region(trace, question->region) : NULL;

	*whatif = (struct whatif){ .cores = question->cores ? question->cores : trace->cores };
	if (waits->last_thread == WAITS_NO_THREAD)
		return error_set(error, "%s has no events", trace->directory);
	for (size_t i = 0; i < question->speedups.count; i++)
		if (!match(trace, question->speedups.items[i].pattern, question->regex, bits,
			   (uint64_t)1 << i, error))
			return false;
	survey_make(&study.survey, waits, is_region);
	whatif->region_count = study.survey.instances.count;
	if (is_region && !whatif->region_count)
		return error_set(error, "no region or function named '%s' begins and ends in %s%s",
				 question->region, trace->directory,
				 suggest_function(trace, question->region, false, "").text);
	answer(&study, question, bits);
	return true;
}

void whatif_free(struct whatif *whatif)
{
	array_for_each(doubt, &whatif->doubts)
		free((char *)*doubt);
	free(whatif->ranking.items);
	free(whatif->doubts.items);
}
