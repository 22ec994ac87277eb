#include "utils/gate/shares.h"

#include <inttypes.h>
#include <zlib.h>

#include "utils/gate/baseline.h"

/*
 * A function's rates, and which of its edges have a term in common, are decided by so many of the
 * tests that call it: those whose names have the lowest hashes. The majority of all tests would
 * give a smaller file, but one new test would tip some balance, and so change the line of every
 * test.
 */
#define SAMPLES 3

static void cells_add(cell_array *cells, const cell_array *other, uint64_t factor)
{
	cell_array sum = { 0 };

	if (!factor || !other->count)
		return;
	for (size_t i = 0, j = 0; i < cells->count || j < other->count;) {
		uint32_t left = i < cells->count ? cells->items[i].test : UINT32_MAX;
		uint32_t right = j < other->count ? other->items[j].test : UINT32_MAX;
		struct cell cell = { .test = left < right ? left : right };

		if (i < cells->count && left == cell.test)
			cell.value = cells->items[i++].value;
		if (j < other->count && right == cell.test)
			cell.value += other->items[j++].value * factor;
		if (cell.value)
			*array_add(&sum) = cell;
	}
	free(cells->items);
	*cells = sum;
}

static uint64_t cells_at(const cell_array *cells, uint32_t test)
{
	for (size_t i = 0; i < cells->count && cells->items[i].test <= test; i++)
		if (cells->items[i].test == test)
			return cells->items[i].value;
	return 0;
}

static int cells_compare(const cell_array *left, const cell_array *right)
{
	for (size_t i = 0; i < left->count && i < right->count; i++) {
		const struct cell *a = &left->items[i], *b = &right->items[i];

		if (a->test != b->test || a->value != b->value)
			return a->test != b->test ? ORDER(b->test, a->test)
						  : ORDER(a->value, b->value);
	}
	return ORDER(left->count, right->count);
}

/* A function, as the caller in some formulas. */
struct caller {
	number_array formulas;
	cell_array calls; /* of the function itself */
	size_t followed;  /* how many of the formulas sort_callers() has been through */
	enum {
		UNSEEN,
		OPEN,
		SORTED
	} state;
};

struct graph {
	struct shares *shares;
	const struct compared_edge *edges;
	struct caller *callers; /* numbered as the comparison's functions */
	size_t count;
	number_array order; /* callees before the callers that have a rate for them */
	number_array loops; /* the formulas that this order does not hold for */
};

static struct graph graph_new(struct shares *shares, const struct comparison *comparison)
{
	struct graph graph = {
		.shares = shares,
		.edges = comparison->edges.items,
		.callers = memory_zeroed(comparison->functions.count, sizeof(struct caller)),
		.count = comparison->functions.count,
	};

	for (uint32_t i = 0; i < shares->formulas.count; i++) {
		uint32_t caller = graph.edges[shares->formulas.items[i].edge].caller;

		*array_add(&graph.callers[caller].formulas) = i;
	}
	return graph;
}

static void graph_free(struct graph *graph)
{
	for (size_t i = 0; i < graph->count; i++) {
		free(graph->callers[i].formulas.items);
		free(graph->callers[i].calls.items);
	}
	free(graph->callers);
	free(graph->order.items);
	free(graph->loops.items);
}

static struct caller *caller_of(const struct graph *graph, const struct formula *formula)
{
	return &graph->callers[graph->edges[formula->edge].caller];
}

/* NULL if the formula adds nothing to the calls of a function that has formulas of its own. */
static struct caller *callee_of(const struct graph *graph, const struct formula *formula)
{
	const struct compared_edge *edge = &graph->edges[formula->edge];
	struct caller *callee = &graph->callers[edge->callee];

	return edge->kind == EDGE_DIRECT && callee->formulas.count ? callee : NULL;
}

static void add_to_callee(const struct graph *graph, const struct formula *formula,
			  const cell_array *calls, uint64_t factor)
{
	struct caller *callee = callee_of(graph, formula);

	if (callee)
		cells_add(&callee->calls, calls, factor);
}

/* A search in depth, along the formulas that have a rate. */
static void sort_callers(struct graph *graph)
{
	AUTO_FREE number_array stack = { 0 };

	array_for_each(first, &graph->shares->formulas) {
		if (caller_of(graph, first)->state == UNSEEN)
			*array_add(&stack) = graph->edges[first->edge].caller;
		while (stack.count) {
			struct caller *caller = &graph->callers[*array_last(&stack)];

			if (caller->followed == caller->formulas.count) {
				caller->state = SORTED;
				*array_add(&graph->order) = stack.items[--stack.count];
				continue;
			}
			caller->state = OPEN;

			uint32_t index = caller->formulas.items[caller->followed++];
			const struct formula *formula = &graph->shares->formulas.items[index];
			struct caller *callee = formula->rate ? callee_of(graph, formula) : NULL;

			if (callee && callee->state == OPEN)
				*array_add(&graph->loops) = index;
			else if (callee && callee->state == UNSEEN)
				*array_add(&stack) = graph->edges[formula->edge].callee;
		}
	}
}

