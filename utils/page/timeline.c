#include "utils/page/timeline.h"

#include "utils/page/slices.h"
#include "utils/page/valued.h"
#include "utils/page/waiting.h"

#define FIRST_SHIFT 6
#define LAST_SHIFT 63

/* No merging gets a level below a slice or two, so levels may use only a part of the budget. */
#define SLICES_PER_LEVEL 4

/* Deep tracks lose levels to make room for more tracks, but keep this many. */
#define LEAST_LEVELS 50

/* A track that the page has. */
struct shown {
	uint32_t track;
	uint64_t idle; /* except in a lane: the recorded time in which it waited for work */
	struct slices slices;
	struct waiting waiting;
};

struct mark {
	uint64_t time;
	uint32_t thread; /* these two are as in `places` */
	uint32_t lane;
	char *text;
	bool is_logged;
};

struct timeline {
	struct trace *trace;
	const struct profile *profile;
	const struct waits *waits;
	struct tracks *tracks;
	const struct budget *budget;

	ARRAY(struct shown) shown; /* in the page's order */
	number_array places;	   /* by track: 0, or 1 + an index in `shown` */

	uint32_t most_levels;
	size_t slice_count;
	size_t merge_at;
	unsigned shift; /* 0 until something is merged */

	ARRAY(struct mark) marks;
	uint64_t marks_seen;
	uint64_t mark_step; /* one is kept in this many */

	struct valued valued;

	/* The innermost open frame that has a node with idle time, and how many are open in it. */
	uint32_t node;
	uint64_t below;
};

static int compare_by_process(const void *left, const void *right, void *context)
{
	const struct track *tracks = context;
	uint32_t a = ((const struct shown *)left)->track, b = ((const struct shown *)right)->track;
	const struct thread *first = tracks[a].thread, *second = tracks[b].thread;
	int order = ORDER(first->identity.process, second->identity.process);

	order = order ? order : ORDER(first->of_process.number, second->of_process.number);
	return order ? order : ORDER(a, b);
}

/* How many of the first `count` of `shown` have room for their levels. */
static size_t count_fitting(const struct timeline *timeline, size_t count)
{
	size_t kept = 0;

	for (size_t sum = 0; kept < count && sum * SLICES_PER_LEVEL < timeline->budget->slices;) {
		uint32_t track = timeline->shown.items[kept++].track;
		uint32_t levels = timeline->tracks->list.items[track].levels;

		sum += levels < timeline->most_levels ? levels : timeline->most_levels;
	}
	return kept;
}

static void choose_tracks(struct timeline *timeline)
{
	struct track *tracks = timeline->tracks->list.items;
	size_t count = timeline->tracks->list.count, kept;
	AUTO_FREE uint32_t *order = memory_resize(NULL, count + 1, sizeof(*order));

	for (uint32_t i = 0; i < count; i++) {
		order[i] = i;
		array_add(&timeline->places);
	}

	/* This puts a thread before its lanes, so no lane is chosen without its thread. */
	qsort_r(order, count, sizeof(*order), compare_indexed, INDEXED_BY(tracks, running));
	if (count > timeline->budget->tracks)
		count = timeline->budget->tracks;

	struct shown *shown = array_reserve(&timeline->shown, count + 1);

	for (size_t i = 0; i < count; i++)
		array_add(&timeline->shown)->track = order[i];
	timeline->most_levels = SLICES_MAX_LEVELS;
	while ((kept = count_fitting(timeline, count)) < count &&
	       timeline->most_levels / 2 >= LEAST_LEVELS)
		timeline->most_levels /= 2;
	timeline->shown.count = kept;
	qsort_r(shown, kept, sizeof(*shown), compare_by_process, tracks);
	for (uint32_t i = 0; i < kept; i++) {
		timeline->places.items[shown[i].track] = i + 1;
		shown[i].slices.most_levels = timeline->most_levels;
	}
}

