#include "cmds/shared_words.h"

#include "utils/format/layout.h"

string_array shared_words_find(const struct subcommand *command, const struct settings *settings)
{
	static const struct option_row *const shared[] = {
		directory_options, filter_options, reading_filter_options,
		times_options,	   sample_options, NULL,
	};
	const string_array *given = &settings->record.as_given;
	string_array words = { 0 };

	for (size_t used = 0, first = 0; used < given->count; first = used) {
		const char *value;
		const struct option_row *row = options_next(command->tables, given, &used, &value);

		if (row && options_include(shared, row))
			array_append(&words, given->items + first, used - first);
	}
	if (command->directory_word && settings->record.arguments.count >= command->directory_word)
		array_append(&words, ((const char *[]){ "-d", settings->directory }), 2);
	return words;
}

static void append_option(char **text, const char *option, const char *value)
{
	AUTO_FREE char *quoted = text_join_words(value, strlen(value) + 1);

	memory_replace(text, memory_format("%s %s %s", *text, option, quoted));
}

char *shared_words_choose_trace(const struct settings *settings)
{
	char *text = memory_string("");

	array_for_each(path, &settings->choice.paths)
		append_option(&text, "-d", *path);
	if (!*text && strcmp(settings->directory, LAYOUT_DEFAULT_DIRECTORY) != 0)
		append_option(&text, "-d", settings->directory);
	array_for_each(offset, &settings->choice.offsets)
		append_option(&text, "--clock-offset", *offset);
	return text;
}
