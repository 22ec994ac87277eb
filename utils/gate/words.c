#include "utils/gate/words.h"

#include <ctype.h>

#include "utils/base/text.h"
#include "utils/base/text_file.h"

#define NO_BREAK_SPACE "\xc2\xa0"

/* Leaves room to add counts up, and to multiply one by a percentage. */
#define MAX_DIGITS 15

/* In bytes, or 0. A byte order mark is one too, since files get joined. */
static size_t blank_size(const char *at)
{
	static const char *const blanks[] = { " ",  "\t", "\r",		  "\n",
					      "\f", "\v", NO_BREAK_SPACE, BYTE_ORDER_MARK };

	for (size_t i = 0; i < COUNT_OF(blanks); i++)
		if (*at == *blanks[i] && strncmp(at, blanks[i], strlen(blanks[i])) == 0)
			return strlen(blanks[i]);
	return 0;
}

/* Returns what follows the closing quote, or NULL. Other backslashes stay, for globs. */
static char *unquote(char *start, struct word *word)
{
	char quote = *start, *at = start + 1, *to = start;

	for (; *at && *at != quote; at++) {
		bool is_escape = quote == '"' && *at == '\\';

		if (is_escape && (at[1] == '"' || at[1] == '\\')) {
			*to++ = *++at;
		} else if (is_escape && at[1] == 'x' && isxdigit((unsigned char)at[2]) &&
			   isxdigit((unsigned char)at[3]) && strncmp(at + 2, "00", 2) != 0) {
			*to++ = (char)strtoul((char[]){ at[2], at[3], '\0' }, NULL, 16);
			at += 3;
			word->has_bytes = true;
		} else {
			*to++ = *at;
		}
	}
	if (!*at)
		return NULL;
	*to = '\0';
	return at + 1;
}

bool words_split(char *line, word_array *words, struct error *error)
{
	words->count = 0;
	for (char *at = line; *at && *at != '#';) {
		if (!blank_size(at)) {
			*array_add(words) =
				(struct word){ .text = at, .is_quoted = *at == '"' || *at == '\'' };
			if (array_last(words)->is_quoted && !(at = unquote(at, array_last(words))))
				return error_set(error, "a quote is not closed");
			if (array_last(words)->is_quoted && *at && !blank_size(at))
				return error_set(error, "a space must follow a closing quote");
			while (*at && !blank_size(at))
				at++;
		}

		size_t size = blank_size(at);

		*at = '\0';
		at += size;
	}
	return true;
}

bool words_match(const word_array *words, size_t index, const char *keyword)
{
	return index < words->count && !words->items[index].is_quoted &&
	       strcmp(words->items[index].text, keyword) == 0;
}

bool words_parse_number(const char *text, uint64_t *number)
{
	size_t length = strspn(text, "0123456789");

	*number = strtoull(text, NULL, 10);
	return length && length <= MAX_DIGITS && !text[length];
}

static bool is_all_printable(const char *text)
{
	AUTO_FREE char *shown = text_escape(text, TEXT_TERMINAL);

	return strcmp(shown, text) == 0;
}

char *words_quote(const char *text)
{
	bool is_plain = *text && !strchr("#\"'", *text) && strcmp(text, "->") != 0 &&
			is_all_printable(text);

	for (const char *at = text; is_plain && *at; at++)
		is_plain = !blank_size(at);
	return is_plain ? memory_string(text) : words_quote_always(text);
}

char *words_quote_always(const char *text)
{
	bool is_printable = is_all_printable(text);
	char *word = memory_zeroed(strlen(text) + 1, strlen("\\xNN")), *to = word;

	*to++ = '"';
	for (const uint8_t *at = (const uint8_t *)text; *at; at++) {
		if (*at == '"' || *at == '\\')
			to += sprintf(to, "\\%c", *at);
		else if (!is_printable && (*at < ' ' || *at > '~'))
			to += sprintf(to, "\\x%02x", *at);
		else
			*to++ = (char)*at;
	}
	*to = '"';
	return word;
}

int words_compare(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

char *words_join(string_array *texts)
{
	byte_array line = { 0 };

	array_sort(texts, words_compare);
	for (size_t i = 0; i < texts->count; i++) {
		if (i && strcmp(texts->items[i], texts->items[i - 1]) == 0)
			continue;

		AUTO_FREE char *word = words_quote(texts->items[i]);

		array_append(&line, " ", i ? 1 : 0);
		array_append(&line, word, strlen(word));
	}
	array_add(&line);
	return (char *)line.items;
}

struct reading {
	bool (*take)(void *, const word_array *, struct error *);
	void *context;
	word_array words;
};

static bool take_line(void *context, char *line, size_t number, struct error *error)
{
	struct reading *reading = context;

	if (!words_split(line, &reading->words, error))
		return false;
	array_for_each(word, &reading->words)
		word->line = number;
	return !reading->words.count || reading->take(reading->context, &reading->words, error);
}

bool words_read_file(const char *path, bool (*take)(void *, const word_array *, struct error *),
		     void *context, struct error *error)
{
	struct reading reading = { .take = take, .context = context };
	bool valid = text_file_read(fopen(path, "re"), path, take_line, &reading, error);

	free(reading.words.items);
	return valid;
}
