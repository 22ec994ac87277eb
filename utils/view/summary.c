#include "utils/view/summary.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "utils/base/file.h"
#include "utils/view/format.h"
#include "utils/view/shorten.h"
#include "utils/view/sizes.h"
#include "utils/view/summary_findings.h"
#include "utils/view/terminal.h"

/* In lines. */
#define MAX_FINDINGS 18
#define MAX_WAITS 3
#define MAX_FUNCTIONS 7
#define MAX_POOLS 4
#define MAX_ROWS 30

/* Of the figures before a holder's name. */
#define HOLDER_COLUMNS (3 * (UNITS_TIME_WIDTH + 1) + 1)

#define LEAST_COLUMNS 80
#define SHORT_NAME 30

#define LEAST_CALLS_COLUMNS 7
#define MAX_LEVELS 12 /* deeper rows are indented no further, and give their depth */

struct printer {
	struct table table;
	struct summary *summary;
	const struct function *functions;
	size_t columns;
	int calls_columns;
	int share_columns;
};

static const char *plural(uint64_t count, const char *ending)
{
	return count == 1 ? "" : ending;
}

static void put_coloured(struct output *out, const char *colour, const char *text)
{
	output_format(out, "%s%s%s", terminal_colour(out, colour), text,
		      terminal_colour(out, *colour ? COLOUR_RESET : ""));
}

/* Text from the trace, safe for a terminal and in at most so many columns. Malloc'd. */
static char *fit(const struct printer *printer, const char *text, size_t columns)
{
	AUTO_FREE char *safe = text_escape(text, TEXT_TERMINAL);

	return shorten_text(printer->table.out, safe, columns);
}

static struct units_text spell(struct printer *printer, struct summary_time spent)
{
	bool is_rough = times_is_rough(&printer->summary->times, spent.time, spent.tracer);
	struct units_text result;

	printer->table.has_rough |= is_rough;
	snprintf(result.text, sizeof(result.text), "%s%.20s", is_rough ? UNITS_ROUGH : "",
		 units_time(spent.time).text);
	return result;
}

/* The program is known by its name, and its folder would take the arguments' room. */
static void print_command(struct printer *printer)
{
	struct output *out = printer->table.out;
	const char *command = printer->summary->trace->command;

	for (const char *c = command; *c && *c != ' ' && *c != '\''; c++)
		command = *c == '/' ? c + 1 : command;

	size_t length = strcspn(command, " ");
	AUTO_FREE char *word = memory_format("%.*s", (int)length, command);
	AUTO_FREE char *program = fit(printer, word, printer->columns / 2);
	AUTO_FREE char *rest = fit(printer, command + length + !!command[length],
				   printer->columns - shorten_width(program) - 1);
	AUTO_FREE char *title = memory_format("%s%s%s", program, *rest ? " " : "", rest);

	if (printer->table.format == VIEW_MARKDOWN) {
		output_string(out, "### ");
		output_escaped(out, title, TEXT_MARKDOWN);
	} else {
		put_coloured(out, COLOUR_BOLD, title);
	}
	output_string(out, "\n");
}

static bool has_idle(const struct summary *summary)
{
	return summary->idle.time > summary->busy.time / 100;
}

