/* The searches for single slow calls: coroutines that block their loop, and outliers. */
#include <inttypes.h>

#include "utils/summary/findings.h"

/* A coroutine may compute for this long. It may block for PATHS_SHORTEST_STALL. */
#define LONG_STALL (100 * FINDINGS_MS)

#define LEAST_CALLS 10
#define OUTLIER_FACTOR 10

/* An outlier exceeds the median by LONG_DELAY, or by LEAST_DELAY and DELAY_SHARE% of the work. */
#define LONG_DELAY (100 * FINDINGS_MS)
#define LEAST_DELAY (20 * FINDINGS_MS)
#define DELAY_SHARE 5

/* Where most of a span's time went. Nodes that are not known are TREE_ROOT. */
struct cause {
	uint32_t own;	 /* the innermost function of the project */
	uint32_t last;	 /* the first that blocks, or else the library's that this calls */
	bool is_excused; /* it was idle, or another finding has it */
};

static bool is_within(uint64_t time, const struct span *span)
{
	return span->start <= time && time <= span->end;
}

/* The child whose longest frame has most of the span. */
static uint32_t find_culprit(const struct paths *paths, uint32_t at, const struct span *span)
{
	uint32_t best = TREE_ROOT;

	paths_for_each_child(child, paths, at) {
		const struct path *path = &paths->of_node.items[child];

		if (path->longest > span->duration / 2 && is_within(path->longest_end, span) &&
		    path->longest <= span->end - span->start &&
		    (!best || paths_is(paths, best, TRAIT_AWAIT) ||
		     path->longest > paths->of_node.items[best].longest))
			best = child;
	}
	return best;
}

/* Whether a library's frame names the cause better than one of its callers does. */
static bool says_more(const struct paths *paths, uint32_t at, uint32_t caller)
{
	return blocking_blocks(paths_role(paths, at)) && !paths_is(paths, at, TRAIT_AWAIT) &&
	       !blocking_blocks(paths_role(paths, caller));
}

static struct cause find_cause(const struct search *search, const struct span *span)
{
	const struct paths *paths = search->paths;
	struct cause cause = { 0 };
	uint32_t at = span->node;

	for (uint32_t next; (next = find_culprit(paths, at, span)); at = next) {
		if (paths_is(paths, next, TRAIT_OWN))
			cause = (struct cause){ .own = findings_own_caller(paths, next) };
		else if (!cause.last || says_more(paths, next, cause.last))
			cause.last = next;
	}
	cause.own = cause.own == span->node ? TREE_ROOT : cause.own;
	cause.is_excused = paths->idle.nodes[at].is_idle;
	paths_for_each_child(child, paths, at)
		cause.is_excused |=
			(search->marks[child] & NODE_EXPLAINED) &&
			paths_node(paths, child)->total > paths_node(paths, at)->total / 2;
	return cause;
}

static void say_cause(struct search *search, struct finding *finding, const struct cause *cause)
{
	if (cause->own || cause->last)
		findings_say(finding, ", mostly in %s",
			     findings_name(search, cause->own ? cause->own : cause->last));
	if (cause->own && cause->last)
		findings_say(finding, " and its %s", findings_name(search, cause->last));
}

/* The span's duration, less the imports, collections and stalls in its process meanwhile. */
static uint64_t unexplained(const struct paths *paths, const struct span *span)
{
	const struct span *pauses = paths->pauses.items;
	size_t low = 0, high = paths->pauses.count;
	uint64_t left = span->duration, from = span->end;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (pauses[middle].end <= span->end)
			low = middle + 1;
		else
			high = middle;
	}

	/* Backwards, so that a pause comes before those inside it. */
	while (low-- && pauses[low].end > span->start) {
		const struct span *pause = &pauses[low];

		if (pause->process != span->process || pause->end > from ||
		    pause->start < span->start)
			continue;
		left -= MIN(left, pause->duration);
		from = pause->start;
	}
	return left;
}

