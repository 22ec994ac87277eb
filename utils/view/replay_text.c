#include <stdio.h>

#include "utils/analysis/shown_waits.h"
#include "utils/analysis/site_labels.h"
#include "utils/base/map.h"
#include "utils/base/units.h"
#include "utils/trace/lanes.h"
#include "utils/view/format.h"
#include "utils/view/replay.h"
#include "utils/view/terminal.h"
#include "utils/view/waiting.h"
#include "utils/view/wall_clock.h"

/* Deeper frames show their depth as a number, or the output would grow with its square. */
#define MAX_INDENT 256u

#define LISTED_PER_THREAD 32

#define COLOUR_WAIT "\033[34m"

/* What is printed for a function, made on first use. */
struct label {
	char *name;
	size_t length;
	char *location;
};

struct unfinished {
	const struct thread *thread;
	uint32_t function;
	size_t order;
};

struct frame {
	uint32_t function;
	uint32_t lane;
};

struct printer {
	struct output *out;
	const struct trace *trace;
	const struct waits *waits;
	bool source;
	struct wall_clock *clock; /* or NULL */
	struct label *labels;
	struct site_labels sites;
	struct table notes; /* it has no rows */
	struct times times; /* its figures grow as calls end */
	bool may_be_rough;

	const struct thread *thread;
	char column[32]; /* the thread's */
	size_t column_length;

	ARRAY(struct unfinished) unfinished;
	size_t *unfinished_counts; /* by thread */

	bool *lanes_seen;
	struct value_reader values;
	MAP(const struct thread *) placed; /* those shown that have a host or a rank to name */
};

static const struct {
	uint32_t flag;
	const char *word;
} notes[] = {
	{ WALK_INHERITED, "inherited" },     { WALK_RESUME, "resumed" },
	{ WALK_CUT_START, "began earlier" }, { WALK_SUSPEND, "suspended" },
	{ WALK_RAISED, "raised" },	     { WALK_UNFINISHED, "unfinished" },
	{ WALK_CUT_END, "goes on" },
};

static const struct label *label_of(struct printer *printer, uint32_t index)
{
	struct label *label = &printer->labels[index];

	if (!label->name) {
		const struct function *function = &printer->trace->functions.items[index];
		const char *colour = terminal_kind_colour(printer->out, function->kind);
		AUTO_FREE char *name = text_escape(function_shown(function), TEXT_TERMINAL);

		label->name = memory_format("%s%s%s", colour, name, *colour ? COLOUR_RESET : "");
		label->length = strlen(label->name);
		label->location = format_location(function);
	}
	return label;
}

static void print_comment(struct output *out, const char *colour, const char *text)
{
	output_string(out, terminal_colour(out, colour));
	output_string(out, " /* ");
	output_string(out, text);
	output_string(out, " */");
	output_string(out, terminal_colour(out, COLOUR_RESET));
}

static void print_notes(struct output *out, uint32_t flags)
{
	for (size_t i = 0; i < COUNT_OF(notes); i++)
		if (flags & notes[i].flag)
			print_comment(out,
				      notes[i].flag & (WALK_RAISED | WALK_UNFINISHED) ? COLOUR_RED
										      : COLOUR_DIM,
				      notes[i].word);
}

/* A line above it gives the date, at first and whenever that changes. */
static void print_timestamp(struct printer *printer, uint64_t time)
{
	struct wall_clock *clock = printer->clock;

	wall_clock_read(clock, time);
	if (clock->is_new_day)
		output_format(printer->out, "# %s, UTC%s\n", clock->date, clock->zone);
	output_bytes(printer->out, clock->time, WALL_TIME_WIDTH);
	output_string(printer->out, " ");
}

