#include "utils/analysis/stats.h"

#include <sys/param.h>

#include "utils/analysis/histogram.h"
#include "utils/trace/lanes.h"
#include "utils/trace/thread_names.h"
#include "utils/trace/walk.h"

const char *const stats_group_names[] = {
	"function", "module", "package", "kind", "thread", "process", "task", NULL,
};

const char *const stats_key_names[] = { "total", "self", "calls",    "avg", "max",
					"name",	 "cpu",	 "self-cpu", NULL };

struct tally {
	uint64_t open; /* frames */
	uint64_t total;
	uint64_t self;
	uint64_t calls;
	uint64_t resumes;
	uint64_t durations;
	struct histogram histogram;
	bool seen;
	const struct thread *thread;
	uint64_t first; /* these two for a lane */
	uint64_t last;
	uint64_t cpu;
	uint64_t self_cpu;
};

struct cpu_frame {
	uint64_t start;
	uint64_t inside;
};

/* The open frames of the thread in hand, on the clock of its CPU time. */
struct cpu_stack {
	struct wait_cursor cursor;
	ARRAY(struct cpu_frame) frames;
};

static bool is_by_thread(enum stats_group group)
{
	return group == STATS_BY_THREAD || group == STATS_BY_PROCESS || group == STATS_BY_LANE;
}

static uint32_t tally_of_function(struct stats *stats, const struct trace *trace, uint32_t index)
{
	const struct function *function = &trace->functions.items[index];
	const char *name = *function->module ? function->module : "<no module>";
	size_t length = strlen(name);

	if (stats->group == STATS_BY_FUNCTION)
		return index;
	if (stats->group == STATS_BY_KIND) {
		name = function_kind_name(function->kind);
		length = strlen(name);
	} else if (stats->group == STATS_BY_PACKAGE && function->kind != FUNCTION_KIND_NATIVE) {
		length = strcspn(name, ".");
	}
	return intern_add(&stats->names, name, length);
}

static uint32_t tally_of_thread(struct stats *stats, const struct thread *thread)
{
	struct actor_label label = actor_label(
		stats->group == STATS_BY_PROCESS ? &thread->of_process : &thread->of_thread);

	return intern_add(&stats->names, label.text, strlen(label.text));
}

static void count_cpu(struct tally *tally, struct cpu_stack *stack, const struct walk_event *event)
{
	uint64_t now = wait_cursor_cpu(&stack->cursor, event->time);

	if (!(event->flags & WALK_EXIT)) {
		array_add(&stack->frames)->start = now;
		return;
	}

	struct cpu_frame *frame = &stack->frames.items[--stack->frames.count];
	uint64_t cpu = now - frame->start;

	tally->self_cpu += cpu - frame->inside;
	tally->cpu += tally->open == 1 ? cpu : 0;
	if (stack->frames.count)
		frame[-1].inside += cpu;
}

/* `cpu` is NULL if CPU time is not counted. */
static inline void count_event(struct tally *tally, struct cpu_stack *cpu,
			       const struct walk_event *event)
{
	if (cpu)
		count_cpu(tally, cpu, event);
	if (!(event->flags & WALK_EXIT)) {
		tally->open++;
		return;
	}
	tally->seen = true;
	tally->self += event->self;
	tally->total += --tally->open ? 0 : event->duration;
	if (event->flags & (WALK_INHERITED | WALK_CUT_START))
		return;
	tally->calls += !(event->flags & WALK_RESUME);
	tally->resumes += (event->flags & WALK_RESUME) != 0;
	tally->durations += event->duration;
	histogram_add(&tally->histogram, event->duration);
}

/* The lanes' tallies follow those of the threads. */
static void count_by_lane(struct tally *of_thread, struct tally *of_lanes, struct cpu_stack *cpu,
			  const struct walk_batch *batch)
{
	for (const struct walk_event *event = batch->events; event < batch->events + batch->count;
	     event++) {
		struct tally *tally = event->lane ? &of_lanes[event->lane - 1] : of_thread;

		if (event->lane) {
			tally->first = tally->thread ? MIN(tally->first, event->time) : event->time;
			tally->last = MAX(tally->last, event->time);
			tally->thread = batch->thread;
		}
		count_event(tally, cpu, event);
	}
}