static void print_heading(struct printer *printer)
{
	const struct summary *summary = printer->summary;
	AUTO_FREE char *processes = memory_format(" in %u processes", summary->processes);
	AUTO_FREE char *idle =
		has_idle(summary) ? memory_format(", idle %s", spell(printer, summary->idle).text)
				  : NULL;
	AUTO_FREE char *outside = summary->unattributed
					  ? memory_format(" (%s outside calls)",
							  units_time(summary->unattributed).text)
					  : NULL;
	AUTO_FREE char *totals = memory_format(
		"%s, %" PRIu64 " call%s; %u thread%s%s: busy %s%s%s",
		units_time(summary->wall).text, summary->calls, plural(summary->calls, "s"),
		summary->threads, plural(summary->threads, "s"),
		summary->processes > 1 ? processes : "", spell(printer, summary->busy).text,
		outside ? outside : "", idle ? idle : "");
	struct table *table = &printer->table;

	print_command(printer);
	if (!summary->threads && !summary->rows.count) {
		format_note(table,
			    trace_is_complete(summary->trace)
				    ? "There are no calls to show"
				    : "There are no calls to show, but the trace is incomplete");
		return;
	}
	format_note(table, totals);
	format_times_notes(table, &summary->times);
	if (summary->trace->heap)
		sizes_add_notes(table, summary->trace, WEIGHT_TIME);
	if (summary->has_awaits)
		format_note(table, "Awaits and handed-on work are inside their callers, and may "
				   "add up to more");
	if (summary->lacks_awaits)
		format_note(table, "Coroutines are shown without their awaits; xtrace graph "
				   "--awaits says why");
	if (summary->adopted)
		format_note(
			table,
			"None of the project's code ran, so the busiest package takes its place");
	if (summary->unseen)
		format_note(table, "A few long C calls have most of the time; record --sample "
				   "shows what runs in them");
	if (!trace_is_complete(summary->trace))
		format_note(table, "The trace is incomplete, so figures may be too low");
}

/* Ends the capture, and passes on what it holds unless that is more than `room` lines. */
static size_t release(struct output *out, struct output_capture *capture, size_t room)
{
	size_t lines = 0;

	output_end_capture(out, capture);
	array_for_each(byte, &capture->bytes)
		lines += *byte == '\n';
	if (lines && lines <= room)
		output_bytes(out, capture->bytes.items, capture->bytes.count);
	free(capture->bytes.items);
	return lines <= room ? lines : 0;
}

static void print_findings(struct printer *printer)
{
	struct output *out = printer->table.out;
	size_t room = MAX_FINDINGS, left_out = 0;

	if (!printer->summary->threads)
		return;
	output_string(out, printer->summary->findings.count ? "\n" : "\nNo findings.\n");
	array_for_each(finding, &printer->summary->findings) {
		struct output_capture capture;

		if (printer->table.format == VIEW_MARKDOWN) {
			summary_findings_markdown(out, finding);
			continue;
		}
		output_begin_capture(out, &capture);
		summary_findings_text(out, finding);

		size_t lines = release(out, &capture, room);

		room -= lines;
		left_out += !lines;
	}
	if (left_out)
		output_format(out, "%zu more finding%s; --format markdown has them all\n", left_out,
			      plural(left_out, "s"));
}

/* The innermost of the project's functions in the task's stack, if it has any. */
static uint32_t find_own_frame(const struct printer *printer, const struct waiting_task *task)
{
	uint32_t function = SUMMARY_NO_FUNCTION;

	array_for_each(frame, &task->stack)
		function = printer->functions[*frame].is_own ? *frame : function;
	return function;
}

/* Libraries leave tasks of their own behind as a matter of course. */
static void print_suspended(struct printer *printer)
{
	const struct suspensions *suspensions = &printer->summary->suspensions;
	const struct waiting_task *task = NULL;
	struct output *out = printer->table.out;

	array_for_each(other, &suspensions->waiting)
		if (!task && find_own_frame(printer, other) != SUMMARY_NO_FUNCTION)
			task = other;
	if (!task)
		return;

	uint32_t function = find_own_frame(printer, task);
	AUTO_FREE char *name =
		fit(printer, function_shown(&printer->functions[function]), printer->columns / 2);

	output_format(
		out,
		"%s%" PRIu64 " task%s still suspended at the end; xtrace report lists %s.\n    One "
		"had waited %s in ",
		printer->table.format == VIEW_MARKDOWN ? "\n" : "", suspensions->waiting_count,
		suspensions->waiting_count == 1 ? " was" : "s were",
		suspensions->waiting_count == 1 ? "it" : "them", units_time(task->waited).text);
	output_escaped(out, name, table_medium(&printer->table));
	output_string(out, "\n");
}

