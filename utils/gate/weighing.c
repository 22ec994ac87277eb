#include "utils/gate/weighing.h"

#include <math.h>

#include "utils/analysis/name_table.h"
#include "utils/gate/likeness.h"

/* So many more calls of a function are a few. */
#define FEW_CALLS 5

/* Calls that have at least doubled fail at this share of the counted calls. */
#define MULTIPLIED_FACTOR 1.9
#define MULTIPLIED_SHARE 0.01

/* Any other rise fails at this share of all the work, inside libraries too. */
#define WORK_SHARE 0.2

/* The least weight that fails: for a few calls, in each case of one test, and for new functions. */
#define LEAST_OF_FEW 25
#define LEAST_IN_TEST 100
#define LEAST_NEW 1000

/* A rough count is an upper bound, and is on average about this share of it. */
#define ROUGH_SHARE 0.5

/* The whole run or one test, as the baseline has it. */
struct scale {
	const char *test;
	double counted;
	double work;
	double least;
};

/* What a cause adds in one test. */
struct portion {
	double gain;
	double all_gains; /* over the tests that have one */
};

struct weighing {
	const struct comparison *comparison;
	const struct rise *rises;
	const cause_array *causes;
	struct weighed *results;
	uint32_t *cause_of_lead; /* by edge: 1 + an index, or 0 */
	struct portion *portions;
	number_array present; /* the causes that the test in hand has */
};

static void add_to_scale(struct scale *scale, const struct compared_edge *edge, uint64_t calls)
{
	if (edge->is_rough) {
		scale->work += ROUGH_SHARE * (double)calls;
	} else if (edge->kind == EDGE_DIRECT) {
		scale->counted += (double)calls;
		scale->work += (double)calls;
	}
}

/* `gain` is in the calls of the function that the cause shows. */
static bool has_multiplied(const struct comparison *comparison, const struct cause *cause,
			   double gain)
{
	const struct compared_edge *edges = comparison->edges.items, *shown = &edges[cause->shown];
	uint64_t before = 0;

	array_for_each(lead, &cause->leads)
		before += edges[*lead].amounts[BEFORE].calls;

	/* A new caller has no count of its own to go by. */
	if (!shown->amounts[BEFORE].calls)
		before = comparison->functions.items[shown->callee].amounts[BEFORE].calls;
	return (double)before + gain >= MULTIPLIED_FACTOR * (double)before;
}

/* `share` is how much of the cause is in this scale. */
static bool repeats_too_much(const struct weighing *weighing, const struct cause *cause,
			     const struct scale *scale, double share)
{
	const struct comparison *comparison = weighing->comparison;
	const struct compared_edge *shown = &comparison->edges.items[cause->shown];
	double gain = cause->shown == *cause->leads.items ? cause->gain
							  : weighing->rises[cause->shown].gain;
	double weight = share * (cause->weight - cause->replaced);
	const struct compared_function *callee = &comparison->functions.items[shown->callee];

	/* A library's special method, such as __instancecheck__, is only a way to write a new line.
	 */
	bool is_new_line = callee->is_library && !shown->amounts[BEFORE].calls &&
			   (!callee->amounts[BEFORE].calls || *name_last_part(callee->name) == '_');

	if (shown->kind == EDGE_INSIDE || !is_known_work(callee) || is_new_line ||
	    weight < scale->least)
		return false;
	if (share * gain <= FEW_CALLS)
		return weight - share * cause->inside >= LEAST_OF_FEW &&
		       weight >= WORK_SHARE * scale->work;
	return weight >= WORK_SHARE * scale->work || (has_multiplied(comparison, cause, gain) &&
						      weight >= MULTIPLIED_SHARE * scale->counted);
}

static void fail(struct weighing *weighing, uint32_t index, const struct scale *scale)
{
	if (!weighing->results[index].fails)
		weighing->results[index] = (struct weighed){ true, scale->test };
}

