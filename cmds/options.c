#include "cmds/options.h"

#include <ctype.h>
#include <stdio.h>

#include "utils/base/intern.h"
#include "utils/base/text.h"
#include "utils/base/units.h"
#include "utils/trace/filter.h"

#define HELP_COLUMN 31
#define HELP_WIDTH 100
#define PLAIN_TITLE "options"

static const struct option_row *find_row(const struct option_row *const *tables, const char *word)
{
	size_t length = strcspn(word + 2, "=");

	for (; *tables; tables++)
		for (const struct option_row *row = *tables; row->help; row++)
			if (word[1] != '-' ? word[1] == row->letter
					   : row->name && strlen(row->name) == length &&
						     strncmp(word + 2, row->name, length) == 0)
				return row;
	return NULL;
}

/* A whole number from 1 to INT32_MAX. */
static bool parse_count(const char *text, size_t length, uint64_t *count)
{
	*count = 0;
	for (size_t i = 0; i < length; i++) {
		if (!isdigit((unsigned char)text[i]) || *count > INT32_MAX)
			return false;
		*count = *count * 10 + (uint64_t)(text[i] - '0');
	}
	return *count >= 1 && *count <= INT32_MAX;
}

/* Each is ID or ID#NUMBER. */
static bool parse_ids(const char *text, actor_pattern_array *ids)
{
	for (;; text++) {
		size_t length = strcspn(text, ","), digits = strcspn(text, ",#");
		uint64_t id, number = 0;

		if (!parse_count(text, digits, &id) ||
		    (digits < length &&
		     !parse_count(text + digits + 1, length - digits - 1, &number)))
			return false;
		*array_add(ids) = (struct actor_pattern){ (uint32_t)id, (uint32_t)number };
		text += length;
		if (!*text)
			return true;
	}
}

static bool parse_size(const char *text, uint64_t *bytes)
{
	return units_parse_size(text, bytes) && *bytes;
}

static bool parse_range(const char *text, struct time_range *range)
{
	const char *tilde = strchr(text, '~');

	*range = (struct time_range){ .has_to = tilde && tilde[1] };
	return tilde &&
	       (tilde == text || units_parse_time(text, (size_t)(tilde - text), &range->from)) &&
	       (!range->has_to || (units_parse_time(tilde + 1, strlen(tilde + 1), &range->to) &&
				   range->from <= range->to));
}

static bool parse_choice(const char *text, const char *const *choices, int *index)
{
	for (*index = 0; choices[*index]; ++*index)
		if (strcmp(choices[*index], text) == 0)
			return true;
	return false;
}

static bool parse_naming(const char *text, const char *const *choices, struct option_naming *naming)
{
	size_t length = strcspn(text, ":") + 1;

	naming->name = text[length - 1] ? text + length : NULL;
	for (naming->choice = 0; choices[naming->choice]; naming->choice++)
		if (strncmp(choices[naming->choice], text, length) == 0)
			return !naming->name || *naming->name;
	return false;
}

static const char *join_choices(const char *const *choices, char *buffer, size_t size)
{
	size_t used = 0;

	for (size_t i = 0; choices[i] && used < size; i++)
		used += (size_t)snprintf(buffer + used, size - used, "%s%s",
					 !i		  ? ""
					 : choices[i + 1] ? ", "
							  : " or ",
					 choices[i]);
	return buffer;
}

