#include "utils/gate/rises.h"

#include <math.h>
#include <sys/param.h>

#include "utils/gate/baseline.h"
#include "utils/gate/external.h"

static const struct tolerance usual_tolerance = { .percent = 20, .amount = 3 };

/* A rough count passes up to so many times its bound, and up to the least limit. */
#define ROUGH_FACTOR 2
#define ROUGH_LEAST_LIMIT 1000
#define INSIDE_FACTOR 8

/* A few more calls of a library are a rise if they make so many calls inside it. */
#define HEAVY_INSIDE 10000

/* Of a builtin such as len() or list.append(), which takes a fraction of a Python call's time. */
#define CHEAP_WEIGHT 0.125

/* The language's builtins are cheap, except for these, which go through a whole collection. */
static const char *const bulk_builtins[] = {
	[1] = "all any compile dir eval exec max min print sorted sum *.copy *.count *.difference "
	      "*.extend *.index *.insert *.intersection *.remove *.reverse *.sort *.union *.update",
};

/* The calls of one function, or the calls of one kind that leave the process. */
struct pool {
	uint64_t calls[SIDES];
	double risen;
	double fallen;
};

/* How many edges of a pool have risen by one amount, and how many have fallen by it. */
struct twins {
	double risen;
	double fallen;
};

struct finder {
	const struct comparison *comparison;
	const struct rules *rules;
	struct rise *rises;
	MAP(struct pool) pools;
	MAP(struct twins) twins;
};

const char *rises_external(const struct comparison *comparison, const struct compared_edge *edge)
{
	const struct compared_function *functions = comparison->functions.items;

	/* With --all-code, a library's own call has a deep edge as well. */
	if (edge->kind == EDGE_INSIDE ||
	    (edge->kind == EDGE_DIRECT && functions[edge->caller].is_library))
		return NULL;
	return functions[edge->callee].external;
}

static const struct tolerance *own_tolerance(const struct finder *finder,
					     const struct compared_edge *edge)
{
	const struct compared_function *callee = &finder->comparison->functions.items[edge->callee];
	const char *kind = rises_external(finder->comparison, edge);
	const struct tolerance *tolerance =
		tolerance_find(&finder->rules->tolerances, callee->name, callee->alias);

	return tolerance || !kind ? tolerance : rules_kind_tolerance(finder->rules, kind);
}

static struct pool *pool_of(struct finder *finder, const struct compared_edge *edge)
{
	const char *kind = rises_external(finder->comparison, edge);
	const struct compared_function *callee = &finder->comparison->functions.items[edge->callee];
	const uint32_t key[] = { 0, edge->callee };

	if (kind && !tolerance_find(&finder->rules->tolerances, callee->name, callee->alias))
		return map_at(&finder->pools, kind, strlen(kind));
	return map_at(&finder->pools, key, sizeof(key));
}

static bool is_pooled(const struct compared_edge *edge)
{
	return !edge->is_set_aside && !edge->is_rough;
}

static struct twins *twins_of(struct finder *finder, const struct compared_edge *edge)
{
	const struct pool *pool = pool_of(finder, edge);
	const uint64_t key[] = { (uint64_t)(pool - finder->pools.items),
				 change_size(amount_change(edge->amounts, false)) };

	return map_at(&finder->twins, key, sizeof(key));
}

static void add_to_pool(struct finder *finder, const struct compared_edge *edge)
{
	struct pool *pool = pool_of(finder, edge);
	int64_t change = amount_change(edge->amounts, false);

	for (enum side side = BEFORE; side < SIDES; side++)
		pool->calls[side] += edge->amounts[side].calls;
	if (change > 0)
		twins_of(finder, edge)->risen++;
	if (change < 0)
		twins_of(finder, edge)->fallen++;
}

/* A rise with a fall of the same size is a move, and takes no blame for the pool's other rises. */
static double unmoved_change(struct finder *finder, const struct compared_edge *edge)
{
	double change = (double)amount_change(edge->amounts, false);
	const struct twins *twins = change ? twins_of(finder, edge) : NULL;

	return twins ? change * (1 - fmin(twins->risen, twins->fallen) /
					     (change > 0 ? twins->risen : twins->fallen))
		     : 0;
}

static void add_change(struct finder *finder, const struct compared_edge *edge)
{
	double change = unmoved_change(finder, edge);

	pool_of(finder, edge)->risen += fmax(change, 0);
	pool_of(finder, edge)->fallen += fmax(-change, 0);
}

/* A tolerance without a pattern can only tighten that of the calls that leave the process. */
static struct tolerance default_tolerance(const struct finder *finder, const char *kind,
					  const struct pool *pool)
{
	const struct rules *rules = finder->rules;
	uint64_t calls = pool->calls[BEFORE];

	if (!kind)
		return rules->has_tolerance ? rules->tolerance : usual_tolerance;

	struct tolerance tight = externals_tolerance(kind, calls);

	if (rules->has_tolerance)
		tight.amount = MIN(tight.amount, tolerance_allowance(&rules->tolerance, calls));
	return tight;
}

static void measure_pooled(struct finder *finder, const struct compared_edge *edge,
			   struct rise *rise)
{
	const struct compared_function *functions = finder->comparison->functions.items;
	const struct pool *pool = pool_of(finder, edge);
	double change = unmoved_change(finder, edge);
	double net = (double)pool->calls[AFTER] - (double)pool->calls[BEFORE];