static void count_all(struct stats *stats, struct trace *trace, const struct filter *filter,
		      const struct waits *waits, struct tally *tallies)
{
	uint32_t *places = memory_zeroed(trace->functions.count, sizeof(*places));
	struct walk *walk = walk_new(trace, filter, WALK_BY_THREAD);
	uint64_t first = UINT64_MAX, last = 0;
	bool by_thread = is_by_thread(stats->group);
	struct cpu_stack stack = { 0 }, *cpu = waits ? &stack : NULL;

	for (uint32_t i = 0; !by_thread && i < trace->functions.count; i++)
		places[i] = tally_of_function(stats, trace, i);
	for (struct walk_batch batch; walk_next(walk, &batch);) {
		struct tally *whole =
			by_thread ? &tallies[tally_of_thread(stats, batch.thread)] : NULL;

		if (waits && stack.cursor.thread != waits_of(waits, batch.thread))
			stack.cursor =
				(struct wait_cursor){ .thread = waits_of(waits, batch.thread) };

		/* Of a process that has called exec, the last program describes it best. */
		if (whole)
			whole->thread = batch.thread;
		if (whole && stats->group == STATS_BY_LANE)
			count_by_lane(whole, tallies + trace->threads.count, cpu, &batch);
		else
			for (const struct walk_event *event = batch.events;
			     event < batch.events + batch.count; event++)
				count_event(whole ? whole : &tallies[places[event->function]], cpu,
					    event);
		if (batch.events[0].time < first)
			first = batch.events[0].time;
		if (batch.events[batch.count - 1].time > last)
			last = batch.events[batch.count - 1].time;
	}
	stats->wall = last > first ? last - first : 0;
	walk_free(walk);
	free(stack.frames.items);
	free(places);
}

static struct stats_row row_from(struct tally *tally)
{
	struct histogram *histogram = &tally->histogram;

	return (struct stats_row){
		.thread = tally->thread,
		.calls = tally->calls,
		.resumes = tally->resumes,
		.total = tally->total,
		.self = tally->self,
		.suspended = MAX(tally->last - tally->first, tally->total) - tally->total,
		.cpu = tally->cpu,
		.self_cpu = tally->self_cpu,
		.min = histogram->min,
		.median = histogram_percentile(histogram, 50),
		.p99 = histogram_percentile(histogram, 99),
		.max = histogram->max,
		.average = histogram->count ? tally->durations / histogram->count : 0,
	};
}

void stats_collect(struct stats *stats, struct trace *trace, const struct filter *filter,
		   enum stats_group group)
{
	stats_collect_with_cpu(stats, trace, filter, group, NULL);
}

void stats_collect_with_cpu(struct stats *stats, struct trace *trace, const struct filter *filter,
			    enum stats_group group, const struct waits *waits)
{
	if (group == STATS_BY_LANE)
		lanes_load(trace);
	if (is_by_thread(group))
		thread_names_load(trace);

	size_t lanes = group == STATS_BY_LANE ? trace->lanes.count : 0;
	size_t count = is_by_thread(group) ? trace->threads.count + lanes : trace->functions.count;
	struct tally *tallies = memory_zeroed(count, sizeof(*tallies));

	*stats = (struct stats){ .group = group, .has_cpu = waits != NULL };
	count_all(stats, trace, filter, waits, tallies);
	for (size_t i = 0; i < count; i++) {
		if (!tallies[i].seen)
			continue;

		struct stats_row *row = array_add(&stats->rows);

		*row = row_from(&tallies[i]);
		row->function = group == STATS_BY_FUNCTION ? &trace->functions.items[i] : NULL;
		row->lane = i >= count - lanes ? &trace->lanes.items[i - (count - lanes)] : NULL;
		row->name = row->function ? row->function->name
			    : row->lane	  ? row->lane->name
					  : stats->names.keys.items[i].bytes;
		stats->total += row->self;
		histogram_free(&tallies[i].histogram);
	}
	free(tallies);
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
	if (stats->rows.count)
		qsort_r(stats->rows.items, stats->rows.count, sizeof(struct stats_row),
			compare_rows, &key);
}

void stats_free(struct stats *stats)
{
	free(stats->rows.items);
	intern_free(&stats->names);
}
