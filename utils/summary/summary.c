#include "utils/summary/summary.h"

#include "utils/summary/findings.h"
#include "utils/summary/samples.h"
#include "utils/trace/logical.h"

#define DEFAULT_ROWS 30
#define MAX_FUNCTIONS 10

const char *const summary_finding_titles[FINDING_KINDS] = {
	[FINDING_REPEATED] = "N+1",	     [FINDING_BLOCKED] = "Blocked loop",
	[FINDING_OUTLIER] = "Outlier",	     [FINDING_EXCEPTIONS] = "Exceptions",
	[FINDING_GC] = "Garbage collection", [FINDING_IMPORTS] = "Slow imports",
	[FINDING_STRAGGLER] = "Straggler",   [FINDING_LEAK] = "Leak",
};

static int compare_times(const void *left, const void *right)
{
	const struct summary_function *a = left, *b = right;
	int order = ORDER(b->spent.time, a->spent.time);

	order = order ? order : ORDER(a->function, b->function);
	return order ? order : ORDER(a->waiter, b->waiter);
}

static void keep_longest(summary_functions *list, struct summary_function *items, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (items[i].spent.time)
			*array_add(list) = items[i];
	array_sort(list, compare_times);
	list->count = MIN(list->count, MAX_FUNCTIONS);
}

static void list_functions(struct summary *summary)
{
	const struct paths *paths = &summary->outline->paths;
	size_t count = summary->trace->functions.count;
	AUTO_FREE struct summary_function *sums = memory_zeroed(count, sizeof(*sums));

	for (uint32_t at = 1; at < paths->tree.nodes.count; at++) {
		const struct tree_node *node = paths_node(paths, at);
		struct summary_function *sum = &sums[node->function];
		struct summary_time self = outline_busy_self(paths, at);

		if (paths_is(paths, at, TRAIT_AWAIT))
			continue;
		summary->times.total += node->self;
		summary->times.tracer += node->self_tracer;
		summary->calls += node->calls;
		*sum = (struct summary_function){
			node->function,
			SUMMARY_NO_FUNCTION,
			sum->calls +
				(paths->idle.nodes[at].is_idle && !self.time ? 0 : node->calls),
			{ sum->spent.time + self.time, sum->spent.tracer + self.tracer },
		};
	}
	array_for_each(leaf, &summary->outline->leaves) {
		struct summary_time *from = &sums[paths_node(paths, leaf->anchor)->function].spent;

		from->time -= leaf->anchor ? MIN(from->time, leaf->time) : 0;
		summary->times.total += leaf->anchor ? 0 : leaf->time;
		sums[leaf->function].function = leaf->function;
		sums[leaf->function].waiter = SUMMARY_NO_FUNCTION;
		sums[leaf->function].spent.time += leaf->time;
	}
	keep_longest(&summary->functions, sums, count);
}

/* The nearest caller that says whose wait it is: a loop, or code outside the standard library. */
static uint32_t find_waiter(const struct paths *paths, uint32_t at)
{
	if (!blocking_blocks(paths_role(paths, at)))
		return SUMMARY_NO_FUNCTION;
	while ((at = paths_node(paths, at)->parent) != TREE_ROOT)
		if (blocking_is_loop(paths_role(paths, at)) ||
		    !paths_function(paths, at)->is_stdlib)
			return paths_node(paths, at)->function;
	return SUMMARY_NO_FUNCTION;
}

