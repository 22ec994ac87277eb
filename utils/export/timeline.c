#include "utils/export/timeline.h"

#include <sys/param.h>

#include "utils/base/map.h"

/* Linux gives out no id as high as this. */
#define FIRST_SPARE_TID (1 << 22)

#define ENTRY_FLAGS WALK_NOT_A_CALL
#define EXIT_FLAGS (WALK_EXIT | WALK_SUSPEND | WALK_RAISED | WALK_UNFINISHED | WALK_CUT_END)

const struct timeline_flag timeline_flags[] = {
	{ WALK_INHERITED, "inherited" },     { WALK_RESUME, "resume" },
	{ WALK_CUT_START, "clipped_start" }, { WALK_SUSPEND, "suspend" },
	{ WALK_RAISED, "raised" },	     { WALK_UNFINISHED, "unfinished" },
	{ WALK_CUT_END, "clipped_end" },     { 0 },
};

/* All that is kept of a track between its events. A trace may have millions of lanes. */
struct track_state {
	uint32_t number;
	uint32_t depth;
	uint64_t after_exit; /* of a lane: 1 + the time at which its last run ended, or 0 */
};

struct track {
	struct timeline_track public;
	struct track_state *state;
};

struct pid_state {
	const struct process *last;
	bool is_begun;
};

struct arrow {
	uint64_t start;
	uint32_t thread; /* the waker's index */
};

struct timeline {
	struct export_job *job;
	const struct timeline_writer *writer;
	void *context;
	uint32_t track_count;
	struct track own;  /* of the thread in hand */
	struct track lane; /* the latest to have had an event in that thread */
	struct track_state thread_state;
	struct track_state *lanes; /* as in the trace; each is for the last thread that ran it */

	MAP(struct pid_state) processes; /* by pid */
	MAP(uint64_t) tid_ends;
	struct value_reader reader;

	/* The rest is for waits. */
	struct waits *waits;
	char *wait_names[WAIT_REASONS];
	struct timeline_track *tracks; /* by thread; those that are begun have their `thread` */
	ARRAY(struct arrow) arrows;
	struct intern curved; /* the numbers of the process images whose curves are written */
};

static uint32_t suspended_frame(const struct trace *trace)
{
	return (uint32_t)trace->functions.count;
}

char *timeline_process_title(const struct timeline_track *track)
{
	const struct actor *process = &track->thread->of_process;
	const char *ending = track->is_estimated ? TIMELINE_ESTIMATED : "";
	AUTO_FREE char *name =
		process->place ? memory_format("%s: %s", process->place, track->process_name)
			       : memory_string(track->process_name);

	return process->shares_id
		       ? memory_format("%s (pid %s)%s", name, actor_label(process).text, ending)
		       : memory_format("%s%s", name, ending);
}

size_t timeline_frame_count(const struct trace *trace)
{
	return suspended_frame(trace) + 1 + trace->lanes.count;
}

size_t timeline_slot_count(const struct trace *trace)
{
	return MIN(timeline_frame_count(trace), suspended_frame(trace) + 1 + TIMELINE_LANE_SLOTS);
}

struct timeline_frame timeline_frame(const struct trace *trace, uint32_t index)
{
	if (index < suspended_frame(trace)) {
		const struct function *function = &trace->functions.items[index];

		return (struct timeline_frame){ function_shown(function),
						function_kind_name(function->kind), function->file,
						function->line };
	}
	if (index == suspended_frame(trace))
		return (struct timeline_frame){ "<suspended>", "suspended", "", 0 };

	const struct lane *lane = &trace->lanes.items[index - suspended_frame(trace) - 1];

	return (struct timeline_frame){ lane->name, lane->is_greenlet ? "greenlet" : "task",
					lane->file ? lane->file : "", lane->line };
}

static struct pid_state *process_of(struct timeline *timeline, const struct thread *thread)
{
	return map_at(&timeline->processes, &thread->of_process.unique_id, sizeof(int32_t));
}

/* A thread keeps its id through exec, and the calls that exec cut short may overlap the next. */
static uint64_t *end_of_tid(struct timeline *timeline, const struct thread *thread)
{
	return map_at(&timeline->tid_ends, &thread->of_thread.unique_id, sizeof(int32_t));
}

/* Once for each process image, after the track of one of its threads has begun. */
static void write_curves(struct timeline *timeline, const struct process *process)
{
	const struct trace *trace = timeline->job->trace;

	if (!trace->heap || !process || !timeline->writer->curve ||
	    !intern_add_new(&timeline->curved, &process->number, sizeof(process->number)))
		return;

	const struct process_heap *heap = heap_of(trace, process);
	const struct timeline_track *track = &timeline->own.public;

	if (heap->curve.count)
		timeline->writer->curve(timeline->context, track, 0, "Heap", &heap->curve);
	if (heap->resident.count)
		timeline->writer->curve(timeline->context, track, 1, "Resident", &heap->resident);
}

