#include "utils/gate/renames.h"

#include <sys/param.h>

#include "utils/analysis/name_table.h"

/* With more candidates than this, a name or a neighbour tells nothing. */
#define MOST_CANDIDATES 64

/* A function that was renamed with its callers and callees is found in a later round. */
#define MOST_ROUNDS 8

/* One end of an edge, as the function at the other end sees it. */
struct neighbour {
	uint32_t function;
	bool is_caller;
	uint64_t calls;
};

struct suspect {
	ARRAY(struct neighbour) neighbours; /* on the one side that has it */
	uint32_t partner;		    /* or NO_FUNCTION */

	/* These two are of one round. */
	unsigned witnesses; /* the neighbours that both sides have */
	uint32_t met;	    /* the last new function that it was scored with */
};

struct pair {
	uint32_t old;
	uint32_t new;
	double score;
};

struct search {
	struct comparison *comparison;
	struct suspect *suspects; /* by function */
	ARRAY(struct pair) pairs;
};

static const struct compared_function *function_at(const struct search *search, uint32_t index)
{
	return &search->comparison->functions.items[index];
}

/* Whether only this side has the function, and it has no partner yet. */
static bool is_alone(const struct search *search, uint32_t index, enum side side)
{
	const bool *is_seen = function_at(search, index)->is_seen;

	return is_seen[side] && is_seen[BEFORE] != is_seen[AFTER] &&
	       !search->suspects[index].partner &&
	       (side == BEFORE || !function_at(search, index)->is_known);
}

static uint32_t new_index(const struct search *search, uint32_t index)
{
	uint32_t partner = search->suspects[index].partner;

	return partner && !function_at(search, index)->is_seen[AFTER] ? partner : index;
}

static void find_neighbours(struct search *search)
{
	array_for_each(edge, &search->comparison->edges) {
		for (enum side side = BEFORE; side < SIDES && edge->kind == EDGE_DIRECT; side++) {
			uint64_t calls = edge->amounts[side].calls;

			if (calls && is_alone(search, edge->callee, side))
				*array_add(&search->suspects[edge->callee].neighbours) =
					(struct neighbour){ edge->caller, true, calls };
			if (calls && is_alone(search, edge->caller, side))
				*array_add(&search->suspects[edge->caller].neighbours) =
					(struct neighbour){ edge->callee, false, calls };
		}
	}
}

/* How many parts two names share at their ends. */
static unsigned shared_parts(const char *left, const char *right)
{
	const char *a = left + strlen(left), *b = right + strlen(right);
	unsigned parts = 0;

	while (a > left && b > right && a[-1] == b[-1]) {
		a--, b--;
		parts += *a == '.';
	}
	return parts +
	       ((a == left || a[-1] == '.') && (b == right || b[-1] == '.') && *a && *a != '.');
}

/* What the neighbours that both sides have say of a pair. */
struct evidence {
	unsigned all; /* of both functions; a shared one counts twice */
	unsigned callers;
	unsigned callees;
	unsigned same_calls; /* callers that make as many calls as before */
};

/* It goes through the shorter list of neighbours, as a function may have thousands of callers. */
static struct evidence weigh(const struct search *search, uint32_t old, uint32_t new)
{
	const struct suspect *suspects = search->suspects;
	bool from_old = suspects[old].neighbours.count < suspects[new].neighbours.count;
	uint32_t other = from_old ? new : old;
	struct evidence evidence = { .all = suspects[old].witnesses + suspects[new].witnesses };

	array_for_each(neighbour, &suspects[from_old ? old : new].neighbours) {
		uint32_t partner = suspects[neighbour->function].partner;
		uint32_t same = partner ? partner : neighbour->function;
		uint32_t edge = comparison_find_edge(
			search->comparison, neighbour->is_caller ? same : other,
			neighbour->is_caller ? other : same, EDGE_DIRECT);
		uint64_t calls = edge == NO_EDGE ? 0
						 : search->comparison->edges.items[edge]
							   .amounts[from_old ? AFTER : BEFORE]
							   .calls;

		evidence.callers += calls && neighbour->is_caller;
		evidence.callees += calls && !neighbour->is_caller;
		evidence.same_calls += neighbour->is_caller && calls == neighbour->calls;
	}
	return evidence;
}

/* 0 if the two are not one function. */
static double score(const struct search *search, uint32_t old, uint32_t new)
{
	const struct compared_function *before = function_at(search, old);
	const struct compared_function *after = function_at(search, new);
	struct evidence evidence = weigh(search, old, new);
	double overlap =
		evidence.all ? 2.0 * (evidence.callers + evidence.callees) / evidence.all : 0;
	unsigned parts = shared_parts(before->name, after->name);

	/* Many functions are called __init__ or <lambda>. */
	const char *last = name_last_part(after->name);
	bool is_namesake = parts > (*last == '<' || strncmp(last, "__", 2) == 0);

	/* A library has many functions that one caller may choose between. */
	if (before->is_library || after->is_library)
		return parts && evidence.callers ? parts + overlap : 0;
	if (is_namesake && (overlap > 0 || !evidence.all || parts > 1))
		return parts + overlap;

	size_t left = search->suspects[old].neighbours.count,
	       right = search->suspects[new].neighbours.count;

	/* The neighbours that only one side has may have been renamed too, if they are as many. */
	return overlap > 0.5 && MAX(left, right) <= 2 * MIN(left, right) &&
			       (evidence.same_calls || evidence.callees)
		       ? overlap + (double)evidence.same_calls / evidence.all
		       : 0;
}

