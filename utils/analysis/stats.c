#include "utils/analysis/stats.h"

#include <sys/param.h>

#include "utils/trace/lanes.h"
#include "utils/trace/thread_names.h"

const char *const stats_group_names[] = {
	"function", "module", "package", "kind", "thread", "process", "task", NULL,
};

const char *const stats_key_names[] = { "total", "self", "calls",    "avg", "max",
					"name",	 "cpu",	 "self-cpu", NULL };

/* An open frame, on the clock of its thread's CPU time. */
struct frame {
	uint64_t start;
	uint64_t inside;
};

/*
 * A thread's CPU time. The tracer's cost includes any wait for xtrace itself. So for net times
 * this clock runs on through those waits, and stats_finish() can then take the whole cost off.
 */
struct cpu_clock {
	struct wait_cursor cursor;
	bool is_net;
	size_t passed;	  /* how many waits have ended */
	uint64_t stalled; /* the time in those of them that were for xtrace */
};

static uint64_t cpu_clock_read(struct cpu_clock *clock, uint64_t time)
{
	const struct thread_waits *thread = clock->cursor.thread;
	uint64_t now = wait_cursor_cpu(&clock->cursor, time);

	for (; clock->is_net && clock->passed < thread->list.count; clock->passed++) {
		const struct wait *wait = &thread->list.items[clock->passed];
		uint64_t off = wait->reason == REASON_TRACER ? wait_off_until(wait, time) : 0;

		if (wait->end > time)
			return now + clock->stalled + off;
		clock->stalled += off;
	}
	return now + clock->stalled;
}

static bool is_by_thread(enum stats_group group)
{
	return group == STATS_BY_THREAD || group == STATS_BY_PROCESS || group == STATS_BY_LANE;
}

/* Finds or adds the row of a group, and returns its index. */
static uint32_t row_named(struct stats *stats, const char *name, size_t length)
{
	uint32_t index = intern_add(&stats->names, name, length);

	array_at(&stats->rows, index)->name = stats->names.keys.items[index].bytes;
	return index;
}

static uint32_t row_of_function(struct stats *stats, const struct function *function)
{
	const char *name = *function->module ? function->module : "<no module>";
	bool is_cut = stats->group == STATS_BY_PACKAGE && function->kind != FUNCTION_KIND_NATIVE;

	if (stats->group == STATS_BY_FUNCTION) {
		*array_add(&stats->rows) =
			(struct stats_row){ .name = function->name, .function = function };
		return (uint32_t)stats->rows.count - 1;
	}
	if (stats->group == STATS_BY_KIND)
		name = function_kind_name(function->kind);
	return row_named(stats, name, is_cut ? strcspn(name, ".") : strlen(name));
}

static uint32_t row_of_thread(struct stats *stats, const struct thread *thread)
{
	struct actor_label label = actor_label(
		stats->group == STATS_BY_PROCESS ? &thread->of_process : &thread->of_thread);

	return row_named(stats, label.text, strlen(label.text));
}

/* Returns the row of each thread or of each function, malloc'd. Lanes follow the named rows. */
static uint32_t *add_rows(struct stats *stats, const struct trace *trace)
{
	bool by_thread = is_by_thread(stats->group);
	size_t count = by_thread ? trace->threads.count : trace->functions.count;
	uint32_t *places = memory_zeroed(count, sizeof(*places));

	for (size_t i = 0; i < count; i++)
		places[i] = by_thread ? row_of_thread(stats, &trace->threads.items[i])
				      : row_of_function(stats, &trace->functions.items[i]);
	if (stats->group == STATS_BY_LANE)
		array_for_each(lane, &trace->lanes)
			*array_add(&stats->rows) =
				(struct stats_row){ .name = lane->name, .lane = lane };
	return places;
}

static void count_cpu(struct stats_row *row, struct cpu_clock *clock, struct frame *frame,
		      const struct walk_event *event)
{
	uint64_t now = cpu_clock_read(clock, event->time);

	if (!(event->flags & WALK_EXIT)) {
		*frame = (struct frame){ .start = now };
		return;
	}
	row->cpu += row->open == 1 ? now - frame->start : 0;
	row->self_cpu += now - frame->start - frame->inside;
	frame[-1].inside += now - frame->start;
}

/* `cpu` is NULL if CPU time is not counted. */
static inline void count_event(struct stats_row *row, struct cpu_clock *cpu,
			       const struct walk_batch *batch, const struct walk_event *event)
{
	if (cpu)
		count_cpu(row, cpu, walk_frame(struct frame, batch, event), event);
	if (!(event->flags & WALK_EXIT)) {
		row->open++;
		return;
	}
	row->is_seen = true;
	counts_add_exit(&row->counts, event, !--row->open);
	if (!(event->flags & (WALK_INHERITED | WALK_CUT_START)))
		histogram_add(&row->durations, event->duration);
}

static void count_by_thread(struct stats *stats, struct stats_row *of_thread, struct cpu_clock *cpu,
			    const struct walk_batch *batch)
{
	/* Of a process that has called exec, the last program describes it best. */
	of_thread->thread = batch->thread;
	walk_for_each(event, batch) {
		struct stats_row *row = of_thread;

		if (event->lane && stats->group == STATS_BY_LANE) {
			row = &stats->rows.items[stats->names.keys.count + event->lane - 1];
			row->first = row->thread ? MIN(row->first, event->time) : event->time;
			row->last = MAX(row->last, event->time);
			row->thread = batch->thread;
		}
		count_event(row, cpu, batch, event);
	}
}