static void begin_thread(struct timeline *timeline, const struct thread *thread, uint64_t time)
{
	struct pid_state *process = process_of(timeline, thread);
	uint32_t number = timeline->track_count++;
	bool is_taken = time < *end_of_tid(timeline, thread);

	timeline->thread_state = (struct track_state){ .number = number };
	timeline->own.state = &timeline->thread_state;
	timeline->lane.state = NULL;
	timeline->own.public = (struct timeline_track){
		.number = number,
		.name = thread->name,
		.thread = thread,
		.tid = is_taken ? FIRST_SPARE_TID + (int32_t)number : thread->of_thread.unique_id,
		.begins_process = !process->is_begun,
		.process_name = process->last ? process->last->command : thread->name,
		.is_estimated = times_are_estimated(&timeline->job->times),
	};
	process->is_begun = true;
	if (timeline->tracks)
		timeline->tracks[thread - timeline->job->trace->threads.items] =
			timeline->own.public;
	timeline->writer->begin_track(timeline->context, &timeline->own.public);
	write_curves(timeline, thread->process);
}

static struct track *track_of_lane(struct timeline *timeline, uint32_t lane)
{
	struct track *track = &timeline->lane;
	struct track_state *state = &timeline->lanes[lane - 1];

	if (track->state == state)
		return track;

	/* The tracks that have begun in this thread are numbered after the thread's own. */
	bool is_new = state->number <= timeline->thread_state.number;

	if (is_new)
		*state = (struct track_state){ .number = timeline->track_count++ };
	*track = (struct track){ timeline->own.public, state };
	track->public.number = state->number;
	track->public.lane = &timeline->job->trace->lanes.items[lane - 1];
	track->public.name = track->public.lane->name;
	track->public.tid = FIRST_SPARE_TID + (int32_t)track->public.number;
	track->public.begins_process = false;
	if (is_new)
		timeline->writer->begin_track(timeline->context, &track->public);
	return track;
}

/* False if this end of the frame has none. */
static bool put_values(struct timeline *timeline, const struct track *track, uint64_t time,
		       uint32_t frame, uint32_t flags, const struct values *values)
{
	struct value_reader *reader = &timeline->reader;

	if (flags & WALK_EXIT)
		values_read_result(reader, values);
	else
		values_read_arguments(reader, &timeline->job->trace->functions.items[frame],
				      values);
	if (!reader->values.count)
		return false;
	timeline->writer->valued_edge(timeline->context, &track->public, time, frame, flags,
				      reader);
	return true;
}

static inline void put(struct timeline *timeline, struct track *track, uint64_t time,
		       uint32_t frame, uint32_t flags, const struct values *values)
{
	if (flags & WALK_EXIT)
		track->state->depth--;
	else if (++track->state->depth > timeline->job->depth)
		timeline->job->depth = track->state->depth;
	if (!values || !put_values(timeline, track, time, frame, flags, values))
		timeline->writer->edge(timeline->context, &track->public, time, frame, flags);
}

/* The lane's outermost frame is about to be entered, or has been left. */
static void switch_lane(struct timeline *timeline, struct track *track,
			const struct walk_event *event)
{
	uint32_t suspended = suspended_frame(timeline->job->trace);
	uint32_t direction = event->flags & WALK_EXIT;

	put(timeline, &timeline->own, event->time, suspended + event->lane, direction, NULL);
	if (direction) {
		track->state->after_exit = event->time + 1;
	} else if (track->state->after_exit && (event->flags & WALK_RESUME)) {
		put(timeline, track, track->state->after_exit - 1, suspended, 0, NULL);
		put(timeline, track, event->time, suspended, WALK_EXIT, NULL);
	}
}

static void put_wait(struct timeline *timeline, const struct track *track,
		     const struct walk_event *event)
{
	struct shown_wait shown = shown_wait(timeline->waits, track->public.thread, event->wait);
	char **name = &timeline->wait_names[shown.wait->reason];

	if (!*name)
		*name = shown_wait_title(shown.wait->reason);

	struct timeline_wait wait = {
		.shown = shown,
		.name = *name,
		.start = event->time,
		.end = event->time + event->duration,
		.off = event->off,
		.flags = event->flags & (WALK_CUT_START | WALK_CUT_END),
	};

	/* Viewers take the earlier of an arrow's ends for its start. */
	if (shown.waker && wait.end && !(wait.flags & WALK_CUT_END) &&
	    filter_wants_thread(timeline->job->filter, shown.waker)) {
		*array_add(&timeline->arrows) =
			(struct arrow){ MIN(shown.wait->woken, wait.end - 1), shown.wait->waker };
		wait.arrow = timeline->arrows.count;
	}
	export_count(timeline->job, event->off);
	timeline->writer->wait(timeline->context, &track->public, &wait);
}

