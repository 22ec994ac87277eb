#include "utils/export/batches.h"

#include <sys/param.h>

#include "utils/export/batch_format.h"
#include "utils/export/calls.h"

#define ROWS_PER_NAME 2u

/* The buffers of the array that is being written. */
struct writer {
	struct output *out;
	uint8_t valid[CALLS_MAX_BATCH_ROWS / 8];
	uint8_t bits[CALLS_MAX_BATCH_ROWS / 8];
	int32_t narrow[CALLS_MAX_BATCH_ROWS + 1];
	ARRAY(char) text;
};

static void put(struct output *out, const void *bytes, size_t size)
{
	if (size)
		output_bytes(out, bytes, size);
}

static void write_dictionary(struct output *out, const struct intern *words)
{
	struct batch_array array = { .count = (uint32_t)words->keys.count };
	uint32_t offset = 0;

	array_for_each(word, &words->keys)
		array.text_size += word->size;
	put(out, &array, sizeof(array));
	put(out, &offset, sizeof(offset));
	array_for_each(word, &words->keys) {
		offset += word->size;
		put(out, &offset, sizeof(offset));
	}
	array_for_each(word, &words->keys)
		put(out, word->bytes, word->size);
}

/* Sets a bit for each cell other than `but`, and returns how many are left clear. */
static uint32_t make_bitmap(uint8_t *bitmap, const int64_t *cells, size_t count, int64_t but)
{
	uint32_t clear = 0;

	for (size_t first = 0; first < count; first += 8) {
		unsigned byte = 0;

		for (size_t i = MIN(count, first + 8); i-- > first;) {
			byte = byte << 1 | (cells[i] != but);
			clear += cells[i] == but;
		}
		bitmap[first / 8] = (uint8_t)byte;
	}
	return clear;
}

/* Of the cells, only CELL_NULL is negative. This is much faster than to make a bitmap. */
static bool may_have_nulls(const int64_t *cells, size_t count)
{
	int64_t all = 0;
	size_t i = 0;

	for (; i + 4 <= count; i += 4)
		all |= cells[i] | cells[i + 1] | cells[i + 2] | cells[i + 3];
	return i < count || all < 0;
}

static void gather_text(struct writer *writer, const struct call_batch *batch, const int64_t *cells,
			size_t count)
{
	writer->narrow[0] = 0;
	for (size_t i = 0; i < count; i++) {
		const char *text = cells[i] == CELL_NULL ? "" : batch->text.items + cells[i];

		array_append(&writer->text, text, strlen(text));
		writer->narrow[i + 1] = (int32_t)writer->text.count;
	}
}

/* Returns the array's cells, as Arrow has them. */
static const void *convert(struct writer *writer, const struct call_batch *batch,
			   enum cell_type type, const int64_t *cells, size_t count)
{
	writer->text.count = 0;
	if (type == CELL_INT64)
		return cells;
	if (type == CELL_BOOL) {
		make_bitmap(writer->bits, cells, count, 0);
		return writer->bits;
	}
	if (type == CELL_TEXT)
		gather_text(writer, batch, cells, count);
	else
		for (size_t i = 0; i < count; i++)
			writer->narrow[i] = (int32_t)MAX(cells[i], 0);
	return writer->narrow;
}

static void write_column(struct writer *writer, const struct call_batch *batch,
			 enum call_column column)
{
	enum cell_type type = call_columns[column].type;
	const int64_t *cells = batch->columns[column].items;
	size_t count = batch->columns[column].is_constant ? 1 : batch->count;
	const void *converted = convert(writer, batch, type, cells, count);
	const struct batch_array array = {
		.count = (uint32_t)count,
		.nulls = may_have_nulls(cells, count)
				 ? make_bitmap(writer->valid, cells, count, CELL_NULL)
				 : 0,
		.text_size = (uint32_t)writer->text.count,
	};

	put(writer->out, &array, sizeof(array));
	put(writer->out, writer->valid, array.nulls ? batch_bitmap_size(count) : 0);
	put(writer->out, converted, batch_cells_size(type, count));
	put(writer->out, writer->text.items, array.text_size);
}

/* polars, pandas and DuckDB go through the whole dictionary of names for each batch. */
static size_t rows_for(const struct trace *trace)
{
	size_t rows = CALLS_BATCH_ROWS;

	while (rows < CALLS_MAX_BATCH_ROWS && rows < ROWS_PER_NAME * trace->functions.count)
		rows *= 2;
	return rows;
}

size_t batches_write(struct output *out, struct trace *trace, const struct filter *filter)
{
	size_t first_gaps = trace->gaps.count;
	struct calls *calls = calls_open(trace, filter, rows_for(trace));
	/* To find the lanes, it has also read threads that the filter leaves out. */
	size_t other_gaps = trace->gaps.count - first_gaps;
	AUTO_FREE struct writer *writer = memory_zeroed(1, sizeof(*writer));

	writer->out = out;
	for (enum call_column column = 0; column < CALL_COLUMNS; column++)
		if (call_columns[column].type == CELL_WORD)
			write_dictionary(out, calls_dictionary(calls, column));
	for (const struct call_batch *batch; !out->error && (batch = calls_next(calls));) {
		put(out, &(uint32_t){ (uint32_t)batch->count }, sizeof(uint32_t));
		for (enum call_column column = 0; column < CALL_COLUMNS; column++)
			write_column(writer, batch, column);
	}
	free(writer->text.items);
	calls_close(calls);
	return trace->gaps.count - other_gaps;
}

void batches_end(struct output *out)
{
	put(out, &(uint32_t){ 0 }, sizeof(uint32_t));
}
