#include "utils/page/overview.h"

#include "utils/base/text.h"

/* The page can scroll, so it has more than a terminal. */
#define OUTLINE_ROWS 45

void overview_init(struct overview *overview, struct trace *trace, const struct filter *filter,
		   const string_array *words)
{
	struct summary *summary = &overview->summary;

	summary_collect(summary, trace, filter, words);
	summary_prune(summary, OUTLINE_ROWS);
	for (uint32_t i = 0; summary->has_awaits && i < trace->functions.count; i++) {
		struct longest_call call = { .function = i };

		if (summary_find_longest(summary, i, &call.start, &call.end))
			*array_add(&overview->longest) = call;
	}
	summary_drop_outline(summary);
}

void overview_free(struct overview *overview)
{
	summary_free(&overview->summary);
	free(overview->longest.items);
}

/* 1 + the function's row in the page, or 0 if it has none. */
static uint32_t link_to(const struct profile *profile, uint32_t function)
{
	if (function == SUMMARY_NO_FUNCTION ||
	    profile->rows[function] != profile->entries[function] ||
	    profile->entries[function] == PROFILE_NO_ENTRY)
		return 0;
	return profile->rows[function] + 1;
}

static const char *name_of(const struct profile *profile, uint32_t function)
{
	return function == SUMMARY_NO_FUNCTION
		       ? ""
		       : function_shown(&profile->trace->functions.items[function]);
}

static struct cell rough_cell(const struct summary *summary, struct summary_time spent)
{
	return NUMBER("rough", times_is_rough(&summary->times, spent.time, spent.tracer));
}

static void write_findings(struct tables *tables, const struct summary *summary,
			   const struct profile *profile)
{
	array_for_each(finding, &summary->findings) {
		AUTO_FREE byte_array words = { 0 };

		array_for_each(word, &finding->command)
			array_append(&words, *word, strlen(*word) + 1);

		AUTO_FREE char *command = text_join_words((const char *)words.items, words.count);

		tables_add(tables, TEXT("title", summary_finding_titles[finding->kind]),
			   LINES("text", finding->text), TEXT("command", command),
			   NUMBER("link", link_to(profile, finding->function)),
			   NUMBER("causeLink", link_to(profile, finding->cause)));
	}
	tables_end(tables, "findings");
}

static void write_row(struct tables *tables, const struct summary *summary,
		      const struct profile *profile, const struct summary_row *row)
{
	static const char *const kinds[] = { [SUMMARY_FRAME] = "frame",
					     [SUMMARY_LIBRARY] = "library",
					     [SUMMARY_IMPORT] = "import",
					     [SUMMARY_REST] = "rest",
					     [SUMMARY_SAMPLED] = "sampled" };
	AUTO_FREE char *libraries = memory_string("");

	for (size_t i = 0; i < SUMMARY_LIBRARIES && row->libraries[i]; i++)
		memory_replace(&libraries, memory_format("%s%s%s", libraries, i ? ", " : "",
							 row->libraries[i]));
	tables_add(tables, TEXT("kind", kinds[row->kind]), NUMBER("depth", row->depth),
		   TEXT("name", name_of(profile, row->function)),
		   NUMBER("link", link_to(profile, row->function)), NUMBER("calls", row->calls),
		   NUMBER("total", row->spent.time), rough_cell(summary, row->spent),
		   NUMBER("others", row->others), TEXT("libraries", libraries),
		   TEXT("end", name_of(profile, row->end)),
		   NUMBER("endLink", link_to(profile, row->end)),
		   NUMBER("endCalls", row->end_calls));
}

static void write_functions(struct tables *tables, const char *name, const struct summary *summary,
			    const struct profile *profile, const summary_functions *functions)
{
	array_for_each(item, functions)
		tables_add(tables, TEXT("name", name_of(profile, item->function)),
			   NUMBER("link", link_to(profile, item->function)),
			   TEXT("waiter", name_of(profile, item->waiter)),
			   NUMBER("waiterLink", link_to(profile, item->waiter)),
			   NUMBER("calls", item->calls), NUMBER("total", item->spent.time),
			   rough_cell(summary, item->spent));
	tables_end(tables, name);
}

static void write_pools(struct tables *tables, const struct summary *summary,
			const struct profile *profile)
{
	array_for_each(pool, &summary->pools)
		tables_add(tables, TEXT("name", name_of(profile, pool->function)),
			   NUMBER("link", link_to(profile, pool->function)),
			   TEXT("host", name_of(profile, pool->host)),
			   NUMBER("hostLink", link_to(profile, pool->host)), NUMBER("calls", 0),
			   NUMBER("total", pool->cpu), NUMBER("isSpinning", pool->is_spinning),
			   NUMBER("rough", 0));
	tables_end(tables, "pools");
}

void overview_write(struct tables *tables, const struct overview *overview,
		    const struct profile *profile)
{
	const struct summary *summary = &overview->summary;

	if (summary->trace)
		tables_add(tables, NUMBER("busy", summary->busy.time),
			   NUMBER("idle", summary->idle.time), NUMBER("wall", summary->wall),
			   NUMBER("processes", summary->processes),
			   NUMBER("threads", summary->threads),
			   NUMBER("hasAwaits", summary->has_awaits),
			   NUMBER("suspended", summary->suspensions.waiting_count),
			   TEXT("adopted", summary->adopted ? summary->adopted : ""));
	tables_end(tables, "summary");
	write_findings(tables, summary, profile);
	array_for_each(row, &summary->rows)
		write_row(tables, summary, profile, row);
	tables_end(tables, "outline");
	array_for_each(call, &overview->longest)
		tables_add(tables, NUMBER("link", link_to(profile, call->function)),
			   NUMBER("start", call->start), NUMBER("end", call->end));
	tables_end(tables, "longest");
	write_functions(tables, "leaders", summary, profile, &summary->functions);
	write_functions(tables, "idlers", summary, profile, &summary->waits);
	write_pools(tables, summary, profile);
}
