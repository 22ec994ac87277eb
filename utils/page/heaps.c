#include "utils/page/heaps.h"

#include <sys/param.h>

#include "utils/analysis/heap_notes.h"
#include "utils/heap/curve.h"

/* The curves together may have one point for every so many slices of the budget. */
#define SLICES_PER_POINT 10u

static void write_overall(struct tables *tables, const struct trace *trace, enum weight weight)
{
	struct times_notes notes = heap_notes(trace, WEIGHT_TIME);
	AUTO_FREE char *text = memory_string("");

	for (size_t i = 0; i < notes.count; i++)
		memory_replace(&text, memory_format("%s%s%s.", text, i ? " " : "", notes.items[i]));
	tables_add(tables, TEXT("note", text), NUMBER("weight", weight),
		   NUMBER("peakTime", trace->heap->figures.peak.time));
	tables_end(tables, "memory");
}

static void write_sizes(struct tables *tables, const struct catalogue *catalogue,
			const struct budget *budget)
{
	const struct heap *heap = catalogue->after->trace->heap;

	for (size_t i = 0; i < MIN(catalogue->entries.count, budget->functions); i++) {
		const struct heap_sums *total = &catalogue->entries.items[i].after->bytes.total;
		const struct heap_sums *self = &catalogue->entries.items[i].after->bytes.self;
		unsigned rough =
			heap_is_rough(heap, WEIGHT_ALLOCATED, total->allocated, total->sampled);

		for (enum weight weight = WEIGHT_ALLOCATED; weight < WEIGHTS; weight++)
			rough |= heap_is_rough(heap, weight, heap_sums_weigh(self, weight),
					       self->sampled)
				 << weight;
		tables_add(tables, NUMBER("allocated", total->allocated),
			   NUMBER("selfAllocated", self->allocated),
			   NUMBER("retained", self->retained), NUMBER("peak", self->at_peak),
			   NUMBER("rough", rough));
	}
	tables_end(tables, "sizes");
}

/* Returns how many points it has written, which is at most about `most`. */
static size_t write_curve(struct tables *tables, const heap_point_array *points, size_t most)
{
	AUTO_FREE heap_point_array thinned = { 0 };
	uint64_t before = 0;

	if (points->count > most) {
		struct curve curve = curve_new(&thinned, points->items->time,
					       array_last(points)->time, most / 3 + 1);

		array_for_each(point, points)
			curve_add(&curve, *point);
		curve_end(&curve);
		points = &thinned;
	}
	array_for_each(point, points) {
		tables_add(tables, NUMBER("gap", point->time - before),
			   NUMBER("bytes", point->bytes));
		before = point->time;
	}
	return points->count;
}

static void write_curves(struct tables *tables, const struct trace *trace,
			 const struct budget *budget)
{
	AUTO_FREE ARRAY(struct written {
		const struct process *process;
		size_t heap;
		size_t resident;
	}) curves = { 0 };

	array_for_each(process, &trace->processes)
		if (heap_of(trace, process)->is_chosen && curves.count < budget->tracks)
			array_add(&curves)->process = process;
	array_for_each(written, &curves) {
		const struct process_heap *heap = heap_of(trace, written->process);
		size_t most = budget->slices / SLICES_PER_POINT / (2 * curves.count);

		written->heap = write_curve(tables, &heap->curve, most);
		written->resident = write_curve(tables, &heap->resident, most);
	}
	tables_end(tables, "heapPoints");
	array_for_each(written, &curves)
		tables_add(tables, NUMBER("process", written->process->number),
			   NUMBER("heap", written->heap), NUMBER("resident", written->resident));
	tables_end(tables, "heaps");
}

void heaps_write(struct tables *tables, const struct catalogue *catalogue, enum weight weight,
		 const struct budget *budget)
{
	const struct trace *trace = catalogue->after->trace;

	if (!trace->heap)
		return;
	write_overall(tables, trace, weight);
	write_sizes(tables, catalogue, budget);
	write_curves(tables, trace, budget);
}
