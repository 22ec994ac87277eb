#include "utils/view/waits.h"

#include <inttypes.h>
#include <sys/param.h>

#include "utils/analysis/critical.h"
#include "utils/base/units.h"
#include "utils/trace/thread_names.h"
#include "utils/view/terminal.h"

#define DEFAULT_TOP 20
#define DEFAULT_HOLDERS 5
#define NOTABLE 20000000 /* nanoseconds */

/* Of a call path: how many of its innermost frames are named in text. */
#define NAMED_FRAMES 6

struct printer {
	struct table *table;
	struct json *json; /* NULL for text */
	const struct waits *waits;
	const struct trace *trace;
	const struct waits_options *options;
	bool is_shown[WAIT_STATES]; /* in text, which states have a column */
	uint64_t sums[WAIT_STATES]; /* of all threads; a narrow terminal keeps the largest */
};

struct ordered {
	uint64_t key;
	uint64_t tie;
	const struct state_row *row;
};

typedef ARRAY(struct ordered) order;

static const struct state_row blank_row;

static int compare_ordered(const void *left, const void *right)
{
	const struct ordered *a = left, *b = right;

	return a->key != b->key	  ? ORDER(b->key, a->key)
	       : a->tie != b->tie ? ORDER(b->tie, a->tie)
				  : ORDER(a->row, b->row);
}

static const struct state_times *shown_times(const struct printer *printer,
					     const struct state_row *row)
{
	return printer->options->self ? &row->self : &row->total;
}

/* The standard library's frames that only lead to a wait, such as Thread.run, say nothing. */
static bool is_telling(const struct printer *printer, const struct state_row *row, uint64_t total,
		       uint64_t self)
{
	return !printer->trace->functions.items[row->index].is_standard || row->is_used_directly ||
	       2 * self > total;
}

static void cut(const struct printer *printer, order *sorted, size_t top_in_text)
{
	size_t top = printer->json ? SIZE_MAX : top_in_text;

	array_sort(sorted, compare_ordered);
	sorted->count = MIN(sorted->count, printer->options->top ? printer->options->top : top);
}

static uint64_t waiting(const struct state_times *times)
{
	return states_total(times) - times->of[STATE_RUNNING];
}

static order order_functions(const struct printer *printer, const state_rows *rows)
{
	order sorted = { 0 };

	array_for_each(row, rows) {
		const struct state_times *times = shown_times(printer, row);

		if (printer->json || printer->options->self ||
		    is_telling(printer, row, waiting(&row->total), waiting(&row->self)))
			*array_add(&sorted) =
				(struct ordered){ waiting(times), times->of[STATE_RUNNING], row };
	}
	cut(printer, &sorted, DEFAULT_TOP);
	return sorted;
}

static order order_holders(const struct printer *printer, const state_rows *rows, size_t clock)
{
	order sorted = { 0 };

	array_for_each(row, rows)
		if (shown_times(printer, row)->of[clock] &&
		    is_telling(printer, row, row->total.of[clock], row->self.of[clock]))
			*array_add(&sorted) =
				(struct ordered){ shown_times(printer, row)->of[clock],
						  row->self.of[clock], row };
	cut(printer, &sorted, DEFAULT_HOLDERS);
	return sorted;
}

/* In the order in which they began. Text has only the longest-lived. */
static order order_threads(const struct printer *printer, const state_rows *rows)
{
	order sorted = { 0 };

	array_for_each(row, rows)
		*array_add(&sorted) = (struct ordered){ states_total(&row->total), 0, row };
	if (!printer->json)
		cut(printer, &sorted, DEFAULT_TOP);
	array_for_each(item, &sorted)
		item->key = 0;
	array_sort(&sorted, compare_ordered);
	return sorted;
}

static void add_time(struct table *table, const char *key, const char *heading, uint64_t time,
		     int worth)
{
	table_add(table, key, heading, COLUMN_SHORT_TIME, time, .worth = worth,
		  .shown = time ? NULL : "-");
}

static int worth_of(const struct printer *printer, size_t state)
{
	int smaller = 0;

	for (size_t i = 0; i < WAIT_STATES; i++)
		smaller += printer->sums[i] < printer->sums[state];
	return smaller;
}

static void add_times(const struct printer *printer, const char *heading,
		      const struct state_times *times)
{
	char key[32];

	add_time(printer->table, "total_ns", heading, states_total(times), TABLE_ESSENTIAL);
	for (size_t i = 0; i < WAIT_STATES; i++) {
		stpcpy(stpcpy(key, wait_state_keys[i]), "_ns");
		add_time(printer->table, key, printer->is_shown[i] ? wait_state_keys[i] : NULL,
			 times->of[i], worth_of(printer, i));
	}
}