/* A waker may have had nothing else to show. */
static void start_arrows(struct timeline *timeline)
{
	for (size_t i = 0; i < timeline->arrows.count; i++) {
		struct arrow arrow = timeline->arrows.items[i];

		if (!timeline->tracks[arrow.thread].thread)
			begin_thread(timeline, &timeline->job->trace->threads.items[arrow.thread],
				     UINT64_MAX);
		timeline->writer->start_arrow(timeline->context, &timeline->tracks[arrow.thread],
					      arrow.start, i + 1);
	}
}

static inline __attribute__((always_inline)) void
take(struct timeline *timeline, const struct walk_event *event, const struct values *values)
{
	struct track *track = event->lane ? track_of_lane(timeline, event->lane) : &timeline->own;

	if (event->flags & WALK_MARK) {
		/* A lane with no frame shown may yet get a suspended slice that starts earlier. */
		if (!track->state->depth)
			track = &timeline->own;
		if (event->flags & WALK_WAIT)
			put_wait(timeline, track, event);
		else if (event->flags & WALK_TRACER)
			timeline->writer->stretch(timeline->context, &track->public, event->time,
						  event->time + event->duration);
		else
			timeline->writer->mark(timeline->context, &track->public, event->time,
					       event->text);
	} else if (event->flags & WALK_EXIT) {
		export_count(timeline->job, event->duration);
		put(timeline, track, event->time, event->function, event->flags & EXIT_FLAGS,
		    values);
		if (event->lane && !track->state->depth && !timeline->job->filter->awaits)
			switch_lane(timeline, track, event);
	} else {
		if (event->lane && !track->state->depth && !timeline->job->filter->awaits)
			switch_lane(timeline, track, event);
		put(timeline, track, event->time, event->function, event->flags & ENTRY_FLAGS,
		    values);
	}
}

static void take_batch(struct timeline *timeline, const struct walk_batch *batch)
{
	uint64_t *end = end_of_tid(timeline, batch->thread);

	if (batch->thread != timeline->own.public.thread)
		begin_thread(timeline, batch->thread, batch->events[0].time);
	/* A loop of its own keeps a trace without values from paying for them. */
	if (batch->values)
		for (size_t i = 0; i < batch->count; i++)
			take(timeline, &batch->events[i], batch->values[i]);
	else
		for (size_t i = 0; i < batch->count; i++)
			take(timeline, &batch->events[i], NULL);
	if (timeline->own.public.tid == batch->thread->of_thread.unique_id)
		*end = batch->events[batch->count - 1].time;
}

void timeline_write(struct export_job *job, const struct timeline_writer *writer, void *context)
{
	struct trace *trace = job->trace;
	struct walk *walk = walk_new(trace, job->filter, WALK_BY_THREAD);
	struct timeline timeline = {
		.job = job,
		.writer = writer,
		.context = context,
		.lanes = memory_zeroed(trace->lanes.count, sizeof(*timeline.lanes)),
		.waits = writer->wait && !job->no_waits ? waits_load(trace) : NULL,
	};

	if (timeline.waits)
		timeline.tracks = memory_zeroed(trace->threads.count, sizeof(*timeline.tracks));
	array_for_each(thread, &trace->threads)
		if (thread->process)
			process_of(&timeline, thread)->last = thread->process;
	walk_keep_marks(walk);
	times_keep_stretches(walk, trace);
	shown_waits_keep(walk, timeline.waits);
	if (writer->valued_edge)
		walk_keep_values(walk);
	for (struct walk_batch batch;
	     !job->out->error && !*job->error.text && walk_next(walk, &batch);)
		take_batch(&timeline, &batch);
	walk_end(walk, &trace->gaps);
	start_arrows(&timeline);
	waits_free(timeline.waits);
	for (size_t i = 0; i < WAIT_REASONS; i++)
		free(timeline.wait_names[i]);
	free(timeline.tracks);
	free(timeline.arrows.items);
	value_reader_free(&timeline.reader);
	map_free(&timeline.processes);
	map_free(&timeline.tid_ends);
	intern_free(&timeline.curved);
	free(timeline.lanes);
}
