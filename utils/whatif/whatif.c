#include "utils/whatif/whatif.h"

#include <math.h>
#include <sys/param.h>

#include "utils/base/units.h"
#include "utils/format/name.h"
#include "utils/format/select.h"
#include "utils/whatif/doubts.h"
#include "utils/whatif/simulate.h"
#include "utils/whatif/work.h"

#define DEFAULT_TOP 15

/* How many steps and pieces a ranking goes through, over all its simulations: a few seconds. */
#define BUDGET 150000000
#define SPARE_TURNS 100000
#define LEAST_TRIED 6
#define LEAST_CURVES 3

/* In percent. */
#define MISFIT 20
#define COSTLY 33

const unsigned whatif_points[WHATIF_POINTS] = { 10, 25, 50, 75, 100 };

struct study {
	struct whatif *whatif;
	const struct waits *waits;
	struct survey survey;
	struct program program;
	struct simulation *simulation;
	number_array marks; /* of the region's instances, two for each */
	double *factors;
	double scale; /* from the model's times to those that are given out */
	bool got_stuck;
};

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

	uint8_t *marks = filter_mark_functions(&filter, trace);

	for (size_t i = 0; i < trace->functions.count; i++) {
		bool matches = (marks[i] & SELECT_ONLY) ||
			       strcmp(trace->functions.items[i].name, pattern) == 0;

		bits[i] |= matches ? bit : 0;
		is_found |= matches;
	}
	free(marks);
	return is_found ||
	       error_set(error, "no function in %s matches '%s'; xtrace report lists their names",
			 trace->directory, pattern);
}

/* Where no region has the name, a function may. */
static bool *find_region(const struct trace *trace, const char *name)
{
	bool *is_region = memory_zeroed(trace->functions.count, sizeof(*is_region));

	array_for_each(function, &trace->functions) {
		if (function->kind == FUNCTION_KIND_REGION &&
		    strcmp(function->qualname, name) == 0) {
			is_region[function - trace->functions.items] = true;
			return is_region;
		}
	}
	array_for_each(function, &trace->functions)
		is_region[function - trace->functions.items] = strcmp(function->name, name) == 0;
	return is_region;
}

/* From the simulation that has just run, or else from the trace. */
static struct whatif_outcome outcome_of(const struct study *study, bool is_measured)
{
	const uint32_t *marks = study->marks.items;
	double sum = 0, first = INFINITY, last = 0, count = (double)study->survey.instances.count;

	for (size_t i = 0; i < study->marks.count; i++) {
		double time = is_measured ? (double)study->program.steps.items[marks[i]].time
					  : study->scale *
						    simulation_time_of(study->simulation, marks[i]);

		sum += i % 2 ? time : -time;
		first = fmin(first, time);
		last = fmax(last, time);
	}
	if (study->marks.count)
		return (struct whatif_outcome){ (uint64_t)fmin(fmax(sum / count, 0), 0x1p62),
						count * 1e9 / fmax(last - first, 1) };
	last = is_measured ? (double)study->program.steps.items[study->program.last_step].time
			   : study->scale * simulation_time_of(study->simulation,
							       study->program.last_step);
	return (struct whatif_outcome){ .time = (uint64_t)fmin(last, 0x1p62) };
}

/* `percents` is by bit, or NULL. */
static struct whatif_outcome simulate(struct study *study, const double *percents, uint32_t cores,
				      bool keeps_cost)
{
	for (size_t i = 0; i < study->program.masks.count; i++) {
		study->factors[i] = 1;
		for (uint64_t mask = percents ? study->program.masks.items[i] : 0; mask;
		     mask &= mask - 1)
			study->factors[i] *= 1 - percents[__builtin_ctzll(mask)] / 100;
	}
	study->got_stuck |= !simulation_run(
		study->simulation, &(struct scenario){ study->factors, cores / 1000.0, keeps_cost,
						       study->marks.count > 0 });
	return outcome_of(study, false);
}

