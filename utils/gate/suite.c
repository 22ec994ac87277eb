#include "utils/gate/suite.h"
#include "utils/gate/additions.h"

#include "utils/gate/baseline_format.h"
#include "utils/gate/libraries.h"

void suite_init(struct suite *suite)
{
	comparison_init(&suite->stored);
	suite->stored.sides[AFTER].lacks = ADDITIONS_ALL;
	suite->stored.sides[AFTER].calls_extensions = true;
}

void suite_free(struct suite *suite)
{
	comparison_free(&suite->stored);
}

bool suite_read(struct suite *suite, const char *path, struct error *error)
{
	return baseline_read(&suite->stored, AFTER, path, error);
}

static void forget_uncalled_libraries(struct comparison *stored)
{
	AUTO_FREE bool *has_calls = memory_zeroed(stored->functions.count, sizeof(bool));
	AUTO_FREE bool *is_called = memory_zeroed(stored->libraries.count, sizeof(bool));

	array_for_each(test, &stored->tests)
		array_for_each(share, &test->sides[AFTER].calls)
			has_calls[stored->edges.items[share->edge].callee] = true;
	for (size_t i = 0; i < stored->functions.count; i++) {
		const struct compared_library *library =
			has_calls[i] ? libraries_find(stored, &stored->functions.items[i]) : NULL;

		if (library)
			is_called[library - stored->libraries.items] = true;
	}
	for (size_t i = 0; i < stored->libraries.count; i++)
		if (!is_called[i])
			stored->libraries.items[i].versions[AFTER] = NULL;
}

bool suite_write(struct suite *suite, const char *path, struct error *error)
{
	/* What a total has beyond the tests' shares would be written as calls outside the tests. */
	array_for_each(edge, &suite->stored.edges) {
		edge->amounts[AFTER].calls = 0;
		edge->varies[AFTER] = false;
	}
	forget_uncalled_libraries(&suite->stored);
	return baseline_write(&suite->stored, path, error);
}

string_array suite_list(const struct suite *suite)
{
	string_array names = { 0 };

	array_for_each(test, &suite->stored.tests)
		if (test->sides[AFTER].runs)
			*array_add(&names) = test->name;
	return names;
}

const struct test_side *suite_find(const struct suite *suite, const char *test)
{
	const struct compared_test *found = map_find(&suite->stored.tests, test, strlen(test));

	return found && found->sides[AFTER].runs ? &found->sides[AFTER] : NULL;
}

bool suite_has_function(const struct suite *suite, const char *name)
{
	uint32_t index = intern_find(&suite->stored.names, name, strlen(name));

	return index != INTERN_ABSENT && suite->stored.functions.items[index].is_seen[AFTER];
}

/* All that a baseline says before its edges. */
static void copy_heading(struct comparison *to, enum side to_side, const struct comparison *from,
			 enum side from_side)
{
	struct compared_side *copy = &to->sides[to_side];
	const struct compared_side *side = &from->sides[from_side];

	copy->options = intern_string(&to->strings, side->options);
	copy->externals = intern_string(&to->strings, side->externals);
	copy->python = intern_string(&to->strings, side->python);
	copy->coverage = side->coverage;
	copy->corrects_names = side->corrects_names;
	array_for_each(library, &from->libraries)
		if (library->versions[from_side])
			libraries_note(to, to_side, library->module, library->name,
				       library->versions[from_side]);
}

static uint32_t copy_edge(struct comparison *to, enum side side, const struct comparison *from,
			  uint32_t index)
{
	const struct compared_edge *edge = &from->edges.items[index];
	const struct compared_function *functions = from->functions.items;
	uint32_t caller =
		edge->caller ? comparison_function(to, functions[edge->caller].name) : NO_FUNCTION;
	uint32_t callee = comparison_function(to, functions[edge->callee].name);
	uint32_t copy = baseline_add_edge(to, side, caller, callee, edge->kind,
					  functions[edge->callee].is_library);

	to->edges.items[copy].is_rough = edge->is_rough;
	return copy;
}

bool suite_fill(const struct suite *suite, const char *test, struct comparison *comparison)
{
	const struct test_side *found = suite_find(suite, test);

	if (!found)
		return false;
	copy_heading(comparison, BEFORE, &suite->stored, AFTER);
	comparison->sides[BEFORE].lacks = suite->stored.sides[AFTER].lacks;
	comparison->sides[BEFORE].label = suite->stored.sides[AFTER].label;
	array_for_each(share, &found->calls) {
		uint32_t edge = copy_edge(comparison, BEFORE, &suite->stored, share->edge);

		comparison->edges.items[edge].amounts[BEFORE].calls = share->calls;
	}
	return true;
}

/* The test is left without calls. */
static struct test_side *renew(struct suite *suite, const char *test, uint32_t fingerprint)
{
	uint32_t index = comparison_test(&suite->stored, test);
	struct test_side *side = &suite->stored.tests.items[index].sides[AFTER];

	side->runs = 1;
	side->fingerprint = fingerprint;
	side->calls.count = 0;
	return side;
}

static void add_calls(struct suite *suite, struct test_side *test, const struct comparison *from,
		      uint32_t edge, uint64_t calls)
{
	calls = baseline_stored_calls(&from->edges.items[edge], calls);
	if (calls)
		*array_add(&test->calls) =
			(struct edge_calls){ copy_edge(&suite->stored, AFTER, from, edge), calls };
}

void suite_put(struct suite *suite, const char *test, uint32_t fingerprint,
	       const struct comparison *from, enum side side)
{
	struct test_side *stored = renew(suite, test, fingerprint);

	copy_heading(&suite->stored, AFTER, from, side);
	suite->stored.sides[AFTER].lacks &= additions_unclaimed(&from->sides[side]);
	for (uint32_t i = 0; i < from->edges.count; i++)
		add_calls(suite, stored, from, i, from->edges.items[i].amounts[side].calls);
}

void suite_merge(struct suite *suite, const struct suite *from)
{
	bool has_tests = false;

	array_for_each(test, &from->stored.tests) {
		const struct test_side *side = &test->sides[AFTER];

		if (!side->runs)
			continue;

		struct test_side *stored = renew(suite, test->name, side->fingerprint);

		has_tests = true;
		stored->runs = side->runs;
		array_for_each(share, &side->calls)
			add_calls(suite, stored, &from->stored, share->edge, share->calls);
	}
	suite->stored.sides[AFTER].lacks &= from->stored.sides[AFTER].lacks;
	if (has_tests)
		copy_heading(&suite->stored, AFTER, &from->stored, AFTER);
}

void suite_remove(struct suite *suite, const char *test)
{
	renew(suite, test, 0)->runs = 0;
}
