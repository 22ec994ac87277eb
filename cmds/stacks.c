#include "utils/view/stacks.h"
#include "cmds/command.h"
#include "utils/base/units.h"
#include "utils/record/header.h"
#include "utils/trace/processes.h"

struct stacks_settings {
	struct settings common;
	struct stacks_options options;
	uint64_t pid;
	uint64_t moment;
};

#define OWN(field) offsetof(struct stacks_settings, field)

static const struct option_row options[] = {
	{ 'p', "pid", "PID", OPTION_COUNT, OWN(pid),
	  "read this running process; with -d, only this process of the trace", NULL },
	{ 0, "no-stop", NULL, OPTION_FLAG, OWN(options.no_stop),
	  "do not stop even a running thread, and do without its native frames", NULL },
	{ 0, "all-frames", NULL, OPTION_FLAG, OWN(options.all_frames),
	  "show the interpreter's frames too; in a trace, importlib's and a harness's", NULL },
	{ 0, "at", "TIME", OPTION_TIME, OWN(moment), "this far into the trace, and not at its end",
	  NULL },
	{ 0 },
};

static void print_trace(struct output *out, struct trace *trace, struct settings *settings)
{
	AUTO(stacks_free) struct stacks stacks = { 0 };

	trace_extend(trace,
		     header_read_ticks(&(struct header){ .source = trace->recording->clock }));

	const struct process *last = processes_last(trace);
	uint64_t end = last ? recording_time(last->recording, last->end) : 0;

	if (settings->filter.range.to > end) {
		command_say("--at has no effect: the trace lasts only %s", units_time(end).text);
		settings->filter.range = (struct time_range){ 0 };
	}
	stacks_of_trace(&stacks, trace, &settings->filter);
	stacks_print(out, &stacks, settings->format);
}

static int read_trace(struct stacks_settings *own)
{
	struct filter *filter = &own->common.filter;
	struct actor_pattern process = { .id = (uint32_t)own->pid };

	if (own->options.no_stop)
		command_say("--no-stop has no effect: reading a trace stops nothing");
	if (own->pid)
		filter->pids = (actor_pattern_array){ &process, 1, 1 };
	filter->range = (struct time_range){ .to = own->moment, .has_to = own->moment > 0 };
	filter->all_frames = own->options.all_frames;
	return command_read(&own->common, print_trace);
}

static int read_process(struct stacks_settings *own)
{
	AUTO(stacks_free) struct stacks stacks = { 0 };
	struct error error;

	if (own->moment)
		return command_fail("--at is for a trace; a process can only be read as it is now");
	if (!stacks_of_process(&stacks, (pid_t)own->pid, &own->options, &error))
		return command_fail("%s", error.text);

	struct terminal *terminal = terminal_open(&own->common.terminal);

	stacks_print(&terminal->out, &stacks, own->common.format);

	bool is_written = terminal_close(terminal, &error);

	array_for_each(lack, &stacks.lacks)
		command_say("%s", *lack);
	return is_written ? 0 : command_fail("%s", error.text);
}

static int run(struct settings *settings)
{
	struct stacks_settings *own = (struct stacks_settings *)settings;

	if (settings->record.arguments.count)
		return command_fail("unexpected argument '%s'; give a process with -p, or a data "
				    "directory with -d",
				    settings->record.arguments.items[0]);
	return own->pid && !settings->has_directory ? read_process(own) : read_trace(own);
}

const struct subcommand stacks_command = {
	.name = "stacks",
	.summary = "show what each thread and task is doing now, or was at the end",
	.usage = "xtrace stacks -p PID [OPTIONS]\n"
		 "       xtrace stacks [-d DIR] [OPTIONS]",
	.examples = "  xtrace stacks -p 4242\n"
		    "  xtrace stacks -p 4242 --format json\n"
		    "  xtrace record --python app.py || xtrace stacks\n",
	.tables =
		(const struct option_row *const[]){ options, directory_options,
						    text_or_json_options, terminal_options, NULL },
	.settings_size = sizeof(struct stacks_settings),
	.takes_words = true,
	.run = run,
};
