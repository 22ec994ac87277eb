#include "utils/view/slowest.h"

#include <inttypes.h>
#include <sys/param.h>

#include "utils/view/terminal.h"
#include "utils/view/wall_clock.h"

struct view {
	struct table table;
	const struct trace *trace;
	const struct slowest *slowest;
	const struct contrast *contrast;
	struct times times;
	struct value_reader reader;
};

static const struct {
	uint32_t flag;
	const char *key;
	const char *word;
} endings[] = {
	{ WALK_RAISED, "raised", "raised" },
	{ WALK_SUSPEND, "suspend", "until it yielded" },
	{ WALK_UNFINISHED, "unfinished", "unfinished" },
	{ WALK_CUT_END, "clipped", "goes on" },
};

static const struct function *function_at(const struct view *view, uint32_t index)
{
	return &view->trace->functions.items[index];
}

static void print_call(struct view *view, const struct slow_call *call)
{
	struct output *out = view->table.out;

	format_name(out, function_at(view, call->id.function));
	if (view->reader.values.count) {
		output_string(out, "(");
		format_arguments(out, &view->reader);
		output_string(out, ")");
	}
	for (size_t i = 0; i < COUNT_OF(endings); i++)
		if (call->flags & endings[i].flag)
			output_format(out, " /* %s */", endings[i].word);
	format_place(out, &view->trace->threads.items[call->id.thread]);
}

static void add_members(struct view *view, const struct slow_call *call,
			const struct thread *thread)
{
	struct json *json = &view->table.json;

	format_json_thread(json, thread);
	for (size_t i = 0; i < COUNT_OF(endings); i++)
		if (call->flags & endings[i].flag)
			json_bool(json, endings[i].key, true);
	format_json_arguments(json, &view->reader);
}

static void add_call(struct view *view, const struct slow_call *call)
{
	struct table *table = &view->table;
	const struct thread *thread = &view->trace->threads.items[call->id.thread];
	const struct function *function = function_at(view, call->id.function);
	struct wall_clock clock = wall_clock_new(view->trace);
	struct call_id_text id = call_id_format(view->trace, call->id);
	struct actor_label label = actor_label(&thread->of_thread);

	values_read_arguments(&view->reader, function, &call->values);
	wall_clock_read(&clock, call->id.start);
	table_add(table, "name", NULL, COLUMN_TEXT, .text = function->name);
	table_add(table, "elapsed_ns", "Elapsed", COLUMN_TIME, call->elapsed,
		  .worth = TABLE_ESSENTIAL,
		  .is_rough = times_is_rough(&view->times, call->elapsed, call->tracer));
	table_add(table, "start_ns", "Start", COLUMN_TIME, call->id.start, .worth = 3);
	table_add(table, NULL, view->trace->realtime ? "Clock" : NULL, COLUMN_TEXT,
		  .text = clock.time, .width = WALL_TIME_WIDTH, .worth = -1);
	table_add(table, NULL, "TID", COLUMN_TEXT, .text = label.text, .width = 7, .worth = 2);
	table_add(table, "id", "ID", COLUMN_TEXT, .text = id.text, .width = -21,
		  .worth = TABLE_ESSENTIAL);
	table_add(table, "public_name", NULL, COLUMN_TEXT, .text = function_public_name(function));
	if (table_json(table))
		add_members(view, call, thread);
	if (table_open_cell(table, "Call"))
		print_call(view, call);
}

static void print_branches(const struct view *view, const struct contrast_row *row, bool is_own)
{
	if (!row->depth)
		return;
	print_branches(view, &view->contrast->rows.items[row->parent], false);
	output_string(view->table.out, format_branch(view->table.out, is_own, !row->is_last));
}

static void print_path(const struct view *view, const struct contrast_row *row)
{
	struct output *out = view->table.out;

	print_branches(view, row, true);
	if (row->skipped)
		output_format(out, "%s(%u more) %s", terminal_colour(out, COLOUR_DIM), row->skipped,
			      terminal_colour(out, COLOUR_RESET));
	output_string(
		out,
		terminal_colour(out, function_at(view, row->function)->is_own ? COLOUR_BOLD : ""));
	format_name(out, function_at(view, row->function));
	output_string(out, terminal_colour(out, COLOUR_RESET));
}

static void add_difference(struct view *view, const struct contrast_row *row)
{
	struct table *table = &view->table;
	bool compares = view->slowest->typical.count > 0;
	char calls[32];

	snprintf(calls, sizeof(calls), row->typical_calls < 100 ? "%.3g" : "%.0f",
		 row->typical_calls);
	table_add(table, "name", NULL, COLUMN_TEXT, .text = function_at(view, row->function)->name);
	table_add(table, "depth", NULL, COLUMN_COUNT, row->depth);
	table_add(table, "skipped", NULL, COLUMN_COUNT, row->skipped);
	table_add(table, NULL, compares ? "Extra" : NULL, COLUMN_TIME,
		  row->time - MIN(row->typical_time, row->time), .worth = TABLE_ESSENTIAL);
	table_add(table, "elapsed_ns", "Slowest", COLUMN_TIME, row->time,
		  .worth = compares ? 1 : TABLE_ESSENTIAL);
	table_add(table, "typical_elapsed_ns", compares ? "Typical" : NULL, COLUMN_TIME,
		  row->typical_time, .is_unknown = !compares, .worth = 2,
		  .shown = row->typical_calls || row->typical_time ? NULL : "-");
	table_add(table, "calls", "Calls", COLUMN_COUNT, row->calls, .width = 7, .worth = 4);
	table_add(table, NULL, compares ? "Usual" : NULL, COLUMN_TEXT, .text = calls, .width = 7,
		  .worth = 3);
	if (table_json(table)) {
		json_string(&table->json, "public_name",
			    function_public_name(function_at(view, row->function)));
		json_format(&table->json, "typical_calls", compares ? "%g" : "null",
			    row->typical_calls);
		if (row->site)
			format_json_site(&table->json, view->trace, row->site);
	}
	if (table_open_cell(table, "Function"))
		print_path(view, row);
}