/* Causes that pass one by one may be too much together. The heaviest then stands for them. */
static void weigh(struct weighing *weighing, const struct scale *scale)
{
	double sum = 0, most = 0;
	uint32_t heaviest = 0;

	array_for_each(index, &weighing->present) {
		const struct cause *cause = &weighing->causes->items[*index];
		const struct portion *portion = &weighing->portions[*index];
		double limit = fmax(LEAST_NEW, WORK_SHARE * scale->work);
		double share =
			scale->test ? fmax(portion->gain, 0) / fmax(portion->all_gains, 1) : 1;
		double weight = share * (cause->weight - cause->replaced);

		if (!cause->is_beyond)
			continue;
		if (cause->is_binding || weight > limit ||
		    repeats_too_much(weighing, cause, scale, share))
			fail(weighing, *index, scale);
		if (weighing->results[*index].fails)
			continue;
		sum += weight;
		if (weight > most) {
			most = weight;
			heaviest = *index;
		}
	}
	if (sum > fmax(LEAST_NEW, WORK_SHARE * scale->work))
		fail(weighing, heaviest, scale);
}

/* Sets `present`, and the gains of those causes. */
static struct scale measure_test(struct weighing *weighing, const struct compared_test *test)
{
	struct scale scale = { .test = test->name,
			       .least = LEAST_IN_TEST * (double)test->sides[BEFORE].runs };

	array_for_each(index, &weighing->present)
		weighing->portions[*index].gain = 0;
	weighing->present.count = 0;
	array_for_each(share, &test->sides[AFTER].calls) {
		uint32_t cause = weighing->cause_of_lead[share->edge];

		if (!cause || !share->calls)
			continue;
		if (!weighing->portions[cause - 1].gain)
			*array_add(&weighing->present) = cause - 1;
		weighing->portions[cause - 1].gain += (double)share->calls;
	}
	array_for_each(share, &test->sides[BEFORE].calls) {
		uint32_t cause = weighing->cause_of_lead[share->edge];

		add_to_scale(&scale, &weighing->comparison->edges.items[share->edge], share->calls);
		if (cause && weighing->portions[cause - 1].gain)
			weighing->portions[cause - 1].gain -= (double)share->calls;
	}
	return scale;
}

/* A rise that is small for the whole suite may be large for the code that one test runs. */
static void weigh_in_tests(struct weighing *weighing)
{
	const struct comparison *comparison = weighing->comparison;

	array_for_each(test, &comparison->tests) {
		if (!test_is_alike(test))
			continue;
		measure_test(weighing, test);
		array_for_each(index, &weighing->present)
			weighing->portions[*index].all_gains +=
				fmax(weighing->portions[*index].gain, 0);
	}
	for (size_t i = 0; i < weighing->causes->count; i++)
		weighing->portions[i].all_gains =
			fmax(weighing->portions[i].all_gains, weighing->causes->items[i].gain);
	array_for_each(test, &comparison->tests) {
		if (!test_is_alike(test))
			continue;

		struct scale scale = measure_test(weighing, test);

		weigh(weighing, &scale);
	}
}

struct weighed *weigh_causes(const struct comparison *comparison, const struct rise *rises,
			     const cause_array *causes)
{
	struct weighing weighing = {
		.comparison = comparison,
		.rises = rises,
		.causes = causes,
		.results = memory_zeroed(causes->count, sizeof(struct weighed)),
		.cause_of_lead = memory_zeroed(comparison->edges.count, sizeof(uint32_t)),
		.portions = memory_zeroed(causes->count, sizeof(struct portion)),
	};
	struct scale whole = { 0 };

	array_for_each(edge, &comparison->edges)
		add_to_scale(&whole, edge, edge->amounts[BEFORE].calls);
	for (uint32_t i = 0; i < causes->count; i++) {
		*array_add(&weighing.present) = i;
		array_for_each(lead, &causes->items[i].leads)
			weighing.cause_of_lead[*lead] = i + 1;
	}
	weigh(&weighing, &whole);
	weigh_in_tests(&weighing);
	free(weighing.cause_of_lead);
	free(weighing.portions);
	free(weighing.present.items);
	return weighing.results;
}
