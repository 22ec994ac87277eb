#include "utils/analysis/name_table.h"

#include <fnmatch.h>

struct name_table name_table_new(const char *const *rows, size_t count)
{
	struct name_table table = { 0 };

	for (unsigned row = 1; row < count; row++) {
		char *rest = memory_string(rows[row]);

		*array_add(&table.rows) = rest;
		for (const char *text; (text = strsep(&rest, " "));) {
			const char *part = name_last_part(text);
			uint32_t *slot = map_at(&table.latest, part, strlen(part));

			*array_add(&table.globs) = (struct name_glob){ text, row, *slot };
			*slot = (uint32_t)table.globs.count;
		}
	}
	return table;
}

void name_table_free(struct name_table *table)
{
	array_for_each(row, &table->rows)
		free(*row);
	free(table->rows.items);
	free(table->globs.items);
	map_free(&table->latest);
}

/* To try every glob on every name would take longer than to read a trace. */
unsigned name_table_find(const struct name_table *table, const char *name)
{
	const char *part = name_last_part(name);
	const uint32_t *slot = map_find(&table->latest, part, strlen(part));
	unsigned row = 0;

	for (uint32_t at = slot ? *slot : 0; at; at = table->globs.items[at - 1].previous)
		if (fnmatch(table->globs.items[at - 1].text, name, 0) == 0)
			row = table->globs.items[at - 1].row;
	return row;
}
