#include "utils/trace/suspensions.h"

#include "utils/trace/frames.h"
#include "utils/trace/lanes.h"
#include "utils/trace/logical.h"
#include "utils/trace/roles.h"
#include "utils/trace/stitch.h"

struct search {
	struct suspensions *found;
	struct walk_rules rules;
	const struct thread *thread;
};

static uint64_t time_in_range(const struct search *search, uint64_t ticks)
{
	const struct walk_rules *rules = &search->rules;

	return MIN(MAX(recording_time(search->thread->recording, ticks), rules->from), rules->to);
}

static void add_pause(void *context, struct strand_call *call, uint64_t now)
{
	const struct search *search = context;

	call->paused += time_in_range(search, now) - time_in_range(search, call->paused_at);
}

static uint32_t group_of(const struct search *search, const struct strand_call *call)
{
	uint32_t function = frames_shown_as(&search->rules, call->function);

	return search->found->groups ? search->found->groups[function] : function;
}

static void add_call(void *context, const struct strand *strand, uint64_t now)
{
	const struct search *search = context;
	const struct walk_rules *rules = &search->rules;
	const struct strand_call *call = array_last(&strand->calls);
	struct suspended_call found = {
		.thread = search->thread,
		.function = frames_shown_as(rules, call->function),
		.is_outermost = true,
		.is_whole = call->is_whole &&
			    recording_time(search->thread->recording, call->start) >= rules->from,
		.start = time_in_range(search, call->start),
		.elapsed = time_in_range(search, now) - time_in_range(search, call->start),
		.suspended = call->paused,
	};

	if ((call->state & STATE_UNWANTED) || found.elapsed < MAX(rules->threshold, 1))
		return;
	for (const struct strand_call *outer = call;
	     found.is_outermost && outer > strand->calls.items;) {
		outer--;
		found.is_outermost = group_of(search, outer) != group_of(search, call) ||
				     (outer->state & STATE_UNWANTED);
	}
	search->found->add(search->found->context, &found);
}

static int compare_waits(const void *left, const void *right)
{
	const struct waiting_task *a = left, *b = right;

	return a->waited != b->waited ? ORDER(b->waited, a->waited) : ORDER(a->key, b->key);
}

static void keep_longest(struct suspensions *found)
{
	array_sort(&found->waiting, compare_waits);
	while (found->waiting.count > SUSPENSIONS_MAX_WAITING)
		free(found->waiting.items[--found->waiting.count].stack.items);
}

static void add_waiting(void *context, const struct strand *strand, uint64_t now)
{
	const struct search *search = context;
	const struct walk_rules *rules = &search->rules;
	struct suspensions *found = search->found;
	struct waiting_task task = { .thread = search->thread,
				     .since = recording_time(search->thread->recording,
							     strand->since),
				     .key = strand->key };

	if (task.since > rules->to)
		return;
	task.waited = recording_time(search->thread->recording, now) - task.since;
	array_for_each(call, &strand->calls)
		if (!(call->state & STATE_UNWANTED))
			*array_add(&task.stack) = frames_shown_as(rules, call->function);
	while (rules->targets && task.stack.count && !rules->targets[*array_last(&task.stack)])
		task.stack.count--;
	if (!task.stack.count) {
		free(task.stack.items);
		return;
	}
	*array_add(&found->waiting) = task;
	found->waiting_count++;
	if (found->waiting.count == 2 * (size_t)SUSPENSIONS_MAX_WAITING)
		keep_longest(found);
}

static void name_waiting(struct suspensions *found, struct trace *trace)
{
	array_for_each(task, &found->waiting) {
		uint32_t lane = 0;

		if (task->key >> 32 == STRAND_TASK || task->key >> 32 == STRAND_GREENLET) {
			lanes_load(trace);
			lane = lanes_find(trace, task->thread, (uint32_t)task->key);
		}
		task->name = lane ? trace->lanes.items[lane - 1].name
				  : trace->functions.items[task->stack.items[0]].name;
	}
}

void suspensions_find(struct suspensions *suspensions, struct trace *trace,
		      const struct filter *filter)
{
	if (trace->runs_dropped_by || !logical_has_suspensions(trace))
		return;

	AUTO(stream_pool_free) struct stream_pool pool = { .trace = trace, .gaps = &trace->gaps };
	AUTO_FREE uint16_t *roles = roles_find(trace);
	struct search search = { .found = suspensions };
	const struct stitch_follower follower = {
		.rules = &search.rules,
		.context = &search,
		.after_pause = suspensions->add ? add_pause : NULL,
		.ended = suspensions->add ? add_call : NULL,
		.left_waiting = add_waiting,
	};

	walk_rules_init(&search.rules, trace, filter, &trace->gaps);
	array_for_each(thread, &trace->threads) {
		search.thread = thread;
		if (thread->process &&
		    (thread->process->has_lanes || thread->process->has_coroutines) &&
		    walk_rules_want_thread(&search.rules, thread))
			stitch_thread(&pool, thread, roles, &follower);
	}
	walk_rules_free(&search.rules);
	keep_longest(suspensions);
	name_waiting(suspensions, trace);
}

void suspensions_free(struct suspensions *suspensions)
{
	array_for_each(task, &suspensions->waiting)
		free(task->stack.items);
	free(suspensions->waiting.items);
}
