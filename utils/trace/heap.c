#include "utils/trace/heap.h"

size_t heap_count_recordings(const struct trace *trace)
{
	size_t count = 0;

	array_for_each(recording, &trace->recordings)
		count += (*recording)->heap_step > 0;
	return count;
}

void heap_free(struct trace *trace)
{
	if (!trace->heap)
		return;
	array_for_each(process, &trace->processes) {
		struct process_heap *heap = heap_of(trace, process);

		free(heap->curve.items);
		free(heap->resident.items);
		free(heap->retained.items);
		free(heap->at_peak.items);
	}
	free(trace->heap->processes);
	free(trace->heap);
	trace->heap = NULL;
}
