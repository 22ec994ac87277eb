#include "utils/page/page.h"

#include "utils/base/units.h"
#include "utils/page/assets.h"
#include "utils/page/call_lines.h"
#include "utils/page/catalogue.h"
#include "utils/page/graphs.h"
#include "utils/page/heaps.h"
#include "utils/page/overview.h"
#include "utils/page/predictions.h"
#include "utils/page/timeline.h"
#include "version.h"

#define MAX_GAPS 100

/* Text that repeats itself is small in the file, but not once the browser has unpacked it. */
#define MAX_UNPACKED 64000000u

#define SMALLEST_SHARE 0.001

struct page {
	const struct page_options *options;
	struct profile profiles[2]; /* the trace, and the one before it */
	size_t profile_count;
	struct catalogue catalogue;
	struct graphs graphs;
	call_line_array call_lines;
	struct predictions predictions;
	struct overview overview; /* empty in a comparison */
};

/* The first try has a share of 1, at which most pages fit. The manual lists these figures. */
static struct budget budget_for(double share, const struct page_options *options)
{
	return (struct budget){
		.functions = (size_t)(share * 100000),
		.nodes = (size_t)(share * 200000),
		.tracks = (size_t)(share * 10000),
		.slices = (size_t)(share * 1000000),
		.marks = (size_t)(share * 50000),
		.valued_calls = options->no_values ? 0 : (size_t)(share * 50000),
		.source_bytes = options->no_source ? 0 : (size_t)(share * 8000000),
	};
}

static void write_trace(struct tables *tables, const struct profile *profile)
{
	const struct trace *trace = profile->trace;
	const struct times *times = &profile->times;
	uint64_t calls = 0;

	array_for_each(row, &profile->stats.rows)
		calls += row->function->kind == FUNCTION_KIND_AWAIT ? 0 : row->calls;
	tables_add(tables, TEXT("command", trace->command), TEXT("project", trace->project),
		   NUMBER("recordedAt", trace->realtime / 1000000),
		   NUMBER("total", profile->stats.total), NUMBER("wall", profile->stats.wall),
		   NUMBER("calls", calls), NUMBER("paths", profile->tree.nodes.count - 1),
		   NUMBER("threshold", trace->threshold), NUMBER("gaps", trace->gaps.count),
		   NUMBER("complete", trace_is_complete(trace)), NUMBER("isNet", times->is_net),
		   NUMBER("resolution", times_resolution(times)),
		   NUMBER("roughLimit", times_rough_limit(times)),
		   TEXT("unresolved", times_unresolved(times).text),
		   TEXT("legend", times_legend(times)));
}

/* After the walks, which may find more gaps. */
static void write_traces(struct tables *tables, const struct page *page)
{
	for (size_t i = 0; i < page->profile_count; i++)
		write_trace(tables, &page->profiles[i]);
	tables_end(tables, "traces");
	for (size_t i = 0; i < page->profile_count; i++) {
		const struct trace *trace = page->profiles[i].trace;

		for (size_t at = 0; at < trace->gaps.count && at < MAX_GAPS; at++) {
			const struct gap *gap = &trace->gaps.items[at];
			struct actor_label label = actor_label(&gap->process);

			tables_add(tables, NUMBER("trace", i), TEXT("reason", gap->reason),
				   TEXT("pid", gap->process.id ? label.text : ""),
				   NUMBER("requested", gap->requested));
		}
	}
	tables_end(tables, "gaps");
}

static void write_notes(struct tables *tables, const struct page *page)
{
	for (size_t i = 0; i < page->profile_count; i++) {
		struct times_notes notes = times_notes(&page->profiles[i].times);

		for (size_t at = 0; at < notes.count; at++)
			tables_add(tables, NUMBER("trace", i), TEXT("text", notes.items[at]));
	}
	if (page->profile_count > 1 &&
	    page->profiles[0].trace->has_weights != page->profiles[1].trace->has_weights)
		tables_add(tables, NUMBER("trace", page->profile_count),
			   TEXT("text", TIMES_MIXED_NOTE));
	tables_end(tables, "notes");
}