/* The column of counts. */
static struct table_column calls_of(const struct printer *printer, uint32_t function,
				    uint64_t calls)
{
	bool is_sampled = function != SUMMARY_NO_FUNCTION &&
			  function_is_sampled(&printer->functions[function]);

	return (struct table_column){ .heading = "Calls",
				      .number = calls,
				      .shown = format_sampled_mark(is_sampled) };
}

/* Returns the columns that are left for the name. */
static size_t add_figures(struct printer *printer, struct table *table, const char *heading,
			  struct summary_time spent, uint64_t whole, struct table_column count)
{
	const struct times *times = &printer->summary->times;

	table_add(table, NULL, heading, COLUMN_TIME, spent.time,
		  .is_rough = times_is_rough(times, spent.time, spent.tracer));
	table_add(table, NULL, "Share", COLUMN_PERCENT, .width = printer->share_columns,
		  .percent = whole ? 100 * (double)spent.time / (double)whole : 0);
	count.width = printer->calls_columns;
	table_add_column(table, &count);
	return printer->columns - UNITS_TIME_WIDTH -
	       (size_t)(printer->share_columns + printer->calls_columns) - strlen("    ");
}

/* One of the project's is bold, and has its place if there is room. */
static void print_function(struct printer *printer, const struct table *table, uint32_t index,
			   size_t columns)
{
	const struct function *function = &printer->functions[index];
	struct output *out = table->out;
	AUTO_FREE char *name = fit(printer, function_shown(function), columns);
	AUTO_FREE char *file = fit(printer, path_base(function->file), columns);
	AUTO_FREE char *place = memory_format("  %s:%u", file, function->line);

	if (table->format == VIEW_MARKDOWN) {
		output_escaped(out, name, TEXT_MARKDOWN);
		return;
	}
	put_coloured(out,
		     function->is_own ? COLOUR_BOLD : terminal_kind_colour(out, function->kind),
		     name);
	if (function->is_own && function->line &&
	    shorten_width(name) + shorten_width(place) <= columns)
		put_coloured(out, COLOUR_DIM, place);
}

/* Without its module, where the brackets have said which library it is in. */
static const char *name_in_run(const struct function *function, const struct summary_row *row)
{
	bool can_drop = function_kind_is_interpreted(function->kind) ||
			(function->kind == FUNCTION_KIND_BUILTIN &&
			 strlen(function_shown(function)) > SHORT_NAME);

	for (size_t i = 0; i < SUMMARY_LIBRARIES && row->libraries[i]; i++) {
		size_t length = strlen(row->libraries[i]);

		if (!can_drop || function->qualname[0] == '<' ||
		    strcmp(function->package, row->libraries[i]) != 0)
			continue;
		if (function->kind == FUNCTION_KIND_R)
			return strstr(function->name, "::") ? strstr(function->name, "::") + 2
							    : function->name;
		if (!function->shows_public_name)
			return function->qualname;
		if (strncmp(function->public_name, row->libraries[i], length) == 0 &&
		    function->public_name[length] == '.')
			return function->public_name + length + 1;
	}
	return function_shown(function);
}

static char *join_libraries(const struct summary_row *row)
{
	char *text = memory_string("");

	for (size_t i = 0; i < SUMMARY_LIBRARIES && row->libraries[i]; i++)
		memory_replace(&text,
			       memory_format("%s%s%s", text, i ? ", " : "", row->libraries[i]));
	return text;
}

