#include "utils/view/waits.h"
#include "cmds/command.h"

struct waits_settings {
	struct settings common;
	struct waits_options view;
};

#define OWN(field) offsetof(struct waits_settings, field)

static const struct option_row options[] = {
	{ 0, "critical-path", NULL, OPTION_FLAG, OWN(view.critical_path),
	  "show the calls that set the run's length", NULL },
	{ 0, "self", NULL, OPTION_FLAG, OWN(view.self),
	  "leave out of a function's time what it calls", NULL },
	{ 0, "top", "N", OPTION_COUNT, OWN(view.top),
	  "only the first N rows of each table (default in text: 20)", NULL },
	{ 0 },
};

static void print(struct output *out, struct trace *trace, struct settings *settings)
{
	struct waits *waits = waits_load(trace);

	if (settings->filter.awaits && trace->await_function)
		command_say("it is threads that wait, so each run of a coroutine counts on its own "
			    "here; xtrace graph --awaits shows whole calls");
	settings->filter.awaits &= !trace->await_function;
	waits_print(out, waits, &settings->filter, &((struct waits_settings *)settings)->view,
		    settings->format);
	waits_free(waits);
}

static int run(struct settings *settings)
{
	settings->needs_waits = "waits";
	if (settings->times == TIMES_NET)
		settings->ignores_times =
			"waits are as recorded; xtrace whatif simulates the run without the tracer";
	return command_read(settings, print);
}

const struct subcommand waits_command = {
	.name = "waits",
	.summary = "show what threads and functions waited for, and who held them up",
	.usage = "xtrace waits [OPTIONS]",
	.examples = "  xtrace record --waits --python app.py && xtrace waits\n"
		    "  xtrace waits --own-code --self\n"
		    "  xtrace waits --critical-path\n",
	.tables = (const struct option_row *const[]){ directory_options, options,
						      text_or_json_options, filter_options,
						      reading_filter_options, times_options,
						      terminal_options, NULL },
	.settings_size = sizeof(struct waits_settings),
	.run = run,
};
