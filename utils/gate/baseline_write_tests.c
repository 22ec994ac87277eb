#include <inttypes.h>

#include "utils/gate/baseline_format.h"
#include "utils/gate/shares.h"
#include "utils/gate/short_names.h"

#define SHORTEST_LABEL 3
#define LONGEST_LABEL 8

struct writer {
	struct output *out;
	const struct comparison *comparison;
	struct shares shares;
	struct intern labels; /* numbered as the terms */
	struct short_names names;
};

static const char *label_of(const struct writer *writer, uint32_t term)
{
	return writer->labels.keys.items[term].bytes;
}

/* A term whose label is taken tries a longer one. */
static void add_label(struct writer *writer, const struct term *term)
{
	const size_t base = strlen(LABEL_LETTERS);
	char label[LONGEST_LABEL];
	size_t attempt = 0, length;

	do {
		uint64_t digits = term->hash + attempt;

		length = SHORTEST_LABEL + attempt < LONGEST_LABEL ? SHORTEST_LABEL + attempt
								  : LONGEST_LABEL;
		for (size_t i = 0; i < length; i++, digits /= base)
			label[i] = LABEL_LETTERS[digits % base];
		attempt++;
	} while (!intern_add_new(&writer->labels, label, length));
}

static void write_word(struct writer *writer, const char *before, const char *text)
{
	AUTO_FREE char *word = words_quote(text);

	output_format(writer->out, "%s%s", before, word);
}

/* It begins a line, so a full name must not look like a keyword or a short name. */
static char *callee_word(const struct writer *writer, const char *caller, const char *name)
{
	const char *ending = short_names_shorten(&writer->names, caller, name);
	bool is_reserved = *name == '.' || strcmp(name, "in") == 0 || strcmp(name, "by") == 0 ||
			   strcmp(name, "test") == 0 || baseline_is_conflict_marker(name);
	char *word = ending ? words_quote(ending) : NULL;

	if (!word || *word != '.')
		memory_replace(&word, is_reserved ? words_quote_always(name) : words_quote(name));
	return word;
}

static void write_formula(struct writer *writer, const struct formula *formula)
{
	const struct compared_function *functions = writer->comparison->functions.items;
	const struct compared_edge *edge = &writer->comparison->edges.items[formula->edge];
	AUTO_FREE char *callee =
		callee_word(writer, functions[edge->caller].name, functions[edge->callee].name);

	output_format(writer->out, "\t%s %s", callee, edge->is_rough ? "~" : "");
	if (formula->rate)
		output_format(writer->out, "%" PRIu64 "x", formula->rate);
	for (uint32_t i = 0; i < formula->term_count; i++)
		output_format(writer->out, "%s%s", i || formula->rate ? "+" : "",
			      label_of(writer, formula->terms[i]));
	output_format(writer->out, "%s\n", baseline_kind_suffix(edge->kind));
}

/* A function that is listed: a caller, or one of the project's. */
struct entry {
	const struct compared_function *function;
	size_t scope;
	bool is_library; /* as for the other edges, only a callee is marked */
	const struct formula *formulas;
	size_t count;
};

static int compare_scopes(const struct entry *a, const struct entry *b)
{
	int order = memcmp(a->function->name, b->function->name,
			   a->scope < b->scope ? a->scope : b->scope);

	return order ? order : ORDER(a->scope, b->scope);
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;
	int order = compare_scopes(a, b);

	return order ? order : strcmp(a->function->name, b->function->name);
}

static void write_formulas(struct writer *writer, const struct entry *entry)
{
	for (size_t i = 0; i < entry->count; i++)
		write_formula(writer, &entry->formulas[i]);
}

