/* Ranks functions, with a simulation for each function and speed-up. */
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <sys/param.h>

#include "utils/format/name.h"
#include "utils/whatif/study.h"
#include "utils/whatif/warnings.h"

#define DEFAULT_TOP 15

/* How many steps a ranking goes through, over all its simulations: a few seconds. */
#define BUDGET 120000000
#define PIECES_PER_STEP 8
#define LEAST_TRIED 6
#define LEAST_CURVES 4
#define MAX_THREADS 4
#define WORTH_THREADS 1000 /* steps */

const unsigned whatif_points[WHATIF_POINTS] = { 10, 25, 50, 75, 100 };

/* Each bit of `points` is a trial for each function. Threads take them by turns. */
struct trials {
	const uint64_t *bits;
	unsigned points;
	_Atomic size_t next;
};

struct helper {
	pthread_t thread;
	struct trials *trials;
	struct study study;
};

/* Not what merely leads to the project's code, nor what a library's import does inside. */
static bool is_candidate(const struct function *function, const struct survey_weight *weight)
{
	/* An await passes through many of a library's frames, and one is enough. */
	if (weight->awaited > weight->cpu && !function->is_own && !weight->is_called_by_project)
		return false;
	return !(function->is_standard && 2 * weight->in_own > weight->cpu) &&
	       strcmp(function->name, "<module:" NAME_MAIN_MODULE ">") != 0 &&
	       strcmp(function->module, NAME_API_MODULE) != 0 && !function->is_import &&
	       (weight->is_outside_imports || function->is_own) &&
	       (weight->cpu || weight->on_path || weight->awaited);
}

/* By turns, the function with most time on the critical path or in awaits, and that with most CPU
 * time. */
void ranking_choose(struct study *study, uint64_t *bits)
{
	const struct trace *trace = study->waits->trace;
	AUTO_FREE number_array left = { 0 };

	for (uint32_t i = FUNCTION_IMPORT + 1; i < trace->functions.count; i++)
		if (is_candidate(&trace->functions.items[i], &study->survey.weights[i]))
			*array_add(&left) = i;
	for (size_t turn = 0; turn < WHATIF_MAX_SPEEDUPS && left.count; turn++) {
		const struct survey_weight *weights = study->survey.weights;
		uint32_t *best = left.items;

		array_for_each(index, &left)
			if (turn % 2 ? weights[*index].cpu > weights[*best].cpu
				     : weights[*index].on_path + weights[*index].awaited >
					       weights[*best].on_path + weights[*best].awaited)
				best = index;
		bits[*best] = (uint64_t)1 << turn;
		*array_add(&study->whatif->ranking) =
			(struct ranked){ .function = *best, .cpu = weights[*best].cpu };
		*best = left.items[--left.count];
	}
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

static void take_trials(struct trials *trials, struct study *study)
{
	struct whatif *whatif = study->whatif;

	for (size_t trial; (trial = trials->next++) < whatif->ranking.count * WHATIF_POINTS;) {
		struct ranked *ranked = &whatif->ranking.items[trial / WHATIF_POINTS];
		size_t point = trial % WHATIF_POINTS;
		double percents[WHATIF_MAX_SPEEDUPS] = { 0 };

		if (!(trials->points >> point & 1))
			continue;
		percents[__builtin_ctzll(trials->bits[ranked->function])] = whatif_points[point];
		ranked->gains[point] = whatif_gain(
			whatif->baseline,
			study_simulate(study, percents, study->waits->trace->cores, false));
	}
}

static void *help(void *argument)
{
	struct helper *helper = argument;

	study_begin(&helper->study);
	take_trials(helper->trials, &helper->study);
	study_end(&helper->study);
	return NULL;
}

static void try_points(struct study *study, const uint64_t *bits, unsigned points)
{
	struct trials trials = { .bits = bits, .points = points };
	struct helper helpers[MAX_THREADS - 1];
	cpu_set_t cpus;
	size_t count = 0;
	size_t wanted = study->program.steps.count >= WORTH_THREADS &&
					sched_getaffinity(0, sizeof(cpus), &cpus) == 0
				? (size_t)CPU_COUNT(&cpus)
				: 1;

	for (; count + 1 < MIN(wanted, MAX_THREADS); count++) {
		helpers[count] = (struct helper){ .trials = &trials, .study = *study };
		if (pthread_create(&helpers[count].thread, NULL, help, &helpers[count]) != 0)
			break;
	}
	take_trials(&trials, study);
	while (count--) {
		pthread_join(helpers[count].thread, NULL);
		study->got_stuck |= helpers[count].study.got_stuck;
	}
}

/* With straight lines through the ranked point and the last. */
static void fill_in_curve(double *gains)
{
	double middle = whatif_points[WHATIF_RANKED],
	       rise = gains[WHATIF_POINTS - 1] - gains[WHATIF_RANKED];

	for (size_t point = 0; point < WHATIF_RANKED; point++)
		gains[point] = gains[WHATIF_RANKED] * whatif_points[point] / middle;
	for (size_t point = WHATIF_RANKED + 1; point + 1 < WHATIF_POINTS; point++)
		gains[point] = gains[WHATIF_RANKED] +
			       rise * (whatif_points[point] - middle) / (100 - middle);
}

void ranking_make(struct study *study, const uint64_t *bits, size_t top)
{
	struct whatif *whatif = study->whatif;
	size_t runs = BUDGET /
		      (study->program.steps.count + study->program.pieces.count / PIECES_PER_STEP);
	bool is_rough = !top && runs / 2 < (size_t)DEFAULT_TOP * (WHATIF_POINTS - 1);

	if (is_rough) {
		whatif->ranking.count = MIN(whatif->ranking.count, MAX(runs / 2, LEAST_TRIED));
		warnings_add(
			whatif,
			"the trace has so many dependencies that only %zu functions were tried, "
			"and their curves are drawn through 50%% and 100%%; --top does it all",
			whatif->ranking.count);
	}
	try_points(study, bits, 1u << WHATIF_RANKED);
	array_sort(&whatif->ranking, compare_ranked);
	whatif->ranking.count = MIN(whatif->ranking.count,
				    top ? top : MIN(MAX(runs / 2, LEAST_CURVES), DEFAULT_TOP));
	try_points(study, bits, is_rough ? 1u << (WHATIF_POINTS - 1) : ~(1u << WHATIF_RANKED));
	for (size_t i = 0; is_rough && i < whatif->ranking.count; i++)
		fill_in_curve(whatif->ranking.items[i].gains);
}
