#include "utils/heap/load.h"

#include <sys/param.h>

#include "utils/base/radix.h"
#include "utils/format/heap.h"
#include "utils/format/layout.h"
#include "utils/format/log_file.h"
#include "utils/heap/curve.h"
#include "utils/heap/ledger.h"
#include "utils/trace/processes.h"
#include "utils/trace/walk_rules.h"

struct loader {
	struct trace *trace;
	struct walk_rules rules;
	struct life *lives; /* beside trace->processes */
	change_array logged;
};

static struct life *life_of(const struct loader *loader, const struct process *process)
{
	return &loader->lives[process - loader->trace->processes.items];
}

static void choose_processes(struct loader *loader)
{
	const struct trace *trace = loader->trace;

	array_for_each(process, &trace->processes) {
		const struct recording *recording = process->recording;
		struct life *life = life_of(loader, process);

		life->start = recording_time(recording, process->start);
		life->gone = MAX(life->start, recording_time(recording, process->end));
		life->goes_on = process->has_left || trace->is_live || trace->is_snapshot;
		if (recording->heap_whole_from)
			life->whole_from = recording_time(recording, recording->heap_whole_from);
		if (process->parent && process->parent->first == process->first)
			life_of(loader, process->parent)->is_replaced = true;
	}
	array_for_each(thread, &trace->threads) {
		if (!thread->recording->heap_step)
			continue;
		if (!thread->process) {
			trace->heap->lacks_frees = true;
			continue;
		}

		struct life *life = life_of(loader, thread->process);

		life->start = MIN(life->start, recording_time(thread->recording, thread->first));
		life->gone = MAX(life->gone, recording_time(thread->recording, thread->last));
		heap_of(trace, thread->process)->is_chosen |=
			walk_rules_want_thread(&loader->rules, thread);
	}
}

static void add_logged(struct loader *loader, const struct process *process, struct change change)
{
	struct life *life = life_of(loader, process);

	change.process = (uint32_t)(life - loader->lives);
	life->gone = MAX(life->gone, change.time);
	*array_add(&loader->logged) = change;
}

static void read_log(struct loader *loader, const struct process *process)
{
	const struct recording *recording = process->recording;
	struct heap *heap = loader->trace->heap;
	struct life *life = life_of(loader, process);
	AUTO(log_file_close) struct log_file file = { 0 };
	struct log_record record;
	struct change end = { .kind = CHANGE_END };
	bool has_exited = process->has_left;
	bool is_open = log_file_open_process(&file, recording->run_folder,
					     process->number - recording->process_base);

	while (is_open && log_file_next(&file, &record)) {
		const uint64_t *numbers = record.numbers;

		has_exited |= record.type == LOG_EXIT;
		if (record.type == LOG_HEAP_FREE) {
			add_logged(loader, process,
				   (struct change){
					   recording_time(recording, numbers[HEAP_FREE_TICKS]),
					   numbers[HEAP_FREE_BLOCK], numbers[HEAP_FREE_BYTES],
					   .kind = CHANGE_FREE });
		} else if (record.type == LOG_HEAP_END) {
			end.time = recording_time(recording, numbers[HEAP_END_TICKS]);
			life->has_end = true;
		}
	}
	if (life->has_end)
		add_logged(loader, process, end);
	add_logged(loader, process, (struct change){ life->gone, .kind = CHANGE_GONE });
	heap_of(loader->trace, process)->is_unfinished =
		!life->has_end && !life->is_replaced && !has_exited;
	heap->lacks_frees |= !is_open || (file.damaged && !loader->trace->is_live);
	heap->step = MAX(heap->step, recording->heap_step);
	heap->whole_from = MAX(heap->whole_from, life->whole_from);
}

static void read_residents(const struct trace *trace, const struct recording *recording)
{
	AUTO_FREE char *path = memory_format("%s/" LAYOUT_HEADER, recording->directory);
	AUTO(log_file_close) struct log_file file = { 0 };
	struct log_record record;

	if (!log_file_open(&file, path))
		return;
	while (log_file_next(&file, &record)) {
		const uint64_t *numbers = record.numbers;
		const struct process *process =
			record.type == LOG_RESIDENT
				? processes_find_stored(trace, recording, numbers[RESIDENT_PROCESS])
				: NULL;
		struct process_heap *heap = process ? heap_of(trace, process) : NULL;

		if (!heap || !heap->is_chosen)
			continue;
		*array_add(&heap->resident) =
			(struct heap_point){ recording_time(recording, numbers[RESIDENT_TICKS]),
					     numbers[RESIDENT_BYTES] };
		heap->resident_peak = MAX(heap->resident_peak,
					  MAX(numbers[RESIDENT_BYTES], numbers[RESIDENT_PEAK]));
	}
}

static void draw_resident(const struct loader *loader, const struct process *process)
{
	const struct life *life = life_of(loader, process);
	heap_point_array *points = &heap_of(loader->trace, process)->resident;
	AUTO_FREE heap_point_array readings = *points;
	struct curve curve = curve_new(points, MAX(loader->rules.from, life->start),
				       MIN(loader->rules.to, life->gone), CURVE_INTERVALS);

	*points = (heap_point_array){ 0 };
	if (!readings.count)
		return;
	radix_sort(&readings);
	array_for_each(reading, &readings)
		curve_add(&curve, *reading);
	if (!life->goes_on)
		curve_add(&curve, (struct heap_point){ life->gone, 0 });
	curve_end(&curve);
}

static uint32_t add_outside(struct trace *trace)
{
	*array_add(&trace->functions) = (struct function){
		.name = HEAP_OUTSIDE,
		.module = HEAP_OUTSIDE,
		.package = HEAP_OUTSIDE,
		.qualname = HEAP_OUTSIDE,
		.file = "",
		.kind = FUNCTION_KIND_NATIVE,
	};
	return (uint32_t)trace->functions.count - 1;
}

void heap_load(struct trace *trace, const struct filter *filter)
{
	if (!heap_count_recordings(trace))
		return;

	size_t count = trace->processes.count;
	AUTO_FREE struct life *lives = memory_zeroed(count, sizeof(*lives));
	struct loader loader = { trace, .lives = lives };

	trace->heap = memory_zeroed(1, sizeof(*trace->heap));
	*trace->heap = (struct heap){ memory_zeroed(count, sizeof(struct process_heap)),
				      .outside = add_outside(trace), .step = 1 };
	walk_rules_init(&loader.rules, trace, filter, &trace->gaps);
	trace->heap->has_range = loader.rules.from || loader.rules.to < UINT64_MAX;
	choose_processes(&loader);
	array_for_each(recording, &trace->recordings)
		if ((*recording)->heap_step)
			read_residents(trace, *recording);
	array_for_each(process, &trace->processes) {
		if (!heap_of(trace, process)->is_chosen)
			continue;
		read_log(&loader, process);
		draw_resident(&loader, process);
	}
	radix_sort(&loader.logged);
	heap_ledger_keep(trace, lives, &loader.logged, loader.rules.from, loader.rules.to);
	free(loader.logged.items);
	walk_rules_free(&loader.rules);
}
