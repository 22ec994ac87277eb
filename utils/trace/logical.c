#include <sys/param.h>

#include "utils/trace/drafts.h"
#include "utils/trace/roles.h"
#include "utils/trace/stitch.h"

bool logical_has_links(const struct process *process)
{
	return process->has_lanes || process->has_coroutines || process->has_handoffs;
}

bool logical_has_suspensions(const struct trace *trace)
{
	array_for_each(process, &trace->processes)
		if (process->has_lanes || process->has_coroutines)
			return true;
	return false;
}

static bool any_has_links(const struct trace *trace)
{
	array_for_each(process, &trace->processes)
		if (logical_has_links(process))
			return true;
	return false;
}

bool logical_is_of_use(const struct trace *trace)
{
	return any_has_links(trace) && !trace->runs_dropped_by;
}

void logical_add_function(struct trace *trace)
{
	if (!any_has_links(trace))
		return;
	trace->await_function = (uint32_t)trace->functions.count;
	*array_add(&trace->functions) = (struct function){
		.name = LOGICAL_AWAIT,
		.module = "",
		.package = "",
		.qualname = LOGICAL_AWAIT,
		.file = "",
		.kind = FUNCTION_KIND_AWAIT,
		.is_standard = true,
	};
}

static int compare_processes(const void *left, const void *right, void *threads)
{
	const struct thread *items = threads;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	int order = ORDER(items[a].process, items[b].process);

	return order ? order : ORDER(a, b);
}

/* `threads` are the indexes of all those of one process. */
static void read_process(struct trace *trace, const uint16_t *roles, const uint32_t *threads,
			 size_t count)
{
	AUTO(stream_pool_free) struct stream_pool pool = { .trace = trace, .gaps = &trace->gaps };
	AUTO(drafts_free) struct drafts drafts = drafts_new(trace->logical, roles);
	uint64_t period = MIN(trace->sampling.period, UINT32_MAX);

	for (size_t i = 0; i < count; i++) {
		drafts.thread = threads[i];
		stitch_thread(&pool, &trace->threads.items[threads[i]], roles,
			      &(struct stitch_follower){ .drafts = &drafts });
	}
	drafts.slack = 2 * recording_ticks_in(trace->threads.items[*threads].recording, period);
	hosts_find(&drafts);
}

static void read_processes(struct trace *trace)
{
	AUTO_FREE uint16_t *roles = roles_find(trace);
	AUTO_FREE number_array order = { 0 };
	const struct thread *threads = trace->threads.items;

	for (uint32_t i = 0; i < trace->threads.count; i++)
		if (threads[i].process && logical_has_links(threads[i].process))
			*array_add(&order) = i;
	array_sort_with(&order, compare_processes, threads);
	for (size_t first = 0, end = 0; first < order.count; first = end) {
		while (end < order.count &&
		       threads[order.items[end]].process == threads[order.items[first]].process)
			end++;
		read_process(trace, roles, order.items + first, end - first);
	}
}

bool logical_load(struct trace *trace, struct error *error)
{
	if (trace->runs_dropped_by && logical_has_suspensions(trace))
		return error_set(
			error,
			"%s was recorded with %s, which drops a coroutine's short runs, so "
			"its calls cannot be made whole; %s",
			trace->directory, trace->runs_dropped_by,
			trace->threshold ? "record it without -t"
					 : "give that option the coroutine, and not what runs it");
	if (!trace->logical) {
		struct logical *logical = trace->logical = memory_zeroed(1, sizeof(*logical));

		logical->spool.error = &logical->error;
		logical->of_thread = memory_zeroed(trace->threads.count, sizeof(uint32_t));
		array_add(&logical->segments);
		array_add(&logical->strands);
		array_add(&logical->nests);
		read_processes(trace);
	}
	return !*trace->logical->error.text || error_set(error, "%s", trace->logical->error.text);
}

void logical_free(struct trace *trace)
{
	struct logical *logical = trace->logical;

	if (!logical)
		return;
	spool_clear(&logical->spool);
	free(logical->of_thread);
	free(logical->segments.items);
	free(logical->strands.items);
	free(logical->nests.items);
	free(logical);
}
