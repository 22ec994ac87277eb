/*
 * Fitting a table of text to a terminal, for table.c alone. Rows are held back until it is known
 * how wide their cells are. A table that fits is written as it would be to a pipe.
 */
#pragma once

#include "utils/view/table.h"

/* From here on, all that is written to `out` is part of the cell that was last opened. */
struct table_fit *table_fit_begin(struct output *out, bool has_bold_heading,
				  enum table_overflow overflow);

/* `width` is as in struct table_column, but never 0. The first row has the headings. */
void table_fit_open_cell(struct table_fit *fit, int width, int worth, const char *after);
void table_fit_end_row(struct table_fit *fit);

/* Writes what is left, and frees `fit`. Returns a malloc'd note on dropped columns, or NULL. */
char *table_fit_end(struct table_fit *fit);