static void print_threads(const struct printer *printer, const state_rows *rows)
{
	struct table *table = printer->table;
	AUTO_FREE order sorted = order_threads(printer, rows);

	table_for_each(i, table, JSON_LINE "threads", sorted.count) {
		const struct state_row *row = sorted.count ? sorted.items[i].row : &blank_row;
		const struct thread *threads = printer->trace->threads.items;

		if (printer->json) {
			json_string(printer->json, "name", threads[row->index].name);
			format_json_thread(printer->json, &threads[row->index]);
			json_bool(printer->json, "switches",
				  printer->waits->threads[row->index].has_switches);
		}
		add_times(printer, "Total", &row->total);
		if (table_open_cell(table, "Thread")) {
			output_string(table->out, actor_label(&threads[row->index].of_thread).text);
			format_place(table->out, &threads[row->index]);
			format_text(table->out, " ", threads[row->index].name, "");
		}
	}
	if (sorted.count < rows->count)
		output_format(table->out, "and %zu shorter threads; --top shows them\n",
			      rows->count - sorted.count);
}

static void print_functions(const struct printer *printer, const state_rows *rows)
{
	struct table *table = printer->table;
	AUTO_FREE order sorted = order_functions(printer, rows);
	const char *title =
		printer->options->self ? "Function, by itself" : "Function, with what it calls";

	output_string(table->out, printer->json ? "" : "\n");
	table_for_each(i, table, JSON_LINE "functions", sorted.count) {
		const struct state_row *row = sorted.count ? sorted.items[i].row : &blank_row;

		if (printer->json) {
			format_json_function(printer->json, printer->trace, row->index);
			add_times(printer, NULL, &row->total);
			json_open(printer->json, "self", '{');
			add_times(printer, NULL, &row->self);
			json_close(printer->json);
		} else {
			add_times(printer, "Total", shown_times(printer, row));
		}
		if (table_open_cell(table, title))
			format_name(table->out, &printer->trace->functions.items[row->index]);
	}
}

static void print_holders(const struct printer *printer, const state_rows *rows, size_t clock)
{
	struct table *table = printer->table;
	AUTO_FREE order sorted = order_holders(printer, rows, clock);
	const char *title = clock == HELD_GIL ? "Held the GIL while others waited this long"
					      : "Held a lock while others waited this long";

	if (!sorted.count)
		return;
	output_string(table->out, printer->json ? "" : "\n");
	table_for_each(i, table, NULL, sorted.count) {
		const struct state_row *row = sorted.items[i].row;

		if (printer->json)
			format_json_function(printer->json, printer->trace, row->index);
		table_add(table, "held", NULL, COLUMN_TEXT,
			  .text = clock == HELD_GIL ? "gil" : "lock");
		add_time(table, "waited_ns", "Total", row->total.of[clock], TABLE_ESSENTIAL);
		add_time(table, "self_waited_ns", "Self", row->self.of[clock], 0);
		if (table_open_cell(table, title))
			format_name(table->out, &printer->trace->functions.items[row->index]);
	}
}

static void print_tracer_waits(const struct printer *printer)
{
	uint64_t time = 0;

	for (size_t i = 0; i < printer->trace->threads.count; i++)
		array_for_each(wait, &printer->waits->threads[i].list)
			time += wait->reason == REASON_TRACER ? wait->off : 0;
	if (time >= NOTABLE)
		output_format(printer->table->out,
			      "\nOTHER includes %s of waiting for xtrace, which is slow at its "
			      "first sight of a binary.\n",
			      units_time(time).text);
}

static void print_states(struct printer *printer, const struct states *states)
{
	bool has_switches = true;

	printer->is_shown[STATE_RUNNING] = true;
	array_for_each(row, &states->threads) {
		has_switches &= printer->waits->threads[row->index].has_switches;
		for (size_t i = 0; i < WAIT_STATES; i++) {
			printer->is_shown[i] |= row->total.of[i] > 0;
			printer->sums[i] += row->total.of[i];
		}
	}
	print_threads(printer, &states->threads);
	print_functions(printer, &states->functions);
	if (printer->json)
		json_open(printer->json, JSON_LINE "holders", '[');
	print_holders(printer, &states->functions, HELD_GIL);
	print_holders(printer, &states->functions, HELD_LOCK);
	if (printer->json) {
		json_close(printer->json);
		return;
	}
	print_tracer_waits(printer);
	if (!has_switches)
		output_string(printer->table->out,
			      "\nWithout the scheduler's switches, some of these are worked "
			      "out from CPU times.\n");
}

