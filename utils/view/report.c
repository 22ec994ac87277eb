#include "utils/view/report.h"

#include "utils/analysis/heap_notes.h"
#include "utils/base/map.h"
#include "utils/trace/places.h"
#include "utils/view/report_ranks.h"
#include "utils/view/sizes.h"
#include "utils/view/terminal.h"
#include "utils/view/waiting.h"

/* Which columns give way on a narrow terminal. Total, Self and Calls are the last to go. */
enum {
	WORTH_MIN = -6,
	WORTH_P99,
	WORTH_MEDIAN,
	WORTH_AVERAGE,
	WORTH_RESUMES,
	WORTH_INHERITED,
	WORTH_MAX,
	WORTH_SHARE,
	WORTH_CPU,
	WORTH_CALLS,
	WORTH_TIME,
};

struct report {
	struct table table;
	const struct trace *trace;
	const struct stats *stats;
	struct times times;
	bool has_places;

	/* Only for text. */
	bool has_resumes;
	bool has_suspended; /* some row's elapsed time is not its total */
	bool shows_elapsed;
	bool shows_inherited;
	bool hides_inherited; /* some calls' total has such time, and there is no column for it */
	MAP(uint32_t) uses;   /* how many rows have each name */
};

static void print_creator(struct output *out, const struct lane *lane)
{
	if (!*lane->creator)
		return;
	output_format(out, " %s(created by ", terminal_colour(out, COLOUR_DIM));
	output_escaped(out, lane->creator, TEXT_TERMINAL);
	format_text(out, " at ", lane->file, "");
	output_format(out, ":%u)%s", lane->line, terminal_colour(out, COLOUR_RESET));
}

static void print_import(struct output *out, const struct stats_row *row)
{
	const char *failed = !row->failures		  ? ""
			     : row->failures < row->calls ? "some failed"
							  : "failed";

	output_format(out, " %s(%s", terminal_colour(out, COLOUR_DIM), failed);
	if (row->importer)
		format_text(out, *failed ? ", by " : "by ", row->importer, "");
	output_format(out, ")%s", terminal_colour(out, COLOUR_RESET));
}

/* The name of the function that the row's line is in, or "". */
static const char *holder_of(const struct trace *trace, const struct stats_row *row)
{
	return row->site && row->site->caller != FUNCTION_UNKNOWN
		       ? trace->functions.items[row->site->caller].name
		       : "";
}

static void print_name(struct report *report, const struct stats_row *row)
{
	struct output *out = report->table.out;
	const char *colour = row->function ? terminal_kind_colour(out, row->function->kind) : "";
	bool is_shared = *map_at(&report->uses, row->name, strlen(row->name)) > 1;
	bool is_overload =
		is_shared && row->function && row->function->kind == FUNCTION_KIND_NATIVE;

	format_text(out, colour, is_overload ? row->function->qualname : row->name,
		    *colour ? COLOUR_RESET : "");
	if (row->lane) {
		format_place(out, row->thread);
		print_creator(out, row->lane);
	} else if (row->importer || row->failures) {
		print_import(out, row);
	} else if (*holder_of(report->trace, row)) {
		output_string(out, terminal_colour(out, COLOUR_DIM));
		format_text(out, " in ", holder_of(report->trace, row),
			    terminal_colour(out, COLOUR_RESET));
	} else if (stats_are_by_place(report->stats->group)) {
		if (report->stats->group == STATS_BY_RANK && thread_has_rank(row->thread))
			format_text(out, " on ", thread_host(row->thread), "");
	} else if (row->thread) {
		const struct process *process = row->thread->process;
		bool is_process = report->stats->group == STATS_BY_PROCESS && process;

		format_place(out, row->thread);
		format_text(out, " ", is_process ? process->command : row->thread->name, "");
	} else if (is_shared && row->function && *row->function->file) {
		AUTO_FREE char *location = format_location(row->function);

		output_format(out, " %s(%s)%s", terminal_colour(out, COLOUR_DIM), location,
			      terminal_colour(out, COLOUR_RESET));
	}
}

