/*
 * Tables in every format, from one list of columns. A view loops over its rows, and has one
 * table_add() for each column:
 *
 *	table_for_each(i, table, "functions", count) {
 *		table_add(table, "calls", "Calls", COLUMN_COUNT, rows[i].calls);
 *		table_add(table, "total_ns", "Total", COLUMN_TIME, rows[i].total);
 *	}
 *
 * Except in JSON, the body first runs once more, with `i` at 0, to give the headings. A table that
 * can be empty therefore needs a blank row to read then. Every row must have the same columns,
 * except in JSON, where a row may also write members of its own to table_json().
 *
 * On a terminal, text is made to fit the width: columns are narrowed, then dropped by their
 * `worth`, and the names in the last one are shortened. Rows are held back for that, so never
 * leave the loop with `break` or `return`.
 */
#pragma once

#include "utils/base/json.h"

enum view_format {
	VIEW_TEXT,
	VIEW_JSON,
	VIEW_CSV,
	VIEW_MARKDOWN
};

/* JSON and CSV have a column's value as it is. The kind says how people are shown the value. */
enum column_kind {
	COLUMN_COUNT,
	COLUMN_TIME,	   /* nanoseconds, with the decimal points in line */
	COLUMN_SHORT_TIME, /* the same, with one space before any unit */
	COLUMN_SIZE,	   /* bytes; its view explains the mark of a rough one */
	COLUMN_PERCENT,	   /* from `percent`, and only for people */
	COLUMN_FLAG,	   /* true or false, and only for programs */
	COLUMN_TEXT,	   /* from `text`, which is any bytes at all */
};

#define TABLE_ANY_WIDTH (-1) /* aligned to the left, and not padded */
#define TABLE_ESSENTIAL 100  /* the worth of a column that is never dropped */

/* If people see a column in another place than programs do, add it twice: once for each name. */
struct table_column {
	const char *key;     /* its name in JSON and CSV, or NULL to leave it out of those */
	const char *heading; /* its name in text and Markdown, or NULL likewise */
	enum column_kind kind;
	uint64_t number;
	double percent;
	const char *text;
	bool is_unknown; /* null in JSON, and otherwise empty */

	/* The rest is for people, and is optional. */
	bool is_rough;	   /* a time or a size gets a mark */
	int width;	   /* a negative width aligns to the left */
	int worth;	   /* the least is dropped first; below 0, just to spare long names a cut */
	const char *shown; /* a few words of xtrace's own, in place of the value */
	const char *sign;  /* goes before the value */
	const char *after; /* takes the place of the space after the value */
	const char *colour; /* an escape sequence */
};

/* What becomes of the last column's text if a terminal has no room for it. */
enum table_overflow {
	TABLE_SHORTENS_NAMES,
	TABLE_CUTS_ENDS,
	TABLE_WRAPS,
};

/* One of these writes all the tables of a document, one after another. */
struct table {
	struct output *out;
	enum view_format format;
	struct json json;
	bool has_titles; /* in text, headings keep their case and each is bold by itself */
	const char
		*sorted_by; /* the heading, in any case, of a column that is essential; or NULL */
	enum table_overflow overflow;

	struct table_fit *fit; /* while rows are written to a terminal */
	bool has_rough;	       /* a time has been given the mark */
	bool is_heading;       /* this pass of the loop gives the headings */
	size_t passes;
	size_t cells;	       /* those written in this row */
	uint32_t left_aligned; /* a bit for each of those cells */
	const char *after;     /* what separates the last of them from the next */
};

static inline struct table table_new(struct output *out, enum view_format format)
{
	return (struct table){ .out = out, .format = format, .json.out = out };
}

/* NULL if the format is another. */
static inline struct json *table_json(struct table *table)
{
	return table->format == VIEW_JSON ? &table->json : NULL;
}

/* How to escape text for people. */
static inline enum text_medium table_medium(const struct table *table)
{
	return table->format == VIEW_MARKDOWN ? TEXT_MARKDOWN : TEXT_TERMINAL;
}

/* `key` names the array in JSON. If it is NULL, the rows go into an array that is already open. */
#define table_for_each(i, table, key, count)                                                       \
	for (size_t i = 0; table_next_row((table), (key), (i) < (count));                          \
	     (i) += !(table)->is_heading)

/* Ends any row, and begins the next. False if that was the end of the table. */
bool table_next_row(struct table *table, const char *key, bool has_more);

/* After the kind comes the number, or other fields of struct table_column by name. */
#define table_add(table, its_key, ...)                                                             \
	table_add_column((table), &(const struct table_column){ .key = (its_key), __VA_ARGS__ })

void table_add_column(struct table *table, const struct table_column *column);

/* A column for people, of any width. True if the caller is to write its cell to `table->out`. */
bool table_open_cell(struct table *table, const char *heading);
