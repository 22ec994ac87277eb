/* Tables of what is known about functions by their names. */
#pragma once

#include "utils/base/map.h"

struct name_glob {
	const char *text;
	unsigned row;
	uint32_t previous; /* 1 + the index of another with the same last part, or 0 */
};

struct name_table {
	MAP(uint32_t) latest; /* as `previous`, by last part */
	ARRAY(struct name_glob) globs;
	ARRAY(char *) rows;
};

/*
 * Each row but the first has globs on whole names, with spaces between them. What follows the last
 * dot of a glob must have no wildcard.
 */
struct name_table name_table_new(const char *const *rows, size_t count);
void name_table_free(struct name_table *table);

/* The first row that matches, or 0. */
unsigned name_table_find(const struct name_table *table, const char *name);

/* What follows the last dot, if there is one. */
static inline const char *name_last_part(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot ? dot + 1 : name;
}
