#include "utils/page/call_lines.h"

call_line_array call_lines_collect(struct trace *trace, const struct filter *filter)
{
	AUTO(stats_free) struct stats stats = { 0 };
	call_line_array lines = { 0 };

	if (!trace->sites.count)
		return lines;
	stats_collect(&stats, trace, filter, STATS_BY_LINE, NULL);
	stats_sort(&stats, STATS_TOTAL);
	array_for_each(row, &stats.rows)
		if (row->site && (row->calls || row->resumes))
			*array_add(&lines) = (struct call_line){ row->site, .counts = row->counts };
	return lines;
}

void call_lines_write(struct tables *tables, const call_line_array *lines,
		      const struct profile *profile, const struct budget *budget)
{
	for (size_t i = 0; i < lines->count && i < budget->nodes && budget->source_bytes; i++) {
		const struct call_line *line = &lines->items[i];

		tables_add(tables, TEXT("file", line->site->file), NUMBER("line", line->site->line),
			   NUMBER("calls", line->calls), NUMBER("resumes", line->resumes),
			   NUMBER("total", line->total),
			   profile_rough_cell(profile, &line->counts, NULL, NULL));
	}
	tables_end(tables, "callLines");
}
