/* Turns what utils/export/batch_format.h describes into Arrow's arrays. */
#pragma once

#include "cmds/arrow/abi.h"
#include "cmds/arrow/reader.h"
#include "utils/export/call_columns.h"

/* What a stream's batches share. It starts zeroed, and the batches may outlive it. */
struct arrays {
	struct block *dictionaries[CALL_COLUMNS];
	struct block *constants[CALL_COLUMNS]; /* each column's last that had one cell throughout */
};

/* These two leave the cause of a failure in the reader. */
bool arrays_read_dictionaries(struct arrays *arrays, struct reader *reader);
bool arrays_read_batch(struct arrays *arrays, struct reader *reader, uint32_t rows,
		       struct arrow_array *batch);

void arrays_free(struct arrays *arrays);
