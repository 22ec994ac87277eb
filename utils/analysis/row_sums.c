#include "utils/analysis/row_sums.h"

#include <sys/param.h>

#include "utils/analysis/cpu_clock.h"
#include "utils/trace/parts.h"

/* An open frame, on the clock of its thread's CPU time. */
struct frame {
	uint64_t start;
	struct stats_row *sum;
};

struct layout {
	const struct stats *stats;
	const struct trace *trace;
	const uint32_t *places;
	const struct waits *waits;
};

/*
 * A part meets few of a large program's functions, so it makes its rows as it does. The whole uses
 * those of the statistics.
 */
struct part {
	const struct layout *layout;
	struct stats_row *all_rows; /* in the whole */
	struct stats_row **by_row;  /* in the others */
	number_array made;	    /* indexes in that */
	struct stats_row **by_function;
	struct cpu_clock clock;
	uint64_t first;
	uint64_t last;
};

static void *new_part(const void *context)
{
	const struct layout *layout = context;
	struct part *part = memory_zeroed(1, sizeof(*part));

	part->layout = layout;
	part->by_row = memory_zeroed(layout->stats->rows.count, sizeof(struct stats_row *));
	part->by_function =
		memory_zeroed(layout->trace->functions.count, sizeof(struct stats_row *));
	part->first = UINT64_MAX;
	return part;
}

static size_t count_rows(const void *part)
{
	return ((const struct part *)part)->made.count;
}

static void free_part(void *argument)
{
	struct part *part = argument;

	array_for_each(row, &part->made) {
		histogram_free(&part->by_row[*row]->durations);
		free(part->by_row[*row]);
	}
	free(part->made.items);
	free(part->by_row);
	free(part->by_function);
	free(part);
}

static struct stats_row *sum_of_row(struct part *part, uint32_t row)
{
	struct stats_row *sum = part->all_rows ? &part->all_rows[row] : part->by_row[row];

	if (!sum) {
		sum = part->by_row[row] = memory_zeroed(1, sizeof(*sum));
		*array_add(&part->made) = row;
	}
	if (!sum->is_seen)
		sum->first = UINT64_MAX;
	sum->is_seen = true;
	return sum;
}

static inline struct stats_row *sum_of_function(struct part *part, uint32_t function)
{
	if (__builtin_expect(!part->by_function[function], 0))
		part->by_function[function] = sum_of_row(part, part->layout->places[function]);
	return part->by_function[function];
}

/* Of a process that has called exec, the last program describes it best. */
static struct stats_row *sum_of_thread(struct part *part, const struct thread *thread,
				       const struct walk_event *event)
{
	const struct layout *layout = part->layout;
	bool is_lane = event->lane && layout->stats->group == STATS_BY_LANE;
	struct stats_row *sum = sum_of_row(
		part, is_lane ? (uint32_t)layout->stats->names.keys.count + event->lane - 1
			      : layout->places[thread - layout->trace->threads.items]);

	sum->thread = thread;
	if (is_lane) {
		sum->first = MIN(sum->first, event->time);
		sum->last = MAX(sum->last, event->time);
	}
	return sum;
}

static inline struct stats_row *sum_of_event(struct part *part, const struct thread *thread,
					     const struct walk_event *event)
{
	enum stats_group group = part->layout->stats->group;

	if (group == STATS_BY_LINE)
		return sum_of_row(part, part->layout->places[event->site]);
	return stats_are_by_thread(group) ? sum_of_thread(part, thread, event)
					  : sum_of_function(part, event->function);
}

static inline bool has_own_duration(const struct walk_event *exit)
{
	return !(exit->flags & (WALK_INHERITED | WALK_CUT_START));
}

/* A part may have a frame's callees and not the frame, so its `self_cpu` may wrap. */
static void count_cpu(struct stats_row *sum, uint64_t now, struct frame *frame,
		      const struct walk_event *event)
{
	if (!(event->flags & WALK_EXIT)) {
		*frame = (struct frame){ now, sum };
	} else if (!(event->flags & WALK_ELSEWHERE)) {
		sum->cpu += sum->open ? 0 : now - frame->start;
		sum->self_cpu += now - frame->start;
		if (frame[-1].sum)
			frame[-1].sum->self_cpu -= now - frame->start;
	}
}

static void count_events(struct part *part, const struct walk_batch *batch)
{
	const struct stats *stats = part->layout->stats;
	const struct waits *waits = part->layout->waits;

	if (waits)
		cpu_clock_follow(&part->clock, waits, batch->thread);
	walk_for_each(event, batch) {
		struct stats_row *sum = sum_of_event(part, batch->runner, event);

		sum->open += event->flags & WALK_EXIT ? -1 : 1;
		if (event->flags & WALK_EXIT)
			counts_add_exit(&sum->counts, event, !sum->open);
		if ((event->flags & WALK_EXIT) && has_own_duration(event))
			histogram_add(&sum->durations, event->duration);
		if (waits)
			count_cpu(sum, cpu_clock_read(&part->clock, event->time, stats->is_net),
				  walk_frame(struct frame, batch, event), event);
	}
}

/* The usual case, by function and without CPU time, takes a leaf's two events at once. */
static void count_calls(struct part *part, const struct walk_batch *batch)
{
	uint64_t none = 0, *step = &none;

	walk_for_each(event, batch) {
		struct stats_row *sum = sum_of_function(part, event->function);

		if (event->flags & WALK_LEAF) {
			event++;
		} else if (event->flags & WALK_EXIT) {
			sum->open--;
		} else {
			sum->open++;
			continue;
		}
		counts_add_exit(&sum->counts, event, !sum->open);
		if (has_own_duration(event)) {
			uint64_t *before = step;

			step = histogram_begin_add(&sum->durations, event->duration);
			++*before;
		}
	}
	++*step;
}

static void add_batch(void *argument, const struct walk_batch *batch)
{
	struct part *part = argument;
	enum stats_group group = part->layout->stats->group;

	if (part->layout->waits || stats_are_by_thread(group) || group == STATS_BY_LINE)
		count_events(part, batch);
	else
		count_calls(part, batch);
	part->first = MIN(part->first, batch->events[0].time);
	part->last = MAX(part->last, batch->events[batch->count - 1].time);
}

static void merge_part(void *into, const void *from)
{
	struct part *whole = into;
	const struct part *part = from;

	array_for_each(row, &part->made) {
		const struct stats_row *added = part->by_row[*row];
		struct stats_row *sum = sum_of_row(whole, *row);

		counts_merge(&sum->counts, &added->counts);
		histogram_merge(&sum->durations, &added->durations);
		sum->cpu += added->cpu;
		sum->self_cpu += added->self_cpu;
		sum->first = MIN(sum->first, added->first);
		sum->last = MAX(sum->last, added->last);
		sum->thread = added->thread;
	}
	whole->first = MIN(whole->first, part->first);
	whole->last = MAX(whole->last, part->last);
}

void row_sums_collect(struct stats *stats, struct trace *trace, const struct filter *filter,
		      const uint32_t *places, const struct waits *waits)
{
	const struct layout layout = { stats, trace, places, waits };
	const struct parts_consumer consumer = {
		.new_sum = new_part,
		.add = add_batch,
		.merge = merge_part,
		.count_items = count_rows,
		.free_sum = free_part,
		.context = &layout,
		.frame_size = waits ? sizeof(struct frame) : 0,
	};
	struct part *whole = new_part(&layout);

	whole->all_rows = stats->rows.items;
	parts_add_up(trace, filter, &consumer, whole);
	stats->first = whole->first;
	stats->last = whole->last;
	free_part(whole);
}