/* Returns NULL, or what the value should have been. */
static const char *set_field(const struct option_row *row, const char *value, void *field,
			     char *buffer, size_t size)
{
	switch (row->type) {
	case OPTION_FLAG:
		*(bool *)field = true;
		return value ? "no value" : NULL;
	case OPTION_OPTIONAL:
	case OPTION_FINAL:
		*(const char **)field = value ? value : "";
		return NULL;
	case OPTION_STRING:
		*(const char **)field = value;
		return *value ? NULL : "a value";
	case OPTION_LIST:
		*array_add((string_array *)field) = value;
		return *value ? NULL : "a pattern";
	case OPTION_CHOICE:
		return parse_choice(value, row->choices, field)
			       ? NULL
			       : join_choices(row->choices, buffer, size);
	case OPTION_NAMING:
		return parse_naming(value, row->choices, field)
			       ? NULL
			       : join_choices(row->choices, buffer, size);
	case OPTION_COUNT:
		return parse_count(value, strlen(value), field) ? NULL : "a whole number from 1 up";
	case OPTION_IDS:
		return parse_ids(value, field) ? NULL : "ids separated by commas";
	case OPTION_TIME:
		return units_parse_time(value, strlen(value), field)
			       ? NULL
			       : "a time with a unit, such as 250us, 3ms or 1.5s";
	case OPTION_SIZE:
		return parse_size(value, field) ? NULL : "a size, such as 500k, 20M, 1.5GB or 1GiB";
	case OPTION_RANGE:
		return parse_range(value, field)
			       ? NULL
			       : "FROM~TO in that order, such as 10ms~1.5s or 2s~";
	case OPTION_REST:
	case OPTION_HEADING:
		return "a command as words of their own";
	}
	return NULL;
}

static int name_length(const char *word)
{
	return word[1] == '-' ? (int)strcspn(word, "=") : 2;
}

static const char *attached_value(const char *word)
{
	return word[name_length(word)] ? word + name_length(word) + (word[1] == '-') : NULL;
}

static bool needs_value(const struct option_row *row)
{
	return row->type != OPTION_FLAG && row->type != OPTION_OPTIONAL;
}

/* Takes the option at `words[*used]`, with its value. */
static const struct option_row *take_option(const struct option_row *const *tables, char **words,
					    void *target, size_t *used, struct error *error)
{
	const char *word = words[(*used)++];
	const struct option_row *row = find_row(tables, word);
	int length = name_length(word);
	const char *value = attached_value(word);
	char buffer[128];

	if (!row) {
		error_set(error, "unknown option %.*s", length, word);
		return NULL;
	}
	if (!value && needs_value(row)) {
		if (!words[*used]) {
			error_set(error, "%s needs a value", word);
			return NULL;
		}
		value = words[(*used)++];
	}

	const char *wanted =
		set_field(row, value, (char *)target + row->offset, buffer, sizeof(buffer));

	if (wanted)
		error_set(error, "%.*s takes %s, not '%s'", length, word, wanted, value);
	return wanted ? NULL : row;
}

static void take_rest(const struct option_row *const *tables, char **words, void *target,
		      size_t *used)
{
	const struct option_row *row = find_row(tables, "--");

	while (row && words[*used])
		*array_add((string_array *)((char *)target + row->offset)) = words[(*used)++];
}

enum options_result options_parse(const struct option_row *const *tables, char **words,
				  void *target, size_t *used, struct error *error)
{
	for (*used = 0; words[*used] && words[*used][0] == '-' && words[*used][1];) {
		if (strcmp(words[*used], "-h") == 0 || strcmp(words[*used], "--help") == 0)
			return OPTIONS_HELP;
		if (strcmp(words[*used], "--") == 0) {
			++*used;
			take_rest(tables, words, target, used);
			break;
		}

		const struct option_row *row = take_option(tables, words, target, used, error);

		if (!row)
			return OPTIONS_BAD;
		if (row->type == OPTION_FINAL) {
			take_rest(tables, words, target, used);
			break;
		}
	}
	return OPTIONS_PARSED;
}

const struct option_row *options_next(const struct option_row *const *tables,
				      const string_array *words, size_t *used, const char **value)
{
	const char *word = words->items[(*used)++];
	const struct option_row *row = word[0] == '-' && word[1] ? find_row(tables, word) : NULL;

	*value = row ? attached_value(word) : NULL;
	if (row && !*value && needs_value(row) && *used < words->count)
		*value = words->items[(*used)++];
	if (row && (row->type == OPTION_FINAL || row->type == OPTION_REST))
		*used = words->count;
	return row;
}

