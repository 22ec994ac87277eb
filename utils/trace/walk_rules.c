#include "utils/trace/walk_rules.h"

#include <sys/param.h>

#include "utils/trace/logical_store.h"
#include "utils/trace/net_clock.h"
#include "utils/trace/stream.h"

/* These change nothing unless the caller is the harness's, or part of the import machinery. */
#define PLAIN_MARKS (FILTER_STANDARD | SELECT_JOINS)

_Static_assert(NET_FREE < PLAIN_COSTS, "a plain id has room for any frame's cost");

static void describe_ids(struct walk_rules *rules, const struct recording *recording)
{
	for (size_t id = 0; id < recording->id_count; id++) {
		uint32_t function = recording_function(recording, id);

		if (function != FUNCTION_UNKNOWN && !(rules->marks[function] & ~PLAIN_MARKS))
			rules->plain_ids[recording->ids_before + id] =
				(struct plain_id){ function * PLAIN_COSTS + rules->costs[function],
						   recording_site(recording, id) };
	}
}

static void describe_functions(struct walk_rules *rules)
{
	const struct trace *trace = rules->trace;
	const struct recording *last = *array_last(&trace->recordings);

	rules->costs = memory_zeroed(trace->functions.count, 1);
	for (size_t i = 0; i < trace->functions.count; i++)
		rules->costs[i] = (uint8_t)cost_of_function(trace->functions.items[i].kind,
							    trace->functions.items[i].awaits);
	if (trace->await_function)
		rules->costs[trace->await_function] = NET_FREE;
	rules->plain_ids =
		memory_zeroed(last->ids_before + last->id_count, sizeof(*rules->plain_ids));
	array_for_each(recording, &trace->recordings)
		describe_ids(rules, *recording);
}

static bool has_target(const struct walk_rules *rules, const struct logical_strand *strand)
{
	const struct trace *trace = rules->trace;
	struct logical *logical = trace->logical;
	const struct recording *recording = trace->threads.items[strand->thread].recording;
	AUTO_FREE ARRAY(uint64_t) words = { 0 };

	for (uint32_t at = strand->first_segment; at; at = logical->segments.items[at].next) {
		const struct logical_segment *segment = &logical->segments.items[at];

		words.count = segment->words;

		/* The cursor tells of the failure when it comes here. */
		if (!spool_read(&logical->spool, array_reserve(&words, words.count),
				words.count * sizeof(uint64_t), segment->offset))
			return true;
		array_for_each(word, &words) {
			bool awaits = event_kind(*word) == EVENT_GREENLET &&
				      event_operand(*word) == LOGICAL_BEGIN_AWAIT;

			if (awaits ? rules->targets[trace->await_function]
				   : event_opens(*word) &&
					     rules->targets[recording_function(
						     recording, event_operand(*word))])
				return true;
		}
	}
	return false;
}

/* A cursor shows a strand's host before it goes in, so it must know what it will find there. */
static void find_leading_strands(struct walk_rules *rules)
{
	const struct logical *logical = rules->trace->logical;
	AUTO_FREE uint32_t *hosts = memory_zeroed(logical->strands.count, sizeof(*hosts));
	bool *leads = rules->leading_strands = memory_zeroed(logical->strands.count, sizeof(bool));

	array_for_each(nest, &logical->nests)
		hosts[nest->strand] = nest->host;
	for (uint32_t i = 1; i < logical->strands.count; i++)
		if (hosts[i] && !leads[i] && has_target(rules, &logical->strands.items[i]))
			for (uint32_t at = i; at && !leads[at]; at = hosts[at])
				leads[at] = true;
}

void walk_rules_init(struct walk_rules *rules, const struct trace *trace,
		     const struct filter *filter, struct gaps *gaps)
{
	*rules = (struct walk_rules){
		.trace = trace,
		.filter = filter,
		.select = { filter->only.count > 0, (uint32_t)filter->depth },
		.marks = filter_mark_functions(filter, trace),
		.targets = filter_find_targets(filter, trace),
		.awaits = filter->awaits && trace->await_function && trace->logical,
		.is_net = filter->is_net,
		.own_code = filter->own_code,
		.has_harness = trace->harness.count && !filter->all_frames,
		.threshold = MAX(filter->threshold, trace->threshold),
		.from = filter->range.from,
		.to = filter->range.has_to ? filter->range.to : UINT64_MAX,
	};
	describe_functions(rules);
	if (rules->targets && rules->awaits)
		find_leading_strands(rules);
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
	free(rules->targets);
	free(rules->leading_strands);
	free(rules->costs);
	free(rules->plain_ids);
}

/* Frames that a thread leaves open last until its process ends. */
static uint64_t end_of(const struct trace *trace, const struct thread *thread)
{
	return MAX(thread->last,
		   trace->is_live || !thread->process ? thread->alive : thread->process->end);
}

bool walk_rules_want_thread(const struct walk_rules *rules, const struct thread *thread)
{
	const bool *processes = rules->during.processes;

	if (!thread->is_running && end_of(rules->trace, thread) < rules->filter->skips_to)
		return false;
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
	       (rules->awaits && logical_strand_of(rules->trace, thread)) || rules->call.function ||
	       rules->targets;
}

size_t walk_rules_first_chunk(const struct walk_rules *rules, const struct thread *thread)
{
	const struct recording *recording = thread->recording;
	uint64_t first = rules->filter->skips_to;

	if (rules->filter->during && rules->during.from > recording->delay)
		first = recording->origin +
			recording_ticks_in(recording, rules->during.from - recording->delay);

	/* A chunk repeats its open frames, but not when they began, which -t needs. */
	if (!first || rules->threshold || walk_rules_need_start(rules, thread))
		return 0;
	return stream_find_chunk(thread, first);
}

uint64_t walk_rules_count_events(const struct walk_rules *rules)
{
	uint64_t count = 0;

	array_for_each(thread, &rules->trace->threads)
		if (walk_rules_want_thread(rules, thread))
			count += thread_event_count(thread);
	return count;
}
