#include "utils/analysis/lines.h"

#include <sys/param.h>

#include "utils/base/map.h"
#include "utils/format/search.h"
#include "utils/trace/lanes.h"

/* What is added up for a function. */
struct sums {
	line_array lines;
	line_array sites;
	uint64_t calls;
	uint64_t resumes;
	struct line_time total;
	bool has_lines;
};

/* An open frame. Only the first two members are set unless its function is listed. */
struct activation {
	uint32_t listing; /* 1 + an index in `sums`, or 0 */
	uint32_t owner;	  /* 1 + the depth of the innermost frame that is not a region, or 0 */

	uint32_t outer;	  /* 1 + the depth of the same function's frame around this, or 0 */
	uint32_t line;	  /* that is running, or 0 */
	bool is_fresh;	  /* it was entered just now, and nothing more is known of it */
	bool is_starting; /* it is a call, whose first line has yet to begin */
	bool is_python;
	bool is_recursing; /* a frame of the same function is open inside it */
	uint64_t start;
	uint64_t generator;

	/* The frame's own duration when the line began, and what the line has called since. */
	struct line_time began;
	struct line_time called;
	uint64_t calls;

	/* The time in inner frames of the same function: in this line, and in the latest callee. */
	struct line_time recursed;
	struct line_time recursed_in_callee;

	struct sums *held; /* with a threshold, its sums until it is known to be long enough */
};

/* A generator's frame, or any frame of a greenlet, that is waiting to go on. */
struct suspension {
	uint64_t time;
	uint64_t generator;
	uint32_t listing; /* 0 once it has gone on */
	uint32_t line;
};

struct collector {
	const struct trace *trace;
	uint64_t threshold;
	bool is_net;
	uint32_t *listing_of; /* by function, as in an activation */
	struct sums *sums;
	MAP(uint32_t) innermost; /* by thread and listing, as an activation's `outer` */
	MAP(struct suspension) suspensions;
	const struct walk_batch *batch;
};

static void add_time(struct line_time *sum, struct line_time time)
{
	sum->time += time.time;
	sum->tracer += time.tracer;
}

/* A damaged trace could make the part the larger. */
static struct line_time less(struct line_time whole, struct line_time part)
{
	return (struct line_time){ whole.time - MIN(part.time, whole.time),
				   whole.tracer - MIN(part.tracer, whole.tracer) };
}

static struct line_time time_of(const struct walk_event *event)
{
	return (struct line_time){ event->duration, event->tracer };
}

static int order_of(const struct line_sum *a, const struct line_sum *b)
{
	int order = a->file == b->file ? 0 : strcmp(a->file, b->file);

	return order ? order : ORDER(a->line, b->line);
}

static void add_line(line_array *lines, const struct line_sum *added)
{
	size_t at = search_first(i, 0, lines->count, order_of(&lines->items[i], added) >= 0);

	if (at == lines->count || order_of(&lines->items[at], added)) {
		array_add(lines);
		memmove(&lines->items[at + 1], &lines->items[at],
			(lines->count - 1 - at) * sizeof(*added));
		lines->items[at] = *added;
		return;
	}

	struct line_sum *sum = &lines->items[at];

	sum->hits += added->hits;
	sum->calls += added->calls;
	sum->suspended += added->suspended;
	add_time(&sum->total, added->total);
	add_time(&sum->self, added->self);
}

static void free_sums(struct sums *sums)
{
	free(sums->lines.items);
	free(sums->sites.items);
}

static void merge(struct sums *whole, const struct sums *part)
{
	array_for_each(line, &part->lines)
		add_line(&whole->lines, line);
	array_for_each(site, &part->sites)
		add_line(&whole->sites, site);
	whole->has_lines |= part->has_lines;
}

static struct sums *sums_of(const struct collector *collector, const struct activation *frame)
{
	return frame->held ? frame->held : &collector->sums[frame->listing - 1];
}

/* `place` is 1 + a depth. */
static struct activation *frame_at(const struct collector *collector, uint32_t place)
{
	return (struct activation *)collector->batch->frames + place;
}

static uint32_t *innermost_of(struct collector *collector, uint32_t listing)
{
	const uintptr_t key[] = { (uintptr_t)collector->batch->thread, listing };

	return map_at(&collector->innermost, key, sizeof(key));
}

/* A generator may go on in another thread. A greenlet's frames go on just where they were. */
static struct suspension *suspension_of(struct collector *collector, const struct walk_event *event,
					uint64_t generator)
{
	const struct thread *thread = collector->batch->thread;
	const uint64_t of_generator[] = { (uintptr_t)thread->process, generator };
	const uint64_t of_lane[] = { (uintptr_t)thread, event->lane, event->depth };

	return generator ? map_at(&collector->suspensions, of_generator, sizeof(of_generator))
			 : map_at(&collector->suspensions, of_lane, sizeof(of_lane));
}

