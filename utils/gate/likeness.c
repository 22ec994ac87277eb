#include "utils/gate/likeness.h"

#include <sys/param.h>

#include "utils/gate/fingerprint.h"
#include "utils/gate/legacies.h"
#include "utils/gate/tests.h"

static bool is_only_on(const struct compared_test *test, enum side side)
{
	return test->sides[side].runs && !test_is_alike(test);
}

/* A test that has moved to another file or class has the same source under another name. */
static void follow_moves(struct comparison *comparison)
{
	AUTO_FREE_MAP MAP(struct compared_test *) gone = { 0 };

	array_for_each(test, &comparison->tests)
		if (is_only_on(test, BEFORE) && test->sides[BEFORE].fingerprint)
			*map_at(&gone, &test->sides[BEFORE].fingerprint, sizeof(uint32_t)) = test;
	array_for_each(test, &comparison->tests) {
		struct compared_test **old =
			map_find(&gone, &test->sides[AFTER].fingerprint, sizeof(uint32_t));

		if (old && is_only_on(test, AFTER) && is_only_on(*old, BEFORE)) {
			struct test_side empty = test->sides[BEFORE];

			test->sides[BEFORE] = (*old)->sides[BEFORE];
			(*old)->sides[BEFORE] = empty;
		}
	}
}

static bool differs(const struct compared_test *test)
{
	const struct test_side *sides = test->sides;

	return sides[BEFORE].runs != sides[AFTER].runs || sides[AFTER].has_edited_fixture ||
	       fingerprints_differ(sides[BEFORE].fingerprint, sides[AFTER].fingerprint);
}

/* A baseline's rough counts are upper bounds, so nothing can be taken off them. */
static void take_out(struct comparison *comparison, struct test_side *test, enum side side)
{
	array_for_each(share, &test->calls) {
		struct compared_edge *edge = &comparison->edges.items[share->edge];

		if (side == AFTER || !edge->is_rough)
			edge->amounts[side].calls -= MIN(share->calls, edge->amounts[side].calls);
	}
	test->runs = test->calls.count = 0;
}

static void leave_out_differences(struct comparison *comparison)
{
	struct compared_test *tests = comparison->tests.items;
	AUTO_FREE bool *is_left_out = memory_zeroed(comparison->tests.count, sizeof(bool));

	for (size_t i = 0; i < comparison->tests.count; i++)
		is_left_out[i] = differs(&tests[i]);
	for (enum side side = BEFORE; side < SIDES; side++)
		legacies_take_out(comparison, is_left_out, side);
	for (size_t i = 0; i < comparison->tests.count; i++)
		for (enum side side = BEFORE; side < SIDES && is_left_out[i]; side++)
			take_out(comparison, &tests[i].sides[side], side);
}

static bool has_tests(const struct comparison *comparison, enum side side)
{
	array_for_each(test, &comparison->tests)
		if (test->sides[side].runs)
			return true;
	return false;
}

struct likeness likeness_apply(struct comparison *comparison)
{
	struct likeness likeness = { 0 };

	if (!has_tests(comparison, BEFORE) || !has_tests(comparison, AFTER))
		return likeness;
	follow_moves(comparison);

	uint32_t set_up = comparison_test(comparison, TESTS_SET_UP);
	bool is_different = false;

	array_for_each(test, &comparison->tests) {
		is_different |= differs(test);
		if (test == &comparison->tests.items[set_up] ||
		    strncmp(test->name, TESTS_FIXTURE, strlen(TESTS_FIXTURE)) == 0)
			continue;
		likeness.added += is_only_on(test, AFTER);
		likeness.gone += is_only_on(test, BEFORE);
		likeness.changed += test_is_alike(test) && differs(test);
		likeness.alike += test_is_alike(test) && !differs(test);
	}

	if (!is_different)
		return likeness;

	/* Other tests and fixtures need another set-up, so that differs too. */
	comparison->tests.items[set_up].sides[AFTER].runs = 0;
	leave_out_differences(comparison);
	return likeness;
}
