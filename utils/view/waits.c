#include "utils/view/waits.h"

#include <ctype.h>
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
	struct output *out;
	const struct waits *waits;
	const struct trace *trace;
	const struct waits_options *options;
};

struct ordered {
	uint64_t key;
	uint64_t tie;
	const struct state_row *row;
};

typedef ARRAY(struct ordered) order;

static int compare_ordered(const void *left, const void *right)
{
	const struct ordered *a = left, *b = right;

	return a->key != b->key	  ? ORDER(b->key, a->key)
	       : a->tie != b->tie ? ORDER(b->tie, a->tie)
				  : ORDER(a->row, b->row);
}

static const struct state_times *times_of(const struct printer *printer,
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

static void cut(const struct printer *printer, order *sorted, size_t top)
{
	array_sort(sorted, compare_ordered);
	sorted->count = MIN(sorted->count, printer->options->top ? printer->options->top : top);
}

static uint64_t waiting(const struct state_times *times)
{
	return states_total(times) - times->of[STATE_RUNNING];
}

static order order_functions(const struct printer *printer, const state_rows *rows,
			     enum view_format format)
{
	order sorted = { 0 };

	array_for_each(row, rows) {
		const struct state_times *times = times_of(printer, row);

		if (format == VIEW_JSON || printer->options->self ||
		    is_telling(printer, row, waiting(&row->total), waiting(&row->self)))
			*array_add(&sorted) =
				(struct ordered){ waiting(times), times->of[STATE_RUNNING], row };
	}
	cut(printer, &sorted, format == VIEW_JSON ? SIZE_MAX : DEFAULT_TOP);
	return sorted;
}

static order order_holders(const struct printer *printer, const state_rows *rows, size_t clock,
			   size_t top)
{
	order sorted = { 0 };

	array_for_each(row, rows)
		if (times_of(printer, row)->of[clock] &&
		    is_telling(printer, row, row->total.of[clock], row->self.of[clock]))
			*array_add(&sorted) = (struct ordered){ times_of(printer, row)->of[clock],
								row->self.of[clock], row };
	cut(printer, &sorted, top);
	return sorted;
}

/* The longest-lived, in the order in which they began. */
static order order_threads(const struct printer *printer, const state_rows *rows)
{
	order sorted = { 0 };

	array_for_each(row, rows)
		*array_add(&sorted) = (struct ordered){ states_total(&row->total), 0, row };
	cut(printer, &sorted, DEFAULT_TOP);
	array_for_each(item, &sorted)
		item->key = 0;
	array_sort(&sorted, compare_ordered);
	return sorted;
}

static void print_json_times(struct output *out, const char *before,
			     const struct state_times *times)
{
	output_format(out, "%s\"total_ns\": %" PRIu64, before, states_total(times));
	for (size_t i = 0; i < WAIT_STATES; i++)
		output_format(out, ", \"%s_ns\": %" PRIu64, wait_state_keys[i], times->of[i]);
}

static void print_json_states(const struct printer *printer, const struct states *states)
{
	struct output *out = printer->out;
	order sorted = order_functions(printer, &states->functions, VIEW_JSON);
	const char *before = "\n  {";

	output_string(out, ",\n \"threads\": [");
	array_for_each(row, &states->threads) {
		const struct thread *thread = &printer->trace->threads.items[row->index];

		format_json_string(out, row == states->threads.items ? "\n  {" : ",\n  {", "name",
				   thread->name);
		format_json_thread(out, thread);
		output_format(out, ", \"switches\": %s",
			      printer->waits->threads[row->index].has_switches ? "true" : "false");
		print_json_times(out, ", ", &row->total);
		output_string(out, "}");
	}
	output_string(out, "],\n \"functions\": [");
	array_for_each(item, &sorted) {
		format_json_function(out, item == sorted.items ? "\n  {" : ",\n  {", printer->trace,
				     item->row->index);
		print_json_times(out, ", ", &item->row->total);
		print_json_times(out, ", \"self\": {", &item->row->self);
		output_string(out, "}}");
	}
	output_string(out, "],\n \"holders\": [");
	for (size_t clock = HELD_GIL; clock <= HELD_LOCK; clock++) {
		free(sorted.items);
		sorted = order_holders(printer, &states->functions, clock, SIZE_MAX);
		array_for_each(item, &sorted) {
			format_json_function(out, before, printer->trace, item->row->index);
			output_format(out,
				      ", \"held\": \"%s\", \"waited_ns\": %" PRIu64
				      ", \"self_waited_ns\": %" PRIu64 "}",
				      clock == HELD_GIL ? "gil" : "lock",
				      item->row->total.of[clock], item->row->self.of[clock]);
			before = ",\n  {";
		}
	}
	output_string(out, "]");
	free(sorted.items);
}

/* The innermost first. */
static number_array stack_of(const struct critical *critical, uint32_t node)
{
	number_array stack = { 0 };

	for (; node != TREE_ROOT; node = critical->tree.nodes.items[node].parent)
		*array_add(&stack) = critical->tree.nodes.items[node].function;
	return stack;
}

static void print_json_path(const struct printer *printer, const struct critical *critical)
{
	const struct function *functions = printer->trace->functions.items;
	struct output *out = printer->out;

	output_format(out,
		      ",\n \"critical_path_ns\": %" PRIu64 ", \"handovers\": %" PRIu64
		      ", \"critical_path\": [",
		      critical->length, critical->handovers);
	array_for_each(step, &critical->steps) {
		number_array stack = stack_of(critical, step->node);

		format_json_string(out, step == critical->steps.items ? "\n  {" : ",\n  {", "name",
				   stack.count ? functions[stack.items[0]].name : "<other>");
		format_json_thread(out, &printer->trace->threads.items[step->thread]);
		output_format(out,
			      ", \"shared\": %s, \"start_ns\": %" PRIu64 ", \"end_ns\": %" PRIu64,
			      step->is_shared ? "true" : "false", step->start, step->end);
		print_json_times(out, ", ", &step->times);
		output_string(out, ", \"stack\": [");
		while (stack.count--) {
			output_escaped(out, functions[stack.items[stack.count]].name, TEXT_JSON);
			output_string(out, stack.count ? ", " : "");
		}
		output_string(out, "]}");
		free(stack.items);
	}
	output_string(out, "]");
}

static void print_time(struct output *out, uint64_t time)
{
	output_format(out, "%*s ", UNITS_TIME_WIDTH, time ? units_time(time).text : "-");
}

static void print_heading(struct output *out, const bool *is_used, const char *last)
{
	output_format(out, "%s%*s ", terminal_colour(out, COLOUR_BOLD), UNITS_TIME_WIDTH, "TOTAL");
	for (size_t i = 0; i < WAIT_STATES; i++) {
		if (!is_used[i])
			continue;
		output_format(out, "%*s", UNITS_TIME_WIDTH - (int)strlen(wait_state_keys[i]), "");
		for (const char *at = wait_state_keys[i]; *at; at++)
			*output_claim(out, 1) = (char)toupper((unsigned char)*at);
		output_string(out, " ");
	}
	output_format(out, " %s%s\n", last, terminal_colour(out, COLOUR_RESET));
}

static void print_times(struct output *out, const bool *is_used, const struct state_times *times)
{
	print_time(out, states_total(times));
	for (size_t i = 0; i < WAIT_STATES; i++)
		if (is_used[i])
			print_time(out, times->of[i]);
	output_string(out, " ");
}

static void print_holders(const struct printer *printer, const struct states *states, size_t clock)
{
	order sorted = order_holders(printer, &states->functions, clock, DEFAULT_HOLDERS);
	struct output *out = printer->out;

	if (sorted.count)
		output_format(out, "\n%s%*s %*s  HELD %s WHILE OTHERS WAITED THIS LONG%s\n",
			      terminal_colour(out, COLOUR_BOLD), UNITS_TIME_WIDTH, "TOTAL",
			      UNITS_TIME_WIDTH, "SELF", clock == HELD_GIL ? "THE GIL" : "A LOCK",
			      terminal_colour(out, COLOUR_RESET));
	array_for_each(item, &sorted) {
		print_time(out, item->row->total.of[clock]);
		print_time(out, item->row->self.of[clock]);
		output_string(out, " ");
		format_name(out, &printer->trace->functions.items[item->row->index]);
		output_string(out, "\n");
	}
	free(sorted.items);
}

static void print_tracer_waits(const struct printer *printer)
{
	uint64_t time = 0;

	for (size_t i = 0; i < printer->trace->threads.count; i++)
		array_for_each(wait, &printer->waits->threads[i].list)
			time += wait->reason == REASON_TRACER ? wait->off : 0;
	if (time >= NOTABLE)
		output_format(printer->out,
			      "\nOTHER includes %s of waiting for xtrace, which is slow at its "
			      "first sight of a binary.\n",
			      units_time(time).text);
}

static void print_text_states(const struct printer *printer, const struct states *states)
{
	struct output *out = printer->out;
	order sorted = order_functions(printer, &states->functions, VIEW_TEXT);
	order threads = order_threads(printer, &states->threads);
	bool is_used[WAIT_STATES] = { true }, has_switches = true;

	array_for_each(row, &states->threads) {
		has_switches &= printer->waits->threads[row->index].has_switches;
		for (size_t i = 0; i < WAIT_STATES; i++)
			is_used[i] |= row->total.of[i] > 0;
	}
	print_heading(out, is_used, "THREAD");
	array_for_each(item, &threads) {
		const struct thread *thread = &printer->trace->threads.items[item->row->index];

		print_times(out, is_used, &item->row->total);
		output_format(out, "%s ", actor_label(&thread->of_thread).text);
		output_escaped(out, thread->name, TEXT_TERMINAL);
		output_string(out, "\n");
	}
	if (threads.count < states->threads.count)
		output_format(out, "and %zu shorter threads; --top shows them\n",
			      states->threads.count - threads.count);
	output_string(out, "\n");
	print_heading(out, is_used,
		      printer->options->self ? "FUNCTION, BY ITSELF"
					     : "FUNCTION, WITH WHAT IT CALLS");
	array_for_each(item, &sorted) {
		print_times(out, is_used, times_of(printer, item->row));
		format_name(out, &printer->trace->functions.items[item->row->index]);
		output_string(out, "\n");
	}
	print_holders(printer, states, HELD_GIL);
	print_holders(printer, states, HELD_LOCK);
	free(threads.items);
	print_tracer_waits(printer);
	if (!has_switches)
		output_string(out, "\nWithout the scheduler's switches, some of these are worked "
				   "out from CPU times.\n");
	free(sorted.items);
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
	output_string(printer->out, count ? "" : "<other>");
	while (count--) {
		format_name(printer->out, &functions[named[count]]);
		output_string(printer->out, count ? " > " : "");
	}
}

static void print_text_path(const struct printer *printer, const struct critical *critical)
{
	struct output *out = printer->out;

	output_format(out,
		      "The critical path is %s long, and changes threads %" PRIu64 " time%s.\n\n",
		      units_time(critical->length).text, critical->handovers,
		      critical->handovers == 1 ? "" : "s");
	output_format(out, "%s%11s %11s %11s %6s %-10s %8s  CALLS%s\n",
		      terminal_colour(out, COLOUR_BOLD), "FROM", "TO", "TIME", "SHARE", " MOSTLY",
		      "THREAD", terminal_colour(out, COLOUR_RESET));
	array_for_each(step, &critical->steps) {
		number_array stack = stack_of(critical, step->node);
		uint64_t time = states_total(&step->times);
		size_t most = STATE_RUNNING;

		for (size_t i = 0; i < WAIT_STATES; i++)
			most = step->times.of[i] > step->times.of[most] ? i : most;
		output_format(out, "%*s ", UNITS_TIME_WIDTH, units_time(step->start).text);
		print_time(out, step->end);
		print_time(out, time);
		output_format(
			out, "%5.1f%%  %-9s %8s%s ", 100 * (double)time / (double)critical->length,
			wait_state_keys[most],
			actor_label(&printer->trace->threads.items[step->thread].of_thread).text,
			step->is_shared ? "+" : " ");
		print_stack(printer, &stack);
		output_string(out, "\n");
		free(stack.items);
	}
}

void waits_print(struct output *out, const struct waits *waits, const struct filter *filter,
		 const struct waits_options *options, enum view_format format)
{
	const struct printer printer = { out, waits, waits->trace, options };
	struct critical critical = { 0 };
	struct states states = { 0 };

	thread_names_load(waits->trace);
	if (options->critical_path)
		critical_collect(&critical, waits, filter);
	if (format == VIEW_JSON || !options->critical_path)
		states_collect(&states, waits, filter);
	if (format == VIEW_JSON) {
		format_json_opening(out, waits->trace);
		print_json_states(&printer, &states);
		if (options->critical_path)
			print_json_path(&printer, &critical);
		output_string(out, "}\n");
	} else if (options->critical_path) {
		print_text_path(&printer, &critical);
	} else {
		print_text_states(&printer, &states);
	}
	states_free(&states);
	critical_free(&critical);
}