static void merge_all(struct timeline *timeline)
{
	timeline->slice_count = 0;
	array_for_each(shown, &timeline->shown) {
		slices_merge(&shown->slices, timeline->shift);
		slices_merge(&shown->waiting.slices, timeline->shift);
		timeline->slice_count +=
			shown->slices.list.count + shown->waiting.slices.list.count;
	}
}

/* Merges no more coarsely than it must. Letting the slices double first keeps the work linear. */
static void fit(struct timeline *timeline)
{
	size_t most = timeline->budget->slices;

	if (timeline->shift)
		merge_all(timeline);
	while (timeline->slice_count > most && timeline->shift < LAST_SHIFT) {
		timeline->shift = timeline->shift ? timeline->shift + 1 : FIRST_SHIFT;
		merge_all(timeline);
	}
	timeline->merge_at = 2 * (timeline->slice_count > most ? timeline->slice_count : most);
}

/* Those that are kept stay evenly spread over all. */
static void thin_marks(struct timeline *timeline)
{
	struct mark *marks = timeline->marks.items;

	for (size_t i = 0; i < timeline->marks.count; i++) {
		if (i % 2)
			free(marks[i].text);
		else
			marks[i / 2] = marks[i];
	}
	timeline->marks.count = (timeline->marks.count + 1) / 2;
	timeline->mark_step *= 2;
}

static void add_mark(struct timeline *timeline, const struct walk_event *event, uint32_t own,
		     uint32_t lane)
{
	if (timeline->marks_seen++ % timeline->mark_step)
		return;
	*array_add(&timeline->marks) =
		(struct mark){ event->time, own, lane,
			       memory_check(strndup(event->text, TABLES_MAX_TEXT + 1)),
			       event->logged != 0 };
	if (timeline->marks.count > timeline->budget->marks)
		thin_marks(timeline);
}

static uint32_t place_of(struct timeline *timeline, const struct thread *thread, uint32_t lane)
{
	uint32_t track = tracks_find(timeline->tracks, timeline->trace, thread, lane);

	/* A trace that is being recorded may show this walk more than the last. */
	return track < timeline->places.count ? timeline->places.items[track] : 0;
}

/* Follows the frames through the profile's tree. Returns an exit's enum slice_flag. */
static unsigned follow_idleness(struct timeline *timeline, struct shown *shown,
				const struct walk_event *event)
{
	const struct tree *tree = &timeline->profile->tree;
	const struct idle_node *idle = timeline->profile->idle.nodes;
	uint32_t node = timeline->node;

	if (!(event->flags & WALK_EXIT)) {
		node = timeline->below ? TREE_ROOT : tree_find(tree, node, event->function);
		if (node != TREE_ROOT && idle[node].time)
			timeline->node = node;
		else
			timeline->below++;
		return 0;
	}
	if (timeline->below) {
		timeline->below--;
		return 0;
	}
	timeline->node = tree->nodes.items[node].parent;
	if (!idle[node].self && !idle[node].is_idle)
		return 0;
	shown->idle += event->self;
	if (idle_busy_time(&timeline->profile->idle, tree, node))
		return 0;
	return SLICE_IDLE | (idle[node].is_first ? SLICE_FIRST_IDLE : 0);
}

/* `place` is as in `places`. */
static void add_slice(struct timeline *timeline, uint32_t place, const struct walk_event *event,
		      unsigned flags)
{
	if (!place)
		return;

	struct slices *slices = &timeline->shown.items[place - 1].slices;

	timeline->slice_count += event->flags & WALK_TRACER ? slices_add_stretch(slices, event)
							    : slices_add(slices, event, flags);
}

