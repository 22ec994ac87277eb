#include "utils/analysis/call_spans.h"

#include "utils/analysis/elapsed.h"
#include "utils/trace/logical.h"

#define TAKEN UINT64_MAX

struct search {
	struct call_spans *spans;
	struct counts *sums; /* by function, for net times; else NULL */
};

static int compare_spans(const void *left, const void *right)
{
	const struct call_span *a = left, *b = right;

	return a->thread != b->thread ? ORDER(a->thread, b->thread)
	       : a->start != b->start ? ORDER(a->start, b->start)
				      : ORDER(a->function, b->function);
}

static void add_span(void *context, const struct suspended_call *call)
{
	const struct search *search = context;
	struct call_spans *spans = search->spans;

	if (call->is_whole)
		*array_add(&spans->found) = (struct call_span){
			(uint32_t)(call->thread - spans->trace->threads.items), call->function,
			call->start,
			search->sums ? elapsed_net(call, &search->sums[call->function])
				     : call->elapsed
		};
}

static struct counts *sum_functions(struct trace *trace, const struct filter *filter)
{
	struct counts *sums = memory_zeroed(trace->functions.count, sizeof(*sums));
	AUTO(stats_free) struct stats stats = { 0 };

	stats_collect(&stats, trace, filter, STATS_BY_FUNCTION, NULL);
	array_for_each(row, &stats.rows)
		sums[row->function - trace->functions.items] = row->counts;
	return sums;
}

void call_spans_find(struct call_spans *spans, struct trace *trace, const struct filter *filter)
{
	bool lacks_pauses = logical_has_suspensions(trace) && !filter->awaits;

	*spans = (struct call_spans){
		.trace = trace,
		.are_known = !lacks_pauses || (!trace->runs_dropped_by && !filter->targets.count),
	};
	if (!lacks_pauses || !spans->are_known)
		return;

	AUTO_FREE struct counts *sums = filter->is_net ? sum_functions(trace, filter) : NULL;
	struct search search = { spans, sums };
	AUTO(suspensions_free) struct suspensions suspensions = { add_span, .context = &search };

	suspensions_find(&suspensions, trace, filter);
	array_sort(&spans->found, compare_spans);
}

bool call_spans_take(struct call_spans *spans, const struct thread *thread, uint32_t function,
		     uint64_t start, uint64_t *elapsed)
{
	const struct call_span wanted = { (uint32_t)(thread - spans->trace->threads.items),
					  function, start, 0 };
	struct call_span *items = spans->found.items;
	size_t low = 0;

	/* With a sampled clock, several calls may be alike. Those that are taken come first. */
	for (size_t high = spans->found.count; low < high;) {
		size_t middle = low + (high - low) / 2;
		int order = compare_spans(&items[middle], &wanted);

		if (order < 0 || (!order && items[middle].elapsed == TAKEN))
			low = middle + 1;
		else
			high = middle;
	}
	if (low < spans->found.count && compare_spans(&items[low], &wanted) == 0) {
		*elapsed = items[low].elapsed;
		items[low].elapsed = TAKEN;
	}
	return spans->are_known;
}

void call_spans_free(struct call_spans *spans)
{
	free(spans->found.items);
}