/* As in "[django] QuerySet.get > sqlite3.Cursor.execute (20x)". Malloc'd. */
static char *describe_run(const struct printer *printer, const struct summary_row *row,
			  size_t columns)
{
	AUTO_FREE char *joined = join_libraries(row);
	AUTO_FREE char *libraries = fit(printer, joined, columns / 2);
	AUTO_FREE char *count = row->end_calls == row->calls
					? memory_string("")
					: memory_format(" (%" PRIu64 "x)", row->end_calls);
	size_t used = shorten_width(libraries) + strlen(count) + strlen("[]  > ");
	size_t left = columns > used ? columns - used : 0;
	AUTO_FREE char *whole =
		fit(printer, name_in_run(&printer->functions[row->function], row), SIZE_MAX);
	size_t share = MIN(shorten_width(whole), left / 3);
	AUTO_FREE char *end =
		fit(printer, name_in_run(&printer->functions[row->end], row), left - share);

	/* How a thread begins says little. */
	AUTO_FREE char *first = fit(printer, row->depth ? whole : "", left - shorten_width(end));

	return memory_format("[%s] %s%s> %s%s", libraries, first, *first ? " " : "", end, count);
}

static void print_row_name(struct printer *printer, const struct table *table,
			   const struct summary_row *row, size_t columns)
{
	AUTO_FREE char *libraries = join_libraries(row);
	AUTO_FREE char *text = NULL;

	if (row->kind == SUMMARY_REST)
		text = memory_format("(%u more)", row->others);
	else if (row->kind == SUMMARY_IMPORT)
		text = memory_format("<import>%s%s", *libraries ? " " : "", libraries);
	else if (row->end != SUMMARY_NO_FUNCTION)
		text = describe_run(printer, row, columns);
	if (!text) {
		print_function(printer, table, row->function, columns);
		return;
	}

	AUTO_FREE char *cut = fit(printer, text, columns);

	put_coloured(table->out, COLOUR_DIM, cut);
}

static bool has_later_sibling(const struct summary *summary, size_t at, uint32_t depth)
{
	while (++at < summary->rows.count && summary->rows.items[at].depth > depth)
		;
	return at < summary->rows.count && summary->rows.items[at].depth == depth;
}

/* Whether the row's calls clearly add up to more than the row that they are in. */
static bool overlaps(const struct summary *summary, size_t at)
{
	const struct summary_row *row = &summary->rows.items[at], *above = row;

	while (row->depth && above->depth >= row->depth)
		above--;
	return summary->has_awaits && row->spent.time - row->spent.time / 10 > above->spent.time;
}

static void print_row(struct printer *printer, const struct table *table, size_t at, size_t columns)
{
	const struct summary_row *row = &printer->summary->rows.items[at];
	AUTO_FREE char *lead = memory_string("");

	for (uint32_t depth = 1; depth <= MIN(row->depth, MAX_LEVELS); depth++) {
		bool is_last = depth == MIN(row->depth, MAX_LEVELS);
		bool goes_on =
			has_later_sibling(printer->summary, at, is_last ? row->depth : depth);

		memory_replace(&lead, memory_format("%s%s", lead,
						    format_branch(table->out, is_last, goes_on)));
	}
	if (row->depth > MAX_LEVELS)
		memory_replace(&lead, memory_format("%s[%u] ", lead, row->depth));
	if (row->others && row->kind != SUMMARY_REST)
		memory_replace(&lead, memory_format("%s(%u deeper) ", lead, row->others));
	if (overlaps(printer->summary, at))
		memory_replace(&lead, memory_format("%s(concurrent) ", lead));
	memory_replace(&lead, shorten_text(table->out, lead, columns - SHORT_NAME / 2));
	put_coloured(table->out, *lead ? COLOUR_DIM : "", lead);
	print_row_name(printer, table, row, columns - shorten_width(lead));
}

