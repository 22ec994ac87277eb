#include "utils/view/sizes.h"

#include "utils/analysis/heap_notes.h"
#include "utils/view/format.h"

/* Sizes outlast most times on a narrow terminal, and all of them if the rows are sorted by one. */
#define WORTH_USUAL 3
#define WORTH_SORTED 5

struct table_column sizes_column(const struct heap *heap, enum weight weight, uint64_t bytes,
				 uint64_t sampled)
{
	return (struct table_column){ .kind = COLUMN_SIZE,
				      .number = bytes,
				      .shown = bytes ? NULL : "-",
				      .is_rough = heap_is_rough(heap, weight, bytes, sampled) };
}

void sizes_add_notes(struct table *table, const struct trace *trace, enum weight weight)
{
	struct times_notes notes = heap_notes(trace, weight);

	for (size_t i = 0; i < notes.count; i++)
		format_note(table, notes.items[i]);
}

void sizes_add_to_report(struct table *table, const struct trace *trace, const struct stats *stats,
			 const struct stats_row *row, bool is_for_people)
{
	const struct {
		const char *key;
		const char *heading;
		enum weight weight;
		const struct heap_sums *sums;
	} columns[] = {
		{ "allocated_bytes", "Allocated", WEIGHT_ALLOCATED, &row->bytes.total },
		{ "self_allocated_bytes", "Self-allocated", WEIGHT_ALLOCATED, &row->bytes.self },
		{ "retained_bytes", "Self-retained", WEIGHT_RETAINED, &row->bytes.self },
		{ "peak_bytes", stats->shows_peak ? "Self-peak" : NULL, WEIGHT_AT_PEAK,
		  &row->bytes.self },
	};
	const struct recording *recording = row->thread ? row->thread->recording : NULL;

	for (size_t i = 0; i < COUNT_OF(columns); i++) {
		const char *heading = is_for_people ? columns[i].heading : NULL;
		struct table_column column =
			sizes_column(trace->heap, columns[i].weight,
				     heap_sums_weigh(columns[i].sums, columns[i].weight),
				     columns[i].sums->sampled);

		column.key = is_for_people ? NULL : columns[i].key;
		column.heading = heading;
		column.width =
			heading && strlen(heading) > UNITS_TIME_WIDTH ? (int)strlen(heading) : 0;
		column.worth = stats_key_is_size(stats->key) ? WORTH_SORTED : WORTH_USUAL;
		column.is_unknown =
			recording && !recording->heap_step && !row->bytes.total.allocated;
		table_add_column(table, &column);
	}
}
