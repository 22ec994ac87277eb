/*
 * The table of calls, which every table format is made from. It has a row for each frame of the
 * walk, so its sums are those of the report. Rows come thread by thread, as their frames end, and
 * ids count from 1 in the order in which frames begin.
 */
#pragma once

#include "utils/analysis/times.h"
#include "utils/export/call_columns.h"

#define CALLS_BATCH_ROWS 8192u /* so many fit the CPU's cache */
#define CALLS_MAX_BATCH_ROWS (1u << 17)
#define CELL_NULL (-1)

/* A cell is a number, an index in the column's dictionary, or an offset in the batch's `text`. */
struct call_cells {
	bool is_constant; /* then only the first item is set */
	int64_t *items;
};

/* At least one row, and all of one process. All text is valid UTF-8. */
struct call_batch {
	size_t count;
	struct call_cells columns[CALL_COLUMNS];
	ARRAY(char) text; /* each ends with a NUL */
};

static inline int64_t call_cell(const struct call_batch *batch, enum call_column column, size_t row)
{
	return batch->columns[column].items[batch->columns[column].is_constant ? 0 : row];
}

struct calls;

/* A batch has up to `rows` rows, which must not exceed CALLS_MAX_BATCH_ROWS. */
struct calls *calls_open(struct trace *trace, const struct filter *filter, size_t rows);

/* Of a column of type CELL_WORD. No text is in it twice. */
const struct intern *calls_dictionary(const struct calls *calls, enum call_column column);

/* Valid until the next call. NULL after the last. */
const struct call_batch *calls_next(struct calls *calls);

/* Adds any damage that it has met to the trace's gaps. Returns the sums of the rows so far. */
struct times calls_close(struct calls *calls);

/* These two are as in the thread's rows. */
const char *calls_host(const struct thread *thread);
int64_t calls_rank(const struct thread *thread);