/* The columns that tell programs what a row is of. */
static void add_identity(struct report *report, const struct stats_row *row)
{
	struct table *table = &report->table;
	enum stats_group group = report->stats->group;
	const struct function *function = row->function;
	const struct lane *lane = row->lane;

	if (group == STATS_BY_FUNCTION)
		table_add(table, "id",
			  .number = (uint64_t)(function - report->trace->functions.items));
	table_add(table, "name", NULL, COLUMN_TEXT,
		  .text = group == STATS_BY_FUNCTION ? function->name : row->name);
	if (group == STATS_BY_FUNCTION) {
		table_add(table, "module", NULL, COLUMN_TEXT, .text = function->module);
		table_add(table, "qualname", NULL, COLUMN_TEXT, .text = function->qualname);
		table_add(table, "kind", NULL, COLUMN_TEXT,
			  .text = function_kind_name(function->kind));
		table_add(table, "file", NULL, COLUMN_TEXT, .text = function->file);
		table_add(table, "line", NULL, COLUMN_COUNT, function->line);
	}
	if (group == STATS_BY_THREAD || group == STATS_BY_PROCESS || group == STATS_BY_LANE)
		table_add(table, "pid", NULL, COLUMN_COUNT, (uint32_t)row->thread->identity.pid);
	if (group == STATS_BY_THREAD || group == STATS_BY_LANE)
		table_add(table, "tid", NULL, COLUMN_COUNT, (uint32_t)row->thread->identity.tid);
	if (group == STATS_BY_IMPORT) {
		table_add(table, "imported_by", NULL, COLUMN_TEXT, .text = row->importer,
			  .is_unknown = !row->importer);
		table_add(table, "failures", NULL, COLUMN_COUNT, row->failures);
	}
	if (group == STATS_BY_LINE) {
		table_add(table, "file", NULL, COLUMN_TEXT,
			  .text = row->site ? row->site->file : "");
		table_add(table, "line", NULL, COLUMN_COUNT, row->site ? row->site->line : 0);
		table_add(table, "caller", NULL, COLUMN_TEXT,
			  .text = holder_of(report->trace, row));
	}
	if (group == STATS_BY_LANE) {
		const char *kind = !lane ? "thread" : lane->is_greenlet ? "greenlet" : "task";

		table_add(table, "kind", NULL, COLUMN_TEXT, .text = kind);
		table_add(table, "creator", NULL, COLUMN_TEXT, .text = lane ? lane->creator : "");
		table_add(table, "file", NULL, COLUMN_TEXT, .text = lane ? lane->file : "");
		table_add(table, "line", NULL, COLUMN_COUNT, lane ? lane->line : 0);
		table_add(table, "suspended_ns", NULL, COLUMN_TIME, row->suspended);
	}
}

/* The figures of a row's calls and resumes, each on its own. */
static void add_spread(struct report *report, const struct stats_row *row)
{
	const struct times *times = &report->times;
	struct units_text unresolved = times_unresolved(times);
	const struct {
		const char *key;
		const char *heading;
		uint64_t time;
		int worth;
	} columns[] = {
		{ "min_ns", "Min", row->min, WORTH_MIN },
		{ "median_ns", "Median", row->median, WORTH_MEDIAN },
		{ "p99_ns", "P99", row->p99, WORTH_P99 },
		{ "max_ns", "Max", row->max, WORTH_MAX },
	};

	/* A row of inherited or clipped frames alone has no call whose time could be shown. */
	const char *dash = row->calls || row->resumes ? NULL : "-";
	bool is_unknown = row->is_sampled && report->table.format != VIEW_TEXT;

	table_add(&report->table, NULL, "Avg", COLUMN_TIME, row->average, .shown = dash,
		  .worth = WORTH_AVERAGE,
		  .is_rough = times_is_rough(times, row->total, row->tracer));
	for (size_t i = 0; i < COUNT_OF(columns); i++) {
		uint64_t time = columns[i].time;

		table_add(&report->table, columns[i].key, columns[i].heading, COLUMN_TIME, time,
			  .worth = columns[i].worth, .is_unknown = is_unknown,
			  .shown = !dash && time < times_resolution(times) ? unresolved.text : dash,
			  .is_rough = times_call_is_rough(times, &row->counts, time));
	}
	table_add(&report->table, "avg_ns", NULL, COLUMN_TIME, row->average,
		  .is_unknown = is_unknown);
}