static void write_entry(struct writer *writer, const struct entry *entry,
			const struct entry *previous)
{
	const char *name = entry->function->name;

	if (entry->scope && (!previous || compare_scopes(previous, entry))) {
		AUTO_FREE char *scope = memory_check(strndup(name, entry->scope));

		write_word(writer, "\nin ", scope);
		output_string(writer->out, "\n");
	}
	write_word(writer, "by ", name + entry->scope + (entry->scope != 0));
	output_string(writer->out, entry->is_library ? " library\n" : "\n");
	write_formulas(writer, entry);
}

static void write_functions(struct writer *writer)
{
	const struct comparison *comparison = writer->comparison;
	const struct compared_function *functions = comparison->functions.items;
	AUTO_FREE struct entry *all = memory_zeroed(comparison->functions.count, sizeof(*all));
	AUTO_FREE ARRAY(struct entry) listed = { 0 };

	array_for_each(formula, &writer->shares.formulas) {
		const struct compared_edge *edge = &comparison->edges.items[formula->edge];

		all[edge->caller].function = &functions[edge->caller];
		if (!all[edge->caller].count++)
			all[edge->caller].formulas = formula;
		all[edge->callee].is_library = functions[edge->callee].is_library;
		if (!all[edge->callee].is_library)
			all[edge->callee].function = &functions[edge->callee];
	}
	for (size_t i = NO_FUNCTION + 1; i < comparison->functions.count; i++) {
		if (all[i].function) {
			all[i].scope = short_names_scope(functions[i].name);
			short_names_add(&writer->names, functions[i].name);
			*array_add(&listed) = all[i];
		}
	}
	array_sort(&listed, compare_entries);
	write_formulas(writer, &all[NO_FUNCTION]);
	array_for_each(entry, &listed)
		write_entry(writer, entry, entry == listed.items ? NULL : entry - 1);
}

struct labelled {
	const char *label;
	uint64_t value;
};

struct row {
	const char *name;
	const struct test_side *test;
	ARRAY(struct labelled) values;
};

/*
 * No blank line parts the tests. So if one branch has changed every test's values and another has
 * added a test with values of the old kind, the two touch, and Git does not merge them silently.
 */
static void write_row(struct writer *writer, struct row *row)
{
	write_word(writer, "test ", row->name);
	if (row->test->fingerprint)
		output_format(writer->out, " %08" PRIx32, row->test->fingerprint);
	if (row->test->runs > 1)
		output_format(writer->out, " %" PRIu64 " runs", row->test->runs);
	array_sort(&row->values, words_compare);
	array_for_each(value, &row->values)
		output_format(writer->out, "%s%s%" PRId64,
			      value == row->values.items ? "\n\t" : " ", value->label,
			      (int64_t)value->value);
	output_string(writer->out, "\n");
}

static void write_rows(struct writer *writer)
{
	AUTO_FREE ARRAY(struct row) rows = { 0 };

	array_for_each(index, &writer->shares.tests) {
		const struct compared_test *test = &writer->comparison->tests.items[*index];

		*array_add(&rows) = (struct row){ .name = test->name, .test = &test->sides[AFTER] };
	}
	array_for_each(term, &writer->shares.terms)
		array_for_each(cell, &term->values)
			*array_add(&rows.items[cell->test].values) = (struct labelled){
				label_of(writer, (uint32_t)(term - writer->shares.terms.items)),
				cell->value
			};
	array_sort(&rows, words_compare);
	output_string(writer->out, "\n");
	array_for_each(row, &rows) {
		write_row(writer, row);
		free(row->values.items);
	}
}

void baseline_write_tests(struct output *out, const struct comparison *comparison)
{
	struct writer writer = { .out = out, .comparison = comparison };

	shares_factor(&writer.shares, comparison);
	array_for_each(term, &writer.shares.terms)
		add_label(&writer, term);
	if (writer.shares.tests.count) {
		output_string(out, "\ntests\n");
		write_functions(&writer);
		write_rows(&writer);
	}
	shares_free(&writer.shares);
	intern_free(&writer.labels);
	short_names_free(&writer.names);
}
