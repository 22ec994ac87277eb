#include "utils/format/pattern.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

bool pattern_compile(struct pattern *pattern, const char *text, bool is_regex, unsigned mark,
		     char *problem, size_t size)
{
	*pattern = (struct pattern){ .text = text, .mark = mark, .is_regex = is_regex };
	if (!is_regex)
		return true;

	int code = regcomp(&pattern->regex, text, REG_EXTENDED | REG_NOSUB);

	if (code)
		regerror(code, &pattern->regex, problem, size);
	return code == 0;
}

bool pattern_matches(const struct pattern *pattern, const char *name)
{
	if (pattern->is_regex)
		return regexec(&pattern->regex, name, 0, NULL, 0) == 0;
	/* A name such as operator[] must match itself, though it is no glob for itself. */
	return strcmp(pattern->text, name) == 0 || fnmatch(pattern->text, name, 0) == 0;
}

void pattern_free(struct pattern *pattern)
{
	if (pattern->is_regex)
		regfree(&pattern->regex);
}

static unsigned mark_of(char tag)
{
	static const uint16_t marks[UINT8_MAX + 1] = {
		[CONTROL_ONLY] = SELECT_ONLY,		[CONTROL_NOT] = SELECT_NOT,
		[CONTROL_ARGUMENTS] = SELECT_ARGUMENTS, [CONTROL_RESULT] = SELECT_RESULT,
		[CONTROL_BACKTRACE] = SELECT_BACKTRACE, [CONTROL_LINES] = SELECT_LINES,
		[CONTROL_START] = SELECT_START,		[CONTROL_STOP] = SELECT_STOP,
	};

	return marks[(uint8_t)tag];
}

struct pattern *patterns_from_control(const struct control *control, size_t *count)
{
	struct pattern *patterns = NULL;
	size_t room = 0;

	*count = 0;
	for (const char *at = control->strings; *at; at += strlen(at) + 1)
		room += mark_of(*at) != 0;
	if (room)
		patterns = calloc(room, sizeof(*patterns));
	for (const char *at = control->strings; patterns && *at; at += strlen(at) + 1)
		if (mark_of(*at))
			*count += pattern_compile(&patterns[*count], at + 1, control->regex,
						  mark_of(*at), NULL, 0);
	return patterns;
}

unsigned patterns_mark(const struct pattern *patterns, size_t count, const char *name)
{
	unsigned marks = 0;

	for (size_t i = 0; i < count; i++)
		if (pattern_matches(&patterns[i], name))
			marks |= patterns[i].mark;
	return marks;
}