/* Names the row with most of the difference, and the project's code that led to it. */
static void print_cause(const struct view *view)
{
	const struct contrast_row *rows = view->contrast->rows.items;
	const struct contrast_row *cause = &rows[view->contrast->cause], *callee = NULL,
				  *own = cause;
	struct output *out = view->table.out;
	bool awaits = function_at(view, cause->function)->kind == FUNCTION_KIND_AWAIT;

	if (cause->own_extra <= 0 || 2 * cause->own_extra < contrast_extra(rows))
		return;
	while (own->depth && !function_at(view, own->function)->is_own) {
		callee = own;
		own = &rows[own->parent];
	}

	const struct contrast_row *named = awaits ? &rows[cause->parent] : cause;
	const struct call_site *site =
		callee && callee->site ? &view->trace->sites.items[callee->site] : NULL;

	output_format(out, "\n# %s of the difference is %s ",
		      units_time((uint64_t)MIN(cause->own_extra, 0x1p63)).text,
		      awaits ? "awaiting in" : "in");
	format_name(out, function_at(view, named->function));
	if (!function_at(view, own->function)->is_own) {
		output_string(out, "\n");
		return;
	}

	AUTO_FREE char *location = format_location(function_at(view, own->function));

	if (own != named)
		format_text(out, ", called from ", function_shown(function_at(view, own->function)),
			    "");
	output_string(out, site ? "\n#   at " : "\n#   which is defined at ");
	if (site) {
		format_text(out, "", site->file, "");
		output_format(out, ":%u\n", site->line);
	} else {
		output_format(out, "%s\n", location);
	}
}

static void print_titles(struct view *view, bool is_of_calls)
{
	const struct slowest *slowest = view->slowest;
	struct output *out = view->table.out;

	/* The calls that --keep-slow has dropped may have made more, which are in no count. */
	const char *kept = view->trace->has_stand_ins ? "kept " : "";

	if (is_of_calls && slowest->count == 1) {
		output_format(out, "# The only %scall\n", kept);
	} else if (is_of_calls && slowest->dropped) {
		output_format(out,
			      "# The slowest %zu of %" PRIu64
			      " calls, of which --keep-slow dropped %" PRIu64 "\n",
			      slowest->calls.count, slowest->count, slowest->dropped);
	} else if (is_of_calls) {
		output_format(out, "# The slowest %zu of %" PRIu64 " %scalls\n",
			      slowest->calls.count, slowest->count, kept);
	} else if (slowest->dropped_peers) {
		output_format(out,
			      "\n# Where its time went (of %" PRIu64
			      " calls, the median is %s; the typical ones were dropped)\n",
			      slowest->peers, units_time(slowest->median).text);
	} else if (slowest->typical.count) {
		output_format(out,
			      "\n# Where the slowest took longer than a typical %scall (of %" PRIu64
			      " calls, the median is %s)\n",
			      kept, slowest->peers, units_time(slowest->median).text);
	} else {
		output_string(out, "\n# Where its time went; its function has no other call to "
				   "compare with\n");
	}
}

void slowest_print(struct output *out, const struct trace *trace, const struct slowest *slowest,
		   const struct contrast *contrast, enum view_format format, bool is_net,
		   const char *options)
{
	struct view view = { table_new(out, format), trace, slowest, contrast,
			     .times = times_of(trace, is_net, slowest->total, slowest->tracer) };
	struct json *json = table_json(&view.table);

	format_times_notes(&view.table, &view.times);
	if (json) {
		format_json_opening(json, trace);
		times_json(json, &view.times);
		json_number(json, "call_count", slowest->count);
		if (slowest->dropped)
			json_number(json, "dropped_count", slowest->dropped);
		json_number(json, "median_ns", slowest->median);
		json_number(json, "typical_count", slowest->typical.count);
	} else {
		print_titles(&view, true);
	}
	table_for_each(i, &view.table, JSON_LINE "calls", slowest->calls.count)
		add_call(&view, &slowest->calls.items[i]);
	if (!json)
		print_titles(&view, false);
	table_for_each(i, &view.table, JSON_LINE "difference", contrast->rows.count)
		add_difference(&view, &contrast->rows.items[i]);
	format_times_legend(&view.table, &view.times);
	if (json) {
		json_finish(json);
	} else {
		if (slowest->typical.count)
			print_cause(&view);
		format_text(out, "# To see all of it: xtrace graph", options, " --call ");
		output_format(out, "%s\n", call_id_format(trace, slowest->calls.items->id).text);
	}
	value_reader_free(&view.reader);
}