/* Only a fence keeps the indentation in Markdown. No row can end it, since figures lead each. */
static void print_tree(struct printer *printer)
{
	const struct summary *summary = printer->summary;
	const char *fence = printer->table.format == VIEW_MARKDOWN ? "```\n" : "";
	struct table table = table_new(printer->table.out, VIEW_TEXT);

	if (!summary->rows.count)
		return;
	output_format(table.out, "\n%s", fence);
	table_for_each(i, &table, NULL, summary->rows.count) {
		const struct summary_row *row = &summary->rows.items[i];
		size_t columns =
			add_figures(printer, &table, "Busy", row->spent, summary->busy.time,
				    calls_of(printer, row->function, row->calls));

		if (table_open_cell(&table, "Call tree"))
			print_row(printer, &table, i, columns);
	}
	output_string(table.out, fence);
	printer->table.has_rough |= table.has_rough;
}

static void print_list(struct printer *printer, const summary_functions *list, size_t count,
		       bool is_idle)
{
	struct table *table = &printer->table;
	uint64_t whole = is_idle ? printer->summary->idle.time : printer->summary->busy.time;

	if (!count)
		return;
	output_string(table->out, "\n");
	table_for_each(i, table, NULL, count) {
		const struct summary_function *item = &list->items[i];
		size_t columns = add_figures(printer, table, is_idle ? "Idle" : "Self", item->spent,
					     whole, calls_of(printer, item->function, item->calls));

		if (!table_open_cell(table, is_idle ? "Waiting for work" : "Function"))
			continue;
		if (item->waiter != SUMMARY_NO_FUNCTION) {
			AUTO_FREE char *name =
				fit(printer, function_shown(&printer->functions[item->function]),
				    columns / 2);
			AUTO_FREE char *waiter =
				fit(printer, function_shown(&printer->functions[item->waiter]),
				    columns - shorten_width(name) - strlen(" > "));

			output_escaped(table->out, waiter, table_medium(table));
			output_string(table->out, " > ");
			columns -= shorten_width(waiter) + strlen(" > ");
		}
		print_function(printer, table, item->function, columns);
	}
}

static void print_pool(struct printer *printer, const struct summary_pool *pool, size_t columns)
{
	struct table *table = &printer->table;
	AUTO_FREE char *name =
		fit(printer, printer->functions[pool->function].name, columns * 2 / 3);

	output_escaped(table->out, name, table_medium(table));
	if (pool->host == SUMMARY_NO_FUNCTION) {
		output_string(table->out, pool->is_spinning ? " spinning" : " unattributed");
		return;
	}
	output_string(table->out, " for ");
	print_function(printer, table, pool->host, columns - shorten_width(name) - strlen(" for "));
}

/* Those that are worth a line, as indexes. Spinning may not crowd out the work. */
static number_array choose_pools(const struct summary *summary)
{
	number_array chosen = { 0 };

	array_for_each(pool, &summary->pools)
		if (pool->cpu >= summary->sampled / 100 &&
		    chosen.count + !pool->is_spinning < MAX_POOLS)
			*array_add(&chosen) = (uint32_t)(pool - summary->pools.items);
	return chosen;
}

static void print_pools(struct printer *printer, const number_array *chosen)
{
	struct table *table = &printer->table;
	uint64_t whole = 0;

	if (!chosen->count)
		return;
	array_for_each(pool, &printer->summary->pools)
		whole += pool->cpu;
	output_string(table->out, "\n");
	table_for_each(i, table, NULL, chosen->count) {
		const struct summary_pool *pool = &printer->summary->pools.items[chosen->items[i]];
		size_t columns = add_figures(
			printer, table, "CPU", (struct summary_time){ pool->cpu, 0 }, whole,
			(struct table_column){ .heading = "Threads", .number = pool->threads });

		if (table_open_cell(table, "Threads without traced calls"))
			print_pool(printer, pool, columns);
	}
}