/* Frames of the standard library are named only at the inner end. */
static void print_stack(const struct printer *printer, const number_array *stack)
{
	const struct function *functions = printer->trace->functions.items;
	uint32_t named[NAMED_FRAMES];
	size_t count = 0, own = 0;

	while (own < stack->count && functions[stack->items[own]].is_standard)
		own++;
	for (size_t i = 0; i < stack->count && count < NAMED_FRAMES; i++)
		if ((!i || i + 1 == own || own == stack->count ||
		     !functions[stack->items[i]].is_standard) &&
		    !(count && named[count - 1] == stack->items[i]))
			named[count++] = stack->items[i];
	output_string(printer->table->out, count ? "" : "<other>");
	while (count--) {
		format_name(printer->table->out, &functions[named[count]]);
		output_string(printer->table->out, count ? " > " : "");
	}
}

static void add_step(const struct printer *printer, const struct critical *critical,
		     const struct critical_step *step, const struct thread *thread)
{
	const struct function *functions = printer->trace->functions.items;
	struct table *table = printer->table;
	struct json *json = printer->json;
	double share = 100 * (double)states_total(&step->times) / (double)critical->length;
	AUTO_FREE number_array stack = { 0 }; /* the innermost first */
	size_t most = STATE_RUNNING;

	for (uint32_t at = step->node; at != TREE_ROOT; at = critical->tree.nodes.items[at].parent)
		*array_add(&stack) = critical->tree.nodes.items[at].function;
	for (size_t i = 0; i < WAIT_STATES; i++)
		most = step->times.of[i] > step->times.of[most] ? i : most;
	if (json) {
		json_string(json, "name", stack.count ? functions[stack.items[0]].name : "<other>");
		format_json_thread(json, thread);
		json_bool(json, "shared", step->is_shared);
	}
	table_add(table, "start_ns", "From", COLUMN_SHORT_TIME, step->start);
	add_time(table, "end_ns", "To", step->end, -1);
	add_times(printer, "Time", &step->times);
	table_add(table, NULL, "Share", COLUMN_PERCENT, .percent = share);
	table_add(table, NULL, "Mostly", COLUMN_TEXT, .text = wait_state_keys[most], .width = -9,
		  .worth = 1);
	table_add(table, NULL, "Thread", COLUMN_TEXT, .text = actor_label(&thread->of_thread).text,
		  .width = 8, .after = step->is_shared ? "+" : NULL);
	if (table_open_cell(table, "Calls"))
		print_stack(printer, &stack);
	if (json) {
		json_open(json, "stack", '[');
		while (stack.count--)
			json_string(json, "", functions[stack.items[stack.count]].name);
		json_close(json);
	}
}

static void print_path(const struct printer *printer, const struct critical *critical)
{
	const struct critical_step *steps = critical->steps.items;

	if (printer->json) {
		json_number(printer->json, JSON_LINE "critical_path_ns", critical->length);
		json_number(printer->json, "handovers", critical->handovers);
	} else {
		output_format(printer->table->out,
			      "The critical path is %s long, and changes threads %" PRIu64
			      " time%s.\n\n",
			      units_time(critical->length).text, critical->handovers,
			      critical->handovers == 1 ? "" : "s");
	}
	table_for_each(i, printer->table, "critical_path", critical->steps.count) {
		if (printer->table->is_heading)
			add_step(printer, critical, &(struct critical_step){ 0 },
				 &(struct thread){ 0 });
		else
			add_step(printer, critical, &steps[i],
				 &printer->trace->threads.items[steps[i].thread]);
	}
}

void waits_print(struct output *out, const struct waits *waits, const struct filter *filter,
		 const struct waits_options *options, enum view_format format)
{
	struct table table = table_new(out, format);
	struct printer printer = { &table, table_json(&table), waits, waits->trace,
				   .options = options };
	bool has_states = printer.json || !options->critical_path;
	AUTO(critical_free) struct critical critical = { 0 };
	AUTO(states_free) struct states states = { 0 };

	thread_names_load(waits->trace);
	if (options->critical_path)
		critical_collect(&critical, waits, filter);
	if (has_states)
		states_collect(&states, waits, filter);
	if (printer.json)
		format_json_opening(printer.json, waits->trace);
	if (has_states)
		print_states(&printer, &states);
	if (options->critical_path)
		print_path(&printer, &critical);
	if (printer.json)
		json_finish(printer.json);
}
