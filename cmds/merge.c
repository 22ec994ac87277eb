#include "cmds/command.h"
#include "utils/record/merging.h"

static const struct option_row options[] = {
	{ 'o', "output", "OUT", OPTION_STRING, SETTING(output), "the folder to write", NULL },
	CLOCK_OFFSET_OPTION,
	{ 0 },
};

static bool merge(const struct trace *trace, const char *folder, struct error *error)
{
	AUTO_FREE string_array directories = { 0 };
	AUTO_FREE char *offsets =
		trace->alignment.offsets.count ? clocks_format_offsets(trace) : NULL;

	if (trace->is_live)
		return error_set(
			error,
			"%s is still being recorded; wait for its end, or merge a copy from "
			"xtrace ctl snapshot",
			trace->directory);
	array_for_each(recording, &trace->recordings)
		*array_add(&directories) = (*recording)->directory;

	/* Their gaps must stay with the trace. */
	array_append(&directories, trace->unread.items, trace->unread.count);
	return merging_write(folder, &directories, offsets, error);
}

static int run(struct settings *settings)
{
	const string_array *words = &settings->record.arguments;
	struct error error;

	if (settings->has_directory && !settings->choice.paths.count)
		*array_add(&settings->choice.paths) = settings->directory;
	array_append(&settings->choice.paths, words->items, words->count);
	if (!settings->output || !settings->choice.paths.count)
		return command_fail(
			"give -o OUT, and the traces to merge; see xtrace merge --help");

	AUTO(trace_close_at) struct trace *trace = command_open(settings, &error);

	if (!trace || !merge(trace, settings->output, &error))
		return command_fail("%s", error.text);
	command_warn_of_gaps(trace);
	command_say("merged %zu trace%s into %s", trace->recordings.count,
		    trace->recordings.count == 1 ? "" : "s", settings->output);
	return 0;
}

const struct subcommand merge_command = {
	.name = "merge",
	.summary = "copy several traces into one that stands alone",
	.usage = "xtrace merge -o OUT DIR...",
	.examples = "  xtrace merge -o job.data node1.data node2.data\n"
		    "  xtrace merge -o job.data --clock-offset node2=1.5ms ranks\n",
	.tables = (const struct option_row *const[]){ options, directory_options, NULL },
	.takes_words = true,
	.run = run,
};