static const char *file_of(const struct collector *collector, const struct walk_event *event)
{
	return collector->trace->functions.items[event->function].file;
}

/* Finds where a resumed frame was suspended. Its `generator` is 0 after a greenlet's switch. */
static void go_on(struct collector *collector, struct activation *frame,
		  const struct walk_event *event)
{
	struct suspension *suspension = suspension_of(collector, event, frame->generator);

	frame->is_fresh = false;
	if (suspension->listing != frame->listing || suspension->time > frame->start)
		return;
	suspension->listing = 0;
	frame->line = frame->line ? frame->line : suspension->line;
	frame->generator = suspension->generator;

	/* Under a threshold, the last suspension that was seen need not be the last. */
	if (!collector->threshold)
		add_line(&sums_of(collector, frame)->lines,
			 &(struct line_sum){ file_of(collector, event), frame->line,
					     .suspended = frame->start - suspension->time });
}

static void suspend(struct collector *collector, const struct activation *frame,
		    const struct walk_event *event)
{
	struct suspension suspension = { event->time, frame->generator, frame->listing,
					 frame->line };

	*suspension_of(collector, event, 0) = suspension;
	if (frame->generator)
		*suspension_of(collector, event, frame->generator) = suspension;
}

/* `event` is the next line of the frame, or its exit. */
static void end_line(struct collector *collector, struct activation *frame,
		     const struct walk_event *event)
{
	if (frame->is_fresh)
		go_on(collector, frame, event);

	struct line_time whole = less(time_of(event), frame->began);

	add_line(&sums_of(collector, frame)->lines,
		 &(struct line_sum){ file_of(collector, event), frame->line, .calls = frame->calls,
				     .total = less(whole, frame->recursed),
				     .self = less(whole, frame->called) });
	frame->began = time_of(event);
	frame->called = frame->recursed = (struct line_time){ 0 };
	frame->calls = 0;
}

/* The little that a call does before its first line counts for that line. */
static void take_line(struct collector *collector, struct activation *frame,
		      const struct walk_event *event)
{
	struct sums *sums = sums_of(collector, frame);

	/* Only in a damaged trace does a frame go on while it recurses. */
	if (!frame->is_starting && !frame->is_recursing)
		end_line(collector, frame, event);
	frame->is_starting = false;
	frame->line = (uint32_t)event->line;
	sums->has_lines = true;
	add_line(&sums->lines,
		 &(struct line_sum){ file_of(collector, event), frame->line, .hits = 1 });
}

static void take_line_entry(struct collector *collector, struct activation *frame,
			    const struct walk_event *event)
{
	sums_of(collector, frame)->has_lines = true;
	frame->line = (uint32_t)event->line;
	frame->generator = event->generator;
	if (frame->is_fresh)
		go_on(collector, frame, event);
}

static void take_entry(struct collector *collector, struct activation *frame,
		       const struct walk_event *event)
{
	const struct function *function = &collector->trace->functions.items[event->function];
	uint32_t listing = collector->listing_of[event->function];
	uint32_t owner =
		function->kind == FUNCTION_KIND_REGION ? frame[-1].owner : event->depth + 1;

	frame->listing = listing;
	frame->owner = owner;
	if (!listing)
		return;

	uint32_t *innermost = innermost_of(collector, listing);
	const struct values *earlier = walk_values(collector->batch, event);

	*frame = (struct activation){
		.listing = listing,
		.owner = owner,
		.outer = *innermost,
		.line = earlier ? earlier->line : 0,
		.is_fresh = (event->flags & WALK_NOT_A_CALL) == WALK_RESUME,
		.is_starting = !(event->flags & WALK_NOT_A_CALL),
		.is_python = function->kind == FUNCTION_KIND_PYTHON,
		.start = event->time,
		.generator = earlier ? earlier->generator : 0,
		.held = collector->threshold ? memory_zeroed(1, sizeof(struct sums)) : NULL,
	};
	if (frame->outer)
		frame_at(collector, frame->outer)->is_recursing = true;
	*innermost = event->depth + 1;
	sums_of(collector, frame)->has_lines |= frame->line > 0;
}

