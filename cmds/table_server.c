#include "cmds/table_server.h"

#include "utils/export/batches.h"

struct server_settings {
	struct settings common;
	uint64_t known_gaps;
	bool has_new_gaps;
};

static const struct option_row options[] = {
	{ 0, "known-gaps", "N", OPTION_COUNT, offsetof(struct server_settings, known_gaps),
	  "how many gaps the user has been told of", NULL },
	{ 0 },
};

/* Arrow's stream cannot carry a warning, so damage that is new to the user is an error. */
static void print(struct output *out, struct trace *trace, struct settings *common)
{
	struct server_settings *settings = (struct server_settings *)common;

	settings->has_new_gaps = batches_write(out, trace, &common->filter) > settings->known_gaps;
	if (!settings->has_new_gaps)
		batches_end(out);
}

static int run(struct settings *common)
{
	int status = command_read(common, print);

	if (((struct server_settings *)common)->has_new_gaps)
		return command_fail("the trace has gaps that it did not have when it was loaded; "
				    "load it again");
	return status;
}

const struct subcommand table_server_command = {
	.name = "table-server",
	.summary = "send the table of calls to the Python package",
	.usage = "xtrace table-server [OPTIONS]",
	.examples = "",
	.tables = (const struct option_row *const[]){ directory_options, options, filter_options,
						      reading_filter_options, times_options, NULL },
	.settings_size = sizeof(struct server_settings),
	.run = run,
};