static void print_margin(struct printer *printer, const struct walk_event *event)
{
	if (printer->clock)
		print_timestamp(printer, event->time);

	size_t indent = 2 * (size_t)(event->depth < MAX_INDENT ? event->depth : MAX_INDENT);
	char *at = output_claim(printer->out, UNITS_TIME_WIDTH + printer->column_length + indent);

	if (!(event->flags & (WALK_EXIT | WALK_LEAF)))
		memset(at, ' ', UNITS_TIME_WIDTH);
	else if (printer->may_be_rough)
		printer->notes.has_rough |= times_format_call(
			&printer->times, at, event->duration,
			times_is_rough(&printer->times, event->duration, event->tracer));
	else
		units_format_time(at, event->duration);
	at = mempcpy(at + UNITS_TIME_WIDTH, printer->column, printer->column_length);
	memset(at, ' ', indent);
	if (event->depth > MAX_INDENT)
		output_format(printer->out, "[%u] ", event->depth);
}

/* At a lane's outermost frame. The first time, it also says where the lane was made. */
static void print_lane(struct printer *printer, const struct walk_event *event)
{
	const struct lane *lane = &printer->trace->lanes.items[event->lane - 1];
	AUTO_FREE char *text = *lane->creator && !printer->lanes_seen[event->lane - 1]
				       ? memory_format("%s, created by %s at %s:%u", lane->name,
						       lane->creator, lane->file, lane->line)
				       : memory_string(lane->name);
	AUTO_FREE char *safe = text_escape(text, TEXT_TERMINAL);

	printer->lanes_seen[event->lane - 1] = true;
	print_comment(printer->out, COLOUR_BOLD, safe);
}

static void print_result(struct output *out, struct value_reader *reader,
			 const struct values *values)
{
	const struct value *result = values_read_result(reader, values);

	if (result)
		format_text(out, result->is_raised ? " " : " = ", result->text, "");
}

/* Such as " <- inner <- outer". */
static void print_backtrace(struct output *out, const struct trace *trace,
			    const struct values *values)
{
	size_t at = 0;

	for (const struct function *caller; (caller = values_read_caller(trace, values, &at));)
		format_text(out, " <- ", caller->name, "");
}

static void print_call(struct printer *printer, const struct walk_event *event,
		       const struct values *values)
{
	struct output *out = printer->out;

	output_string(out, "(");
	values_read_arguments(&printer->values, &printer->trace->functions.items[event->function],
			      values);
	format_arguments(out, &printer->values);
	output_string(out, ")");
	if (event->flags & WALK_LEAF)
		print_result(out, &printer->values, values);
	output_string(out, event->flags & WALK_LEAF ? ";" : " {");
	if (values->backtrace.count) {
		output_string(out, terminal_colour(out, COLOUR_DIM));
		output_string(out, " /*");
		print_backtrace(out, printer->trace, values);
		output_string(out, " */");
		output_string(out, terminal_colour(out, COLOUR_RESET));
	}
}

static void print_line(struct printer *printer, const struct walk_batch *batch,
		       const struct walk_event *event)
{
	const struct values *values = walk_values(batch, event);
	const struct label *label = label_of(printer, event->function);
	struct output *out = printer->out;
	uint32_t noted = event->flags & ~(uint32_t)(WALK_EXIT | WALK_LEAF);

	print_margin(printer, event);
	if (event->flags & WALK_EXIT) {
		output_string(out, "}");
		if (values)
			print_result(out, &printer->values, values);
		output_string(out, " /* ");
		output_bytes(out, label->name, label->length);
		output_string(out, " */");
		noted &= ~(uint32_t)WALK_NOT_A_CALL;
	} else {
		output_bytes(out, label->name, label->length);
		if (values)
			print_call(printer, event, values);
		else if (event->flags & WALK_LEAF)
			output_string(out, "();");
		else
			output_string(out, "() {");

		struct frame *frame = walk_frame(struct frame, batch, event);

		*frame = (struct frame){ event->function, event->lane };
		if (event->site)
			print_comment(out, COLOUR_DIM,
				      site_label(&printer->sites, printer->trace, event->site,
						 frame[-1].function));
		if (printer->source && *label->location)
			print_comment(out, COLOUR_DIM, label->location);
		if (event->lane && event->lane != frame[-1].lane)
			print_lane(printer, event);
	}
	if (values && values->result.count)
		noted &= ~(uint32_t)WALK_RAISED;
	if (noted)
		print_notes(out, noted);
	output_string(out, "\n");
}

