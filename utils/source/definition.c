#include "utils/source/definition.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#define BLANKS " \t\r\f"

static const char *end_of_line(const char *at, const char *end)
{
	const char *newline = memchr(at, '\n', (size_t)(end - at));

	return newline ? newline + 1 : end;
}

static bool is_in_word(char c)
{
	return isalnum((unsigned char)c) || c == '_' || (c & 0x80);
}

/* What follows the word in the first line and any blanks after it, or NULL if it is not there. */
static const char *after_word(const char *text, const char *end, const char *word)
{
	const char *stop = end_of_line(text, end);
	size_t length = strlen(word);

	for (const char *at = text; (at = memmem(at, (size_t)(stop - at), word, length)); at++)
		if ((at == text || !is_in_word(at[-1])) && !is_in_word(at[length]))
			return at + length + strspn(at + length, BLANKS);
	return NULL;
}

/* From just inside a string to just after it. One with a single quote ends with its line. */
static const char *skip_string(const char *at, const char *end, const char *quote, size_t length)
{
	while (at < end && strncmp(at, quote, length) != 0 && (length > 1 || *at != '\n'))
		at += *at == '\\' && at + 1 < end ? 2 : 1;
	return at < end && *at != '\n' && at + length <= end ? at + length : at;
}

static const char *skip_python_string(const char *start, const char *end)
{
	size_t length = start + 3 <= end && start[1] == *start && start[2] == *start ? 3 : 1;

	return skip_string(start + length, end, start, length);
}

void definition_blank_comments(char *text)
{
	const char *end = text + strlen(text);

	for (char *at = text; *(at += strcspn(at, "\"'#"));) {
		if (*at == '#')
			memset(at, ' ', strcspn(at, "\n"));
		else
			at += skip_python_string(at, end) - at;
	}
}

/* To the start of the next line that is in no string or bracket. */
static const char *skip_python_statement(const char *at, const char *end)
{
	for (long brackets = 0; at < end;) {
		const char *start = at++;

		if (*start == '\n' && brackets <= 0)
			break;
		if (*start == '"' || *start == '\'') {
			at = skip_python_string(start, end);
		} else if (*start == '#') {
			while (at < end && *at != '\n')
				at++;
		} else if (*start == '\\' && at < end) {
			at += at[0] == '\r' && at + 1 < end ? 2 : 1;
		} else {
			brackets += !!strchr("([{", *start) - !!strchr(")]}", *start);
		}
	}
	return at;
}

static bool starts_with_word(const char *text, const char *word)
{
	return strncmp(text, word, strlen(word)) == 0 && !is_in_word(text[strlen(word)]);
}

static bool is_python_def(const char *at, const char *end, const char *name)
{
	static const char *const keywords[] = { "def", "async", "cdef", "cpdef" };
	const char *rest = after_word(at, end, name);

	for (size_t i = 0; i < sizeof(keywords) / sizeof(*keywords); i++)
		if (starts_with_word(at, keywords[i]))
			return rest && (*rest == '(' || *rest == '[');
	return false;
}

/* Of a lambda or a comprehension, only the line that has it. */
static size_t expression_in_python(const char *text, const char *end, const char *name)
{
	bool is_there = strcmp(name, "<lambda>") == 0
				? after_word(text, end, "lambda") != NULL
				: (strstr(name, "comp>") || strcmp(name, "<genexpr>") == 0) &&
					  after_word(text, end, "for") &&
					  after_word(text, end, "in");

	return is_there ? (size_t)(end_of_line(text, end) - text) : 0;
}

static const char *skip_decorators(const char *text, const char *end)
{
	const char *at = text;

	while (at < end && at[strspn(at, BLANKS)] &&
	       strchr(at == text ? "@" : "@#\n", at[strspn(at, BLANKS)]))
		at = skip_python_statement(at, end);
	return at;
}

bool definition_is_class(const char *text, size_t size, const char *name)
{
	const char *end = text + size, *at = skip_decorators(text, end);

	at += strspn(at, BLANKS);
	return at < end && starts_with_word(at, "class") && after_word(at, end, name);
}

size_t definition_in_python(const char *text, size_t size, const char *name)
{
	const char *end = text + size, *at = skip_decorators(text, end);
	size_t indent = strspn(text, BLANKS);

	if (*name == '<')
		return expression_in_python(text, end, name);
	if (at + indent >= end || !is_python_def(at + indent, end, name))
		return 0;

	const char *last = at = skip_python_statement(at, end);

	while (at < end) {
		size_t own = strspn(at, BLANKS);
		bool is_code = at[own] && at[own] != '#' && at[own] != '\n';

		if (is_code && own <= indent)
			break;
		at = skip_python_statement(at, end);
		if (is_code)
			last = at;
	}
	return (size_t)(last - text);
}

/* R's comments, strings and brackets are much like Python's. */
size_t definition_in_r(const char *text, size_t size)
{
	const char *end = text + size, *at = after_word(text, end, "function");
	const char *lambda = memmem(text, (size_t)(end_of_line(text, end) - text), "\\(", 2);

	if (!at || *at != '(')
		at = lambda ? lambda + 1 : NULL;
	if (!at)
		return 0;

	const char *last = skip_python_statement(at, end);
	long brackets = 0;

	/* The body may begin on the line after the parameters. */
	do
		brackets += (*at == '(') - (*at == ')');
	while (++at < last && brackets);
	at += strspn(at, BLANKS);
	return (size_t)((*at == '\n' || *at == '#' ? skip_python_statement(last, end) : last) -
			text);
}

/* Past the comment, string or character at `at`, or else past one byte. */
static const char *skip_token(const char *at, const char *end)
{
	if (at[0] == '/' && at[1] == '/')
		return end_of_line(at, end);
	if (at[0] == '/' && at[1] == '*') {
		const char *close = memmem(at + 1, (size_t)(end - at - 1), "*/", 2);

		return close ? close + 2 : end;
	}

	/* An apostrophe may also start one of Rust's lifetimes, or part a number's digits. */
	if (at[0] == '"' || (at[0] == '\'' && at[1] && (at[1] == '\\' || at[2] == '\'')))
		return skip_string(at + 1, end, at, 1);
	return at + 1;
}

size_t definition_in_braces(const char *text, size_t size, const char *name)
{
	const char *end = text + size, *at = after_word(text, end, name);
	size_t braces = 0;
	long brackets = 0;

	if (!at || (*at != '(' && *at != '<'))
		return 0;
	for (; at < end; at = skip_token(at, end)) {
		brackets += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');

		/* A declaration, or a call. */
		if (!braces && (brackets < 0 || (!brackets && (*at == ';' || *at == '}'))))
			return 0;
		braces += *at == '{';
		if (*at != '}' || !braces || --braces || brackets)
			continue;

		/* A constructor's initialisers may have braces too. */
		const char *next = at + 1 + strspn(at + 1, BLANKS "\n");

		if (*next != ',' && *next != '{')
			return (size_t)(end_of_line(at, end) - text);
	}
	return braces ? size : 0;
}
