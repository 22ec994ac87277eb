/* The columns of the table of calls. xtrace-sql(1) says what they mean. */
#pragma once

#include <stdbool.h>

enum call_column {
	CALL_ID,
	CALL_PARENT,
	CALL_FUNCTION,
	CALL_NAME,
	CALL_HOST,
	CALL_RANK,
	CALL_PROCESS,
	CALL_PID,
	CALL_THREAD,
	CALL_TID,
	CALL_LANE,
	CALL_DEPTH,
	CALL_START,
	CALL_ELAPSED,
	CALL_TOTAL,
	CALL_SELF,
	CALL_IS_CALL,
	CALL_IS_RECURSIVE,
	CALL_FLAGS,
	CALL_FILE,
	CALL_LINE,
	CALL_ARGUMENTS,
	CALL_RESULT,
	CALL_EXCEPTION,
	CALL_COLUMNS
};

enum cell_type {
	CELL_INT64,
	CELL_INT32,
	CELL_BOOL,
	CELL_WORD, /* a text from the column's dictionary, which is known before the first row */
	CELL_TEXT,
};

static const struct call_column_row {
	const char *name;
	enum cell_type type;
	bool is_joined; /* a database has it in another table */
} call_columns[CALL_COLUMNS] = {
	[CALL_ID] = { "id", CELL_INT64, false },
	[CALL_PARENT] = { "parent", CELL_INT64, false },
	[CALL_FUNCTION] = { "function", CELL_INT32, false },
	[CALL_NAME] = { "name", CELL_WORD, true },
	[CALL_HOST] = { "host", CELL_WORD, false },
	[CALL_RANK] = { "rank", CELL_INT32, false },
	[CALL_PROCESS] = { "process", CELL_INT32, false },
	[CALL_PID] = { "pid", CELL_INT32, true },
	[CALL_THREAD] = { "thread", CELL_INT32, false },
	[CALL_TID] = { "tid", CELL_INT32, true },
	[CALL_LANE] = { "lane", CELL_TEXT, false },
	[CALL_DEPTH] = { "depth", CELL_INT32, false },
	[CALL_START] = { "start_ns", CELL_INT64, false },
	[CALL_ELAPSED] = { "elapsed_ns", CELL_INT64, false },
	[CALL_TOTAL] = { "total_ns", CELL_INT64, false },
	[CALL_SELF] = { "self_ns", CELL_INT64, false },
	[CALL_IS_CALL] = { "is_call", CELL_BOOL, false },
	[CALL_IS_RECURSIVE] = { "is_recursive", CELL_BOOL, false },
	[CALL_FLAGS] = { "flags", CELL_WORD, false },
	[CALL_FILE] = { "call_file", CELL_WORD, false },
	[CALL_LINE] = { "call_line", CELL_INT32, false },
	[CALL_ARGUMENTS] = { "args", CELL_TEXT, false },
	[CALL_RESULT] = { "retval", CELL_TEXT, false },
	[CALL_EXCEPTION] = { "exception", CELL_TEXT, false },
};