/* For a wait or a stretch of the tracer's. */
static void print_margin_of(struct printer *printer, const struct walk_event *event,
			    uint64_t duration)
{
	print_margin(printer, &(struct walk_event){ .time = event->time,
						    .duration = duration,
						    .depth = event->depth,
						    .flags = WALK_LEAF });
}

static void print_stretch(struct printer *printer, const struct walk_event *event)
{
	struct output *out = printer->out;

	print_margin_of(printer, event, event->duration);
	output_format(out, "%s/* xtrace's own work */%s\n", terminal_colour(out, COLOUR_DIM),
		      terminal_colour(out, COLOUR_RESET));
}

static void print_mark(struct printer *printer, const struct walk_event *event)
{
	struct output *out = printer->out;

	print_margin(printer, event);
	output_string(out, terminal_colour(out, COLOUR_DIM));
	format_text(out, event->logged ? "/* log: " : "/* mark: ", event->text, " */");
	output_string(out, terminal_colour(out, COLOUR_RESET));
	output_string(out, "\n");
}

/* The duration column has the other digits. */
static struct units_text round_time(uint64_t nanoseconds)
{
	static const char *const units[] = { "us", "ms", "s" };
	double value = (double)nanoseconds / 1000;
	struct units_text result;
	size_t unit = 0;

	for (; value >= 999.95 && unit + 1 < COUNT_OF(units); unit++)
		value /= 1000;
	snprintf(result.text, sizeof(result.text), "%.1f %s", value, units[unit]);
	return result;
}

static void describe_wait(struct output *out, const struct shown_wait *shown, uint64_t off)
{
	if (shown->wait->reason == REASON_PREEMPTED) {
		output_string(out, "sched-out");
		return;
	}
	if (shown->wait->reason == REASON_SLEEP) {
		output_format(out, "slept %s", round_time(off).text);
		return;
	}
	output_format(out, "waited %s for %s", round_time(off).text,
		      shown->reason->phrase ? shown->reason->phrase : "something unknown");
	if (shown->waker)
		output_format(out, ", %s by %s", shown->was_held ? "held" : "woken",
			      actor_label(&shown->waker->of_thread).text);
	if (shown->wait->timed_out)
		output_string(out, ", and timed out");
}

static void print_wait(struct printer *printer, const struct walk_event *event)
{
	struct shown_wait shown = shown_wait(printer->waits, printer->thread, event->wait);
	struct output *out = printer->out;

	print_margin_of(printer, event, event->off);
	output_string(out, terminal_colour(out, COLOUR_WAIT));
	output_string(out, "/* ");
	describe_wait(out, &shown, event->off);
	output_string(out, " */");
	output_string(out, terminal_colour(out, COLOUR_RESET));
	if (shown.wait->is_spread)
		print_comment(out, COLOUR_DIM, "approximate");
	print_notes(out, event->flags);
	output_string(out, "\n");
}

static void note_unfinished(struct printer *printer, const struct walk_event *event)
{
	size_t order = printer->unfinished.count;

	if (printer->unfinished_counts[printer->thread - printer->trace->threads.items]++ <
	    LISTED_PER_THREAD)
		*array_add(&printer->unfinished) =
			(struct unfinished){ printer->thread, event->function, order };
}

static int compare_unfinished(const void *left, const void *right)
{
	const struct unfinished *a = left, *b = right;

	return a->thread != b->thread ? ORDER(a->thread, b->thread) : ORDER(a->order, b->order);
}

static void list_unfinished(struct printer *printer)
{
	struct output *out = printer->out;
	size_t listed = 0;

	if (printer->unfinished.count)
		output_string(out, "\n# Calls that never finished, innermost first\n");
	array_sort(&printer->unfinished, compare_unfinished);
	array_for_each(call, &printer->unfinished) {
		const struct label *label = label_of(printer, call->function);
		size_t count =
			printer->unfinished_counts[call->thread - printer->trace->threads.items];

		listed = call > printer->unfinished.items && call[-1].thread == call->thread
				 ? listed + 1
				 : 1;
		output_format(out, "#   [%6s] %s  %s\n", actor_label(&call->thread->of_thread).text,
			      label->name, label->location);
		if (listed == LISTED_PER_THREAD && count > listed)
			output_format(out, "#   [%6s] and %zu more\n",
				      actor_label(&call->thread->of_thread).text, count - listed);
	}
}

