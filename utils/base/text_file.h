/* Reading a file that people edit, line by line, however their editor has saved it. */
#pragma once

#include <stdio.h>

#include "utils/base/error.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The line lacks its end and any byte order mark. It may be overwritten, and lasts for the call. */
typedef bool text_file_taker(void *context, char *line, size_t number, struct error *error);

/*
 * Calls `take` for each line, and closes the file. An error of `take` gains the path and the line's
 * number. A file that is NULL could not be opened, for the cause in errno.
 */
bool text_file_read(FILE *file, const char *path, text_file_taker *take, void *context,
		    struct error *error);
