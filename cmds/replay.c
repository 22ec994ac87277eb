#include "cmds/command.h"

const struct option_row source_options[] = {
	{ 0, "srcline", NULL, OPTION_FLAG, SETTING(replay.source),
	  "add each function's file and line", NULL },
	{ 0 },
};

const struct option_row replay_options[] = {
	{ 0, "no-waits", NULL, OPTION_FLAG, SETTING(replay.no_waits),
	  "leave out the waits of a trace that has them", NULL },
	{ 0, "timestamps", NULL, OPTION_FLAG, SETTING(replay.timestamps),
	  "add the time of day, to line up with logs", NULL },
	{ 0 },
};

static void print(struct output *out, struct trace *trace, struct settings *settings)
{
	settings->has_failed = settings->replay.timestamps && !trace->realtime;
	if (settings->has_failed)
		command_say("%s does not say when it was recorded, which --timestamps needs",
			    trace->directory);
	else if (settings->format == VIEW_JSON)
		replay_json(out, trace, &settings->filter, &settings->replay);
	else
		replay_text(out, trace, &settings->filter, &settings->replay);
}

static int run(struct settings *settings)
{
	settings->is_bare = settings->format == VIEW_JSON;
	return command_read(settings, print);
}

const struct subcommand replay_command = {
	.name = "replay",
	.summary = "show the recorded calls as a tree, in time order",
	.usage = "xtrace replay [OPTIONS]",
	.examples = "  xtrace replay --tid 4711 --srcline\n"
		    "  xtrace replay -F 'shop.Cart.*' -D 3\n"
		    "  xtrace replay --own-code -t 1ms\n"
		    "  TZ=UTC xtrace replay --timestamps -F '*.handle_request' -D 1\n"
		    "  xtrace replay --format json -r 2s~2.1s\n",
	.tables = (const struct option_row *const[]){ directory_options, source_options,
						      replay_options, text_or_json_options,
						      filter_options, reading_filter_options,
						      times_options, terminal_options, NULL },
	.run = run,
};