static bool holds_one_value(const struct option_row *row)
{
	return row->type != OPTION_FLAG && row->type != OPTION_LIST && row->type != OPTION_IDS &&
	       row->type != OPTION_REST;
}

const struct option_row *options_next_replaced(const struct option_row *const *tables,
					       const string_array *words, size_t *used,
					       const char **lost, const char **kept)
{
	while (*used < words->count) {
		const struct option_row *row = options_next(tables, words, used, lost);

		if (!row || !holds_one_value(row) || !*lost)
			continue;
		*kept = *lost;
		for (size_t later = *used; later < words->count;) {
			const char *value;

			if (options_next(tables, words, &later, &value) == row)
				*kept = value ? value : "";
		}
		if (strcmp(*lost, *kept) != 0)
			return row;
	}
	return NULL;
}

bool options_set_field(const struct option_row *const *tables, const string_array *words,
		       size_t offset)
{
	const char *value;

	for (size_t used = 0; used < words->count;) {
		const struct option_row *row = options_next(tables, words, &used, &value);

		if (row && row->offset == offset)
			return true;
	}
	return false;
}

bool options_include(const struct option_row *const *tables, const struct option_row *row)
{
	for (; *tables; tables++)
		for (const struct option_row *other = *tables; other->help; other++)
			if (other == row)
				return true;
	return false;
}

static void print_row(const struct option_row *row)
{
	char buffer[128];
	int width = row->letter ? printf("  -%c%s", row->letter, row->name ? ", " : "")
				: printf("      ");

	if (row->name)
		width += printf("--%s", row->name);
	if (row->value)
		width += printf(row->type == OPTION_OPTIONAL ? "[=%s]" : " %s", row->value);
	if (width >= HELP_COLUMN) {
		putchar('\n');
		width = 0;
	}

	AUTO_FREE char *help = memory_format(
		"%s%s%s", row->help, row->choices ? ": " : "",
		row->choices ? join_choices(row->choices, buffer, sizeof(buffer)) : "");

	for (const char *line = help, *end; *line; line = end + (*end == ' '), width = 0) {
		end = text_line_end(line, HELP_WIDTH - HELP_COLUMN);
		printf("%*s%.*s\n", HELP_COLUMN - width, "", (int)(end - line), line);
	}
}

static void print_group(const struct option_row *const *tables, const char *title)
{
	printf("\n%s:\n", title);
	for (; *tables; tables++) {
		const char *current = PLAIN_TITLE;

		for (const struct option_row *row = *tables; row->help; row++)
			if (row->type == OPTION_HEADING)
				current = row->help;
			else if (strcmp(current, title) == 0)
				print_row(row);
	}
}

void options_print_help(const struct option_row *const *tables)
{
	struct intern titles = { 0 };
	bool has_rare = false;

	print_group(tables, PLAIN_TITLE);
	print_row(&(struct option_row){ .letter = 'h', .name = "help", .help = "show this help" });
	for (const struct option_row *const *table = tables; *table; table++)
		for (const struct option_row *row = *table; row->help; row++)
			if (row->type == OPTION_HEADING && strcmp(row->help, RARE_TITLE) == 0)
				has_rare = true;
			else if (row->type == OPTION_HEADING &&
				 intern_add_new(&titles, row->help, strlen(row->help)))
				print_group(tables, row->help);
	if (has_rare)
		print_group(tables, RARE_TITLE);
	intern_free(&titles);
}

void options_free(const struct option_row *const *tables, void *target)
{
	for (; *tables; tables++) {
		for (const struct option_row *row = *tables; row->help; row++) {
			void *field = (char *)target + row->offset;

			if (row->type == OPTION_LIST || row->type == OPTION_REST)
				free(((string_array *)field)->items);
			else if (row->type == OPTION_IDS)
				free(((actor_pattern_array *)field)->items);
		}
	}
}
