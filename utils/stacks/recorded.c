#include <sys/param.h>

#include "utils/base/map.h"
#include "utils/base/units.h"
#include "utils/stacks/stacks.h"
#include "utils/trace/lanes.h"
#include "utils/trace/thread_names.h"
#include "utils/trace/walk.h"

/* A frame of the walk's. For a coroutine, it stands for the whole call. */
struct call {
	uint64_t start;
	uint32_t function;
	uint32_t site;
	uint32_t lane;
	uint32_t lane_depth; /* how many frames of its lane are around it */
	bool began_earlier;
};

/* Calls that ended one after another, innermost first. */
struct chain {
	ARRAY(struct call) calls;
	uint64_t end;
	const struct thread *thread;
};

struct reader {
	struct stacks *stacks;
	const struct trace *trace;
	const struct filter *filter;
	struct chain *suspended; /* by lane */
	MAP(uint64_t) reaches;	 /* by actor, in the order of stacks->threads */
	bool *is_replaced; /* by process image: exec had replaced it by the moment that is shown */

	/* Of the thread in hand. */
	struct chain open, suspending;
	ARRAY(struct chain) raising; /* by depth: an exception that has come out of a frame there */
	struct chain raised;	     /* by the exception that ended its longest outermost frame */
	uint64_t raised_duration;
};

static void swap(struct chain *one, struct chain *other)
{
	struct chain kept = *one;

	*one = *other;
	*other = kept;
}

static void add_call(struct chain *chain, const struct call *call, uint64_t end)
{
	*array_add(&chain->calls) = *call;
	chain->end = end;
}

static void take_entry(struct reader *reader, const struct walk_event *event, struct call *call)
{
	const struct chain *before = &reader->suspended[event->lane];

	*call = (struct call){
		.start = event->time,
		.function = event->function,
		.site = event->site,
		.lane = event->lane,
		.lane_depth =
			event->depth && call[-1].lane == event->lane ? call[-1].lane_depth + 1 : 0,
		.began_earlier = event->flags & WALK_NOT_A_CALL,
	};
	if ((event->flags & WALK_RESUME) && call->lane_depth < before->calls.count) {
		const struct call *earlier = array_last(&before->calls) - call->lane_depth;

		if (earlier->function == call->function) {
			call->start = earlier->start;
			call->began_earlier = earlier->began_earlier;
		}
	}
	reader->open.calls.count = reader->suspending.calls.count = 0;
	array_at(&reader->raising, event->depth + 1)->calls.count = 0;
}

static void follow_lane(struct reader *reader, const struct walk_event *event,
			const struct call *call)
{
	struct chain *suspended = &reader->suspended[event->lane];

	if ((event->flags & WALK_SUSPEND) &&
	    (reader->trace->functions.items[call->function].awaits ||
	     reader->trace->lanes.items[event->lane - 1].is_greenlet))
		add_call(&reader->suspending, call, event->time);
	if (call->lane_depth)
		return;
	free(suspended->calls.items);
	*suspended = (struct chain){ 0 };
	if (event->flags & WALK_SUSPEND) {
		swap(suspended, &reader->suspending);
		suspended->thread = reader->open.thread;
	}
}

/* An exception goes on outwards if no frame calls anything on its way, but to leave a `with`. */
static void follow_exception(struct reader *reader, const struct walk_event *event,
			     const struct call *call)
{
	struct chain *raising = array_at(&reader->raising, event->depth + 1) - 1;

	if (event->flags & WALK_RAISED) {
		swap(raising, raising + 1);
		add_call(raising, call, event->time);
		if (!event->depth && event->duration >= reader->raised_duration) {
			reader->raised_duration = event->duration;
			swap(&reader->raised, raising);
		}
	} else if (raising->calls.count &&
		   !strstr(reader->trace->functions.items[call->function].name, "exit__")) {
		raising->calls.count = 0;
	}
}

static void add_frames(const struct reader *reader, const struct chain *chain, size_t count,
		       uint64_t now, stack_frames *frames)
{
	const struct trace *trace = reader->trace;

	for (size_t i = 0; i < count; i++) {
		const struct call *call = &chain->calls.items[i];
		const struct function *function = &trace->functions.items[call->function];
		uint32_t site = i ? call[-1].site : 0;
		bool has_site = trace_site_is_in(trace, site, call->function);

		*array_add(frames) = (struct stack_frame){
			.name = function->name,
			.file = has_site ? trace->sites.items[site].file : function->file,
			.line = has_site ? trace->sites.items[site].line : function->line,
			.kind = function->kind,
			.open = now - MIN(call->start, now),
			.is_inherited = call->began_earlier,
			.is_definition = !has_site,
		};
	}
}

/* The moment that is shown of a thread's process. */
static uint64_t end_of(const struct reader *reader, const struct thread *thread)
{
	uint64_t end = recording_time(thread->recording,
				      thread->process ? thread->process->end : thread->last);

	return reader->filter->range.has_to ? MIN(end, reader->filter->range.to) : end;
}

static void find_replaced(struct reader *reader)
{
	const struct trace *trace = reader->trace;
	const struct time_range *range = &reader->filter->range;

	reader->is_replaced = memory_zeroed(trace->processes.count + 1, sizeof(bool));
	array_for_each(image, &trace->processes)
		if (image->first != image &&
		    (!range->has_to || recording_time(image->recording, image->start) <= range->to))
			reader->is_replaced[image->parent - trace->processes.items] = true;
}

static bool is_replaced(const struct reader *reader, const struct thread *thread)
{
	return thread->process &&
	       reader->is_replaced[thread->process - reader->trace->processes.items];
}