static void add_columns(struct report *report, const struct stats_row *row)
{
	struct table *table = &report->table;
	const struct stats *stats = report->stats;
	enum stats_group group = stats->group;
	double share = stats->total ? 100.0 * (double)row->self / (double)stats->total : 0;
	const struct times *times = &report->times;

	add_identity(report, row);
	table_add(table, "calls", NULL, COLUMN_COUNT, row->calls, .is_unknown = row->is_sampled);
	table_add(table, "resumes", NULL, COLUMN_COUNT, row->resumes,
		  .is_unknown = row->is_sampled);
	table_add(table, "total_ns", "Total", COLUMN_TIME, row->total, .worth = WORTH_TIME,
		  .is_rough = times_is_rough(times, row->total, row->tracer),
		  .after = format_inherited_mark(table, row->inherited));
	table_add(table, NULL, report->shows_inherited ? "Inherited" : NULL, COLUMN_TIME,
		  row->inherited, .shown = row->inherited ? NULL : "-", .worth = WORTH_INHERITED);
	table_add(table, NULL, report->shows_elapsed ? "Elapsed" : NULL, COLUMN_TIME, row->elapsed,
		  .worth = WORTH_CALLS,
		  .is_rough = times_is_rough(times, row->elapsed, row->tracer));
	table_add(table, NULL,
		  group == STATS_BY_LANE && !report->stats->has_awaits ? "Suspended" : NULL,
		  COLUMN_TIME, row->suspended, .worth = WORTH_CPU);
	table_add(table, "self_ns", "Self", COLUMN_TIME, row->self, .worth = WORTH_TIME,
		  .is_rough = times_is_rough(times, row->self, row->self_tracer));
	table_add(table, NULL, "Self%", COLUMN_PERCENT, .percent = share, .worth = WORTH_SHARE);
	table_add(table, NULL, stats->has_cpu ? "CPU" : NULL, COLUMN_TIME, row->cpu,
		  .worth = WORTH_CPU, .is_rough = times_is_rough(times, row->cpu, row->tracer));
	table_add(table, NULL, stats->has_cpu ? "Self-CPU" : NULL, COLUMN_TIME, row->self_cpu,
		  .worth = WORTH_CPU,
		  .is_rough = times_is_rough(times, row->self_cpu, row->self_tracer));
	if (stats->has_bytes)
		sizes_add_to_report(table, report->trace, stats, row, true);
	table_add(table, NULL, "Calls", COLUMN_COUNT, row->calls,
		  .shown = format_sampled_mark(row->is_sampled),
		  .worth = report->times.stacks ? WORTH_TIME : WORTH_CALLS);
	table_add(table, NULL, report->has_resumes ? "Resumes" : NULL, COLUMN_COUNT, row->resumes,
		  .shown = row->is_sampled ? "-" : NULL, .worth = WORTH_RESUMES);
	add_spread(report, row);
	table_add(table, NULL, report->shows_elapsed ? "Max-elapsed" : NULL, COLUMN_TIME,
		  row->max_elapsed, .worth = WORTH_CPU,
		  .shown = row->calls || row->resumes ? NULL : "-",
		  .is_rough = times_is_rough(times, row->elapsed, row->tracer));
	table_add(table, stats->has_cpu ? "cpu_ns" : NULL, NULL, COLUMN_TIME, row->cpu);
	table_add(table, stats->has_cpu ? "self_cpu_ns" : NULL, NULL, COLUMN_TIME, row->self_cpu);
	if (group == STATS_BY_THREAD || group == STATS_BY_PROCESS || group == STATS_BY_LANE)
		table_add(table, "process", NULL, COLUMN_COUNT, row->thread->of_process.number);
	if (group == STATS_BY_THREAD || group == STATS_BY_LANE)
		table_add(table, "thread", NULL, COLUMN_COUNT, row->thread->of_thread.number);
	table_add(table, "net_total_ns", NULL, COLUMN_TIME,
		  times_net(times, row->total, row->tracer));
	table_add(table, "net_self_ns", NULL, COLUMN_TIME,
		  times_net(times, row->self, row->self_tracer));
	if (times->sampling.period)
		table_add(table, "estimated", NULL, COLUMN_FLAG, times_are_estimated(times));
	table_add(table, "inherited_ns", NULL, COLUMN_TIME, row->inherited);
	table_add(table, "elapsed_ns", NULL, COLUMN_TIME, row->elapsed,
		  .is_unknown = !stats->has_elapsed);
	table_add(table, "max_elapsed_ns", NULL, COLUMN_TIME, row->max_elapsed,
		  .is_unknown = !stats->has_elapsed || row->is_sampled);
	if (group == STATS_BY_FUNCTION)
		table_add(table, "public_name", NULL, COLUMN_TEXT,
			  .text = function_public_name(row->function));
	if (table_json(table) && group == STATS_BY_FUNCTION && row->function->former)
		json_string(&table->json, "former_name", row->function->former);
	if (group == STATS_BY_ARGUMENT)
		table_add(table, "cut", NULL, COLUMN_FLAG, row->is_cut);
	report_ranks_add(table, stats, row, report->has_places);
	if (stats->has_bytes)
		sizes_add_to_report(table, report->trace, stats, row, false);
	if (table_open_cell(table, stats->argument ? "value" : stats_group_names[group]))
		print_name(report, row);
}

