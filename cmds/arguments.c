#include "cmds/arguments.h"

#include "utils/base/file.h"
#include "utils/format/layout.h"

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

/* Several data directories are read as one trace, unless there is a program to record first. */
static void gather_directories(const struct subcommand *command, struct settings *settings)
{
	const string_array *given = &settings->record.as_given,
			   *words = &settings->record.arguments;
	string_array *paths = &settings->choice.paths;
	bool may_join = !command->takes_one_directory && !command->runs_program &&
			(!command->directory_word || words->count < command->directory_word);

	for (size_t used = 0; used < given->count;) {
		const char *value;
		const struct option_row *row = options_next(command->tables, given, &used, &value);

		if (row == directory_options)
			*array_add(paths) = value;
		may_join &= !row || (row->type != OPTION_REST && row->type != OPTION_FINAL);
	}
	paths->count = may_join && paths->count > 1 ? paths->count : 0;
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
		if (row == directory_options &&
		    (settings->choice.paths.count || path_is_same(lost, kept)))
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
	gather_directories(command, settings);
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

struct settings *arguments_parse(const struct subcommand *command, char **words,
				 struct error *error)
{
	struct settings *settings = memory_zeroed(1, command->settings_size ? command->settings_size
									    : sizeof(*settings));
	struct error problem;

	settings->times = TIMES_UNSAID;

	enum options_result result = parse(command, words, settings, &problem);

	if (result == OPTIONS_PARSED && check_settings(command, settings, error)) {
		settings->has_directory = settings->directory;
		if (!settings->directory)
			settings->directory = LAYOUT_DEFAULT_DIRECTORY;
		return settings;
	}
	if (result == OPTIONS_HELP)
		*error->text = '\0';
	else if (result == OPTIONS_BAD)
		error_set(error, "%s; see xtrace %s --help", problem.text, command->name);
	arguments_free(command, settings);
	return NULL;
}

void arguments_free(const struct subcommand *command, struct settings *settings)
{
	if (!settings)
		return;
	options_free(command->tables, settings);
	free(settings->choice.paths.items);
	free(settings->record.as_given.items);
	free(settings->record.arguments.items);
	free(settings);
}
