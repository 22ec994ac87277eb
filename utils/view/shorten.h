/*
 * Making text fit a terminal. The text is valid UTF-8, as text_escape() gives, and may have colour
 * sequences, which take no room and are all kept.
 */
#pragma once

#include <string.h>

#include "utils/base/output.h"

/* The columns that it takes. Of several lines, the last counts. */
size_t shorten_measure(const char *text, size_t size);

static inline size_t shorten_width(const char *text)
{
	return shorten_measure(text, strlen(text));
}

/*
 * Writes one line in at most `room` columns. It gives up a path's folders first, and then the
 * middle of the longest names. A closing remark in brackets gives way to the name before it, and
 * the outer calls of "a > b > c" to the inner ones. A tree's branches stay, and so does a call
 * site that follows the name, as long as the name keeps enough room.
 */
void shorten_line(struct output *out, const char *text, size_t size, size_t room);

/* The same as a malloc'd string. */
char *shorten_text(struct output *out, const char *text, size_t room);

/* The same for each of several lines. All but the first have the whole terminal for room. */
void shorten_lines(struct output *out, const char *text, size_t size, size_t room);

/* As shorten_lines(), but the first line is source code, and only loses its end. */
void shorten_end(struct output *out, const char *text, size_t size, size_t room);
