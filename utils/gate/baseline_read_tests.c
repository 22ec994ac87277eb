#include <errno.h>
#include <inttypes.h>

#include "utils/gate/baseline_format.h"
#include "utils/gate/shares.h"
#include "utils/gate/short_names.h"

#define FINGERPRINT_DIGITS 8

/* As in the rest of the file. A count that has gone below 0 is above this too. */
#define MAX_CALLS 999999999999999u

/* A formula's edge, which can be looked up only once all the functions are listed. */
struct reference {
	uint32_t caller;
	const char *callee;
	bool is_short;
	bool is_rough;
	enum edge_kind kind;
	size_t line;
};

struct tests_reader {
	struct comparison *comparison;
	enum side side;
	const char *scope; /* or NULL */
	uint32_t caller;
	struct shares shares;
	ARRAY(struct reference) references; /* numbered as the formulas */
	MAP(uint32_t) labels;		    /* numbered as the terms: the caller that has each */
	ARRAY(size_t) test_lines;
	struct short_names names;
	struct intern strings;
};

struct tests_reader *tests_reader_new(struct comparison *comparison, enum side side)
{
	struct tests_reader *reader = memory_zeroed(1, sizeof(*reader));

	reader->comparison = comparison;
	reader->side = side;
	return reader;
}

static bool is_listed(const struct tests_reader *reader, const char *name)
{
	return intern_find(&reader->names.listed, name, strlen(name)) != INTERN_ABSENT;
}

static bool take_function(struct tests_reader *reader, const word_array *words, struct error *error)
{
	bool is_library = words_match(words, 2, "library");

	if (words->count != 2u + is_library)
		return error_set(error, "expected by FUNCTION [library]");

	AUTO_FREE char *name = reader->scope
				       ? memory_format("%s.%s", reader->scope, words->items[1].text)
				       : memory_string(words->items[1].text);

	if (is_listed(reader, name))
		return error_set(error, REPEATED_LINE);
	short_names_add(&reader->names, name);
	reader->caller = comparison_function(reader->comparison, name);
	reader->comparison->functions.items[reader->caller].is_library |= is_library;
	return true;
}

static bool add_term(struct tests_reader *reader, struct formula *formula, const char *label,
		     struct error *error)
{
	uint32_t term = intern_add(&reader->labels.keys, label, strlen(label));

	if (term == reader->shares.terms.count) {
		array_add(&reader->shares.terms);
		*map_item(&reader->labels, term) = reader->caller;
	}
	formula->terms[formula->term_count++] = term;
	return reader->labels.items[term] == reader->caller ||
	       error_set(error, "another function has the label %s too; run --update", label);
}

/* Such as 2x+abc+def. */
static bool parse_formula(struct tests_reader *reader, struct formula *formula, const char *text,
			  struct error *error)
{
	AUTO_FREE char *copy = memory_string(text);

	for (char *rest = copy, *part; (part = strsep(&rest, "+"));) {
		size_t length = strlen(part);

		if (length && strspn(part, LABEL_LETTERS) == length &&
		    formula->term_count < FORMULA_MAX_TERMS) {
			if (!add_term(reader, formula, part, error))
				return false;
			continue;
		}

		bool is_rate = part == copy && length && part[length - 1] == 'x';

		part[length - is_rate] = '\0';
		if (!is_rate || !words_parse_number(part, &formula->rate))
			return error_set(error, "'%s' is not a formula such as 2x+abc", text);
	}
	return true;
}

static bool take_formula(struct tests_reader *reader, const word_array *words, struct error *error)
{
	const struct word *callee = &words->items[0];
	enum edge_kind kind = baseline_kind_at(words, 2);

	if (words->count != 2u + (kind != EDGE_DIRECT))
		return error_set(error, "expected FUNCTION FORMULA [deep|inside]");

	const char *text = words->items[1].text;

	*array_add(&reader->references) = (struct reference){
		.caller = reader->caller,
		.callee = intern_string(&reader->strings, callee->text),
		.is_short = !callee->is_quoted && *callee->text == '.',
		.is_rough = *text == '~',
		.kind = kind,
		.line = callee->line,
	};
	return parse_formula(reader, array_add(&reader->shares.formulas), text + (*text == '~'),
			     error);
}

static bool is_fingerprint(const char *text)
{
	return strspn(text, "0123456789abcdef") == FINGERPRINT_DIGITS && !text[FINGERPRINT_DIGITS];
}

static bool take_test(struct tests_reader *reader, const word_array *words, struct error *error)
{
	bool has_runs = words->count > 3 && words_match(words, words->count - 1, "runs");
	size_t count = words->count - (has_runs ? 2 : 0);
	uint64_t runs = 1;

	if ((count != 2 && (count != 3 || !is_fingerprint(words->items[2].text))) ||
	    (has_runs && !words_parse_number(words->items[count].text, &runs)) || !runs)
		return error_set(error, "expected test NAME [FINGERPRINT] [N runs]");

	uint32_t index = comparison_test(reader->comparison, words->items[1].text);
	struct test_side *test = &reader->comparison->tests.items[index].sides[reader->side];

	if (test->runs)
		return error_set(error, REPEATED_LINE);
	test->runs = runs;
	test->fingerprint = count == 3 ? (uint32_t)strtoul(words->items[2].text, NULL, 16) : 0;
	*array_add(&reader->shares.tests) = index;
	*array_add(&reader->test_lines) = words->items[0].line;
	return true;
}

