#include "utils/stacks/line_table.h"

#include "utils/format/python_layout.h"

#define NO_LINE_IN_3_10 (-128)

/* From 3.11, an entry begins with | 1 | form: 4 | code units less one: 3 |. */
#define ENTRY_START 0x80
#define FORM_SAME_LINE 10 /* this and the next two add 0, 1 and 2 */
#define FORM_NO_COLUMNS 13
#define FORM_LONG 14

/* Before 3.10, each pair says how far on the next line begins, and what that adds to the line. */
static int64_t find_in_starts(const struct line_table *table, int64_t offset)
{
	int64_t added = 0;

	for (size_t at = 0; at + 1 < table->size && (offset -= table->bytes[at]) >= 0; at += 2)
		added += (int8_t)table->bytes[at + 1];
	return added;
}

/* In 3.10, each pair has the length of a range, and what its line adds. */
static int64_t find_in_ranges(const struct line_table *table, int64_t offset)
{
	int64_t added = 0;

	for (size_t at = 0; at + 1 < table->size && offset >= 0; at += 2) {
		int change = (int)(int8_t)table->bytes[at + 1];

		added += change == NO_LINE_IN_3_10 ? 0 : change;
		offset -= table->bytes[at];
	}
	return added;
}

/* Six bits a byte, the lowest first, with the sign in the lowest bit of all. */
static int64_t signed_at(const struct line_table *table, size_t at)
{
	int64_t number = 0;

	for (unsigned shift = 0; at < table->size && shift < 32; shift += 6) {
		number |= (int64_t)(table->bytes[at] & 0x3f) << shift;
		if (!(table->bytes[at++] & 0x40))
			break;
	}
	return number & 1 ? -(number >> 1) : number >> 1;
}

static int64_t find_in_locations(const struct line_table *table, int64_t offset)
{
	int64_t added = 0;

	for (size_t at = 0; at < table->size && offset >= 0; at++) {
		int byte = table->bytes[at], form = byte >> 3 & 15;

		if (!(byte & ENTRY_START))
			continue;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			added += signed_at(table, at + 1);
		else if (form >= FORM_SAME_LINE && form < FORM_NO_COLUMNS)
			added += form - FORM_SAME_LINE;
		offset -= 2L * ((byte & 7) + 1);
	}
	return added;
}

uint32_t line_table_find(const struct line_table *table, int64_t offset)
{
	int64_t line = table->first_line +
		       (table->version < PY(3, 10)    ? find_in_starts(table, offset)
			: table->version == PY(3, 10) ? find_in_ranges(table, offset)
						      : find_in_locations(table, offset));

	return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
