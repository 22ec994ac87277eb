#include "utils/view/report.h"

#include <ctype.h>
#include <inttypes.h>

#include "utils/base/units.h"
#include "utils/view/terminal.h"

#define MAX_CELLS 24

/* A row for machines. JSON and CSV have the same cells. */
struct cells {
	size_t count;
	struct {
		const char *key;
		const char *text; /* NULL for a number */
		uint64_t number;
	} items[MAX_CELLS];
};

static void add(struct cells *cells, const char *key, const char *text, uint64_t number)
{
	cells->items[cells->count].key = key;
	cells->items[cells->count].text = text;
	cells->items[cells->count++].number = number;
}

static void add_lane(struct cells *cells, const struct stats_row *row)
{
	const struct lane *lane = row->lane;

	add(cells, "kind", !lane ? "thread" : lane->is_greenlet ? "greenlet" : "task", 0);
	add(cells, "creator", lane ? lane->creator : "", 0);
	add(cells, "file", lane ? lane->file : "", 0);
	add(cells, "line", NULL, lane ? lane->line : 0);
	add(cells, "suspended_ns", NULL, row->suspended);
}

static struct cells cells_of(const struct trace *trace, const struct stats *stats,
			     const struct stats_row *row)
{
	enum stats_group group = stats->group;
	struct cells cells = { 0 };

	if (group == STATS_BY_FUNCTION) {
		add(&cells, "id", NULL, (uint64_t)(row->function - trace->functions.items));
		add(&cells, "name", row->name, 0);
		add(&cells, "module", row->function->module, 0);
		add(&cells, "qualname", row->function->qualname, 0);
		add(&cells, "kind", function_kind_name(row->function->kind), 0);
		add(&cells, "file", row->function->file, 0);
		add(&cells, "line", NULL, row->function->line);
	} else {
		add(&cells, "name", row->name, 0);
	}
	if (group == STATS_BY_THREAD || group == STATS_BY_PROCESS || group == STATS_BY_LANE)
		add(&cells, "pid", NULL, (uint32_t)row->thread->identity.pid);
	if (group == STATS_BY_THREAD || group == STATS_BY_LANE)
		add(&cells, "tid", NULL, (uint32_t)row->thread->identity.tid);
	if (group == STATS_BY_LANE)
		add_lane(&cells, row);
	add(&cells, "calls", NULL, row->calls);
	add(&cells, "resumes", NULL, row->resumes);
	add(&cells, "total_ns", NULL, row->total);
	add(&cells, "self_ns", NULL, row->self);
	add(&cells, "min_ns", NULL, row->min);
	add(&cells, "median_ns", NULL, row->median);
	add(&cells, "p99_ns", NULL, row->p99);
	add(&cells, "max_ns", NULL, row->max);
	add(&cells, "avg_ns", NULL, row->average);
	if (stats->has_cpu) {
		add(&cells, "cpu_ns", NULL, row->cpu);
		add(&cells, "self_cpu_ns", NULL, row->self_cpu);
	}
	if (group == STATS_BY_THREAD || group == STATS_BY_PROCESS || group == STATS_BY_LANE)
		add(&cells, "process", NULL, row->thread->of_process.number);
	if (group == STATS_BY_THREAD || group == STATS_BY_LANE)
		add(&cells, "thread", NULL, row->thread->of_thread.number);
	return cells;
}

static void print_cells(struct output *out, const struct cells *cells, enum text_medium medium)
{
	for (size_t i = 0; i < cells->count; i++) {
		if (medium == TEXT_JSON)
			output_format(out, "%s\"%s\": ", i ? ", " : "", cells->items[i].key);
		else if (i)
			output_string(out, ",");
		if (cells->items[i].text)
			output_escaped(out, cells->items[i].text, medium);
		else
			output_number(out, cells->items[i].number);
	}
}

static void print_json(struct output *out, const struct trace *trace, const struct stats *stats,
		       size_t count)
{
	format_json_opening(out, trace);
	output_format(out, ", \"total_ns\": %" PRIu64 ", \"wall_ns\": %" PRIu64 ",\n", stats->total,
		      stats->wall);
	if (stats->group == STATS_BY_FUNCTION)
		output_string(out, " \"functions\": [");
	else
		output_format(out, " \"group_by\": \"%s\", \"groups\": [",
			      stats_group_names[stats->group]);
	for (size_t i = 0; i < count; i++) {
		struct cells cells = cells_of(trace, stats, &stats->rows.items[i]);
		const struct function *function = stats->rows.items[i].function;

		if (stats->group == STATS_BY_FUNCTION && function->former)
			add(&cells, "former_name", function->former, 0);
		output_string(out, i ? ",\n  {" : "\n  {");
		print_cells(out, &cells, TEXT_JSON);
		output_string(out, "}");
	}
	output_string(out, "]}\n");
}

