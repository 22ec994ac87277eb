#include "utils/trace/walk_rules.h"

#include <sys/param.h>

#include "utils/trace/logical_store.h"
#include "utils/trace/net_clock.h"
#include "utils/trace/stream.h"

/* These change nothing unless the caller is the harness's, or part of the import machinery. */
#define PLAIN_MARKS (FILTER_STANDARD | SELECT_JOINS)

_Static_assert(NET_FREE < PLAIN_COSTS, "a plain id has room for any frame's cost");

static void describe_functions(struct walk_rules *rules)
{
	const struct trace *trace = rules->trace;

	rules->costs = memory_zeroed(trace->functions.count, 1);
	for (size_t i = 0; i < trace->functions.count; i++)
		rules->costs[i] = (uint8_t)cost_of_function(trace->functions.items[i].kind,
							    trace->functions.items[i].awaits);
	if (trace->await_function)
		rules->costs[trace->await_function] = NET_FREE;
	rules->plain_ids = memory_zeroed(trace->id_count, sizeof(*rules->plain_ids));
	for (size_t id = 0; id < trace->id_count; id++) {
		uint32_t function = trace_function(trace, id);

		if (function != FUNCTION_UNKNOWN && !(rules->marks[function] & ~PLAIN_MARKS))
			rules->plain_ids[id] =
				(struct plain_id){ function * PLAIN_COSTS + rules->costs[function],
						   trace_site(trace, id) };
	}
}

void walk_rules_init(struct walk_rules *rules, const struct trace *trace,
		     const struct filter *filter, struct gaps *gaps)
{
	*rules = (struct walk_rules){
		.trace = trace,
		.filter = filter,
		.select = { filter->only.count > 0, (uint32_t)filter->depth },
		.marks = filter_mark_functions(filter, trace),
		.awaits = filter->awaits && trace->await_function && trace->logical,
		.is_net = filter->is_net,
		.own_code = filter->own_code,
		.has_harness = trace->harness.count && !filter->all_frames,
		.threshold = MAX(filter->threshold, trace->threshold),
		.from = filter->range.from,
		.to = filter->range.has_to ? filter->range.to : UINT64_MAX,
	};
	describe_functions(rules);
	if (filter->call)
		call_id_parse(trace, filter->call, &rules->call);
	if (filter->during) {
		rules->during = during_find(trace, filter->during, gaps);
		rules->from = MAX(rules->from, rules->during.from);
		rules->to = MIN(rules->to, rules->during.to);
	}
}

void walk_rules_free(struct walk_rules *rules)
{
	free(rules->during.processes);
	free(rules->marks);
	free(rules->costs);
	free(rules->plain_ids);
}

bool walk_rules_want_thread(const struct walk_rules *rules, const struct thread *thread)
{
	const bool *processes = rules->during.processes;

	if (rules->call.function && !rules->awaits &&
	    thread != &rules->trace->threads.items[rules->call.thread])
		return false;
	return rules->from <= rules->to && filter_wants_thread(rules->filter, thread) &&
	       (!processes ||
		(thread->process && processes[thread->process - rules->trace->processes.items]));
}

bool walk_rules_need_start(const struct walk_rules *rules, const struct thread *thread)
{
	return (rules->trace->lanes.count && thread->process && thread->process->has_lanes) ||
	       (rules->awaits && logical_strand_of(rules->trace, thread)) || rules->call.function;
}

size_t walk_rules_first_chunk(const struct walk_rules *rules, const struct thread *thread)
{
	/* A chunk repeats its open frames, but not when they began, which -t needs. */
	if (!rules->filter->during || rules->threshold || walk_rules_need_start(rules, thread))
		return 0;
	return stream_find_chunk(thread, rules->during.first);
}

uint64_t walk_rules_count_events(const struct walk_rules *rules)
{
	uint64_t count = 0;

	array_for_each(thread, &rules->trace->threads)
		if (walk_rules_want_thread(rules, thread))
			count += thread_event_count(thread);
	return count;
}
