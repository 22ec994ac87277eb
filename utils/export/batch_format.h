/*
 * How the command sends the table of calls through a pipe to cmds/arrow. Both ends are of one
 * build, so this is no stable format.
 *
 * First come the dictionaries, in the order of their columns. Each is an array of CELL_TEXT. Then
 * each batch is a uint32_t with its number of rows, and an array for each column. A batch of no
 * rows ends the table.
 *
 * An array is a struct batch_array, and then its buffers as Arrow lays them out: a bitmap of valid
 * cells if it has nulls, the cells, and for text the characters.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "utils/export/call_columns.h"

struct batch_array {
	uint32_t count; /* in a batch, 1 stands for the same cell in every row */
	uint32_t nulls;
	uint32_t text_size;
};

static inline size_t batch_bitmap_size(size_t count)
{
	return (count + 7) / 8;
}

static inline size_t batch_cells_size(enum cell_type type, size_t count)
{
	return type == CELL_BOOL    ? batch_bitmap_size(count)
	       : type == CELL_INT64 ? count * sizeof(int64_t)
				    : (count + (type == CELL_TEXT)) * sizeof(int32_t);
}
