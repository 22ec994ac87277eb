/*
 * Memory is bounded. If the values do not fit, a second walk looks for those with most calls or
 * time, and a third counts these exactly, with all the others in one row.
 */
#include "utils/analysis/arguments.h"

#include "utils/analysis/cpu_clock.h"
#include "utils/format/checksum.h"

#define MAX_ROWS 100000
#define MAX_BYTES 32000000 /* of the rows' names */

/* How many values are chosen for their calls, and how many more for their time. */
#define CHOSEN_ROWS 5000

struct candidate {
	uint64_t hash;
	uint64_t calls;
	uint64_t time;
	uint64_t size;
};

typedef MAP(struct candidate) candidate_map;

struct frame {
	uint32_t holder; /* 1 + the depth of the innermost frame with the argument, or 0 */

	/* These are set if that is this frame. */
	uint32_t row;
	uint32_t function;
	bool passes_on;
	uint64_t hash; /* of the value, as one row may stand for many */
	uint64_t cpu_start;
	uint64_t inner, inner_tracer, inner_cpu; /* of the frames with the argument in it */
	struct heap_sums inner_bytes;
};

struct collector {
	struct stats *stats;
	struct argument_findings *findings;
	struct trace *trace;
	const struct filter *filter;
	const char *name;
	const struct waits *waits;
	struct value_reader reader;
	struct cpu_clock clock;

	size_t bytes;
	bool is_full;
	candidate_map chosen; /* by hash; empty in the first walk */
};

static uint64_t hash_of(const struct value *value)
{
	return checksum_bytes(1, value->text, strlen(value->text));
}

static const char *without_stars(const char *name)
{
	return name + strspn(name, "*");
}

static const struct value *find_value(struct collector *collector, const struct walk_batch *batch,
				      const struct walk_event *event)
{
	const struct values *values = walk_values(batch, event);

	collector->reader.values.count = 0;
	if (values)
		values_read_arguments(&collector->reader,
				      &collector->trace->functions.items[event->function], values);
	array_for_each(value, &collector->reader.values)
		if (strcmp(without_stars(value->name), without_stars(collector->name)) == 0)
			return value;
	return NULL;
}

static void note_names(struct collector *collector, const struct walk_event *event)
{
	__typeof__(collector->findings->names) *names = &collector->findings->names;

	array_for_each(value, &collector->reader.values) {
		uint32_t number = intern_add(&names->keys, value->name, strlen(value->name));
		struct argument_name *known = map_item(names, number);

		if (!known->calls++) {
			known->name = names->keys.keys.items[number].bytes;
			known->function = &collector->trace->functions.items[event->function];
		}
	}
}

static uint32_t row_of(struct collector *collector, const struct value *value)
{
	struct stats *stats = collector->stats;
	bool is_other =
		collector->chosen.count &&
		!map_find(&collector->chosen, &(uint64_t){ hash_of(value) }, sizeof(uint64_t));
	const char *name = is_other ? ARGUMENTS_OTHERS : value->text;
	uint32_t index = stats_row_named(stats, name, strlen(name));
	struct stats_row *row = &stats->rows.items[index];

	if (row->is_seen)
		return index;
	row->is_seen = true;
	row->is_cut = value->is_cut && !is_other;
	collector->findings->cut += row->is_cut;
	collector->bytes += strlen(name);
	collector->is_full = !collector->chosen.count &&
			     (stats->rows.count > MAX_ROWS || collector->bytes > MAX_BYTES);
	return index;
}

static uint64_t read_cpu(struct collector *collector, const struct walk_batch *batch,
			 const struct walk_event *event)
{
	if (!collector->waits)
		return 0;
	cpu_clock_follow(&collector->clock, collector->waits, batch->thread);
	return cpu_clock_read(&collector->clock, event->time, collector->filter->is_net);
}

static struct frame *holder_of(const struct walk_batch *batch, const struct frame *frame)
{
	return frame->holder ? (struct frame *)batch->frames + frame->holder : NULL;
}

static void enter(struct collector *collector, const struct walk_batch *batch,
		  const struct walk_event *event)
{
	struct frame *frame = walk_frame(struct frame, batch, event);
	struct frame *outer = holder_of(batch, frame - 1);
	const struct value *value = find_value(collector, batch, event);

	if (!value) {
		frame->holder = frame[-1].holder;
		if (!collector->stats->rows.count && collector->findings->names.count < MAX_ROWS)
			note_names(collector, event);
		return;
	}
	*frame = (struct frame){ event->depth + 1, row_of(collector, value), event->function,
				 .hash = hash_of(value),
				 .cpu_start = read_cpu(collector, batch, event) };
	collector->stats->rows.items[frame->row].open++;
	if (outer && outer->hash == frame->hash && outer->function != frame->function)
		outer->passes_on = true;
}

static uint64_t less(uint64_t time, uint64_t part)
{
	return time - MIN(time, part);
}