const struct formula *shares_expand(struct shares *shares, const struct comparison *comparison)
{
	AUTO(graph_free) struct graph graph = graph_new(shares, comparison);

	sort_callers(&graph);
	if (graph.loops.count)
		return &shares->formulas.items[graph.loops.items[0]];
	array_for_each(formula, &shares->formulas) {
		for (uint32_t i = 0; i < formula->term_count; i++)
			cells_add(&formula->calls, &shares->terms.items[formula->terms[i]].values,
				  1);
		add_to_callee(&graph, formula, &formula->calls, 1);
	}
	for (size_t i = graph.order.count; i--;) {
		const struct caller *caller = &graph.callers[graph.order.items[i]];

		array_for_each(index, &caller->formulas) {
			struct formula *formula = &shares->formulas.items[*index];

			cells_add(&formula->calls, &caller->calls, formula->rate);
			add_to_callee(&graph, formula, &caller->calls, formula->rate);
		}
	}
	return NULL;
}

/* Another hash would read the same files, but would rewrite all of them at their next update. */
static uint32_t hash_of(const char *text)
{
	uint64_t checksum = crc32_z(0, (const Bytef *)text, strlen(text));

	/* The checksums of similar names have a pattern, which the product hides. */
	return (uint32_t)(checksum * 0x9e3779b97f4a7c15u >> 32);
}

static int compare_tests(const void *left, const void *right, void *tests)
{
	const char *a = ((const struct compared_test *)tests)[*(const uint32_t *)left].name;
	const char *b = ((const struct compared_test *)tests)[*(const uint32_t *)right].name;
	uint32_t first = hash_of(a), second = hash_of(b);

	return first != second ? ORDER(first, second) : strcmp(a, b);
}

static int compare_formulas(const void *left, const void *right, void *context)
{
	const struct comparison *comparison = context;
	const struct compared_function *functions = comparison->functions.items;
	const struct compared_edge *a =
		&comparison->edges.items[((const struct formula *)left)->edge];
	const struct compared_edge *b =
		&comparison->edges.items[((const struct formula *)right)->edge];

	if (a->caller != b->caller && (!a->caller || !b->caller))
		return ORDER(a->caller, b->caller);
	if (a->caller != b->caller)
		return strcmp(functions[a->caller].name, functions[b->caller].name);
	if (a->callee != b->callee)
		return strcmp(functions[a->callee].name, functions[b->callee].name);
	return ORDER(a->kind, b->kind);
}

/* Makes a formula, with only its calls, for each edge that a test has. */
static void gather(struct shares *shares, const struct comparison *comparison)
{
	AUTO_FREE cell_array *calls = memory_zeroed(comparison->edges.count, sizeof(cell_array));

	for (uint32_t i = 0; i < comparison->tests.count; i++)
		if (comparison->tests.items[i].sides[AFTER].runs)
			*array_add(&shares->tests) = i;
	array_sort_with(&shares->tests, compare_tests, comparison->tests.items);
	for (uint32_t test = 0; test < shares->tests.count; test++) {
		array_for_each(
			share,
			&comparison->tests.items[shares->tests.items[test]].sides[AFTER].calls) {
			cell_array *cells = &calls[share->edge];

			if (!cells->count || array_last(cells)->test != test)
				array_add(cells)->test = test;
			array_last(cells)->value += share->calls;
		}
	}
	for (uint32_t i = 0; i < comparison->edges.count; i++) {
		const struct compared_edge *edge = &comparison->edges.items[i];
		struct formula formula = { .edge = i };

		array_for_each(cell, &calls[i]) {
			cell->value = baseline_stored_calls(edge, cell->value);
			if (cell->value && !edge->varies[AFTER])
				*array_add(&formula.calls) = *cell;
		}
		free(calls[i].items);
		if (formula.calls.count)
			*array_add(&shares->formulas) = formula;
	}
	array_sort_with(&shares->formulas, compare_formulas, comparison);
}

static size_t sample_count(const struct caller *caller)
{
	return caller->calls.count < SAMPLES ? caller->calls.count : SAMPLES;
}

