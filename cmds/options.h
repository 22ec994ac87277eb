/* Command-line options. One table row gives an option its parsing and its line of --help. */
#pragma once

#include <stddef.h>

#include "utils/base/array.h"
#include "utils/base/error.h"

/* With the type of the field that each one sets. */
enum option_type {
	OPTION_FLAG,	 /* bool */
	OPTION_STRING,	 /* const char * */
	OPTION_OPTIONAL, /* the same, given only after "=", and "" without */
	OPTION_FINAL,	 /* the same, and options end after it */
	OPTION_LIST,	 /* string_array */
	OPTION_CHOICE,	 /* int: an index in `choices` */
	OPTION_NAMING,	 /* struct option_naming: the same, but a choice may end in ":NAME" */
	OPTION_COUNT,	 /* uint64_t, at least 1 */
	OPTION_IDS,	 /* actor_pattern_array */
	OPTION_TIME,	 /* uint64_t, nanoseconds */
	OPTION_SIZE,	 /* uint64_t, bytes, at least 1 */
	OPTION_RANGE,	 /* struct time_range */
	OPTION_REST,	 /* string_array: the words after options have ended; its name is "" */
	OPTION_HEADING,	 /* no option: --help lists the table's next rows under this `help` */
};

/* The heading of the group that --help lists last. */
#define RARE_TITLE "seldom needed"

#define HEADING(title)                                                                             \
	{                                                                                          \
		.type = OPTION_HEADING, .help = (title)                                            \
	}

struct option_naming {
	int choice;
	const char *name; /* what was given for NAME, or NULL */
};

/* A table ends with a row that has no help. */
struct option_row {
	char letter;
	const char *name;
	const char *value; /* its name in the help */
	enum option_type type;
	size_t offset;
	const char *help;
	const char *const *choices; /* ending with NULL */
};

enum options_result {
	OPTIONS_PARSED,
	OPTIONS_HELP,
	OPTIONS_BAD
};

/*
 * Sets fields of `target` from the words, which end with NULL, as do `tables`. Options end at "--"
 * or at the first word that is not one; `*used` is then the number of words before the rest. A row
 * of type OPTION_REST takes all that follows "--" or a final option.
 */
enum options_result options_parse(const struct option_row *const *tables, char **words,
				  void *target, size_t *used, struct error *error);

/*
 * For going over words that were parsed before: takes the word at `*used`, and its value if it has
 * one. After "--" or a final option, skips all the rest. NULL for a word that is no option of the
 * tables.
 */
const struct option_row *options_next(const struct option_row *const *tables,
				      const string_array *words, size_t *used, const char **value);

/*
 * An option that holds one value keeps the last that it is given. Goes over `words` from `*used` as
 * options_next() does, and returns the next option whose value a later, different one replaces.
 * NULL if there is no more.
 */
const struct option_row *options_next_replaced(const struct option_row *const *tables,
					       const string_array *words, size_t *used,
					       const char **lost, const char **kept);

/* Whether an option among `words` sets the field at `offset`, if only to its default. */
bool options_set_field(const struct option_row *const *tables, const string_array *words,
		       size_t offset);

bool options_include(const struct option_row *const *tables, const struct option_row *row);

/* Rows without a heading come first. Headings with one title are joined. */
void options_print_help(const struct option_row *const *tables);

/* Frees the arrays that parsing made. */
void options_free(const struct option_row *const *tables, void *target);