/* The model is tried on the run that was recorded. Where it is too slow, all its times are cut. */
static void find_baseline(struct study *study)
{
	struct whatif *whatif = study->whatif;
	struct trace *trace = study->waits->trace;
	double cost = 0, work = 0;

	whatif->measured = outcome_of(study, true);
	study->scale = 1;

	uint64_t replayed = simulate(study, NULL, trace->cores, true).time;
	uint64_t stalled =
		study->marks.count ? 0 : doubts_tracer_waits(study->waits, &study->survey);

	if (fabs(whatif_gain(whatif->measured,
			     (struct whatif_outcome){ .time = replayed + stalled })) > MISFIT)
		doubts_add(whatif, trace,
			   "the model replays what was recorded in %s, not %s; other programs may "
			   "have had the cores, or it lacks a dependency",
			   units_time(replayed).text, units_time(whatif->measured.time).text);
	if (replayed > whatif->measured.time)
		study->scale = (double)whatif->measured.time / (double)replayed;
	whatif->baseline = simulate(study, NULL, trace->cores, false);
	if (whatif->baseline.time > whatif->measured.time) {
		study->scale *= (double)whatif->measured.time / (double)whatif->baseline.time;
		whatif->baseline = outcome_of(study, false);
		whatif->baseline.time = MIN(whatif->baseline.time, whatif->measured.time);
	}
	whatif->predicted = whatif->baseline;
	array_for_each(piece, &study->program.pieces) {
		cost += piece->cost;
		work += piece->work;
	}
	whatif->tracer = (uint64_t)cost;
	if (100 * cost > COSTLY * (cost + work))
		doubts_add(
			whatif, trace,
			"%.0f%% of the CPU time is taken to be the tracer's; that is an estimate, "
			"so the gains of functions that make many small calls are rough",
			100 * cost / (cost + work));
}

/* Not what merely leads to the project's code, nor what a library's import does inside. */
static bool is_candidate(const struct function *function, const struct weight *weight)
{
	return !(function->is_standard && 2 * weight->in_own > weight->cpu) &&
	       strcmp(function->name, "<module:" NAME_MAIN_MODULE ">") != 0 &&
	       strcmp(function->module, NAME_API_MODULE) != 0 && !function->is_import &&
	       (weight->is_outside_imports || function->is_own) && (weight->cpu || weight->on_path);
}

/* By turns, the function with most time on the critical path, and that with most CPU time. */
static void choose_candidates(struct study *study, uint64_t *bits)
{
	const struct trace *trace = study->waits->trace;
	number_array left = { 0 };

	for (uint32_t i = FUNCTION_IMPORT + 1; i < trace->functions.count; i++)
		if (is_candidate(&trace->functions.items[i], &study->survey.weights[i]))
			*array_add(&left) = i;
	for (size_t turn = 0; turn < WHATIF_MAX_SPEEDUPS && left.count; turn++) {
		const struct weight *weights = study->survey.weights;
		uint32_t *best = left.items;

		array_for_each(index, &left)
			if (turn % 2 ? weights[*index].cpu > weights[*best].cpu
				     : weights[*index].on_path > weights[*best].on_path)
				best = index;
		bits[*best] = (uint64_t)1 << turn;
		*array_add(&study->whatif->ranking) =
			(struct ranked){ .function = *best, .cpu = weights[*best].cpu };
		*best = left.items[--left.count];
	}
	free(left.items);
}

/* Of equal gains the inner function comes first, but of those that gain nothing, the hottest. */
static int compare_ranked(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;
	double first = fmax(round(10 * a->gains[WHATIF_RANKED]), 0),
	       second = fmax(round(10 * b->gains[WHATIF_RANKED]), 0);

	if (first < 5 && second < 5)
		return ORDER(b->cpu, a->cpu);
	return first != second ? ORDER(second, first) : ORDER(a->cpu, b->cpu);
}

static void try_point(struct study *study, struct ranked *ranked, const uint64_t *bits,
		      size_t point)
{
	double percents[WHATIF_MAX_SPEEDUPS] = { 0 };

	percents[__builtin_ctzll(bits[ranked->function])] = whatif_points[point];
	ranked->gains[point] =
		whatif_gain(study->whatif->baseline,
			    simulate(study, percents, study->waits->trace->cores, false));
}

