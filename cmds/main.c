#include <fcntl.h>
#include <fnmatch.h>
#include <unistd.h>

#include "cmds/command.h"
#include "utils/base/file.h"
#include "utils/base/nearest.h"
#include "utils/format/layout.h"
#include "utils/record/command.h"
#include "version.h"

const struct subcommand *const subcommands[] = {
	&record_command, &live_command,	   &summary_command,  &replay_command,	   &report_command,
	&graph_command,	 &slowest_command, &annotate_command, &view_command,	   &tui_command,
	&export_command, &diff_command,	   &check_command,    &usage_command,	   &waits_command,
	&whatif_command, &info_command,	   &ctl_command,      &completion_command, NULL,
};

static void print_overview(FILE *stream)
{
	fputs("usage: xtrace COMMAND [OPTIONS]\n\n"
	      "Traces the Python and native function calls of a program.\n\ncommands:\n",
	      stream);
	for (size_t i = 0; subcommands[i]; i++)
		fprintf(stream, "  %-10s %s\n", subcommands[i]->name, subcommands[i]->summary);
	fputs("\nexamples:\n"
	      "  xtrace --python app.py\n"
	      "  xtrace record --python app.py && xtrace summary\n\n"
	      "xtrace COMMAND --help lists a command's options, and xtrace --version the "
	      "version.\n",
	      stream);
}

static void print_help(const struct subcommand *command)
{
	printf("usage: %s\n\nThis command will %s.\n\noptions:\n", command->usage,
	       command->summary);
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

static bool refuse_directories(const struct subcommand *command, const char *one, const char *other,
			       struct error *error)
{
	return error_set(error,
			 "both %s and %s are given as the data directory, and %s takes one%s", one,
			 other, command->name,
			 command == &diff_command || command == &view_command
				 ? "; to compare two, give both without -d"
				 : "");
}

/*
 * A later option overrides an earlier one, as an alias needs, with a warning. But to read one of
 * two data directories would give figures that pass for the other's, or for those of both.
 */
static bool check_repeats(const struct subcommand *command, const struct settings *settings,
			  struct error *error)
{
	const string_array *words = &settings->record.arguments;
	bool will_be_read = !command->runs_program || settings->record.in_process;
	const struct option_row *row;
	const char *lost, *kept;

	for (size_t used = 0;
	     (row = options_next_replaced(command->tables, &settings->record.as_given, &used, &lost,
					  &kept));) {
		if (row == directory_options && path_is_same(lost, kept))
			continue;
		if (row == directory_options && will_be_read)
			return refuse_directories(command, lost, kept, error);
		command_say(
			"--%s is given more than once and takes one value, so '%s' replaces '%s'",
			row->name, kept, lost);
	}
	if (settings->directory && command->directory_word &&
	    words->count >= command->directory_word &&
	    !path_is_same(settings->directory, *array_last(words)))
		return refuse_directories(command, settings->directory, *array_last(words), error);
	return true;
}

static bool check_settings(const struct subcommand *command, struct settings *settings,
			   struct error *error)
{
	settings->filter.regex = settings->match != 0;
	if (!command->runs_program && !command->takes_words && settings->record.arguments.count)
		return error_set(error, "unexpected argument '%s'; give a data directory with -d",
				 settings->record.arguments.items[0]);
	return check_repeats(command, settings, error) && filter_check(&settings->filter, error);
}

static enum options_result parse(const struct subcommand *command, char **words,
				 struct settings *settings, struct error *error)
{
	enum options_result result;

	do {
		size_t used;

		result = options_parse(command->tables, words, settings, &used, error);
		for (; used && *words; used--)
			*array_add(&settings->record.as_given) = *words++;
		for (bool first = true; *words && (first || !command->takes_words); first = false)
			*array_add(&settings->record.arguments) = *words++;
	} while (result == OPTIONS_PARSED && *words);
	return result;
}

static int run(const struct subcommand *command, char **words)
{
	int status = memory_failure_status = command->runs_program ? STATUS_FAILED : STATUS_USAGE;
	AUTO_FREE struct settings *settings = memory_zeroed(
		1, command->settings_size ? command->settings_size : sizeof(*settings));
	struct error error;

	settings->times = TIMES_UNSAID;

	enum options_result result = parse(command, words, settings, &error);

	if (result == OPTIONS_HELP) {
		print_help(command);
		status = 0;
	} else if (result == OPTIONS_BAD) {
		command_say("%s; see xtrace %s --help", error.text, command->name);
	} else if (!check_settings(command, settings, &error)) {
		command_say("%s", error.text);
	} else {
		if (!settings->directory)
			settings->directory = LAYOUT_DEFAULT_DIRECTORY;
		status = command->run(settings);
	}
	options_free(command->tables, settings);
	free(settings->record.as_given.items);
	free(settings->record.arguments.items);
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
	if (find_command(first))
		return run(find_command(first), argv + 2);
	if (first[0] == '-' || strchr(first, '/'))
		return run(&live_command, argv + 1);
	if (strcmp(first, "attach") == 0)
		return command_fail(
			"a running process cannot be traced; start it with xtrace record "
			"--paused, then use xtrace ctl");

	struct nearest nearest = nearest_new(first, false);

	for (size_t i = 0; subcommands[i]; i++)
		nearest_offer(&nearest, subcommands[i]->name, false);
	return command_fail(
		"unknown command '%s'%s %cee xtrace --help, or trace it with xtrace %s %s", first,
		nearest_hint(&nearest, ";").text, nearest.count ? 'S' : 's',
		fnmatch("*.py", first, 0) == 0 ? "--python" : "live", first);
}