static void write_grouping(struct json *json, const struct stats *stats)
{
	AUTO_FREE char *name = stats->argument ? memory_format("argument:%s", stats->argument)
					       : memory_string(stats_group_names[stats->group]);

	json_string(json, JSON_LINE "group_by", name);
}

void report_print(struct output *out, const struct trace *trace, const struct stats *stats,
		  enum view_format format, size_t top)
{
	size_t count = top && top < stats->rows.count ? top : stats->rows.count;
	struct report report = { table_new(out, format), trace, .stats = stats,
				 .times = times_of(trace, stats->is_net, stats->total,
						   stats->tracer) };
	const struct stats_row blank = { .name = "",
					 .function = trace->functions.items,
					 .thread = &(struct thread){ .name = "" } };
	struct json *json = table_json(&report.table);
	bool is_grouped = stats->group != STATS_BY_FUNCTION;

	report.has_places = places_are_labelled(trace);
	for (size_t i = 0; format == VIEW_TEXT && i < stats->rows.count; i++) {
		const struct stats_row *row = &stats->rows.items[i];

		++*map_at(&report.uses, row->name, strlen(row->name));
		report.has_resumes |= row->resumes > 0;
		if (i < count && row->inherited) {
			report.shows_inherited = out->columns;
			report.hides_inherited |= !out->columns && (row->calls || row->resumes);
		}
		report.has_suspended |= !row->lane && row->elapsed != row->total;
	}
	report.shows_elapsed =
		stats->key == STATS_ELAPSED || (report.has_suspended && out->columns);
	report.table.sorted_by = stats_key_names[stats->key];
	report.table.overflow = stats->argument ? TABLE_WRAPS : TABLE_SHORTENS_NAMES;
	if (json) {
		format_json_opening(json, trace);
		json_number(json, "total_ns", stats->total);
		json_number(json, "wall_ns", stats->wall);
		times_json(json, &report.times);
		if (is_grouped)
			write_grouping(json, stats);
		if (stats->has_bytes)
			heap_json(json, trace);
	}
	format_times_notes(&report.table, &report.times);
	if (stats->has_bytes)
		sizes_add_notes(&report.table, trace, WEIGHT_TIME);
	table_for_each(i, &report.table, is_grouped ? "groups" : JSON_LINE "functions", count)
		add_columns(&report, count ? &stats->rows.items[i] : &blank);
	format_times_legend(&report.table, &report.times);
	if (report.has_suspended && !report.shows_elapsed)
		format_note(&report.table, "These times leave out awaits; --sort elapsed shows how "
					   "long whole calls took");
	if (report.times.stacks)
		format_note(&report.table,
			    "CPU times include the work of thread pools, and so may exceed TOTAL");
	if (report.shows_inherited)
		format_note(&report.table, TIMES_INHERITED_NOTE);
	if (report.hides_inherited)
		format_note(&report.table,
			    "Some totals include inherited time, as through fork, which is in no "
			    "call and so not in MAX; see inherited_ns in --format csv");
	if (format == VIEW_TEXT)
		waiting_print(out, trace, &stats->suspensions);
	if (json) {
		waiting_json(json, trace, &stats->suspensions);
		json_finish(json);
	}
	map_free(&report.uses);
}
