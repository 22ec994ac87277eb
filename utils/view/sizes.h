/* The columns and notes of the views that show bytes. The trace's heap must be loaded. */
#pragma once

#include "utils/analysis/stats.h"
#include "utils/view/table.h"

/* A column that may also be a heading's. `sampled` is as for heap_is_rough(). */
struct table_column sizes_column(const struct heap *heap, enum weight weight, uint64_t bytes,
				 uint64_t sampled);

void sizes_add_notes(struct table *table, const struct trace *trace, enum weight weight);

/* The columns of xtrace report: those for people, or else those for programs. */
void sizes_add_to_report(struct table *table, const struct trace *trace, const struct stats *stats,
			 const struct stats_row *row, bool is_for_people);
