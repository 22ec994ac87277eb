#include "utils/analysis/shown_waits.h"
#include "utils/trace/lanes.h"
#include "utils/view/replay.h"
#include "utils/view/values.h"

static const struct {
	uint32_t flag;
	bool on_exit;
	const char *member;
} members[] = {
	{ WALK_INHERITED, false, ", \"inherited\": true" },
	{ WALK_RESUME, false, ", \"resume\": true" },
	{ WALK_CUT_START, false, ", \"clipped\": true" },
	{ WALK_SUSPEND, true, ", \"suspend\": true" },
	{ WALK_RAISED, true, ", \"raised\": true" },
	{ WALK_UNFINISHED, true, ", \"unfinished\": true" },
	{ WALK_CUT_END, true, ", \"clipped\": true" },
};

/* The members that depend on the function alone. Malloc'd. */
static char *describe(const struct trace *trace, uint32_t index, bool source)
{
	const struct function *function = &trace->functions.items[index];
	char *name = text_escape(function->name, TEXT_JSON);
	char *file = text_escape(function->file, TEXT_JSON);
	char *location = memory_format(", \"file\": %s, \"line\": %u", file, function->line);
	char *text = memory_format(", \"id\": %u, \"name\": %s, \"kind\": \"%s\"%s", index, name,
				   function_kind_name(function->kind), source ? location : "");

	free(location);
	free(file);
	free(name);
	return text;
}

static void print_place(struct output *out, const struct trace *trace, const struct thread *thread,
			const struct walk_event *event)
{
	output_string(out, ", \"time_ns\": ");
	output_number(out, event->time);
	format_json_thread(out, thread);
	output_string(out, ", \"depth\": ");
	output_number(out, event->depth);
	if (event->lane) {
		output_string(out, ", \"lane\": ");
		output_escaped(out, trace->lanes.items[event->lane - 1].name, TEXT_JSON);
	}
}

static void print_mark(struct output *out, const struct trace *trace, const struct thread *thread,
		       const struct walk_event *event)
{
	output_string(out, "{\"event\": \"mark\"");
	print_place(out, trace, thread, event);
	output_string(out, ", \"text\": ");
	output_escaped(out, event->text, TEXT_JSON);
	output_string(out, "}\n");
}

static void print_wait(struct output *out, const struct waits *waits, const struct thread *thread,
		       const struct walk_event *event)
{
	struct shown_wait shown = shown_wait(waits, thread, event->wait);

	output_string(out, "{\"event\": \"wait\"");
	print_place(out, waits->trace, thread, event);
	output_format(out, ", \"reason\": \"%s\", \"state\": \"%s\", \"duration_ns\": ",
		      shown.reason->key, wait_state_keys[shown.reason->state]);
	output_number(out, event->off);
	if (shown.waker)
		output_format(out,
			      ", \"waker_pid\": %u, \"waker_tid\": %u, \"waker_process\": %u, "
			      "\"waker_thread\": %u",
			      (uint32_t)shown.waker->identity.pid,
			      (uint32_t)shown.waker->identity.tid, shown.waker->of_process.number,
			      shown.waker->of_thread.number);
	if (shown.wait->timed_out)
		output_string(out, ", \"timed_out\": true");
	if (shown.wait->is_spread)
		output_string(out, ", \"approximate\": true");
	if (event->flags & (WALK_CUT_START | WALK_CUT_END))
		output_string(out, ", \"clipped\": true");
	output_string(out, "}\n");
}

static void print_event(struct output *out, const struct trace *trace, const struct thread *thread,
			const struct walk_event *event, const char *description)
{
	bool is_exit = event->flags & WALK_EXIT;

	output_string(out, is_exit ? "{\"event\": \"exit\"" : "{\"event\": \"enter\"");
	print_place(out, trace, thread, event);
	output_string(out, description);
	for (size_t i = 0; i < COUNT_OF(members); i++)
		if ((event->flags & members[i].flag) && members[i].on_exit == is_exit)
			output_string(out, members[i].member);
}

void replay_json(struct output *out, struct trace *trace, const struct filter *filter,
		 const struct replay_options *options)
{
	char **descriptions = memory_zeroed(trace->functions.count, sizeof(*descriptions));
	struct waits *waits = options->no_waits ? NULL : waits_load(trace);
	struct walk *walk = walk_new(trace, filter, WALK_BY_TIME);
	struct value_reader reader = { 0 };

	lanes_load(trace);
	walk_keep_values(walk);
	walk_keep_marks(walk);
	shown_waits_keep(walk, waits);
	for (struct walk_batch batch; !out->error && walk_next(walk, &batch);) {
		for (size_t i = 0; i < batch.count; i++) {
			uint32_t function = batch.events[i].function;

			if (batch.events[i].flags & WALK_MARK) {
				if (waits && (batch.events[i].flags & WALK_WAIT))
					print_wait(out, waits, batch.thread, &batch.events[i]);
				else
					print_mark(out, trace, batch.thread, &batch.events[i]);
				continue;
			}
			if (!descriptions[function])
				descriptions[function] = describe(trace, function, options->source);
			print_event(out, trace, batch.thread, &batch.events[i],
				    descriptions[function]);

			const struct values *values = walk_values(&batch, &batch.events[i]);

			if (values && (batch.events[i].flags & WALK_EXIT))
				values_print_json_result(out, &reader, values);
			else if (values)
				values_print_json_arguments(
					out, &reader, &trace->functions.items[function], values);
			if (values && !(batch.events[i].flags & WALK_EXIT))
				values_print_json_backtrace(out, trace, values);
			output_string(out, "}\n");
		}
	}
	walk_free(walk);
	waits_free(waits);
	for (size_t i = 0; i < trace->functions.count; i++)
		free(descriptions[i]);
	free(descriptions);
	value_reader_free(&reader);
}