static void add_batch(struct timeline *timeline, const struct walk_batch *batch)
{
	uint32_t own = place_of(timeline, batch->thread, 0);
	struct shown *shown = timeline->shown.items;

	for (size_t i = 0; own && i < batch->count; i++) {
		const struct walk_event *event = &batch->events[i];
		uint32_t number = tracks_lane_of(timeline->tracks, batch, event);
		uint32_t lane = number ? place_of(timeline, batch->thread, number) : 0;
		bool is_repeated = tracks_repeat(timeline->tracks, number);
		unsigned flags = 0;

		if (event->flags & WALK_WAIT) {
			waiting_add(&shown[own - 1].waiting, timeline->waits, batch->thread, event);
			timeline->slice_count++;
			continue;
		}
		if ((event->flags & (WALK_MARK | WALK_TRACER)) == WALK_MARK) {
			add_mark(timeline, event, own, lane);
			continue;
		}
		if ((event->flags & WALK_EXIT) && walk_values(batch, event))
			valued_add(&timeline->valued, timeline->trace, own - 1, event,
				   walk_values(batch, event));
		if (!(event->flags & WALK_MARK))
			flags = follow_idleness(
				timeline, &shown[(lane && !is_repeated ? lane : own) - 1], event);
		add_slice(timeline, is_repeated ? own : 0, event, flags);
		add_slice(timeline, lane, event, flags);
	}
	if (timeline->slice_count > timeline->merge_at)
		fit(timeline);
}

static void write_track(struct tables *tables, const struct track *track, uint64_t idle)
{
	static const struct lane no_lane = { .creator = "", .file = "" };
	const struct lane *lane = track->lane ? track->lane : &no_lane;
	const struct thread *thread = track->thread;
	const char *kind = track->spare	       ? "spare"
			   : !track->lane      ? "thread"
			   : lane->is_greenlet ? "greenlet"
					       : "task";
	bool has_command = thread->process && !track->lane && !track->spare;
	AUTO_FREE char *name = track->spare
				       ? memory_format("concurrent %u", track->spare)
				       : memory_string(track->lane ? lane->name : thread->name);

	tables_add(tables, TEXT("kind", kind), TEXT("name", name),
		   NUMBER("process", thread->identity.process),
		   TEXT("pid", actor_label(&thread->of_process).text),
		   TEXT("place", thread->of_process.place ? thread->of_process.place : ""),
		   TEXT("tid", actor_label(&thread->of_thread).text),
		   TEXT("command", has_command ? thread->process->command : ""),
		   NUMBER("first", track->first), NUMBER("last", track->last),
		   NUMBER("running", track->running), NUMBER("idle", idle),
		   NUMBER("frames", track->frames), NUMBER("levels", track->levels),
		   TEXT("creator", lane->creator), TEXT("file", lane->file),
		   NUMBER("line", lane->line));
}

static void write_levels(struct tables *tables, const struct slices *slices, size_t track)
{
	size_t counts[SLICES_MAX_LEVELS]; /* the slices on each level */
	uint32_t levels = 0;

	array_for_each(slice, &slices->list) {
		if (slice->level == levels)
			counts[levels++] = 0;
		counts[slice->level]++;
	}
	for (uint32_t level = 0; level < levels; level++)
		tables_add(tables, NUMBER("track", track), NUMBER("slices", counts[level]));
}

static int compare_by_level(const void *left, const void *right, void *context)
{
	const struct slice *slices = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;

	return slices[a].level != slices[b].level ? ORDER(slices[a].level, slices[b].level)
						  : ORDER(a, b);
}

/* A level at a time. Times are differences, which are small and compress well. */
static void write_slices(struct tables *tables, const struct slices *slices, const uint32_t *rows)
{
	size_t count = slices->list.count;
	AUTO_FREE uint32_t *order = memory_resize(NULL, count + 1, sizeof(*order));
	const struct slice *before = NULL;

	for (uint32_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order, count, sizeof(*order), compare_by_level, slices->list.items);
	for (size_t i = 0; i < count; i++) {
		const struct slice *slice = &slices->list.items[order[i]];
		uint64_t since = before && before->level == slice->level ? before->end : 0;
		uint64_t length = slice->end - slice->start;

		tables_add(tables, NUMBER("gap", slice->start - since), NUMBER("length", length),
			   NUMBER("idle", length - slice->busy), NUMBER("frames", slice->frames),
			   NUMBER("resumes", slice->resumes),
			   NUMBER("function", rows[slice->function]),
			   NUMBER("flags", slice->flags));
		before = slice;
	}
}