/* Such as abc12 or def-3. */
static bool take_value(struct tests_reader *reader, const char *text, struct error *error)
{
	size_t length = strspn(text, LABEL_LETTERS);
	uint32_t term = intern_find(&reader->labels.keys, text, length);
	uint32_t test = (uint32_t)reader->shares.tests.count - 1;
	char *end;

	errno = 0;

	long long value = strtoll(text + length, &end, 10);

	if (!length || end == text + length || *end || errno)
		return error_set(error, "'%s' is not a label with a number, such as abc12", text);
	if (term == INTERN_ABSENT)
		return error_set(error, "no formula has the label %.*s; run --update", (int)length,
				 text);

	cell_array *values = &reader->shares.terms.items[term].values;

	if (values->count && array_last(values)->test == test)
		return error_set(error, "this test has two values of %.*s; run --update",
				 (int)length, text);
	*array_add(values) = (struct cell){ test, (uint64_t)value };
	return true;
}

bool tests_reader_take(struct tests_reader *reader, const word_array *words, struct error *error)
{
	if (words_match(words, 0, "test"))
		return take_test(reader, words, error);
	if (reader->shares.tests.count) {
		array_for_each(word, words)
			if (!take_value(reader, word->text, error))
				return false;
		return true;
	}
	if (words_match(words, 0, "by"))
		return take_function(reader, words, error);
	if (!words_match(words, 0, "in"))
		return take_formula(reader, words, error);
	if (words->count != 2)
		return error_set(error, "expected in SCOPE");
	reader->scope = intern_string(&reader->strings, words->items[1].text);
	return true;
}

static bool find_edges(struct tests_reader *reader, const char *path, struct error *error)
{
	struct comparison *comparison = reader->comparison;
	AUTO(intern_free) struct intern seen = { 0 };

	for (size_t i = 0; i < reader->references.count; i++) {
		const struct reference *reference = &reader->references.items[i];
		const char *caller = comparison->functions.items[reference->caller].name;
		const char *name = reference->is_short ? short_names_expand(&reader->names, caller,
									    reference->callee)
						       : reference->callee;

		if (!name)
			return error_set(
				error,
				"%s:%zu: not exactly one listed function ends in %s; run --update",
				path, reference->line, reference->callee);

		uint32_t callee = comparison_function(comparison, name);
		bool is_library =
			!is_listed(reader, name) || comparison->functions.items[callee].is_library;
		uint32_t edge = baseline_add_edge(comparison, reader->side, reference->caller,
						  callee, reference->kind, is_library);

		if (!intern_add_new(&seen, &edge, sizeof(edge)))
			return error_set(error, "%s:%zu: " REPEATED_LINE, path, reference->line);
		comparison->edges.items[edge].is_rough |= reference->is_rough;
		reader->shares.formulas.items[i].edge = edge;
	}
	return true;
}

static bool share_out(struct tests_reader *reader, const struct formula *formula, const char *path,
		      struct error *error)
{
	struct comparison *comparison = reader->comparison;
	struct compared_edge *edge = &comparison->edges.items[formula->edge];
	uint64_t *total = &edge->amounts[reader->side].calls;
	bool has_total = edge->is_rough && *total;

	array_for_each(cell, &formula->calls) {
		struct compared_test *test =
			&comparison->tests.items[reader->shares.tests.items[cell->test]];

		*total += has_total ? 0 : cell->value;
		if (cell->value > MAX_CALLS || *total > MAX_CALLS)
			return error_set(error,
					 "%s:%zu: this test comes to %" PRId64
					 " calls of %s, which cannot be; run --update",
					 path, reader->test_lines.items[cell->test],
					 (int64_t)cell->value,
					 comparison->functions.items[edge->callee].name);
		*array_add(&test->sides[reader->side].calls) =
			(struct edge_calls){ formula->edge, cell->value };
	}
	return true;
}

bool tests_reader_finish(struct tests_reader *reader, const char *path, struct error *error)
{
	if (!reader->shares.tests.count)
		return error_set(error, "%s ends before its first test; run --update", path);
	if (!find_edges(reader, path, error))
		return false;

	const struct formula *looping = shares_expand(&reader->shares, reader->comparison);

	if (looping)
		return error_set(
			error, "%s:%zu: these calls depend on themselves; run --update", path,
			reader->references.items[looping - reader->shares.formulas.items].line);
	array_for_each(formula, &reader->shares.formulas)
		if (!share_out(reader, formula, path, error))
			return false;
	return true;
}

void tests_reader_free(struct tests_reader *reader)
{
	shares_free(&reader->shares);
	free(reader->references.items);
	map_free(&reader->labels);
	free(reader->test_lines.items);
	short_names_free(&reader->names);
	intern_free(&reader->strings);
	free(reader);
}