static int compare_pauses(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return a->end != b->end ? ORDER(a->end, b->end) : ORDER(a->duration, b->duration);
}

static void tell_of_stall(struct search *search, const struct stall *stall,
			  const struct cause *cause)
{
	uint32_t node = stall->longest.node;
	struct finding *finding =
		findings_add(search, FINDING_BLOCKED, node, cause->last ? cause->last : cause->own,
			     stall->total, stall->count);

	findings_say(finding, "%s ran for %s%s without awaiting", findings_name(search, node),
		     stall->count > 1 ? "up to " : "",
		     findings_time(search, stall->longest.duration, 0));
	if (stall->count > 1)
		findings_say(finding, ", %" PRIu64 " times", stall->count);
	say_cause(search, finding, cause);
	findings_suggest(search, finding, "graph", findings_pattern(search, node), "--min-share=1",
			 NULL);
}

/* A coroutine that never awaits is a part of its caller's stall too. */
static bool has_stall_inside(const struct paths *paths, const struct span *span)
{
	array_for_each(other, &paths->stalls) {
		const struct span *inner = &other->longest;

		if (inner->node > span->node && inner->process == span->process &&
		    is_within(inner->start, span) && is_within(inner->end, span))
			return true;
	}
	return false;
}

void slow_calls_search_stalls(struct search *search)
{
	struct paths *paths = search->paths;
	AUTO_FREE ARRAY(struct span) told = { 0 };

	array_sort(&paths->pauses, compare_pauses);
	array_for_each(stall, &paths->stalls) {
		struct cause cause = find_cause(search, &stall->longest);
		bool blocks = blocking_blocks(paths_role(paths, cause.last));

		if (cause.is_excused || paths->of_node.items[stall->longest.node].hides_await ||
		    has_stall_inside(paths, &stall->longest) ||
		    unexplained(paths, &stall->longest) <
			    (blocks ? PATHS_SHORTEST_STALL : LONG_STALL))
			continue;
		tell_of_stall(search, stall, &cause);
		*array_add(&told) = stall->longest;
	}
	array_append(&paths->pauses, told.items, told.count);
	array_sort(&paths->pauses, compare_pauses);
}

struct outlier {
	struct span call;
	struct spread *spread;
	struct histogram durations; /* with those of the calls that --keep-slow has dropped */
	uint64_t dropped_calls;
	uint64_t dropped_time;
	uint64_t median;
	struct cause cause;
};

/* A recursive function's calls differ by design. Malloc'd, by function. */
static bool *find_recursive(const struct paths *paths)
{
	bool *is_recursive = memory_zeroed(paths->trace->functions.count, sizeof(*is_recursive));
	AUTO_FREE uint32_t *depths = memory_zeroed(paths->trace->functions.count, sizeof(*depths));
	AUTO_FREE number_array stack = { 0 };

	tree_for_each(at, depth, &paths->tree) {
		uint32_t function = paths_node(paths, at)->function, last = depths[function];

		if (last && last < depth && *array_at(&stack, last) == function)
			is_recursive[function] = true;
		*array_at(&stack, depth) = function;
		depths[function] = depth;
	}
	return is_recursive;
}

static bool stands_out(const struct search *search, struct outlier *outlier)
{
	const struct tree_node *node = paths_node(search->paths, outlier->call.node);
	uint64_t time = unexplained(search->paths, &outlier->call);
	uint64_t delay = time - MIN(time, outlier->median);
	uint64_t calls = node->calls + outlier->dropped_calls;

	/* Other callers may give it other work, so the call must stand out on its own path too. */
	return calls >= LEAST_CALLS && time / OUTLIER_FACTOR >= outlier->median &&
	       time / 3 >= (node->total + outlier->dropped_time) / calls &&
	       time / 3 >= histogram_percentile(&outlier->durations, 90) &&
	       (delay >= LONG_DELAY ||
		(delay >= LEAST_DELAY && delay >= search->work / 100 * DELAY_SHARE));
}