static void leave(struct collector *collector, const struct walk_batch *batch,
		  const struct walk_event *event)
{
	struct frame *frame = walk_frame(struct frame, batch, event);
	struct frame *outer = holder_of(batch, frame - 1);

	if (frame->holder != event->depth + 1)
		return;

	struct stats_row *row = &collector->stats->rows.items[frame->row];
	uint64_t cpu = read_cpu(collector, batch, event) - frame->cpu_start, calls = row->calls;
	struct walk_event exit = *event;
	struct heap_sums bytes = walk_heap(batch, event).total;
	struct heap_sums self_bytes = heap_sums_without(&bytes, &frame->inner_bytes);

	exit.self = less(event->duration, frame->inner);
	exit.self_tracer = less(event->tracer, frame->inner_tracer);
	counts_add_exit(&row->counts, &exit, !--row->open);
	row->cpu += row->open ? 0 : cpu;
	row->self_cpu += less(cpu, frame->inner_cpu);
	heap_sums_add(&row->bytes.self, &self_bytes);
	if (!row->open)
		heap_sums_add(&row->bytes.total, &bytes);
	if (frame->passes_on) {
		collector->findings->passed_on += row->calls - calls;
		row->calls = calls;
	} else if (row->calls > calls) {
		histogram_add(&row->durations, event->duration);
		collector->findings->suspended += (event->flags & WALK_SUSPEND) != 0;
	}
	if (outer) {
		outer->inner += event->duration;
		outer->inner_tracer += event->tracer;
		outer->inner_cpu += cpu;
		heap_sums_add(&outer->inner_bytes, &bytes);
	}
}

static void count(struct collector *collector, const struct walk_batch *batch,
		  const struct walk_event *event)
{
	struct stats *stats = collector->stats;

	stats->first = MIN(stats->first, event->time);
	stats->last = MAX(stats->last, event->time);
	if (event->flags & WALK_EXIT)
		leave(collector, batch, event);
	else
		enter(collector, batch, event);
}

static void keep_first(candidate_map *kept, const candidate_map *all, const struct indexed *order)
{
	AUTO_FREE uint32_t *indexes = memory_resize(NULL, all->count + 1, sizeof(*indexes));
	size_t bytes = 0;

	for (uint32_t i = 0; i < all->count; i++)
		indexes[i] = i;
	qsort_r(indexes, all->count, sizeof(*indexes), compare_indexed, (void *)order);
	for (size_t i = 0; i < all->count && i < CHOSEN_ROWS && bytes < MAX_BYTES / 2; i++) {
		const struct candidate *candidate = &all->items[indexes[i]];

		*map_at(kept, &candidate->hash, sizeof(candidate->hash)) = *candidate;
		bytes += candidate->size;
	}
}

static void thin_out(candidate_map *all)
{
	candidate_map kept = { 0 };

	keep_first(&kept, all, INDEXED_BY(all->items, calls));
	keep_first(&kept, all, INDEXED_BY(all->items, time));
	map_free(all);
	*all = kept;
}

static void nominate(struct collector *collector, const struct walk_batch *batch,
		     const struct walk_event *event)
{
	const struct value *value =
		event->flags & WALK_EXIT ? find_value(collector, batch, event) : NULL;

	if (!value)
		return;

	uint64_t hash = hash_of(value);
	struct candidate *candidate = map_at(&collector->chosen, &hash, sizeof(hash));

	*candidate = (struct candidate){ hash, candidate->calls + 1,
					 candidate->time + event->duration, strlen(value->text) };
	if (collector->chosen.count == MAX_ROWS)
		thin_out(&collector->chosen);
}

static void walk_with(struct collector *collector,
		      void (*take)(struct collector *, const struct walk_batch *,
				   const struct walk_event *))
{
	struct walk *walk = walk_new(collector->trace, collector->filter, WALK_BY_THREAD);

	collector->is_full = false;
	collector->clock = (struct cpu_clock){ 0 };
	walk_keep_values(walk);
	walk_keep_heap(walk);
	walk_keep_frames(walk, sizeof(struct frame));
	for (struct walk_batch batch; !collector->is_full && walk_next(walk, &batch);)
		for (size_t i = 0; i < batch.count && !collector->is_full; i++)
			take(collector, &batch, &batch.events[i]);
	walk_end(walk, &collector->trace->gaps);
}

static void count_all(struct collector *collector)
{
	*collector->findings = (struct argument_findings){ 0 };
	*collector->stats = (struct stats){ .group = STATS_BY_ARGUMENT,
					    .argument = collector->name,
					    .first = UINT64_MAX,
					    .has_cpu = collector->waits != NULL,
					    .has_bytes = collector->trace->heap != NULL,
					    .is_net = collector->filter->is_net };
	walk_with(collector, count);
}

static int compare_names(const void *left, const void *right)
{
	const struct argument_name *a = left, *b = right;

	return a->calls != b->calls ? ORDER(b->calls, a->calls) : strcmp(a->name, b->name);
}

void arguments_collect(struct stats *stats, struct argument_findings *findings, struct trace *trace,
		       const struct filter *filter, const char *name, const struct waits *waits)
{
	struct collector collector = { stats, findings, trace, filter, name, .waits = waits };

	count_all(&collector);
	if (collector.is_full) {
		stats_free(stats);
		map_free(&findings->names);
		walk_with(&collector, nominate);
		thin_out(&collector.chosen);
		count_all(&collector);
	}

	uint32_t others = intern_find(&stats->names, ARGUMENTS_OTHERS, strlen(ARGUMENTS_OTHERS));

	findings->others = others == INTERN_ABSENT ? 0 : stats->rows.items[others].calls;
	stats_finish(stats);
	array_sort(&findings->names, compare_names);
	map_free(&collector.chosen);
	value_reader_free(&collector.reader);
}