static void print_csv(struct output *out, const struct trace *trace, const struct stats *stats,
		      size_t count)
{
	struct stats_row blank = { .function = trace->functions.items,
				   .thread = &(struct thread){ .name = "" } };
	struct cells cells = cells_of(trace, stats, &blank);

	for (size_t i = 0; i < cells.count; i++)
		output_format(out, "%s%s", cells.items[i].key, i + 1 < cells.count ? "," : "\n");
	for (size_t i = 0; i < count; i++) {
		cells = cells_of(trace, stats, &stats->rows.items[i]);
		print_cells(out, &cells, TEXT_CSV);
		output_string(out, "\n");
	}
}

static void print_time(struct output *out, uint64_t nanoseconds)
{
	units_format_time(output_claim(out, UNITS_TIME_WIDTH), nanoseconds);
	output_string(out, " ");
}

/* A row of inherited or clipped frames alone has nothing to show here. */
static void print_spread(struct output *out, const struct stats_row *row)
{
	const uint64_t times[] = { row->average, row->min, row->median, row->p99, row->max };

	for (size_t i = 0; i < COUNT_OF(times); i++) {
		if (row->calls || row->resumes)
			print_time(out, times[i]);
		else
			output_format(out, "%*s ", UNITS_TIME_WIDTH, "-");
	}
}

static void print_creator(struct output *out, const struct lane *lane)
{
	if (!*lane->creator)
		return;
	output_format(out, " %s(created by ", terminal_colour(out, COLOUR_DIM));
	output_escaped(out, lane->creator, TEXT_TERMINAL);
	output_string(out, " at ");
	output_escaped(out, lane->file, TEXT_TERMINAL);
	output_format(out, ":%u)%s", lane->line, terminal_colour(out, COLOUR_RESET));
}

static void print_name(struct output *out, const struct stats *stats, const struct stats_row *row,
		       bool is_shared)
{
	const char *colour = row->function ? terminal_kind_colour(out, row->function->kind) : "";

	bool is_overload =
		is_shared && row->function && row->function->kind == FUNCTION_KIND_NATIVE;

	output_string(out, colour);
	output_escaped(out, is_overload ? row->function->qualname : row->name, TEXT_TERMINAL);
	output_string(out, *colour ? COLOUR_RESET : "");
	if (row->lane) {
		print_creator(out, row->lane);
	} else if (row->thread) {
		const struct process *process = row->thread->process;

		output_string(out, " ");
		output_escaped(out,
			       stats->group == STATS_BY_PROCESS && process ? process->command
									   : row->thread->name,
			       TEXT_TERMINAL);
	} else if (is_shared && row->function) {
		char *location = format_location(row->function);

		output_format(out, " %s(%s)%s", terminal_colour(out, COLOUR_DIM), location,
			      terminal_colour(out, COLOUR_RESET));
		free(location);
	}
	output_string(out, "\n");
}

static void print_text(struct output *out, const struct stats *stats, size_t count)
{
	uint32_t *uses = memory_zeroed(stats->rows.count, sizeof(*uses));
	struct intern names = { 0 };

	bool has_resumes = false;

	array_for_each(row, &stats->rows) {
		uses[intern_add(&names, row->name, strlen(row->name))]++;
		has_resumes |= row->resumes > 0;
	}
	output_format(out, "%s%11s %s%11s %6s %s%10s %s%11s %11s %11s %11s %11s  ",
		      terminal_colour(out, COLOUR_BOLD), "TOTAL",
		      stats->group == STATS_BY_LANE ? "  SUSPENDED " : "", "SELF", "SELF%",
		      stats->has_cpu ? "        CPU    SELF-CPU " : "", "CALLS",
		      has_resumes ? "   RESUMES " : "", "AVG", "MIN", "MEDIAN", "P99", "MAX");
	for (const char *at = stats_group_names[stats->group]; *at; at++)
		*output_claim(out, 1) = (char)toupper((unsigned char)*at);
	output_format(out, "%s\n", terminal_colour(out, COLOUR_RESET));
	for (size_t i = 0; i < count; i++) {
		const struct stats_row *row = &stats->rows.items[i];
		double share = stats->total ? 100.0 * (double)row->self / (double)stats->total : 0;

		print_time(out, row->total);
		if (stats->group == STATS_BY_LANE)
			print_time(out, row->suspended);
		print_time(out, row->self);
		output_format(out, "%5.1f%% ", share);
		if (stats->has_cpu) {
			print_time(out, row->cpu);
			print_time(out, row->self_cpu);
		}
		output_format(out, "%10" PRIu64 " ", row->calls);
		if (has_resumes)
			output_format(out, "%10" PRIu64 " ", row->resumes);
		print_spread(out, row);
		output_string(out, " ");
		print_name(out, stats, row,
			   uses[intern_find(&names, row->name, strlen(row->name))] > 1);
	}
	intern_free(&names);
	free(uses);
}

void report_print(struct output *out, const struct trace *trace, const struct stats *stats,
		  enum view_format format, size_t top)
{
	size_t count = top && top < stats->rows.count ? top : stats->rows.count;

	if (format == VIEW_JSON)
		print_json(out, trace, stats, count);
	else if (format == VIEW_CSV)
		print_csv(out, trace, stats, count);
	else
		print_text(out, stats, count);
}
