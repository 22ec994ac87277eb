/* Decodes a code object's table of lines, in the three forms that CPython has had since 3.6. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct line_table {
	const uint8_t *bytes; /* any at all */
	size_t size;
	unsigned version; /* PY(major, minor) */
	int32_t first_line;
};

/* For an offset in bytes. An instruction that has no line gets that of the one before. */
uint32_t line_table_find(const struct line_table *table, int64_t offset);
