#include "utils/analysis/heap_rows.h"

static uint32_t row_of(const struct stats *stats, const struct trace *trace, const uint32_t *places,
		       const struct thread *thread, const struct walk_event *event)
{
	if (stats->group == STATS_BY_LINE)
		return places[event->site];
	if (stats->group == STATS_BY_LANE && event->lane)
		return (uint32_t)stats->names.keys.count + event->lane - 1;
	return stats_are_by_thread(stats->group) ? places[thread - trace->threads.items]
						 : places[event->function];
}

void heap_rows_add(struct stats *stats, struct trace *trace, const struct filter *filter,
		   const uint32_t *places)
{
	AUTO_FREE uint32_t *open = memory_zeroed(stats->rows.count, sizeof(*open));
	struct walk *walk = walk_new(trace, filter, WALK_BY_THREAD);

	walk_keep_heap(walk);
	for (struct walk_batch batch; walk_next(walk, &batch);) {
		walk_for_each(event, &batch) {
			uint32_t index = row_of(stats, trace, places, batch.runner, event);
			struct stats_row *row = &stats->rows.items[index];

			open[index] += event->flags & WALK_EXIT ? -1 : 1;
			if (!(event->flags & WALK_EXIT) || !walk_values(&batch, event))
				continue;

			struct heap_counts bytes = walk_heap(&batch, event);

			heap_sums_add(&row->bytes.self, &bytes.self);
			if (!open[index])
				heap_sums_add(&row->bytes.total, &bytes.total);
			if (!row->thread && stats_are_by_thread(stats->group))
				row->thread = batch.runner;
			row->is_seen = true;
		}
	}
	walk_end(walk, &trace->gaps);
	stats->has_bytes = true;
}
