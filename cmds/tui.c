#include "utils/tui/tui.h"
#include "cmds/graph.h"
#include "utils/tui/screen.h"

struct tui_settings {
	struct folding_settings folding;
	bool *has_failed;
};

static void browse(struct output *out, struct trace *trace, const struct settings *common)
{
	const struct tui_settings *settings = (const struct tui_settings *)common;
	struct tui_options options = { &common->filter, settings->folding.graph, out->colour };
	struct error error;

	*settings->has_failed = !tui_run(trace, &options, &error);
	if (*settings->has_failed)
		command_say("%s", error.text);
}

static int run(struct settings *settings)
{
	bool has_failed = false;
	struct error error;

	if (!screen_check(&error)) {
		command_say("%s", error.text);
		return STATUS_USAGE;
	}
	((struct tui_settings *)settings)->has_failed = &has_failed;
	settings->terminal.no_pager = true;

	int status = command_read(settings, browse);

	return has_failed ? STATUS_USAGE : status;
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
						      terminal_options, NULL },
	.settings_size = sizeof(struct tui_settings),
	.run = run,
};