/* The median. One more call in each call of the caller adds 1 to it, and changes no term. */
static uint64_t choose_rate(const struct caller *caller, const struct formula *formula)
{
	uint64_t rates[SAMPLES] = { 0 };
	size_t count = sample_count(caller);

	for (size_t i = 0; i < count; i++) {
		const struct cell *sample = &caller->calls.items[i];

		rates[i] = cells_at(&formula->calls, sample->test) / sample->value;
	}
	qsort(rates, count, sizeof(*rates), compare_numbers);
	return rates[count ? (count - 1) / 2 : 0];
}

/* Takes over the values. */
static uint32_t add_term(struct shares *shares, const char *purpose, cell_array values)
{
	*array_add(&shares->terms) = (struct term){ hash_of(purpose), values };
	return (uint32_t)shares->terms.count - 1;
}

/* What a formula's rate leaves of its calls. */
struct remainder {
	struct formula *formula;
	cell_array cells;
	uint64_t samples[SAMPLES];
};

static int compare_remainders(const void *left, const void *right)
{
	const struct remainder *a = left, *b = right;
	int order = memcmp(a->samples, b->samples, sizeof(a->samples));

	if (!order)
		order = cells_compare(&a->cells, &b->cells);
	return order ? order : ORDER(a->formula, b->formula);
}

/* Remainders that agree in only one sample may well do so by chance. */
static bool may_be_common(const struct remainder *remainder)
{
	size_t count = 0;

	for (size_t i = 0; i < SAMPLES; i++)
		count += remainder->samples[i] != 0;
	return count > 1;
}

/* It is named after its samples and not after an edge, since another edge may come to use it. */
static uint32_t add_common_term(struct shares *shares, const char *caller,
				const struct remainder *remainder)
{
	AUTO_FREE char *purpose = memory_string(caller);
	cell_array values = { 0 };

	for (size_t i = 0; i < SAMPLES; i++)
		memory_replace(&purpose,
			       memory_format("%s %" PRIu64, purpose, remainder->samples[i]));
	cells_add(&values, &remainder->cells, 1);
	return add_term(shares, purpose, values);
}

/* The calls that a function makes in one loop or branch get one term between them. */
static void choose_terms(struct shares *shares, const struct comparison *comparison,
			 const struct caller *caller)
{
	const struct compared_function *functions = comparison->functions.items;
	AUTO_FREE ARRAY(struct remainder) remainders = { 0 };
	uint32_t common = 0;

	array_for_each(index, &caller->formulas) {
		struct remainder *remainder = array_add(&remainders);

		remainder->formula = &shares->formulas.items[*index];
		cells_add(&remainder->cells, &remainder->formula->calls, 1);
		cells_add(&remainder->cells, &caller->calls, -remainder->formula->rate);
		for (size_t i = 0; i < sample_count(caller); i++)
			remainder->samples[i] =
				cells_at(&remainder->cells, caller->calls.items[i].test);
	}
	array_sort(&remainders, compare_remainders);
	array_for_each(remainder, &remainders) {
		struct formula *formula = remainder->formula;
		const struct compared_edge *edge = &comparison->edges.items[formula->edge];
		const char *name = functions[edge->caller].name;

		if (may_be_common(remainder)) {
			if (remainder == remainders.items ||
			    memcmp(remainder->samples, remainder[-1].samples,
				   sizeof(remainder->samples)) != 0)
				common = add_common_term(shares, name, remainder);
			formula->terms[formula->term_count++] = common;
			cells_add(&remainder->cells, &shares->terms.items[common].values,
				  UINT64_MAX);
		}
		if (remainder->cells.count) {
			AUTO_FREE char *purpose = memory_format(
				"%s %s %d", name, functions[edge->callee].name, edge->kind);

			formula->terms[formula->term_count++] =
				add_term(shares, purpose, remainder->cells);
		}
	}
}

void shares_factor(struct shares *shares, const struct comparison *comparison)
{
	gather(shares, comparison);

	AUTO(graph_free) struct graph graph = graph_new(shares, comparison);

	array_for_each(formula, &shares->formulas)
		add_to_callee(&graph, formula, &formula->calls, 1);
	array_for_each(formula, &shares->formulas)
		if (!graph.edges[formula->edge].is_rough)
			formula->rate = choose_rate(caller_of(&graph, formula), formula);
	sort_callers(&graph);
	array_for_each(index, &graph.loops)
		shares->formulas.items[*index].rate = 0;
	array_for_each(index, &graph.order)
		choose_terms(shares, comparison, &graph.callers[*index]);
}

void shares_free(struct shares *shares)
{
	array_for_each(formula, &shares->formulas)
		free(formula->calls.items);
	array_for_each(term, &shares->terms)
		free(term->values.items);
	free(shares->tests.items);
	free(shares->formulas.items);
	free(shares->terms.items);
}
