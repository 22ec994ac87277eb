#include <errno.h>
#include <sys/stat.h>

#include "cmds/command.h"
#include "utils/record/datadir.h"
#include "utils/record/remote.h"

static const struct option_row ctl_options[] = {
	{ 'o', "output", "DIR", OPTION_STRING, SETTING(output),
	  "where a snapshot goes (default: DIR.1, DIR.2, ...)", NULL },
	{ 0 },
};

/* Malloc'd, or NULL with errno set. */
static char *make_output(const struct settings *settings)
{
	if (!settings->output)
		return datadir_make_sibling(settings->directory);
	return mkdir(settings->output, 0700) == 0 ? memory_string(settings->output) : NULL;
}

static bool snapshot(struct remote *remote, const struct settings *settings, struct error *error)
{
	AUTO_FREE char *path = make_output(settings);

	if (!path)
		return error_set(error, "cannot create %s: %s",
				 settings->output ? settings->output
						  : "a directory for the snapshot",
				 strerror(errno));

	bool taken = remote_snapshot(remote, path, error);

	if (taken)
		puts(path);
	else
		datadir_remove(path);
	return taken;
}

static bool act(const char *action, const struct settings *settings, struct error *error)
{
	struct remote remote;
	bool done = remote_open(&remote, settings->directory, error);

	if (done && strcmp(action, "stop") == 0)
		remote_stop(&remote);
	else if (done)
		done = strcmp(action, "start") == 0 ? remote_start(&remote, error)
						    : snapshot(&remote, settings, error);
	remote_close(&remote);
	return done;
}

static int run(struct settings *settings)
{
	const string_array *words = &settings->record.arguments;
	const char *action = words->count ? words->items[0] : "";
	struct error error;

	if (words->count > 2 || (strcmp(action, "start") != 0 && strcmp(action, "stop") != 0 &&
				 strcmp(action, "snapshot") != 0))
		return command_fail("give start, stop or snapshot, and a data directory; see "
				    "xtrace ctl --help");
	if (words->count == 2)
		settings->directory = words->items[1];
	return act(action, settings, &error) ? 0 : command_fail("%s", error.text);
}

const struct subcommand ctl_command = {
	.name = "ctl",
	.summary = "start, stop or take a snapshot of a running recording",
	.usage = "xtrace ctl start|stop [DIR]\n"
		 "       xtrace ctl snapshot [DIR] [-o DIR]",
	.examples = "  xtrace record --paused --keep-last 100M -d server.data ./server &\n"
		    "  xtrace ctl start server.data\n"
		    "  xtrace report -d \"$(xtrace ctl snapshot server.data)\"\n",
	.tables = (const struct option_row *const[]){ directory_options, ctl_options, NULL },
	.takes_one_directory = true,
	.takes_words = true,
	.directory_word = 2,
	.run = run,
};
