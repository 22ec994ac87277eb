/*
 * Works on a suite as each line of a script says:
 *     read FILE, write FILE, merge FILE, put TEST FILE, remove TEST, and show TEST
 * `put` takes the calls from a baseline without tests, and `show` prints a test's edges.
 * `rewrite FILE` writes the baseline that was read, with what it has outside its tests.
 */
#include <inttypes.h>
#include <stdio.h>

#include "utils/gate/baseline.h"
#include "utils/gate/suite.h"
#include "utils/gate/words.h"

static bool show(const struct suite *suite, const char *test, struct error *error)
{
	AUTO(comparison_free) struct comparison one;

	comparison_init(&one);
	if (!suite_fill(suite, test, &one))
		return error_set(error, "there is no test %s", test);
	array_for_each(edge, &one.edges) {
		const struct compared_function *callee = &one.functions.items[edge->callee];

		printf("%s\t%s\t%s\t%s%" PRIu64 "%s%s\n", test,
		       one.functions.items[edge->caller].name, callee->name,
		       edge->is_rough ? "~" : "", edge->amounts[BEFORE].calls,
		       callee->is_library ? " library" : "",
		       (const char *[]){ "", " deep", " inside" }[edge->kind]);
	}
	return true;
}

static bool take(void *suite, const word_array *words, struct error *error)
{
	AUTO(suite_free) struct suite other;
	const char *first = words->items[1].text, *last = array_last(words)->text;

	suite_init(&other);
	if (words_match(words, 0, "read"))
		return suite_read(suite, first, error);
	if (words_match(words, 0, "write"))
		return suite_write(suite, first, error);
	if (words_match(words, 0, "rewrite"))
		return baseline_write(&((struct suite *)suite)->stored, first, error);
	if (words_match(words, 0, "show"))
		return show(suite, first, error);
	if (words_match(words, 0, "remove"))
		suite_remove(suite, first);
	else if (!suite_read(&other, last, error))
		return false;
	else if (words_match(words, 0, "merge"))
		suite_merge(suite, &other);
	else
		suite_put(suite, first, 0, &other.stored, AFTER);
	return true;
}

int main(void)
{
	AUTO(suite_free) struct suite suite;
	struct error error;

	suite_init(&suite);
	if (words_read_file("/dev/stdin", take, &suite, &error))
		return 0;
	fprintf(stderr, "%s\n", error.text);
	return 1;
}
