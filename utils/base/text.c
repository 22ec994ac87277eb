#include "utils/base/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "utils/base/memory.h"

/* The most that one byte can become, as in \u001b. */
#define MAX_GROWTH 6

size_t text_decode(const char *text, uint32_t *character)
{
	const uint8_t *at = (const uint8_t *)text;
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = *at < 0x80 ? 1 : *at < 0xc0 ? 0 : *at < 0xe0 ? 2 : *at < 0xf0 ? 3 : 4;

	*character = *at;
	if (length < 2 || *at >= 0xf8)
		return length == 1;
	*character &= 0xffu >> (length + 1);
	for (size_t i = 1; i < length; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 0;
		*character = *character << 6 | (at[i] & 0x3f);
	}

	bool surrogate = *character >= 0xd800 && *character <= 0xdfff;

	return *character < smallest[length] || *character > 0x10ffff || surrogate ? 0 : length;
}

/* Controls, line separators, and what reorders the text around it. */
static bool acts_on_terminal(uint32_t c)
{
	return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069);
}

static char *escape_control(char *at, uint32_t c, enum text_medium medium)
{
	if (c == '\n' || c == '\t')
		return stpcpy(at, c == '\n' ? "\\n" : "\\t");
	return at + sprintf(at, medium == TEXT_JSON || c >= 0x80 ? "\\u%04x" : "\\x%02x", c);
}

/* Only a code span keeps a site from making links of addresses, @names and #numbers. */
static char *make_code_span(const char *shown)
{
	char *result = memory_resize(NULL, strlen(shown) + 1, MAX_GROWTH), *at = result;

	at = stpcpy(at, *shown ? "`" : "` ");
	for (const char *c = shown; *c; c++) {
		/* Renderers disagree on whether a second backslash undoes the escape of a bar. */
		if (*c == '`' || (*c == '|' && at[-1] == '\\'))
			at += sprintf(at, "\\x%02x", *c);
		else
			at = *c == '|' ? stpcpy(at, "\\|") : mempcpy(at, c, 1);
	}
	stpcpy(at, "`");
	return result;
}

/* Malloc'd. The two characters that XML cannot hold in any form become escapes, as controls are. */
static char *make_xml(const char *shown)
{
	static const char *const replacements[][2] = {
		{ "&", "&amp;" },
		{ "<", "&lt;" },
		{ ">", "&gt;" },
		{ "\"", "&quot;" },
		{ "\xef\xbf\xbe", "\\ufffe" },
		{ "\xef\xbf\xbf", "\\uffff" },
	};
	char *result = memory_zeroed(strlen(shown) + 1, MAX_GROWTH), *at = result;

	while (*shown) {
		size_t i = 0;

		while (i < COUNT_OF(replacements) &&
		       strncmp(shown, replacements[i][0], strlen(replacements[i][0])) != 0)
			i++;
		at = i < COUNT_OF(replacements) ? stpcpy(at, replacements[i][1])
						: mempcpy(at, shown, 1);
		shown += i < COUNT_OF(replacements) ? strlen(replacements[i][0]) : 1;
	}
	return result;
}

char *text_escape(const char *text, enum text_medium medium)
{
	char *result = memory_resize(NULL, strlen(text) + 1, MAX_GROWTH), *at = result;
	bool quoted = medium == TEXT_JSON || (medium == TEXT_CSV && strpbrk(text, ",\"\n"));

	if (quoted)
		*at++ = '"';
	if (medium == TEXT_CSV && *text && strchr("=+-@\t\n", *text))
		*at++ = '\'';
	while (*text) {
		uint32_t c;
		size_t length = text_decode(text, &c);

		if (!length) {
			at += sprintf(at, medium == TEXT_JSON ? "\\\\x%02x" : "\\x%02x",
				      (uint8_t)*text++);
			continue;
		}
		if (acts_on_terminal(c) && medium != TEXT_DATA &&
		    !(medium == TEXT_CSV && (c == '\n' || c == '\t'))) {
			at = escape_control(at, c, medium);
		} else {
			if (medium == TEXT_JSON && (c == '"' || c == '\\'))
				*at++ = '\\';
			else if (medium == TEXT_CSV && c == '"')
				*at++ = '"';
			at = mempcpy(at, text, length);
		}
		text += length;
	}
	stpcpy(at, quoted ? "\"" : "");
	if (medium == TEXT_MARKDOWN)
		memory_replace(&result, make_code_span(result));
	if (medium == TEXT_XML)
		memory_replace(&result, make_xml(result));
	return result;
}

const char *text_line_end(const char *text, size_t room)
{
	if (strlen(text) <= room)
		return strchr(text, '\0');

	const char *space = memrchr(text, ' ', room + 1);

	return space ? space : strchrnul(text, ' ');
}

char *text_join_words(const char *words, size_t size)
{
	char *result = memory_zeroed(size + 1, 4), *at = result;

	for (const char *word = words; word < words + size; word += strlen(word) + 1) {
		bool quoted = !*word || strpbrk(word, " \t\n'\"\\$`|&;<>()*?[]#~!{}");

		at = stpcpy(stpcpy(at, word == words ? "" : " "), quoted ? "'" : "");
		for (const char *c = word; *c; c++)
			at = *c == '\'' ? stpcpy(at, "'\\''") : mempcpy(at, c, 1);
		at = stpcpy(at, quoted ? "'" : "");
	}
	return result;
}

char *text_split_words(const char *line, string_array *words)
{
	char *result = memory_zeroed(strlen(line) + 1, 1), *at = result;

	while (*line) {
		*array_add(words) = at;
		for (bool quoted = false; *line && (quoted || *line != ' '); line++) {
			if (*line == '\'')
				quoted = !quoted;
			else
				*at++ = *(line += !quoted && *line == '\\' && line[1]);
		}
		at++;
		line += *line == ' ';
	}
	return result;
}