static void print_holders(struct printer *printer)
{
	static const struct {
		const char *heading;
		enum weight weight;
	} columns[] = { { "Peak", WEIGHT_AT_PEAK },
			{ "Retained", WEIGHT_RETAINED },
			{ "Allocated", WEIGHT_ALLOCATED } };
	const struct summary *summary = printer->summary;
	struct table *table = &printer->table;

	if (!summary->holders.count)
		return;
	output_string(table->out, "\n");
	table_for_each(i, table, NULL, summary->holders.count) {
		const struct summary_holder *holder = &summary->holders.items[i];

		for (size_t at = 0; at < COUNT_OF(columns); at++) {
			struct table_column column =
				sizes_column(summary->trace->heap, columns[at].weight,
					     heap_sums_weigh(&holder->bytes, columns[at].weight),
					     holder->bytes.sampled);

			column.heading = columns[at].heading;
			table_add_column(table, &column);
		}
		if (table_open_cell(table, "Holder"))
			print_function(printer, table, holder->function,
				       MAX(printer->columns, HOLDER_COLUMNS + SHORT_NAME) -
					       HOLDER_COLUMNS);
	}
}

/* Those with less than a hundredth of `whole` are not worth a line. */
static size_t count_worthy(const summary_functions *list, size_t limit, uint64_t whole)
{
	size_t count = 0;

	while (count < MIN(list->count, limit) && list->items[count].spent.time >= whole / 100)
		count++;
	return count;
}

/* Concurrent calls can have many times the busy time. */
static int measure_shares(const struct summary *summary)
{
	uint64_t whole = MAX(summary->busy.time, 1), most = whole;

	array_for_each(row, &summary->rows)
		most = MAX(most, row->spent.time);
	array_for_each(item, &summary->functions)
		most = MAX(most, item->spent.time);
	return snprintf(NULL, 0, "%.1f%%", 100 * (double)most / (double)whole);
}

void summary_print(struct output *out, struct summary *summary, enum view_format format)
{
	size_t columns = format == VIEW_TEXT && out->columns ? out->columns : SUMMARY_COLUMNS;
	struct output_capture top;
	struct printer printer = { table_new(out, format), summary, summary->trace->functions.items,
				   MIN(MAX(columns, LEAST_COLUMNS), SUMMARY_COLUMNS),
				   .calls_columns =
					   MAX(snprintf(NULL, 0, "%" PRIu64, summary->calls),
					       LEAST_CALLS_COLUMNS) };
	size_t waits = count_worthy(&summary->waits, has_idle(summary) ? MAX_WAITS : 0,
				    summary->idle.time);
	size_t functions =
		count_worthy(&summary->functions, MAX_FUNCTIONS, summary->busy.time / 10);
	AUTO_FREE number_array pools = choose_pools(summary);

	if (format == VIEW_JSON) {
		format_json_opening(&printer.table.json, summary->trace);
		summary_json(&printer.table.json, summary);
		json_finish(&printer.table.json);
		return;
	}
	out->colour &= format == VIEW_TEXT;
	printer.table.has_rough = summary->has_rough_finding;
	out->columns = printer.columns;
	output_begin_capture(out, &top);
	print_heading(&printer);
	print_findings(&printer);
	print_suspended(&printer);

	/* Each table has a blank line and a heading. The legend and a warning may follow. */
	size_t lines = release(out, &top, SIZE_MAX) + 3 * (size_t)2 + waits + functions + 3 +
		       (pools.count ? pools.count + 2 : 0) +
		       (summary->holders.count ? summary->holders.count + 2 : 0);
	size_t rows =
		format == VIEW_TEXT ? SUMMARY_LINES - MIN(lines, SUMMARY_LINES - 1) : MAX_ROWS;

	/* The three tables are to line up, so none is fitted on its own. */
	out->columns = 0;
	summary_prune(summary, MIN(rows, MAX_ROWS));
	printer.share_columns = measure_shares(summary);
	print_tree(&printer);
	print_list(&printer, &summary->waits, waits, true);
	print_list(&printer, &summary->functions, functions, false);
	print_pools(&printer, &pools);
	print_holders(&printer);
	out->columns = printer.columns;
	format_times_legend(&printer.table, &summary->times);
}
