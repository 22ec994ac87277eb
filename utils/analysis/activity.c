#include "utils/analysis/activity.h"

#include "utils/trace/walk.h"

const char *const activity_key_names[] = { "self", "total", "calls", "p99", "name", NULL };

/* A function's index differs from one opening of the trace to the next. */
static uint32_t row_of(struct activity *activity, const struct function *function)
{
	const char *name = intern_string(&activity->strings, function->name);
	const char *file = intern_string(&activity->strings, function->file);
	const uintptr_t key[] = { (uintptr_t)name, (uintptr_t)file, function->line,
				  function->kind };
	struct activity_row *row = map_at(&activity->rows, key, sizeof(key));

	row->function = (struct function){
		.name = name, .file = file, .line = function->line, .kind = function->kind
	};
	if (function->public_name)
		row->function.public_name =
			intern_string(&activity->strings, function->public_name);
	row->function.shows_public_name = function->shows_public_name;
	return (uint32_t)(row - activity->rows.items);
}

static void free_threads(activity_threads *threads)
{
	array_for_each(thread, threads)
		free(thread->frames.items);
	map_free(threads);
}

/* How a thread was before the interval, or NULL, and how it is after. */
struct seam {
	const struct activity_thread *before;
	struct activity_thread *after;
};

static void take_exit(struct activity *activity, uint32_t index, const struct walk_event *exit,
		      struct seam seam)
{
	struct activity_row *row = &activity->rows.items[index];
	struct activity_figures *figures = &row->figures[ACTIVITY_LATEST];
	struct activity_frame frame = { index, !(exit->flags & (WALK_INHERITED | WALK_CUT_START)),
					exit->duration };

	figures->calls += !(exit->flags & WALK_NOT_A_CALL);
	figures->self += exit->self;
	if (--row->open == 0)
		figures->total += exit->duration;
	if ((exit->flags & WALK_CUT_START) && seam.before &&
	    exit->depth < seam.before->frames.count) {
		const struct activity_frame *earlier = &seam.before->frames.items[exit->depth];

		frame.is_timed = earlier->row == index && earlier->is_timed;
		frame.duration += earlier->duration;
	}
	if (exit->flags & WALK_CUT_END)
		*array_at(&seam.after->frames, exit->depth) = frame;
	else if (frame.is_timed && !(exit->flags & WALK_UNFINISHED))
		histogram_add(&figures->durations, frame.duration);
}

static void walk_interval(struct activity *activity, struct trace *trace,
			  const struct filter *filter)
{
	AUTO_FREE uint32_t *rows =
		memory_zeroed(trace->functions.count, sizeof(*rows)); /* 1 + an index */
	AUTO(free_threads) activity_threads before = activity->threads;
	struct walk *walk = walk_new(trace, filter, WALK_BY_THREAD);

	activity->threads = (activity_threads){ 0 };
	for (struct walk_batch batch; walk_next(walk, &batch);) {
		uint32_t number = batch.thread->identity.number;
		struct seam seam = { map_find(&before, &number, sizeof(number)),
				     map_at(&activity->threads, &number, sizeof(number)) };

		walk_for_each(event, &batch) {
			uint32_t *row = &rows[event->function];

			if (!*row)
				*row = 1 +
				       row_of(activity, &trace->functions.items[event->function]);
			if (event->flags & WALK_EXIT)
				take_exit(activity, *row - 1, event, seam);
			else
				activity->rows.items[*row - 1].open++;
		}
	}
	walk_end(walk, &trace->gaps);
	array_for_each(thread, &trace->threads)
		map_at(&activity->threads, &thread->identity.number, sizeof(uint32_t))->events =
			thread_event_count(thread);
}

/* If --keep-last has dropped events that were yet to be read, from when on it has left all. Or 0.
 */
