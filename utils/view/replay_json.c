#include "utils/analysis/shown_waits.h"
#include "utils/trace/lanes.h"
#include "utils/trace/logged.h"
#include "utils/view/format.h"
#include "utils/view/replay.h"
#include "utils/view/wall_clock.h"

static const struct {
	uint32_t flag;
	bool on_exit;
	const char *key;
} members[] = {
	{ WALK_INHERITED, false, "inherited" }, { WALK_RESUME, false, "resume" },
	{ WALK_CUT_START, false, "clipped" },	{ WALK_SUSPEND, true, "suspend" },
	{ WALK_RAISED, true, "raised" },	{ WALK_UNFINISHED, true, "unfinished" },
	{ WALK_CUT_END, true, "clipped" },
};

struct printer {
	struct json json;
	const struct trace *trace;
	bool has_source;
	struct wall_clock *clock; /* or NULL */
	bool is_net;
	bool is_estimated;
	struct json_memo *threads; /* these two are by their indexes in the trace */
	struct json_memo *functions;
	struct value_reader reader;
};

static void print_timestamp(struct json *json, struct wall_clock *clock, uint64_t time)
{
	char text[sizeof(clock->date) + sizeof(clock->time) + sizeof(clock->zone)];

	wall_clock_read(clock, time);
	stpcpy(stpcpy(stpcpy(stpcpy(text, clock->date), "T"), clock->time), clock->zone);
	json_word(json, "timestamp", text);
	json_number(json, "unix_ns", clock->nanoseconds);
}

static void open_event(struct printer *printer, const char *name, const struct thread *thread,
		       const struct walk_event *event)
{
	struct json *json = &printer->json;
	struct json_memo *memo = &printer->threads[thread - printer->trace->threads.items];

	json_open(json, "", '{');
	json_word(json, "event", name);
	json_number(json, "time_ns", event->time);
	if (printer->clock)
		print_timestamp(json, printer->clock, event->time);
	if (printer->is_estimated)
		json_bool(json, "estimated", true);
	if (!json_repeat(json, memo)) {
		format_json_thread(json, thread);
		json_remember(json, memo);
	}
	json_number(json, "depth", event->depth);
	if (event->lane)
		json_string(json, "lane", printer->trace->lanes.items[event->lane - 1].name);
}

static void print_wait(struct json *json, struct shown_wait shown, const struct walk_event *event)
{
	json_word(json, "reason", shown.reason->key);
	json_word(json, "state", wait_state_keys[shown.reason->state]);
	json_number(json, "duration_ns", event->off);
	if (shown.waker) {
		json_number(json, "waker_pid", (uint32_t)shown.waker->identity.pid);
		json_number(json, "waker_tid", (uint32_t)shown.waker->identity.tid);
		json_number(json, "waker_process", shown.waker->of_process.number);
		json_number(json, "waker_thread", shown.waker->of_thread.number);
	}
	if (shown.wait->timed_out)
		json_bool(json, "timed_out", true);
	if (shown.wait->is_spread)
		json_bool(json, "approximate", true);
	if (event->flags & (WALK_CUT_START | WALK_CUT_END))
		json_bool(json, "clipped", true);
}

static void print_mark(struct json *json, const struct walk_event *event)
{
	json_string(json, "text", event->text);
	if (!event->logged)
		return;

	struct logged record = logged_split(event);

	json_string(json, "level", record.level);
	json_string(json, "logger", record.logger);
	json_string(json, "message", record.message);
	if (*record.exception)
		json_string(json, "exception", record.exception);
	free(record.level);
}

static void print_result(struct json *json, struct value_reader *reader,
			 const struct values *values)
{
	const struct value *result = values_read_result(reader, values);

	if (result)
		json_string(json, "retval", result->text);
	if (result && result->is_raised)
		json_string(json, "exception", result->type);
}

