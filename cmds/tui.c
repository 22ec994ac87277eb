#include "utils/tui/tui.h"
#include "cmds/command.h"
#include "utils/tui/screen.h"

static void browse(struct output *out, struct trace *trace, struct settings *settings)
{
	struct tui_options options = { &settings->filter, settings->graph, out->colour };
	struct error error;

	settings->has_failed = !tui_run(trace, &options, &error);
	if (settings->has_failed)
		command_say("%s", error.text);
}

static int run(struct settings *settings)
{
	struct error error;

	if (!screen_check(&error))
		return command_fail("%s", error.text);
	settings->terminal.no_pager = true;
	settings->graph.is_by_site = true;
	settings->shows_samples = true;
	settings->prefers_net = true;
	return command_read(settings, browse);
}

const struct subcommand tui_command = {
	.name = "tui",
	.summary = "browse the call tree and the report in the terminal",
	.usage = "xtrace tui [OPTIONS]",
	.examples = "  xtrace tui\n"
		    "  xtrace tui --own-code --fold-recursion\n"
		    "  ssh -t server xtrace tui -d /tmp/xtrace.data\n",
	.tables = (const struct option_row *const[]){ directory_options, folding_options,
						      filter_options, reading_filter_options,
						      times_options, sample_options,
						      terminal_options, NULL },
	.run = run,
};