void stats_count(struct stats *stats, const struct trace *trace, const struct filter *filter,
		 enum stats_group group, const struct waits *waits, struct gaps *gaps)
{
	*stats = (struct stats){ .group = group,
				 .first = UINT64_MAX,
				 .has_cpu = waits != NULL,
				 .is_net = filter->is_net };

	AUTO_FREE uint32_t *places = add_rows(stats, trace);
	struct stats_row *rows = stats->rows.items;
	struct walk *walk = walk_new(trace, filter, WALK_BY_THREAD);
	struct cpu_clock clock = { 0 }, *cpu = waits ? &clock : NULL;

	walk_keep_frames(walk, waits ? sizeof(struct frame) : 0);
	for (struct walk_batch batch; walk_next(walk, &batch);) {
		if (waits && clock.cursor.thread != waits_of(waits, batch.thread))
			clock = (struct cpu_clock){ .cursor.thread = waits_of(waits, batch.thread),
						    .is_net = filter->is_net };
		if (is_by_thread(group))
			count_by_thread(stats, &rows[places[batch.thread - trace->threads.items]],
					cpu, &batch);
		else
			walk_for_each(event, &batch)
				count_event(&rows[places[event->function]], cpu, &batch, event);
		stats->first = MIN(stats->first, batch.events[0].time);
		stats->last = MAX(stats->last, batch.events[batch.count - 1].time);
	}
	walk_end(walk, gaps);
}

void stats_merge(struct stats *into, const struct stats *from, const uint32_t *places)
{
	for (size_t i = 0; i < from->rows.count; i++) {
		const struct stats_row *part = &from->rows.items[i];

		if (!part->is_seen)
			continue;

		struct stats_row *row = array_at(&into->rows, places ? places[i] : i);

		if (!row->name)
			*row = (struct stats_row){ .name = part->name,
						   .function = part->function,
						   .lane = part->lane };
		row->thread = part->thread;
		counts_merge(&row->counts, &part->counts);
		row->cpu += part->cpu;
		row->self_cpu += part->self_cpu;
		row->first = row->is_seen ? MIN(row->first, part->first) : part->first;
		row->last = MAX(row->last, part->last);
		row->is_seen = true;
		histogram_merge(&row->durations, &part->durations);
	}
	into->first = MIN(into->first, from->first);
	into->last = MAX(into->last, from->last);
}

static uint64_t less(uint64_t time, uint64_t part)
{
	return time > part ? time - part : 0;
}

void stats_finish(struct stats *stats)
{
	size_t kept = 0;

	array_for_each(row, &stats->rows) {
		struct histogram *durations = &row->durations;

		if (!row->is_seen)
			continue;
		row->suspended = less(row->last - row->first, row->total);
		if (stats->is_net) {
			row->suspended = less(row->suspended, row->tracer);
			row->cpu = MIN(less(row->cpu, row->tracer), row->total);
			row->self_cpu = MIN(less(row->self_cpu, row->self_tracer), row->self);
		}
		row->min = durations->min;
		row->median = histogram_percentile(durations, 50);
		row->p99 = histogram_percentile(durations, 99);
		row->max = durations->max;
		row->average = durations->count ? durations->sum / durations->count : 0;
		histogram_free(durations);
		stats->total += row->self;
		stats->tracer += row->self_tracer;
		stats->rows.items[kept++] = *row;
	}
	stats->rows.count = kept;
	stats->wall = stats->last > stats->first ? stats->last - stats->first : 0;
}

void stats_collect(struct stats *stats, struct trace *trace, const struct filter *filter,
		   enum stats_group group, const struct waits *waits)
{
	if (group == STATS_BY_LANE)
		lanes_load(trace);
	if (is_by_thread(group))
		thread_names_load(trace);
	stats_count(stats, trace, filter, group, waits, &trace->gaps);
	stats_finish(stats);
}

static uint64_t value_of(const struct stats_row *row, enum stats_key key)
{
	const uint64_t values[] = {
		[STATS_TOTAL] = row->total, [STATS_SELF] = row->self,
		[STATS_CALLS] = row->calls, [STATS_AVERAGE] = row->average,
		[STATS_MAX] = row->max,	    [STATS_NAME] = 0,
		[STATS_CPU] = row->cpu,	    [STATS_SELF_CPU] = row->self_cpu,
	};

	return values[key];
}

static int compare_rows(const void *left, const void *right, void *key)
{
	const struct stats_row *a = left, *b = right;
	int order = ORDER(value_of(b, *(enum stats_key *)key), value_of(a, *(enum stats_key *)key));

	if (!order)
		order = a->thread ? strverscmp(a->name, b->name) : strcmp(a->name, b->name);
	return order ? order : ORDER((uintptr_t)a->function, (uintptr_t)b->function);
}

void stats_sort(struct stats *stats, enum stats_key key)
{
	array_sort_with(&stats->rows, compare_rows, &key);
}

void stats_free(struct stats *stats)
{
	array_for_each(row, &stats->rows)
		histogram_free(&row->durations);
	free(stats->rows.items);
	intern_free(&stats->names);
}