static void write_waits(struct tables *tables, const struct timeline *timeline)
{
	AUTO_FREE uint32_t *places = memory_zeroed(timeline->trace->threads.count, sizeof(*places));
	const struct shown *shown = timeline->shown.items;

	for (uint32_t i = 0; i < timeline->shown.count; i++) {
		const struct track *track = &timeline->tracks->list.items[shown[i].track];

		if (!track->lane && !track->spare)
			places[track->thread - timeline->trace->threads.items] = i + 1;
	}
	for (size_t i = 0; i < timeline->shown.count; i++)
		waiting_write(tables, &shown[i].waiting, i, places);
	tables_end(tables, "waits");
	for (size_t i = 0; i < timeline->shown.count; i++)
		waiting_write_totals(tables, &shown[i].waiting, i);
	tables_end(tables, "waitTotals");
	waiting_write_reasons(tables);
}

static void write_tables(struct tables *tables, const struct timeline *timeline,
			 const uint32_t *rows)
{
	tables_add(tables, NUMBER("mergedBelow", timeline->shift ? 1ull << timeline->shift : 0),
		   NUMBER("tracks", timeline->places.count),
		   NUMBER("mostLevels", timeline->most_levels),
		   NUMBER("marks", timeline->marks_seen), NUMBER("values", timeline->valued.seen));
	tables_end(tables, "timeline");
	array_for_each(shown, &timeline->shown)
		write_track(tables, &timeline->tracks->list.items[shown->track], shown->idle);
	tables_end(tables, "tracks");
	array_for_each(shown, &timeline->shown)
		write_levels(tables, &shown->slices, (size_t)(shown - timeline->shown.items));
	tables_end(tables, "levels");
	array_for_each(shown, &timeline->shown)
		write_slices(tables, &shown->slices, rows);
	tables_end(tables, "slices");
	array_for_each(mark, &timeline->marks)
		tables_add(tables, NUMBER("time", mark->time), NUMBER("thread", mark->thread - 1),
			   NUMBER("track", (mark->lane ? mark->lane : mark->thread) - 1),
			   TEXT("text", mark->text), NUMBER("isLogged", mark->is_logged));
	tables_end(tables, "marks");
}

size_t page_timeline_write(struct tables *tables, struct profile *profile,
			   const struct filter *filter, const struct budget *budget)
{
	struct trace *trace = profile->trace;
	struct timeline timeline = {
		.trace = trace,
		.profile = profile,
		.waits = profile->waits,
		.tracks = &profile->tracks,
		.budget = budget,
		.merge_at = 2 * budget->slices,
		.mark_step = 1,
		.valued.most = budget->valued_calls,
	};
	struct filter recorded = *filter;

	recorded.is_net = false;

	struct walk *walk = walk_new(trace, &recorded, WALK_BY_THREAD);

	choose_tracks(&timeline);
	walk_keep_marks(walk);
	if (!profile->tracks.is_logical)
		times_keep_stretches(walk, trace);
	tracks_rewind(&profile->tracks);
	shown_waits_keep(walk, profile->waits);
	if (budget->valued_calls)
		walk_keep_values(walk);
	for (struct walk_batch batch; walk_next(walk, &batch);)
		add_batch(&timeline, &batch);
	walk_end(walk, &trace->gaps);
	fit(&timeline);
	write_tables(tables, &timeline, profile->rows);
	write_waits(tables, &timeline);
	array_for_each(shown, &timeline.shown) {
		slices_free(&shown->slices);
		slices_free(&shown->waiting.slices);
	}
	array_for_each(mark, &timeline.marks)
		free(mark->text);
	free(timeline.shown.items);
	free(timeline.places.items);
	free(timeline.marks.items);
	return valued_write(tables, &timeline.valued, profile->rows);
}