static void gather_durations(const struct paths *paths, struct outlier *outlier)
{
	uint32_t stand_in = paths->trace->functions.items[outlier->spread->function].stand_in;
	const struct spread *dropped =
		stand_in ? map_find(&paths->spreads, &stand_in, sizeof(stand_in)) : NULL;

	histogram_merge(&outlier->durations, &outlier->spread->durations);
	if (!dropped)
		return;
	histogram_merge(&outlier->durations, &dropped->durations);
	outlier->dropped_calls = dropped->durations.count;
	outlier->dropped_time = dropped->durations.sum;
}

static bool find_outlier(const struct search *search, struct outlier *outlier)
{
	const struct span *slowest = outlier->spread->slowest;

	for (size_t i = 0; i < PATHS_SLOWEST && slowest[i].duration >= LEAST_DELAY; i++) {
		outlier->call = slowest[i];
		outlier->median = histogram_percentile(&outlier->durations, 50);
		if (!stands_out(search, outlier))
			continue;
		outlier->cause = find_cause(search, &outlier->call);

		/* Each call that --keep-slow has kept was asked for, so the next may be of
		 * interest. */
		if (!outlier->cause.is_excused || !outlier->dropped_calls)
			return !outlier->cause.is_excused;
	}
	return false;
}

static void tell_of_outlier(struct search *search, const struct outlier *outlier)
{
	const struct cause *cause = &outlier->cause;
	const struct times *times = &search->summary->times;
	uint64_t calls = outlier->durations.count;
	struct finding *finding =
		findings_add(search, FINDING_OUTLIER, outlier->call.node,
			     cause->own ? cause->own : cause->last, outlier->call.duration, calls);

	findings_say(finding, "one of %" PRIu64 " %scalls of %s took %s (median %s)", calls,
		     search->paths->trace->has_stand_ins && !outlier->dropped_calls ? "kept " : "",
		     findings_name(search, outlier->call.node),
		     findings_time(search, outlier->call.duration, 0),
		     outlier->median < times_resolution(times)
			     ? times_unresolved(times).text
			     : findings_time(search, outlier->median, 0));
	say_cause(search, finding, cause);
	findings_suggest(search, finding, "slowest", findings_pattern(search, outlier->call.node),
			 NULL);
}

static int compare_outliers(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return a->duration != b->duration ? ORDER(b->duration, a->duration)
					  : ORDER(a->node, b->node);
}

/* The times alone do not tell, since a server runs other requests during a slow one. */
static bool is_part_of(const struct paths *paths, const struct span *call, const struct span *outer)
{
	uint32_t at = call->node;

	while (at > outer->node)
		at = paths_node(paths, at)->parent;
	return at == outer->node && call->process == outer->process &&
	       is_within(call->start, outer) && is_within(call->end, outer);
}

void slow_calls_search_outliers(struct search *search)
{
	const struct paths *paths = search->paths;
	AUTO_FREE bool *is_recursive = find_recursive(paths);
	AUTO_FREE ARRAY(struct outlier) outliers = { 0 };

	array_for_each(spread, &paths->spreads) {
		struct outlier outlier = { .spread = spread };

		if (is_recursive[spread->function] ||
		    (paths->traits[spread->function] & TRAIT_INLINE) ||
		    paths->trace->functions.items[spread->function].stands_for)
			continue;
		gather_durations(paths, &outlier);
		if (find_outlier(search, &outlier))
			*array_add(&outliers) = outlier;
		else
			histogram_free(&outlier.durations);
	}

	/* A slow call makes outliers of its callers and callees. The outermost is the request. */
	array_sort(&outliers, compare_outliers);
	array_for_each(outlier, &outliers) {
		bool is_inside = false;

		for (const struct outlier *outer = outliers.items; outer < outlier; outer++)
			is_inside |= is_part_of(paths, &outlier->call, &outer->call);
		if (!is_inside)
			tell_of_outlier(search, outlier);
		histogram_free(&outlier->durations);
	}
}