static void rank(struct study *study, const uint64_t *bits, size_t top)
{
	struct whatif *whatif = study->whatif;
	size_t runs = BUDGET / (study->program.steps.count + study->program.pieces.count);
	size_t tried = MAX(runs / 2, LEAST_TRIED);

	if (!top && tried < whatif->ranking.count) {
		whatif->ranking.count = tried;
		doubts_add(whatif, study->waits->trace,
			   "the trace has so many dependencies that only the %zu heaviest "
			   "functions were tried; --top tries them all",
			   tried);
	}
	array_for_each(ranked, &whatif->ranking)
		try_point(study, ranked, bits, WHATIF_RANKED);
	array_sort(&whatif->ranking, compare_ranked);
	top = top ? top : MIN(MAX(runs / 2 / (WHATIF_POINTS - 1), LEAST_CURVES), DEFAULT_TOP);
	whatif->ranking.count = MIN(whatif->ranking.count, top);
	array_for_each(ranked, &whatif->ranking)
		for (size_t point = 0; point < WHATIF_POINTS; point++)
			if (point != WHATIF_RANKED)
				try_point(study, ranked, bits, point);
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
	moment_array moments = { 0 };

	array_for_each(instance, &study->survey.instances) {
		*array_add(&moments) = instance->begin;
		*array_add(&moments) = instance->end;
	}
	program_build(&study->program, study->waits, &moments);
	array_for_each(moment, &moments)
		*array_add(&study->marks) = program_mark_at(&study->program, *moment);
	free(moments.items);
	work_share_out(&study->program, study->waits, bits);
	limit_turns(study);
	study->simulation = simulation_new(&study->program);
	study->factors = memory_zeroed(study->program.masks.count, sizeof(*study->factors));
}

static void answer(struct study *study, const struct whatif_question *question, uint64_t *bits)
{
	struct whatif *whatif = study->whatif;
	double percents[WHATIF_MAX_SPEEDUPS] = { 0 };

	if (whatif_ranks(question))
		choose_candidates(study, bits);
	build(study, bits);
	doubts_find(whatif, study->waits, &study->survey);
	find_baseline(study);
	for (size_t i = 0; i < question->speedups.count; i++)
		percents[i] = question->speedups.items[i].percent;
	if (whatif_ranks(question))
		rank(study, bits, question->top);
	else
		whatif->predicted = simulate(study, percents, whatif->cores, false);
	if (study->got_stuck)
		doubts_add(whatif, study->waits->trace,
			   "the trace's dependencies contradict each other, so the model could not "
			   "run to the end, and its times are too short");
	simulation_free(study->simulation);
	program_free(&study->program);
	free(study->factors);
	free(study->marks.items);
}

bool whatif_answer(struct whatif *whatif, const struct waits *waits,
		   const struct whatif_question *question, struct error *error)
{
	const struct trace *trace = waits->trace;
	struct study study = { .whatif = whatif, .waits = waits };
	uint64_t *bits = memory_zeroed(trace->functions.count, sizeof(*bits));
	bool *is_region = question->region ? find_region(trace, question->region) : NULL;
	bool is_fine = waits->last_task != WAITS_NO_TASK ||
		       error_set(error, "%s has no events", trace->directory);

	*whatif = (struct whatif){ .cores = question->cores ? question->cores : trace->cores };
	for (size_t i = 0; is_fine && i < question->speedups.count; i++)
		is_fine = match(trace, question->speedups.items[i].pattern, question->regex, bits,
				(uint64_t)1 << i, error);
	if (is_fine)
		survey_make(&study.survey, waits, is_region);
	whatif->region_count = study.survey.instances.count;
	if (is_fine && is_region && !whatif->region_count)
		is_fine = error_set(error, "no region or function named '%s' begins and ends in %s",
				    question->region, trace->directory);
	if (is_fine)
		answer(&study, question, bits);
	survey_free(&study.survey);
	free(is_region);
	free(bits);
	return is_fine;
}

void whatif_free(struct whatif *whatif)
{
	free(whatif->ranking.items);
	free(whatif->doubts.items);
}