static void print_backtrace(struct json *json, const struct trace *trace,
			    const struct values *values)
{
	size_t at = 0;
	const struct function *caller = values_read_caller(trace, values, &at);

	if (!caller)
		return;
	json_open(json, "backtrace", '[');
	for (; caller; caller = values_read_caller(trace, values, &at)) {
		json_open(json, "", '{');
		json_string(json, "name", caller->name);
		json_string(json, "module", caller->module);
		json_close(json);
	}
	json_close(json);
}

static void print_call(struct printer *printer, const struct walk_event *event,
		       const struct values *values)
{
	struct json *json = &printer->json;
	const struct function *function = &printer->trace->functions.items[event->function];
	bool is_exit = event->flags & WALK_EXIT;

	if (!json_repeat(json, &printer->functions[event->function])) {
		json_number(json, "id", event->function);
		format_json_name(json, function);
		json_word(json, "kind", function_kind_name(function->kind));
		if (printer->has_source) {
			json_string(json, "file", function->file);
			json_number(json, "line", function->line);
		}
		json_remember(json, &printer->functions[event->function]);
	}
	if (event->site && !is_exit)
		format_json_site(json, printer->trace, event->site);
	for (size_t i = 0; i < COUNT_OF(members); i++)
		if ((event->flags & members[i].flag) && members[i].on_exit == is_exit)
			json_bool(json, members[i].key, true);
	if (printer->is_net && is_exit)
		json_number(json, "duration_ns", event->duration);
	if (values && is_exit) {
		print_result(json, &printer->reader, values);
	} else if (values) {
		values_read_arguments(&printer->reader, function, values);
		format_json_arguments(json, &printer->reader);
		print_backtrace(json, printer->trace, values);
	}
}

void replay_json(struct output *out, struct trace *trace, const struct filter *filter,
		 const struct replay_options *options)
{
	struct times times = times_recorded(trace);
	struct wall_clock clock = wall_clock_new(trace);
	struct printer printer = {
		.json.out = out,
		.trace = trace,
		.has_source = options->source,
		.clock = options->timestamps ? &clock : NULL,
		.is_net = filter->is_net,
		.is_estimated = times_are_estimated(&times),
		.threads = memory_zeroed(trace->threads.count, sizeof(struct json_memo)),
		.functions = memory_zeroed(trace->functions.count, sizeof(struct json_memo)),
	};
	struct waits *waits = options->no_waits ? NULL : waits_load(trace);
	struct walk *walk = walk_new(trace, filter, WALK_BY_TIME);

	lanes_load(trace);
	walk_keep_values(walk);
	walk_keep_marks(walk);
	shown_waits_keep(walk, waits);

	/* A script that has not asked for net times may expect entries and exits alone. */
	if (filter->is_net)
		times_keep_stretches(walk, trace);
	for (struct walk_batch batch; !out->error && walk_next(walk, &batch);) {
		for (size_t i = 0; i < batch.count; i++) {
			const struct walk_event *event = &batch.events[i];

			if (!(event->flags & WALK_MARK)) {
				open_event(&printer, event->flags & WALK_EXIT ? "exit" : "enter",
					   batch.runner, event);
				print_call(&printer, event, walk_values(&batch, event));
			} else if (waits && (event->flags & WALK_WAIT)) {
				open_event(&printer, "wait", batch.runner, event);
				print_wait(&printer.json,
					   shown_wait(waits, batch.runner, event->wait), event);
			} else if (event->flags & WALK_TRACER) {
				open_event(&printer, TIMES_TRACER_KIND, batch.runner, event);
				json_number(&printer.json, "duration_ns", event->duration);
			} else {
				open_event(&printer, "mark", batch.runner, event);
				print_mark(&printer.json, event);
			}
			json_finish(&printer.json);
		}
	}
	walk_end(walk, &trace->gaps);
	waits_free(waits);
	json_free_memos(printer.threads, trace->threads.count);
	json_free_memos(printer.functions, trace->functions.count);
	value_reader_free(&printer.reader);
}
