#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cmds/command.h"
#include "cmds/triggers.h"
#include "utils/record/datadir.h"
#include "utils/record/launch.h"

static volatile pid_t replayer;

static void pass_on(int number)
{
	kill(replayer, number);
}

/* Replays in a child, so that the trace is removed even if a signal ends the replay. */
static bool replay(struct settings *settings)
{
	static const int endings[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	int status = 0;

	replayer = fork();
	if (replayer < 0)
		return replay_command.run(settings) == 0;
	if (replayer == 0)
		_exit(replay_command.run(settings));
	for (size_t i = 0; i < COUNT_OF(endings); i++)
		signal(endings[i], pass_on);
	return waitpid(replayer, &status, 0) == replayer && status == 0;
}

static int run(struct settings *settings)
{
	struct error error;
	AUTO_FREE char *directory = command_make_temporary("live", &error);
	int wait_status = 0;

	if (!directory) {
		command_say("%s", error.text);
		return STATUS_FAILED;
	}
	settings->directory = directory;

	int status = record_program(settings, true, &wait_status);

	if (!status && !replay(settings))
		status = STATUS_FAILED;
	datadir_remove(directory);
	return status ? status : launch_end_like(wait_status);
}

const struct subcommand live_command = {
	.name = "live",
	.summary = "record to a temporary directory, then replay",
	.usage = "xtrace [live] [OPTIONS] --python[=EXE] SCRIPT [ARGS]\n"
		 "       xtrace [live] [OPTIONS] -m MODULE [ARGS]\n"
		 "       xtrace [live] [OPTIONS] -c CODE [ARGS]\n"
		 "       xtrace [live] [OPTIONS] [--] COMMAND [ARGS]",
	.examples = "  xtrace --python app.py\n"
		    "  xtrace -D 3 -c 'import json; json.dumps([1])'\n"
		    "  xtrace live -t 1ms --own-code pytest -q\n"
		    "  xtrace ./app\n",
	.tables =
		(const struct option_row *const[]){ record_options, trigger_options, filter_options,
						    reading_filter_options, times_options,
						    source_options, replay_options,
						    text_or_json_options, terminal_options, NULL },
	.runs_program = true,
	.run = run,
};