	if (change < 0 && net < 0)
		rise->loss = change * net / pool->fallen;
	if (change <= 0 || net <= 0)
		return;
	rise->gain = change * net / pool->risen;

	const struct tolerance *own = own_tolerance(finder, edge);
	const char *kind = rises_external(finder->comparison, edge);
	struct tolerance tolerance = own ? *own : default_tolerance(finder, kind, pool);

	/* A new caller has no count of its own to go by, and the calls of a kind are added up. */
	uint64_t before = edge->amounts[BEFORE].calls;
	uint64_t base =
		functions[edge->caller].is_seen[BEFORE] && !kind ? before : pool->calls[BEFORE];
	uint64_t allowed = tolerance_allowance(&tolerance, base);
	bool is_tight = allowed < tolerance_allowance(&usual_tolerance, base) &&
			functions[edge->callee].is_seen[BEFORE];

	rise->limit = before + allowed;
	rise->shared_limit =
		pool->calls[BEFORE] + tolerance_allowance(&tolerance, pool->calls[BEFORE]);
	rise->is_beyond =
		fmin(change, net) > (double)allowed || pool->calls[AFTER] > rise->shared_limit;
	rise->is_binding = rise->is_beyond && (own || kind || is_tight);

	double heavy = fmax(HEAVY_INSIDE, tolerance.percent / 100 * (double)base * rise->inside);

	rise->is_beyond |= !own && rise->gain * rise->inside > heavy;
}

/* `expected` is the most calls that the baseline accounts for. */
static void measure_rough(const struct finder *finder, const struct compared_edge *edge,
			  struct rise *rise, double expected, double factor)
{
	const struct tolerance *own = own_tolerance(finder, edge);
	uint64_t after = edge->amounts[AFTER].calls;

	rise->limit = (uint64_t)fmin(fmax(factor * expected, ROUGH_LEAST_LIMIT), 0x1p62);
	rise->limit += own ? tolerance_allowance(own, edge->amounts[BEFORE].calls) : 0;
	rise->is_beyond = after > rise->limit;
	rise->gain = rise->is_beyond ? (double)after - expected : 0;
}

/* A library's inner calls weigh on the calls that lead to them. Only a leap is a rise of its own.
 */
static void measure_inside(struct finder *finder, const struct compared_edge *edge,
			   struct rise *rise)
{
	const struct comparison *comparison = finder->comparison;
	uint32_t index = comparison_find_edge(comparison, edge->caller, edge->callee, EDGE_DIRECT);

	if (index == NO_EDGE || comparison->edges.items[index].is_set_aside)
		return;

	const struct counts *calls = comparison->edges.items[index].amounts;
	uint64_t bound = edge->amounts[BEFORE].calls;
	enum side side = calls[AFTER].calls ? AFTER : BEFORE;

	if (calls[side].calls)
		finder->rises[index].inside =
			(double)edge->amounts[side].calls / (double)calls[side].calls;

	/* A function that makes no calls is in C, and may come to be written in Python. */
	bool was_opaque = (!bound && calls[BEFORE].calls > BASELINE_ROUGH_MIN) ||
			  comparison->functions.items[edge->callee].renamed_from;

	if (calls[BEFORE].calls && !was_opaque && !comparison->sides[BEFORE].is_shallow)
		measure_rough(
			finder, edge, rise,
			(double)MAX(bound, BASELINE_ROUGH_MIN) *
				fmax(1, (double)calls[AFTER].calls / (double)calls[BEFORE].calls),
			INSIDE_FACTOR);
}

struct rise *rises_find(const struct comparison *comparison, const struct rules *rules)
{
	const struct compared_edge *edges = comparison->edges.items;
	size_t count = comparison->edges.count;
	struct finder finder = { comparison, rules,
				 .rises = memory_zeroed(count, sizeof(struct rise)) };
	AUTO(name_table_free)
	struct name_table bulk = name_table_new(bulk_builtins, COUNT_OF(bulk_builtins));

	array_for_each(edge, &comparison->edges)
		if (is_pooled(edge))
			add_to_pool(&finder, edge);
	array_for_each(edge, &comparison->edges)
		if (is_pooled(edge))
			add_change(&finder, edge);
	for (size_t i = 0; i < count; i++)
		if (edges[i].kind == EDGE_INSIDE && !edges[i].is_set_aside)
			measure_inside(&finder, &edges[i], &finder.rises[i]);
	for (size_t i = 0; i < count; i++) {
		if (is_pooled(&edges[i]))
			measure_pooled(&finder, &edges[i], &finder.rises[i]);
		else if (edges[i].kind != EDGE_INSIDE && !edges[i].is_set_aside)
			measure_rough(&finder, &edges[i], &finder.rises[i],
				      (double)edges[i].amounts[BEFORE].calls, ROUGH_FACTOR);
	}
	for (size_t i = 0; i < count; i++) {
		const struct compared_function *callee =
			&comparison->functions.items[edges[i].callee];
		bool is_cheap = edges[i].kind == EDGE_DIRECT && callee->is_language &&
				!name_table_find(&bulk, callee->name);

		finder.rises[i].weight = (is_cheap ? CHEAP_WEIGHT : 1) + finder.rises[i].inside;
	}
	map_free(&finder.pools);
	map_free(&finder.twins);
	return finder.rises;
}
