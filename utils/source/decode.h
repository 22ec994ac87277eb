/* Reading source code as its compiler does, however an editor has saved it. */
#pragma once

#include <stdbool.h>

/*
 * Drops a byte order mark, follows a Python file's coding line, and ends every line with \n. Bytes
 * that cannot be decoded stay as they are. Returns a malloc'd string.
 */
char *decode_source(const char *bytes, bool is_python);
