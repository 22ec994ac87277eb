#include "cmds/arrow/schema.h"

#include <stdlib.h>
#include <string.h>

#include "utils/export/call_columns.h"

static const char *const formats[] = {
	[CELL_INT64] = "l", [CELL_INT32] = "i", [CELL_BOOL] = "b",
	[CELL_WORD] = "i",  [CELL_TEXT] = "u",
};

struct fields {
	struct arrow_schema *pointers[CALL_COLUMNS];
	struct arrow_schema items[CALL_COLUMNS];
	char metadata[];
};

/* A consumer may move a child away and keep it, so each owns its own memory. */
static void release(struct arrow_schema *schema)
{
	for (int64_t i = 0; i < schema->child_count; i++)
		if (schema->children[i]->release)
			schema->children[i]->release(schema->children[i]);
	if (schema->dictionary && schema->dictionary->release)
		schema->dictionary->release(schema->dictionary);
	free(schema->owned);
	schema->release = NULL;
}

static struct arrow_schema field_of(const char *name, enum cell_type type)
{
	return (struct arrow_schema){ formats[type], name, .flags = ARROW_NULLABLE,
				      .release = release };
}

bool schema_make(struct arrow_schema *schema, const char *metadata, size_t size)
{
	struct fields *fields = malloc(sizeof(*fields) + size);

	if (!fields)
		return false;
	*schema = (struct arrow_schema){ "+s",
					 "",
					 memcpy(fields->metadata, metadata, size),
					 .children = fields->pointers,
					 .release = release,
					 .owned = fields };
	for (size_t i = 0; i < CALL_COLUMNS; i++) {
		struct arrow_schema *field = schema->children[schema->child_count++] =
			&fields->items[i];

		*field = field_of(call_columns[i].name, call_columns[i].type);
		if (call_columns[i].type != CELL_WORD)
			continue;
		field->owned = field->dictionary = malloc(sizeof(*field));
		if (!field->dictionary) {
			release(schema);
			return false;
		}
		*field->dictionary = field_of("", CELL_TEXT);
	}
	return true;
}
