#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include "cmds/arguments.h"
#include "cmds/pytest_server.h"
#include "cmds/table_server.h"
#include "utils/base/nearest.h"
#include "utils/record/command.h"
#include "version.h"

const struct subcommand *const subcommands[] = {
	&record_command,   &live_command,    &stacks_command,	  &top_command,
	&ctl_command,	   &summary_command, &report_command,	  &graph_command,
	&replay_command,   &view_command,    &tui_command,	  &slowest_command,
	&annotate_command, &usage_command,   &waits_command,	  &whatif_command,
	&diff_command,	   &check_command,   &info_command,	  &export_command,
	&sql_command,	   &merge_command,   &completion_command, NULL,
};

/* In the overview, each title stands above its command and those that follow it. */
static const struct {
	const struct subcommand *first;
	const char *title;
} groups[] = {
	{ &record_command, "record and watch" }, { &summary_command, "see where the time went" },
	{ &slowest_command, "look closer" },	 { &diff_command, "compare" },
	{ &info_command, "other commands" },
};

static void print_overview(FILE *stream)
{
	fputs("usage: xtrace COMMAND [OPTIONS]\n\n"
	      "Traces the Python, R and native function calls of a program.\n",
	      stream);
	for (size_t i = 0, group = 0; subcommands[i]; i++) {
		if (group < COUNT_OF(groups) && groups[group].first == subcommands[i])
			fprintf(stream, "\n%s:\n", groups[group++].title);
		fprintf(stream, "  %-10s %s\n", subcommands[i]->name, subcommands[i]->summary);
	}
	fputs("\nexamples:\n"
	      "  xtrace --python app.py\n"
	      "  xtrace record --python app.py && xtrace summary\n\n"
	      "xtrace COMMAND --help lists a command's options, and xtrace --version the "
	      "version.\n",
	      stream);
}

static void print_help(const struct subcommand *command)
{
	printf("usage: %s\n\nThis command will %s.\n", command->usage, command->summary);
	options_print_help(command->tables);
	printf("\nexamples:\n%s", command->examples);
}

static const struct subcommand *find_command(const char *name)
{
	for (size_t i = 0; subcommands[i]; i++)
		if (strcmp(subcommands[i]->name, name) == 0)
			return subcommands[i];
	return NULL;
}

/* Keeps the recorder's own files off 0, 1 and 2. The program still finds them closed. */
static void fill_closed_descriptors(void)
{
	int fd;

	while ((fd = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
		;
	if (fd >= 0)
		close(fd);
}

static int run(const struct subcommand *command, char **words)
{
	int status = memory_failure_status = command->runs_program ? STATUS_FAILED : STATUS_USAGE;
	struct error error;
	struct settings *settings = arguments_parse(command, words, &error);

	if (settings) {
		status = command->run(settings);
	} else if (*error.text) {
		command_say("%s", error.text);
	} else {
		print_help(command);
		status = 0;
	}
	arguments_free(command, settings);
	return status;
}

int main(int argc, char **argv)
{
	fill_closed_descriptors();
	if (argc < 2) {
		print_overview(stderr);
		return STATUS_USAGE;
	}

	const char *first = argv[1];

	if (strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0) {
		print_overview(stdout);
		return 0;
	}
	if (strcmp(first, "--version") == 0) {
		puts("xtrace " XTRACE_VERSION);
		return 0;
	}
	if (strcmp(first, PYTEST_SERVER_COMMAND) == 0)
		return pytest_server_run(argv + 2);
	if (strcmp(first, table_server_command.name) == 0)
		return run(&table_server_command, argv + 2);
	if (find_command(first))
		return run(find_command(first), argv + 2);
	if (first[0] == '-' || strchr(first, '/'))
		return run(&live_command, argv + 1);
	if (strcmp(first, "attach") == 0)
		return command_fail("to record a running process, use xtrace record -p PID");

	struct nearest nearest = nearest_new(first, false);

	for (size_t i = 0; subcommands[i]; i++)
		nearest_offer(&nearest, subcommands[i]->name, false);
	return command_fail(
		"unknown command '%s'%s %cee xtrace --help, or trace it with xtrace %s %s", first,
		nearest_hint(&nearest, ";").text, nearest.count ? 'S' : 's',
		fnmatch("*.py", first, 0) == 0 ? "--python" : "live", first);
}