/* The logical tree has them among the calls that never finished. */
static void list_waiting(struct output *out, struct trace *trace, const struct filter *filter)
{
	AUTO(suspensions_free) struct suspensions suspensions = { 0 };

	if (!filter->awaits && !out->error)
		suspensions_find(&suspensions, trace, filter);
	waiting_print(out, trace, &suspensions);
}

static void list_places(const struct printer *printer)
{
	array_for_each(thread, &printer->placed) {
		output_format(printer->out, "# [%6s] ", actor_label(&(*thread)->of_thread).text);
		format_text(printer->out, "", (*thread)->of_process.place, "\n");
	}
}

static void print_batch(struct printer *printer, const struct walk_batch *batch)
{
	if (batch->runner != printer->thread) {
		printer->thread = batch->runner;
		if (batch->runner->of_process.place)
			*map_at(&printer->placed, &batch->runner->of_thread.number,
				sizeof(uint32_t)) = batch->runner;
		printer->column_length =
			(size_t)snprintf(printer->column, sizeof(printer->column), " [%6s] | ",
					 actor_label(&batch->runner->of_thread).text);
	}
	walk_for_each(event, batch) {
		times_add(&printer->times, event);
		if ((event->flags & (WALK_EXIT | WALK_LEAF)) == (WALK_EXIT | WALK_LEAF))
			continue;
		if (!(event->flags & WALK_MARK))
			print_line(printer, batch, event);
		else if (event->flags & WALK_WAIT)
			print_wait(printer, event);
		else if (event->flags & WALK_TRACER)
			print_stretch(printer, event);
		else
			print_mark(printer, event);
		if (event->flags & WALK_UNFINISHED)
			note_unfinished(printer, event);
	}
}

void replay_text(struct output *out, struct trace *trace, const struct filter *filter,
		 const struct replay_options *options)
{
	struct waits *waits = options->no_waits ? NULL : waits_load(trace);
	struct walk *walk = walk_new(trace, filter, WALK_BY_TIME);
	struct wall_clock clock = wall_clock_new(trace);
	struct printer printer = {
		.out = out,
		.trace = trace,
		.waits = waits,
		.source = options->source,
		.clock = options->timestamps ? &clock : NULL,
		.notes = table_new(out, VIEW_TEXT),
		.times = times_recorded(trace),
		.labels = memory_zeroed(trace->functions.count, sizeof(struct label)),
		.unfinished_counts = memory_zeroed(trace->threads.count, sizeof(size_t)),
	};

	lanes_load(trace);
	printer.lanes_seen = memory_zeroed(trace->lanes.count, sizeof(bool));
	walk_keep_frames(walk, sizeof(struct frame));
	walk_keep_marks(walk);
	walk_keep_values(walk);
	times_keep_stretches(walk, trace);
	shown_waits_keep(walk, waits);
	format_times_notes(&printer.notes, &printer.times);
	printer.times.is_net = filter->is_net;
	printer.may_be_rough = filter->is_net || times_are_estimated(&printer.times);
	output_format(out, "# %sDURATION     TID     FUNCTION\n",
		      printer.clock ? "TIME             " : "");
	for (struct walk_batch batch; !out->error && walk_next(walk, &batch);)
		print_batch(&printer, &batch);

	/* How much was taken off is known only now. */
	if (filter->is_net)
		format_note(&printer.notes, times_notes(&printer.times).items[0]);
	format_times_legend(&printer.notes, &printer.times);
	list_places(&printer);
	list_unfinished(&printer);
	list_waiting(out, trace, filter);
	for (size_t i = 0; i < trace->functions.count; i++) {
		free(printer.labels[i].name);
		free(printer.labels[i].location);
	}
	free(printer.labels);
	map_free(&printer.placed);
	site_labels_free(&printer.sites);
	free(printer.unfinished.items);
	free(printer.unfinished_counts);
	value_reader_free(&printer.values);
	free(printer.lanes_seen);
	walk_end(walk, &trace->gaps);
	waits_free(waits);
}