static void list_waits(struct summary *summary)
{
	const struct paths *paths = &summary->outline->paths;
	AUTO_FREE_MAP MAP(struct summary_function) waits = { 0 };
	AUTO_FREE uint32_t *wait_of = memory_zeroed(paths->tree.nodes.count, sizeof(*wait_of));

	for (uint32_t at = 1; at < paths->tree.nodes.count; at++) {
		const struct tree_node *node = paths_node(paths, at);
		const struct idle_node *idle = &paths->idle.nodes[at];

		if (!idle->is_idle)
			continue;
		wait_of[at] = wait_of[node->parent];
		if (idle->is_first) {
			const uint32_t key[] = { node->function, find_waiter(paths, at) };
			struct summary_function *wait = map_at(&waits, key, sizeof(key));

			wait->function = key[0];
			wait->waiter = key[1];
			wait->calls += node->calls;
			wait_of[at] = (uint32_t)(wait - waits.items);
		}

		struct summary_function *wait = map_item(&waits, wait_of[at]);
		uint64_t tracer = node->self_tracer - outline_busy_self(paths, at).tracer;

		/* A library's idle task says nothing that its loop's idle time does not. */
		if (paths_is(paths, at, TRAIT_AWAIT | TRAIT_COROUTINE) &&
		    (wait->waiter == SUMMARY_NO_FUNCTION ||
		     !(paths->traits[wait->waiter] & TRAIT_OWN)))
			continue;
		wait->spent.time += idle->self;
		wait->spent.tracer += tracer;
		summary->idle.time += idle->self;
		summary->idle.tracer += tracer;
	}
	keep_longest(&summary->waits, waits.items, waits.count);
}

static void count_actors(struct summary *summary)
{
	AUTO(intern_free) struct intern processes = { 0 };
	AUTO(intern_free) struct intern threads = { 0 };

	array_for_each(index, &summary->outline->paths.threads) {
		const struct thread *thread = &summary->trace->threads.items[*index];

		summary->processes +=
			intern_add_new(&processes, &thread->of_process.number, sizeof(uint32_t));
		summary->threads +=
			intern_add_new(&threads, &thread->of_thread.number, sizeof(uint32_t));
	}
}

void summary_collect(struct summary *summary, struct trace *trace, const struct filter *filter,
		     const string_array *words)
{
	struct outline *outline = memory_zeroed(1, sizeof(*outline));
	struct paths *paths = &outline->paths;
	struct filter logical = *filter;
	struct error unused;

	*summary = (struct summary){ trace, times_of(trace, filter->is_net, 0, 0),
				     .outline = outline };
	logical.awaits |= logical_is_of_use(trace) && logical_load(trace, &unused);

	summary->lacks_awaits = !logical.awaits && logical_has_suspensions(trace);
	paths_collect(paths, trace, &logical);
	summary->has_awaits = paths->has_links;
	if (paths->has_open_await)
		suspensions_find(&summary->suspensions, trace, filter);
	samples_collect(summary, trace, &logical);
	outline_build(outline);
	samples_add_rows(outline);

	const struct tree_node *root = &outline->tree.nodes.items[TREE_ROOT];

	summary->busy = (struct summary_time){ root->total, root->tracer };
	summary->wall = paths->last > paths->first ? paths->last - paths->first : 0;
	summary->adopted = outline->adopted;
	count_actors(summary);
	list_functions(summary);
	list_waits(summary);
	samples_find_need(summary);
	findings_collect(summary, trace, filter, words);
	summary_prune(summary, DEFAULT_ROWS);
}

bool summary_find_longest(const struct summary *summary, uint32_t function, uint64_t *start,
			  uint64_t *end)
{
	const struct spread *spread =
		map_find(&summary->outline->paths.spreads, &function, sizeof(function));

	*start = spread ? spread->slowest[0].start : 0;
	*end = spread ? spread->slowest[0].end : 0;
	return *end > *start;
}

void summary_drop_outline(struct summary *summary)
{
	if (summary->outline)
		outline_free(summary->outline);
	free(summary->outline);
	summary->outline = NULL;
}

void summary_free(struct summary *summary)
{
	array_for_each(finding, &summary->findings) {
		free(finding->text);
		free(finding->command.items);
	}
	summary_drop_outline(summary);
	suspensions_free(&summary->suspensions);
	free(summary->findings.items);
	free(summary->waits.items);
	free(summary->functions.items);
	free(summary->rows.items);
	free(summary->pools.items);
	free(summary->holders.items);
	intern_free(&summary->strings);
}