static void add_task(struct reader *reader, const struct chain *chain, size_t count,
		     bool is_running)
{
	struct stack_task *task = array_add(&reader->stacks->tasks);

	task->name = reader->trace->lanes.items[chain->calls.items[count - 1].lane - 1].name;
	task->state = is_running ? "running" : "waiting";
	task->pid = chain->thread->identity.pid;
	task->tid = is_running ? chain->thread->identity.tid : 0;
	add_frames(reader, chain, count, end_of(reader, chain->thread), &task->frames);
}

static bool has_failed(const struct trace *trace)
{
	return !trace->has_end || trace->status;
}

/*
 * An actor may be several of the trace's threads, and the one that reaches furthest stands for it.
 * Returns its place, emptied, or NULL if another has that. An empty place is not shown.
 */
static struct stack_thread *place_of(struct reader *reader, const struct thread *recorded,
				     uint64_t reach)
{
	uint64_t *furthest =
		map_at(&reader->reaches, &recorded->of_thread.number, sizeof(uint32_t));
	struct stack_thread *place =
		array_at(&reader->stacks->threads, (size_t)(furthest - reader->reaches.items));

	if (reach < *furthest)
		return NULL;
	*furthest = reach;
	free(place->frames.items);
	*place = (struct stack_thread){ 0 };
	return place;
}

static void drop_empty_places(struct stacks *stacks)
{
	size_t kept = 0;

	array_for_each(thread, &stacks->threads)
		if (thread->recorded)
			stacks->threads.items[kept++] = *thread;
	stacks->threads.count = kept;
}

static void add_thread(struct reader *reader, const struct thread *recorded)
{
	const struct trace *trace = reader->trace;
	const struct time_range *range = &reader->filter->range;
	uint64_t end = end_of(reader, recorded),
		 last = recording_time(recorded->recording, recorded->last);
	bool goes_on = range->has_to ? end == range->to && (last > end || reader->open.end == end)
				     : recorded->is_running || trace->is_snapshot;

	/* The frames of a thread that goes on were closed early only if recording was paused. */
	if (goes_on && reader->open.end < end)
		reader->open.calls.count = 0;

	bool has_raised = !goes_on && !reader->open.calls.count && reader->raised.calls.count &&
			  has_failed(trace);
	const struct chain *chain = has_raised ? &reader->raised : &reader->open;

	if (is_replaced(reader, recorded))
		return;

	struct stack_thread *thread =
		place_of(reader, recorded, chain->calls.count ? chain->end + 1 : MIN(last, end));

	if (!thread || (!chain->calls.count && !recorded->is_running))
		return;
	*thread = (struct stack_thread){
		.pid = recorded->identity.pid,
		.tid = recorded->identity.tid,
		.inner_tid = recorded->identity.tid,
		.name = recorded->name,
		.state = has_raised ? "raised"
			 : goes_on  ? "live"
				    : "ended",
		.recorded = recorded,
		.quiet = end - MIN(last, end),
	};
	add_frames(reader, chain, chain->calls.count, chain->end, &thread->frames);
	if (!chain->calls.count)
		thread->lack = "no frame that was recorded is open";
	else if (!has_raised && chain->end < end)
		thread->lack = stacks_format(
			reader->stacks,
			"these are the last frames that were recorded of it, %s earlier",
			units_time(end - chain->end).text);
	for (size_t i = 0; !has_raised && i < chain->calls.count; i++)
		if (chain->calls.items[i].lane && !chain->calls.items[i].lane_depth)
			add_task(reader, chain, i + 1, true);
}

static void begin_thread(struct reader *reader, const struct thread *thread)
{
	if (reader->open.thread)
		add_thread(reader, reader->open.thread);
	reader->open.thread = thread;
	reader->open.calls.count = reader->raised.calls.count = 0;
	reader->open.end = reader->raised_duration = 0;
}

void stacks_of_trace(struct stacks *stacks, struct trace *trace, const struct filter *filter)
{
	struct reader reader = { .stacks = stacks, .trace = trace, .filter = filter };

	stacks->trace = trace;
	stacks->moment = filter->range.to;
	thread_names_load(trace);
	lanes_load(trace);
	find_replaced(&reader);
	reader.suspended = memory_zeroed(trace->lanes.count + 1, sizeof(*reader.suspended));

	struct walk *walk = walk_new(trace, filter, WALK_BY_THREAD);

	walk_keep_frames(walk, sizeof(struct call));
	for (struct walk_batch batch; walk_next(walk, &batch);) {
		if (batch.thread != reader.open.thread)
			begin_thread(&reader, batch.thread);
		walk_for_each(event, &batch) {
			struct call *call = walk_frame(struct call, &batch, event);

			if (!(event->flags & WALK_EXIT)) {
				take_entry(&reader, event, call);
				continue;
			}
			if (event->flags & (WALK_UNFINISHED | WALK_CUT_END))
				add_call(&reader.open, call, event->time);
			else
				reader.open.calls.count = 0;
			if (event->lane)
				follow_lane(&reader, event, call);
			follow_exception(&reader, event, call);
		}
	}
	begin_thread(&reader, NULL);
	drop_empty_places(stacks);
	map_free(&reader.reaches);
	walk_end(walk, &trace->gaps);
	for (struct chain *chain = reader.suspended; chain <= reader.suspended + trace->lanes.count;
	     chain++) {
		if (chain->calls.count && !is_replaced(&reader, chain->thread))
			add_task(&reader, chain, chain->calls.count, false);
		free(chain->calls.items);
	}
	free(reader.suspended);
	free(reader.is_replaced);
	free(reader.open.calls.items);
	free(reader.suspending.calls.items);
	array_for_each(chain, &reader.raising)
		free(chain->calls.items);
	free(reader.raising.items);
	free(reader.raised.calls.items);
}
