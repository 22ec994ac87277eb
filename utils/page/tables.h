/*
 * The page's data: named tables of named columns. Each column is compressed on its own into an
 * element that the browser does not run, and web/data.js reads it back as data.TABLE.COLUMN[row].
 * To give the page more, add a cell to a row, or add a table.
 */
#pragma once

#include "utils/base/array.h"

#define TABLES_MAX_TEXT 1000

/* How much of each thing the tables may hold. The page says what was merged or left out to fit. */
struct budget {
	size_t functions;
	size_t nodes; /* of each tree */
	size_t tracks;
	size_t slices;
	size_t marks;
	size_t valued_calls;
	size_t source_bytes;
};

enum cell_type {
	CELL_NUMBER,
	CELL_TEXT,  /* any bytes: they are escaped, and cut to TABLES_MAX_TEXT */
	CELL_LINES, /* valid UTF-8, kept as it is */
};

struct cell {
	const char *column;
	enum cell_type type;
	uint64_t number;
	const char *text;
};

#define NUMBER(column, value) ((struct cell){ (column), CELL_NUMBER, (uint64_t)(value), NULL })
#define TEXT(column, value) ((struct cell){ (column), CELL_TEXT, 0, (value) })
#define LINES(column, value) ((struct cell){ (column), CELL_LINES, 0, (value) })

struct column {
	const char *name;
	enum cell_type type;
	byte_array bytes;
};

/* Starts zeroed. Tables are written one at a time: add its rows, then end it. */
struct tables {
	byte_array html;
	uint64_t unpacked; /* the bytes that the browser will have to decode */

	ARRAY(struct column) columns;
	size_t rows;
};

/* Every row of a table has the same columns, in the same order. */
#define tables_add(tables, ...)                                                                    \
	tables_add_cells((tables), (const struct cell[]){ __VA_ARGS__, { 0 } })

void tables_add_cells(struct tables *tables, const struct cell *cells);
void tables_end(struct tables *tables, const char *name);
void tables_free(struct tables *tables);

/* At most `most` of these bytes, with nothing that could act on the text around it. Malloc'd. */
char *tables_clean_text(const char *text, size_t length, size_t most);
