#include "utils/gate/legacies.h"

#include <sys/param.h>

#include "utils/analysis/name_table.h"
#include "utils/gate/baseline.h"

#define EDGE_KINDS (EDGE_INSIDE + 1)

/* The calls along one edge, or the calls of one function by callers that come with the test. */
struct legacy {
	uint64_t left;	       /* by the tests that differ */
	uint64_t claimed;      /* by the others, as work that is new to them */
	uint64_t taken;	       /* out so far */
	uint64_t calls[SIDES]; /* in the test in hand */
};

struct estate {
	struct comparison *comparison;
	enum side side;
	enum side other;
	struct legacy *legacies; /* by edge, and then by function and kind */
	bool *is_common;	 /* by function: a compared test calls it on the other side too */
	const struct compared_test **heirs; /* by function: the last test that has inherited it */
};

/* A test that has moved keeps the last part of its name. */
static bool is_from_test(const struct estate *estate, const struct compared_test *test,
			 const struct compared_edge *edge)
{
	const char *caller = estate->comparison->functions.items[edge->caller].name;

	return strcmp(name_last_part(caller), name_last_part(test->name)) == 0;
}

static struct legacy *legacy_of(const struct estate *estate, const struct compared_test *test,
				uint32_t index)
{
	const struct comparison *comparison = estate->comparison;
	const struct compared_edge *edge = &comparison->edges.items[index];
	bool may_be_lazy =
		!estate->is_common[edge->callee] &&
		(edge->kind == EDGE_DEEP || !comparison->functions.items[edge->callee].is_library);

	if (may_be_lazy || is_from_test(estate, test, edge))
		return &estate->legacies[comparison->edges.count +
					 (size_t)edge->callee * EDGE_KINDS + edge->kind];
	return &estate->legacies[index];
}

static void load(struct estate *estate, const struct compared_test *test)
{
	for (enum side side = BEFORE; side < SIDES; side++) {
		array_for_each(share, &test->sides[side].calls) {
			struct legacy *legacy = legacy_of(estate, test, share->edge);

			legacy->calls[BEFORE] = legacy->calls[AFTER] = 0;
		}
	}
	for (enum side side = BEFORE; side < SIDES; side++)
		array_for_each(share, &test->sides[side].calls)
			legacy_of(estate, test, share->edge)->calls[side] += share->calls;
}

/* How many of a share's calls the test in hand makes only on that side. */
static uint64_t excess(const struct legacy *legacy, const struct edge_calls *share, enum side side)
{
	uint64_t shared = MIN(legacy->calls[BEFORE], legacy->calls[AFTER]);

	return MIN(share->calls, legacy->calls[side] - shared);
}

/* The test's own source is the same, so only a library or a cache can add to its own calls. */
static bool is_claim(const struct estate *estate, const struct compared_test *test,
		     const struct legacy *legacy, const struct compared_edge *edge)
{
	return !legacy->calls[estate->other] || is_from_test(estate, test, edge);
}

static void add_test(struct estate *estate, const struct compared_test *test, bool differs)
{
	enum side side = differs ? estate->other : estate->side;

	load(estate, test);
	array_for_each(share, &test->sides[side].calls) {
		const struct compared_edge *edge = &estate->comparison->edges.items[share->edge];
		struct legacy *legacy = legacy_of(estate, test, share->edge);
		uint64_t calls = excess(legacy, share, side);

		legacy->calls[side] -= calls;
		if (differs)
			legacy->left += calls;

		/* A baseline leaves out a small rough count, which would look new in each test. */
		else if (is_claim(estate, test, legacy, edge) &&
			 (!edge->is_rough || calls > BASELINE_ROUGH_MIN))
			legacy->claimed += calls;
	}
}

/*
 * If the tests claim more than was left, the code has changed. What an inherited function calls is
 * inherited too, and so is what the same test does with no caller. False if it found no function.
 */
static bool inherit(struct estate *estate, struct compared_test *test)
{
	const struct compared_test **heirs = estate->heirs;
	bool has_found = false;

	array_for_each(share, &test->sides[estate->side].calls) {
		struct compared_edge *edge = &estate->comparison->edges.items[share->edge];
		struct legacy *legacy = legacy_of(estate, test, share->edge);
		uint64_t *total = &edge->amounts[estate->side].calls;
		uint64_t calls =
			MIN(excess(legacy, share, estate->side), legacy->left - legacy->taken);
		bool is_due =
			heirs[edge->caller] == test ||
			(is_claim(estate, test, legacy, edge) && legacy->claimed <= legacy->left);

		if (!calls || !is_due || (edge->is_rough && estate->side == BEFORE))
			continue;
		legacy->taken += calls;
		legacy->calls[estate->side] -= calls;
		share->calls -= calls;
		*total -= MIN(calls, *total);
		if (!edge->is_rough) {
			has_found |= heirs[edge->callee] != test;
			heirs[edge->callee] = heirs[NO_FUNCTION] = test;
		}
	}
	return has_found;
}

void legacies_take_out(struct comparison *comparison, const bool *differs, enum side side)
{
	size_t functions = comparison->functions.count;
	struct compared_test *tests = comparison->tests.items;
	struct estate estate = {
		.comparison = comparison,
		.side = side,
		.other = side == BEFORE ? AFTER : BEFORE,
		.legacies = memory_zeroed(comparison->edges.count + functions * EDGE_KINDS,
					  sizeof(struct legacy)),
		.is_common = memory_zeroed(functions, sizeof(bool)),
		.heirs = memory_zeroed(functions, sizeof(struct compared_test *)),
	};

	for (size_t i = 0; i < comparison->tests.count; i++)
		array_for_each(share, &tests[i].sides[estate.other].calls)
			estate.is_common[comparison->edges.items[share->edge].callee] |=
				!differs[i] && share->calls;
	for (size_t i = 0; i < comparison->tests.count; i++)
		add_test(&estate, &tests[i], differs[i]);
	for (size_t i = 0; i < comparison->tests.count; i++) {
		if (differs[i])
			continue;
		load(&estate, &tests[i]);
		while (inherit(&estate, &tests[i]))
			continue;
	}
	free(estate.legacies);
	free(estate.is_common);
	free(estate.heirs);
}
