#include "utils/view/info.h"
#include "cmds/command.h"

static void print(struct output *out, struct trace *trace, struct settings *settings)
{
	info_print(out, trace, &settings->filter, settings->format);
}

static int run(struct settings *settings)
{
	settings->ignores_times = "info shows no times of calls";
	return command_read(settings, print);
}

const struct subcommand info_command = {
	.name = "info",
	.summary = "show the command, its processes and threads, and any losses",
	.usage = "xtrace info [OPTIONS]",
	.examples = "  xtrace info\n"
		    "  xtrace info -d xtrace.data.old --format json\n",
	.tables = (const struct option_row *const[]){ directory_options, text_or_json_options,
						      filter_options, reading_filter_options,
						      times_options, terminal_options, NULL },
	.run = run,
};
