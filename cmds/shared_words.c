#include "cmds/shared_words.h"

string_array shared_words_find(const struct subcommand *command, const struct settings *settings)
{
	static const struct option_row *const shared[] = {
		directory_options, filter_options, reading_filter_options, times_options, NULL,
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
