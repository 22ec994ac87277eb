/*
 * The syntax that baselines, rules files and rules on the command line share: lines of words, with
 * comments from #. A word in quotes may hold anything, and "…" also understands \", \\ and \xNN.
 */
#pragma once

#include "utils/base/array.h"
#include "utils/base/error.h"

struct word {
	const char *text;
	bool is_quoted;
	bool has_bytes; /* it has a \xNN */
	size_t line;	/* in its file, for a mistake that shows only later */
};

typedef ARRAY(struct word) word_array;

/* Replaces the array's words with those of the line, which it overwrites with their text. */
bool words_split(char *line, word_array *words, struct error *error);

/* Whether there is such a word, and it is this keyword. */
bool words_match(const word_array *words, size_t index, const char *keyword);

/* Digits alone. */
bool words_parse_number(const char *text, uint64_t *number);

/* The word that words_split() reads as this text. Malloc'd, valid UTF-8, and safe to print. */
char *words_quote(const char *text);

/* The same, but in quotes even if it needs none, so that it is no keyword. */
char *words_quote_always(const char *text);

/* Sorts the texts, and quotes each distinct one into a line. Malloc'd. */
char *words_join(string_array *texts);

/* For sorting an array of strings by their bytes. */
int words_compare(const void *left, const void *right);

/*
 * Calls `take` for each line that has words, which last only for the call. If it fails, its error
 * gains the file's name and the line's number.
 */
bool words_read_file(const char *path, bool (*take)(void *, const word_array *, struct error *),
		     void *context, struct error *error);
