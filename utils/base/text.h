/*
 * Text from the traced program is any bytes at all. These make it safe for where it is going, and
 * always give valid UTF-8: a byte that is not becomes the four characters \xNN.
 */
#pragma once

#include <stddef.h>

enum text_medium {
	TEXT_TERMINAL, /* control and direction characters become escapes such as \n */
	TEXT_JSON,     /* a string, with its quotes */
	TEXT_CSV,      /* a field, which no spreadsheet takes for a formula */
};

/* Returns a malloc'd string. */
char *text_escape(const char *text, enum text_medium medium);

/* NUL-terminated words as one malloc'd line that a shell would split into the same words. */
char *text_join_words(const char *words, size_t size);