typedef MAP(number_array) candidate_map;

/* Pairs a new function with the old ones that share a key, or files an old one under that key. */
static void meet(struct search *search, candidate_map *candidates, uint32_t index, enum side side,
		 const void *key, size_t size)
{
	number_array *olds = map_at(candidates, key, size);

	if (side == BEFORE)
		*array_add(olds) = index;
	for (size_t i = 0; side == AFTER && olds->count <= MOST_CANDIDATES && i < olds->count;
	     i++) {
		if (search->suspects[olds->items[i]].met == index)
			continue;

		struct pair pair = { olds->items[i], index, score(search, olds->items[i], index) };

		search->suspects[pair.old].met = index;
		if (pair.score > 0)
			*array_add(&search->pairs) = pair;
	}
}

static void begin_round(const struct search *search, struct suspect *suspect, enum side side)
{
	suspect->met = NO_FUNCTION;
	suspect->witnesses = 0;
	array_for_each(neighbour, &suspect->neighbours)
		suspect->witnesses += !is_alone(search, neighbour->function, side);
}

static void find_pairs(struct search *search)
{
	AUTO_FREE_MAP candidate_map candidates = { 0 };

	search->pairs.count = 0;
	for (enum side side = BEFORE; side < SIDES; side++) {
		for (uint32_t i = 0; i < search->comparison->functions.count; i++) {
			const char *name = function_at(search, i)->name;
			const char *last = name_last_part(name), *dot = strchr(name, '.');

			if (!is_alone(search, i, side))
				continue;
			begin_round(search, &search->suspects[i], side);
			meet(search, &candidates, i, side, last, strlen(last));
			if (dot && dot + 1 != last)
				meet(search, &candidates, i, side, dot, strlen(dot));
			array_for_each(neighbour, &search->suspects[i].neighbours) {
				const uint32_t key[] = { 0, new_index(search, neighbour->function),
							 neighbour->is_caller };

				meet(search, &candidates, i, side, key, sizeof(key));
			}
		}
	}
	array_for_each(olds, &candidates)
		free(olds->items);
}

/* Names break ties, since the indexes depend on the order of the calls. */
static int compare_pairs(const void *left, const void *right, void *search)
{
	const struct pair *a = left, *b = right;
	int order = ORDER(b->score, a->score);

	order = order ? order
		      : strcmp(function_at(search, a->new)->name,
			       function_at(search, b->new)->name);
	return order ? order
		     : strcmp(function_at(search, a->old)->name, function_at(search, b->old)->name);
}

/* False if there is none. */
static bool settle_pairs(struct search *search)
{
	array_sort_with(&search->pairs, compare_pairs, search);
	array_for_each(pair, &search->pairs) {
		if (!is_alone(search, pair->old, BEFORE) || !is_alone(search, pair->new, AFTER))
			continue;
		search->suspects[pair->old].partner = pair->new;
		search->suspects[pair->new].partner = pair->old;
	}
	return search->pairs.count;
}

static void move_calls(struct search *search)
{
	struct comparison *comparison = search->comparison;
	size_t count = comparison->edges.count;
	AUTO_FREE uint32_t *places = memory_zeroed(count, sizeof(*places));

	for (uint32_t i = 0; i < count; i++) {
		struct compared_edge old = comparison->edges.items[i];

		places[i] = comparison_edge_of(comparison, new_index(search, old.caller),
					       new_index(search, old.callee), old.kind);
		if (places[i] == i)
			continue;

		struct compared_edge *new = &comparison->edges.items[places[i]];

		new->amounts[BEFORE] = old.amounts[BEFORE];
		new->varies[BEFORE] = old.varies[BEFORE];
		new->is_rough |= old.is_rough;
		comparison->edges.items[i].amounts[BEFORE] = (struct counts){ 0 };
	}
	array_for_each(test, &comparison->tests)
		array_for_each(share, &test->sides[BEFORE].calls)
			share->edge = places[share->edge];
}

void renames_follow(struct comparison *comparison)
{
	size_t count = comparison->functions.count;
	struct search search = { comparison, memory_zeroed(count, sizeof(struct suspect)), { 0 } };
	unsigned rounds = 0;

	find_neighbours(&search);
	do
		find_pairs(&search);
	while (settle_pairs(&search) && ++rounds < MOST_ROUNDS);
	if (rounds)
		move_calls(&search);
	for (uint32_t i = 0; i < count; i++) {
		struct compared_function *function = &comparison->functions.items[i];

		if (search.suspects[i].partner && function->is_seen[AFTER]) {
			function->renamed_from = search.suspects[i].partner;
			function->is_seen[BEFORE] = true;
		}
		free(search.suspects[i].neighbours.items);
	}
	free(search.suspects);
	free(search.pairs.items);
}