static uint64_t find_end_of_loss(const struct activity *activity, const struct trace *trace)
{
	uint64_t end = 0;

	array_for_each(thread, &trace->threads) {
		const struct activity_thread *before =
			map_find(&activity->threads, &thread->identity.number, sizeof(uint32_t));

		if (thread->dropped > (before ? before->events : 0) &&
		    thread->first > activity->read_until)
			end = MAX(end, thread->first);
	}
	return end;
}

static void add_to_whole(struct activity_row *row)
{
	struct activity_figures *latest = &row->figures[ACTIVITY_LATEST],
				*whole = &row->figures[ACTIVITY_WHOLE];

	whole->calls += latest->calls;
	whole->total += latest->total;
	whole->self += latest->self;
	if (!latest->durations.count)
		return;
	histogram_merge(&whole->durations, &latest->durations);
	latest->p99 = histogram_percentile(&latest->durations, 99);
	whole->p99 = histogram_percentile(&whole->durations, 99);
}

void activity_read(struct activity *activity, struct trace *trace, const struct filter *filter,
		   uint64_t until)
{
	uint64_t end_of_loss = find_end_of_loss(activity, trace);
	uint64_t start = MAX(MAX(activity->read_until, trace->recording->origin), end_of_loss);
	struct filter narrowed = *filter;

	array_for_each(row, &activity->rows) {
		histogram_free(&row->figures[ACTIVITY_LATEST].durations);
		row->figures[ACTIVITY_LATEST] = (struct activity_figures){ 0 };
	}
	activity->is_net = filter->is_net;
	activity->is_sampled = trace->sampling.period;
	activity->lengths[ACTIVITY_LATEST] = 0;
	activity->has_missed[ACTIVITY_LATEST] = false;
	if (!trace->recording->origin || until <= start)
		return;
	if (end_of_loss) {
		activity->has_missed[ACTIVITY_LATEST] = activity->has_missed[ACTIVITY_WHOLE] = true;
		free_threads(&activity->threads);
		activity->threads = (activity_threads){ 0 };
	}
	narrowed.skips_to = start;
	narrowed.range = (struct time_range){ recording_time(trace->recording, start) +
						      (start == activity->read_until),
					      recording_time(trace->recording, until), true };
	walk_interval(activity, trace, &narrowed);
	array_for_each(row, &activity->rows)
		add_to_whole(row);
	activity->read_until = until;
	activity->lengths[ACTIVITY_LATEST] = recording_nanoseconds(trace->recording, until - start);
	activity->lengths[ACTIVITY_WHOLE] += activity->lengths[ACTIVITY_LATEST];
}

struct order {
	const struct activity_row *rows;
	enum activity_span span;
	enum activity_key key;
};

static uint64_t figure_of(const struct order *order, const struct activity_row *row)
{
	const struct activity_figures *figures = &row->figures[order->span];
	const uint64_t by_key[] = { figures->self, figures->total, figures->calls, figures->p99,
				    0 };

	return by_key[order->key];
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct order *order = context;
	const struct activity_row *a = &order->rows[*(const uint32_t *)left],
				  *b = &order->rows[*(const uint32_t *)right];

	return ORDER(figure_of(order, b), figure_of(order, a))
		       ?: strcmp(a->function.name, b->function.name);
}

number_array activity_sort(const struct activity *activity, enum activity_span span,
			   enum activity_key key)
{
	struct order order = { activity->rows.items, span, key };
	number_array indexes = { 0 };

	array_for_each(row, &activity->rows)
		if (row->figures[span].calls || row->figures[span].total)
			*array_add(&indexes) = (uint32_t)(row - order.rows);
	array_sort_with(&indexes, compare_rows, &order);
	return indexes;
}

void activity_free(struct activity *activity)
{
	array_for_each(row, &activity->rows)
		for (int span = 0; span < ACTIVITY_SPANS; span++)
			histogram_free(&row->figures[span].durations);
	map_free(&activity->rows);
	free_threads(&activity->threads);
	intern_free(&activity->strings);
}