static void leave_listed(struct collector *collector, struct activation *frame,
			 const struct walk_event *event, bool is_kept)
{
	struct sums *sums = &collector->sums[frame->listing - 1];

	end_line(collector, frame, event);
	if (event->flags & WALK_SUSPEND)
		suspend(collector, frame, event);
	*innermost_of(collector, frame->listing) = frame->outer;
	if (frame->outer)
		frame_at(collector, frame->outer)->is_recursing = false;
	if (frame->held && is_kept)
		merge(sums, frame->held);
	if (frame->held)
		free_sums(frame->held);
	free(frame->held);
	if (!is_kept)
		return;
	sums->calls += !(event->flags & WALK_NOT_A_CALL);
	sums->resumes += (event->flags & WALK_NOT_A_CALL) == WALK_RESUME;
	if (frame->outer) {
		add_time(&frame_at(collector, frame->outer)->recursed, time_of(event));
		add_time(&frame_at(collector, frame->outer)->recursed_in_callee, time_of(event));
	} else {
		add_time(&sums->total, time_of(event));
	}
}

/*
 * A site in Cython code or in untraced C names no function, and belongs to the C frame around it.
 */
static bool is_site_of(const struct collector *collector, const struct call_site *site,
		       const struct activation *frame)
{
	return site->caller == FUNCTION_UNKNOWN
		       ? !frame->is_python
		       : collector->listing_of[site->caller] == frame->listing;
}

/* Counts a frame that has ended for the line that called it. */
static void add_callee(struct collector *collector, struct activation *caller,
		       const struct walk_event *event)
{
	const struct trace *trace = collector->trace;
	const struct call_site *site = event->site ? &trace->sites.items[event->site] : NULL;
	bool is_call = !(event->flags & WALK_NOT_A_CALL) &&
		       trace->functions.items[event->function].kind != FUNCTION_KIND_GC;

	add_time(&caller->called, time_of(event));
	caller->calls += is_call;
	if (site && is_site_of(collector, site, caller))
		add_line(&sums_of(collector, caller)->sites,
			 &(struct line_sum){
				 site->file, site->line, .calls = is_call,
				 .total = less(time_of(event), caller->recursed_in_callee) });
	caller->recursed_in_callee = (struct line_time){ 0 };
}

static void take_exit(struct collector *collector, struct activation *frame,
		      const struct walk_event *event)
{
	struct activation *caller = frame_at(collector, frame[-1].owner);
	uint64_t recorded = event->duration + (collector->is_net ? event->tracer : 0);

	/* The walk shows a frame that has lines however short it is. */
	bool is_kept = recorded >= collector->threshold ||
		       (event->flags & (WALK_UNFINISHED | WALK_CUT_START | WALK_CUT_END));

	if (frame->listing)
		leave_listed(collector, frame, event, is_kept);
	if (is_kept && caller->listing && frame->owner != frame[-1].owner)
		add_callee(collector, caller, event);
}

static void take(struct collector *collector, const struct walk_event *event)
{
	struct activation *frame = walk_frame(struct activation, collector->batch, event);

	if (event->flags & WALK_EXIT)
		take_exit(collector, frame, event);
	else if (!(event->flags & WALK_MARK))
		take_entry(collector, frame, event);
	else if (frame->listing && (event->flags & WALK_LINE))
		take_line(collector, frame, event);
	else if (frame->listing)
		take_line_entry(collector, frame, event);
}

static struct listing finish(uint32_t function, const struct sums *sums)
{
	free(sums->has_lines ? sums->sites.items : sums->lines.items);
	return (struct listing){ function,	  sums->calls,
				 sums->resumes,	  sums->total,
				 sums->has_lines, sums->has_lines ? sums->lines : sums->sites };
}

void lines_collect(struct listings *listings, struct trace *trace, const struct filter *filter,
		   const number_array *functions)
{
	AUTO_FREE uint32_t *listing_of = memory_zeroed(trace->functions.count, sizeof(*listing_of));
	AUTO_FREE struct sums *sums = memory_zeroed(functions->count, sizeof(*sums));
	struct walk_batch batch;
	struct collector collector = { trace,	       MAX(filter->threshold, trace->threshold),
				       filter->is_net, listing_of,
				       sums,	       .batch = &batch };

	for (uint32_t i = 0; i < functions->count; i++)
		listing_of[functions->items[i]] = i + 1;
	lanes_load(trace);

	struct walk *walk = walk_new(trace, filter, WALK_BY_TIME);

	walk_keep_lines(walk);
	walk_keep_frames(walk, sizeof(struct activation));
	*listings = (struct listings){ .threshold = collector.threshold,
				       .times = times_of(trace, filter->is_net, 0, 0) };
	while (walk_next(walk, &batch)) {
		walk_for_each(event, &batch) {
			times_add(&listings->times, event);
			take(&collector, event);
		}
	}
	walk_end(walk, &trace->gaps);
	for (size_t i = 0; i < functions->count; i++)
		*array_add(&listings->all) = finish(functions->items[i], &sums[i]);
	map_free(&collector.innermost);
	map_free(&collector.suspensions);
}

void lines_free(struct listings *listings)
{
	array_for_each(listing, &listings->all)
		free(listing->lines.items);
	free(listings->all.items);
}
