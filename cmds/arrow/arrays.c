#include "cmds/arrow/arrays.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "utils/export/batch_format.h"

#define ALIGNMENT 16u /* that of malloc() */

/* The buffers of an array. Several arrays may share them, and be released in any thread. */
struct block {
	atomic_uint users;
	struct batch_array shape;
	uint8_t *valid;
	uint8_t *cells;
	uint8_t *text;
};

/* What one array owns. A consumer may move a child away, and keep it longer than its parent. */
struct holding {
	struct block *block;
	const void *buffers[3];
	struct arrow_array *pointers[CALL_COLUMNS];
	struct arrow_array inner[]; /* its children, or its dictionary */
};

static void *allocate(struct reader *reader, size_t size)
{
	void *memory = malloc(size);

	if (!memory)
		reader_fail(reader, "hold a batch", ENOMEM);
	return memory;
}

static struct block *make_block(struct reader *reader, enum cell_type type,
				struct batch_array shape)
{
	size_t valid = roundup(sizeof(struct block), ALIGNMENT);
	size_t cells = valid + roundup(batch_bitmap_size(shape.count), ALIGNMENT);
	size_t text = cells + roundup(batch_cells_size(type, shape.count), ALIGNMENT);
	uint8_t *bytes = allocate(reader, text + shape.text_size + 1);

	if (bytes)
		*(struct block *)bytes =
			(struct block){ 1, shape, bytes + valid, bytes + cells, bytes + text };
	return (struct block *)bytes;
}

static struct block *share(struct block *block)
{
	block->users++;
	return block;
}

static void drop(struct block *block)
{
	if (block && --block->users == 0)
		free(block);
}

static struct block *read_block(struct reader *reader, enum cell_type type)
{
	struct batch_array shape;
	struct block *block =
		reader_read(reader, &shape, sizeof(shape)) ? make_block(reader, type, shape) : NULL;

	if (block &&
	    reader_read(reader, block->valid, shape.nulls ? batch_bitmap_size(shape.count) : 0) &&
	    reader_read(reader, block->cells, batch_cells_size(type, shape.count)) &&
	    reader_read(reader, block->text, shape.text_size))
		return block;
	drop(block);
	return NULL;
}

static void fill(uint8_t *bytes, size_t size, const uint8_t *pattern, size_t pattern_size)
{
	memcpy(bytes, pattern, pattern_size);
	for (size_t done = pattern_size; done < size; done *= 2)
		memcpy(bytes + done, bytes, MIN(done, size - done));
}

/* A block with so many copies of the only cell of `one`. */
static struct block *repeat(struct reader *reader, enum cell_type type, const struct block *one,
			    uint32_t rows)
{
	const struct batch_array shape = { rows, one->shape.nulls * rows,
					   one->shape.text_size * rows };
	struct block *block = make_block(reader, type, shape);

	if (!block)
		return NULL;
	memset(block->valid, 0, batch_bitmap_size(rows));
	fill(block->text, shape.text_size, one->text, one->shape.text_size);
	if (type == CELL_TEXT)
		for (uint32_t i = 0; i <= rows; i++)
			((uint32_t *)block->cells)[i] = i * one->shape.text_size;
	else if (type == CELL_BOOL)
		memset(block->cells, *one->cells ? 0xff : 0, batch_bitmap_size(rows));
	else
		fill(block->cells, batch_cells_size(type, rows), one->cells,
		     batch_cells_size(type, 1));
	return block;
}

static bool repeats(const struct block *block, enum cell_type type, const struct block *one,
		    uint32_t rows)
{
	return block && block->shape.count == rows && !block->shape.nulls == !one->shape.nulls &&
	       memcmp(block->cells, one->cells, batch_cells_size(type, 1)) == 0 &&
	       memcmp(block->text, one->text, one->shape.text_size) == 0;
}

/* Half of the columns seldom change, so batches share those. */
static struct block *read_column(struct arrays *arrays, struct reader *reader,
				 enum call_column column, uint32_t rows)
{
	enum cell_type type = call_columns[column].type;
	struct block *block = read_block(reader, type), **constant = &arrays->constants[column];

	if (!block || block->shape.count == rows)
		return block;
	if (!repeats(*constant, type, block, rows)) {
		drop(*constant);
		*constant = repeat(reader, type, block, rows);
	}
	drop(block);
	return *constant ? share(*constant) : NULL;
}

static void release(struct arrow_array *array)
{
	struct holding *holding = array->owned;

	for (int64_t i = 0; i < array->child_count; i++)
		if (array->children[i]->release)
			array->children[i]->release(array->children[i]);
	if (array->dictionary && array->dictionary->release)
		array->dictionary->release(array->dictionary);
	drop(holding->block);
	free(holding);
	array->release = NULL;
}

/* Gives the array room for so many others. They start as if released. */
static struct holding *begin_array(struct reader *reader, struct arrow_array *array, size_t inner)
{
	size_t size = sizeof(struct holding) + inner * sizeof(*array);
	struct holding *holding = allocate(reader, size);

	if (!holding)
		return NULL;
	memset(holding, 0, size);
	*array = (struct arrow_array){
		.buffer_count = 1, .buffers = holding->buffers, .release = release, .owned = holding
	};
	return holding;
}

/* Takes over the caller's share of the block. */
static struct holding *make_array(struct reader *reader, struct arrow_array *array,
				  enum cell_type type, struct block *block)
{
	struct holding *holding = block ? begin_array(reader, array, type == CELL_WORD) : NULL;

	if (!holding) {
		drop(block);
		return NULL;
	}
	holding->block = block;
	holding->buffers[0] = block->shape.nulls ? block->valid : NULL;
	holding->buffers[1] = block->cells;
	holding->buffers[2] = block->text;
	array->length = block->shape.count;
	array->null_count = block->shape.nulls;
	array->buffer_count = type == CELL_TEXT ? 3 : 2;
	array->dictionary = type == CELL_WORD ? holding->inner : NULL;
	return holding;
}

bool arrays_read_dictionaries(struct arrays *arrays, struct reader *reader)
{
	for (size_t i = 0; i < CALL_COLUMNS; i++) {
		if (call_columns[i].type != CELL_WORD)
			continue;
		arrays->dictionaries[i] = read_block(reader, CELL_TEXT);
		if (!arrays->dictionaries[i])
			return false;
	}
	return true;
}

bool arrays_read_batch(struct arrays *arrays, struct reader *reader, uint32_t rows,
		       struct arrow_array *batch)
{
	struct holding *holding = begin_array(reader, batch, CALL_COLUMNS);

	if (!holding)
		return false;
	batch->length = rows;
	batch->children = holding->pointers;
	for (enum call_column i = 0; i < CALL_COLUMNS; i++) {
		struct arrow_array *column = batch->children[batch->child_count++] =
			&holding->inner[i];

		if (!make_array(reader, column, call_columns[i].type,
				read_column(arrays, reader, i, rows)) ||
		    (column->dictionary && !make_array(reader, column->dictionary, CELL_TEXT,
						       share(arrays->dictionaries[i])))) {
			release(batch);
			return false;
		}
	}
	return true;
}

void arrays_free(struct arrays *arrays)
{
	for (size_t i = 0; i < CALL_COLUMNS; i++) {
		drop(arrays->dictionaries[i]);
		drop(arrays->constants[i]);
	}
}