static void write_tables(struct tables *tables, struct page *page, const struct budget *budget,
			 struct page_result *result)
{
	struct profile *profile = &page->profiles[0];

	catalogue_write(tables, &page->catalogue, budget);

	struct source_counts sources = catalogue_write_sources(tables, &page->catalogue, budget);

	graphs_write(tables, &page->graphs, budget);
	heaps_write(tables, &page->catalogue, page->options->weight, budget);
	call_lines_write(tables, &page->call_lines, profile, budget);
	result->sources = sources.found;
	result->valued_calls = page_timeline_write(tables, profile, page->options->filter, budget);
	predictions_write(tables, &page->predictions, &page->catalogue, budget);
	overview_write(tables, &page->overview, profile);
	write_traces(tables, page);
	write_notes(tables, page);
	tables_add(tables, TEXT("version", XTRACE_VERSION), TEXT("options", page->options->words),
		   NUMBER("functions", page->catalogue.entries.count),
		   NUMBER("lacksEdges", page->graphs.edges.all.count > budget->nodes),
		   NUMBER("hasWaits", profile->waits != NULL),
		   NUMBER("hasCpu", profile->stats.has_cpu),
		   NUMBER("isLogical", profile->tracks.is_logical),
		   NUMBER("noSource", page->options->no_source),
		   NUMBER("sourcesSought", sources.sought));
	tables_end(tables, "page");
}

/* How well data compresses is known only afterwards, so this tries smaller and smaller budgets. */
static bool write_within(struct output *out, struct page *page, uint64_t most,
			 struct page_result *result)
{
	double share = 1;

	for (bool is_last = false; !is_last;) {
		struct budget budget = budget_for(share, page->options);
		AUTO(tables_free) struct tables tables = { 0 };

		write_tables(&tables, page, &budget, result);
		result->size = assets_size() + tables.html.count;

		double room = ((double)most - (double)assets_size()) / (double)tables.html.count;

		if (result->size <= most && tables.unpacked <= MAX_UNPACKED) {
			assets_write(out, &tables.html);
			return true;
		}
		is_last = share <= SMALLEST_SHARE;
		share *= room < 0.8 ? 0.8 * room : 0.64;
		if (share < SMALLEST_SHARE)
			share = SMALLEST_SHARE;
	}
	return false;
}

bool page_write(struct output *out, struct trace *trace, struct trace *before,
		const struct page_options *options, struct page_result *result, struct error *error)
{
	struct page page = { .options = options, .profile_count = before ? 2 : 1 };
	struct profile *earlier = before ? &page.profiles[1] : NULL;
	bool is_logical = options->filter->awaits && trace->await_function;
	struct waits *waits = options->no_waits || is_logical ? NULL : waits_load(trace);

	if (!earlier)
		overview_init(&page.overview, trace, options->filter, options->reading_words);
	profile_collect(&page.profiles[0], trace, options->filter, waits);
	if (earlier)
		profile_collect(earlier, before, options->filter, NULL);
	catalogue_init(&page.catalogue, &page.profiles[0], earlier);
	graphs_init(&page.graphs, &page.profiles[0], earlier);
	graphs_add_bytes(&page.graphs, options->filter);
	page.call_lines = call_lines_collect(page.profiles[0].trace, options->filter);
	predictions_init(&page.predictions, waits);

	bool fits = write_within(out, &page, options->max_size ? options->max_size : PAGE_MAX_SIZE,
				 result);

	whatif_free(&page.predictions.whatif);
	overview_free(&page.overview);
	graphs_free(&page.graphs);
	free(page.call_lines.items);
	free(page.catalogue.entries.items);
	for (size_t i = 0; i < page.profile_count; i++)
		profile_free(&page.profiles[i]);
	waits_free(waits);
	return fits || error_set(error, "the smallest page of this trace is %s; raise --max-size",
				 units_size(result->size).text);
}
