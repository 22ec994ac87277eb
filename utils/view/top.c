#include "utils/view/top.h"

#include "utils/base/units.h"
#include "utils/view/format.h"
#include "utils/view/terminal.h"

#define SECOND 1e9

static const char *const key_headings[] = { "Self/s", "Total/s", "Calls/s", "P99", "Function" };

static double per_second(uint64_t amount, uint64_t length)
{
	return length ? (double)amount * SECOND / (double)length : 0;
}

/* A slow rate needs its fraction. */
static struct units_text spell_rate(double rate)
{
	struct units_text spelled;

	snprintf(spelled.text, sizeof(spelled.text), "%.*f", rate > 0 && rate < 100, rate);
	return spelled;
}

static uint64_t average_of(const struct activity_figures *figures)
{
	return figures->durations.count ? figures->durations.sum / figures->durations.count : 0;
}

static void add_row(struct table *table, const struct activity *activity,
		    const struct activity_row *row, enum activity_span span)
{
	const struct activity_figures *figures = &row->figures[span];
	const struct histogram *durations = &figures->durations;
	uint64_t length = activity->lengths[span];
	struct units_text rate = spell_rate(per_second(figures->calls, length));
	bool is_untimed = !durations->count || activity->is_sampled;

	table_add(table, NULL, key_headings[ACTIVITY_CALLS], COLUMN_COUNT, .shown = rate.text,
		  .worth = 4);
	table_add(table, NULL, key_headings[ACTIVITY_TOTAL], COLUMN_TIME,
		  (uint64_t)per_second(figures->total, length), .worth = 1);
	table_add(table, NULL, key_headings[ACTIVITY_SELF], COLUMN_TIME,
		  (uint64_t)per_second(figures->self, length), .worth = 3);
	table_add(table, NULL, "Avg", COLUMN_TIME, average_of(figures), .is_unknown = is_untimed,
		  .worth = -2);
	table_add(table, NULL, key_headings[ACTIVITY_P99], COLUMN_TIME, figures->p99,
		  .is_unknown = is_untimed, .worth = 2);
	table_add(table, NULL, "Max", COLUMN_TIME, durations->max, .is_unknown = is_untimed,
		  .worth = -1);
	if (table_open_cell(table, key_headings[ACTIVITY_NAME]))
		format_name(table->out, &row->function);
}

static uint64_t count_calls(const struct activity *activity, enum activity_span span)
{
	uint64_t calls = 0;

	array_for_each(row, &activity->rows)
		calls += row->figures[span].calls;
	return calls;
}

static void print_heading(struct table *table, const struct activity *activity,
			  const struct top_view *view)
{
	uint64_t length = activity->lengths[view->span], calls = count_calls(activity, view->span);
	AUTO_FREE char *gap = text_escape(view->gap ? view->gap : "", TEXT_TERMINAL);

	output_format(table->out, "%s calls/s in %s %s, %s times",
		      spell_rate(per_second(calls, length)).text,
		      view->span == ACTIVITY_WHOLE ? "all" : "the last", units_time(length).text,
		      activity->is_net ? "net" : "recorded");
	format_text(table->out, ": ", view->command, "\n");
	if (*gap)
		format_note(table, gap);
	if (activity->has_missed[view->span])
		format_note(table, "Some calls were dropped before they could be read, so their "
				   "time is left out; raise --keep-last.");
	if (activity->is_sampled)
		format_note(table, "The clock is sampled, so times are estimates, and single calls "
				   "have none.");
}

static void add_json_row(struct json *json, const struct activity *activity,
			 const struct activity_row *row, enum activity_span span)
{
	const struct activity_figures *figures = &row->figures[span];
	bool is_timed = figures->durations.count && !activity->is_sampled;

	json_open(json, "", '{');
	format_json_name(json, &row->function);
	json_word(json, "kind", function_kind_name(row->function.kind));
	json_string(json, "file", row->function.file);
	json_number(json, "line", row->function.line);
	json_number(json, "calls", figures->calls);
	json_format(json, "calls_per_second", "%.3f",
		    per_second(figures->calls, activity->lengths[span]));
	json_number(json, "total_ns", figures->total);
	json_number(json, "self_ns", figures->self);
	json_number_if(json, "avg_ns", is_timed, average_of(figures));
	json_number_if(json, "p99_ns", is_timed, figures->p99);
	json_number_if(json, "max_ns", is_timed, figures->durations.max);
	json_close(json);
}

/* On one line, so that a reader of the stream can take a table at a time. */
static void print_json(struct json *json, const struct activity *activity,
		       const struct top_view *view, const uint32_t *order, size_t count)
{
	json_open(json, "", '{');
	json_number(json, "version", FORMAT_JSON_VERSION);
	json_number(json, "interval_ns", activity->lengths[view->span]);
	json_number(json, "calls", count_calls(activity, view->span));
	json_word(json, "times", activity->is_net ? "net" : "recorded");
	json_bool(json, "missed", activity->has_missed[view->span]);
	json_string(json, "gap", view->gap);
	json_open(json, "functions", '[');
	for (size_t i = 0; i < count; i++)
		add_json_row(json, activity, &activity->rows.items[order[i]], view->span);
	json_finish(json);
}

size_t top_print(struct output *out, const struct activity *activity, const struct top_view *view)
{
	static const struct activity_row blank = { .function.name = "" };
	AUTO_FREE number_array order = activity_sort(activity, view->span, view->key);
	size_t first = MIN(view->skipped, order.count);
	size_t count = MIN(order.count - first, view->limit ? view->limit : SIZE_MAX);
	const uint32_t *shown = count ? order.items + first : NULL;
	struct table table = table_new(out, view->format);

	if (table_json(&table)) {
		print_json(table_json(&table), activity, view, shown, count);
		return order.count;
	}
	table.sorted_by = key_headings[view->key];
	print_heading(&table, activity, view);
	table_for_each(i, &table, NULL, count)
		add_row(&table, activity, shown ? &activity->rows.items[shown[i]] : &blank,
			view->span);
	return order.count;
}
