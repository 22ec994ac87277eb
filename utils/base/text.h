/*
 * Text from the traced program is any bytes at all. These make it safe for where it is going, and
 * always give valid UTF-8: a byte that is not becomes the four characters \xNN.
 */
#pragma once

#include "utils/base/array.h"

enum text_medium {
	TEXT_TERMINAL, /* control and direction characters become escapes such as \n */
	TEXT_JSON,     /* a string, with its quotes */
	TEXT_CSV,      /* a field, which no spreadsheet takes for a formula */
	TEXT_MARKDOWN, /* as for a terminal, in a code span that a table's cell can hold */
	TEXT_XML,  /* as for a terminal, in an element or between an attribute's double quotes */
	TEXT_DATA, /* a cell of a database, which keeps every valid character */
};

/* The length of the text's first character, or 0 if that is not valid UTF-8. */
size_t text_decode(const char *text, uint32_t *character);

/* Returns a malloc'd string. */
char *text_escape(const char *text, enum text_medium medium);

/* Where to break a line that has room for so many bytes: at a space, or the text's end. */
const char *text_line_end(const char *text, size_t room);

/* NUL-terminated words as one malloc'd line that a shell would split into the same words. */
char *text_join_words(const char *words, size_t size);

/* The reverse. The words that it adds point into what it returns, which is malloc'd. */
char *text_split_words(const char *line, string_array *words);
