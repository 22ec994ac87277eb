#include "utils/page/source.h"

#include "utils/page/tables.h"

#define MAX_EXCERPT_SIZE (16u << 10)
#define MAX_LINE_SIZE 400
#define TAB "    "

static void add_line(byte_array *lines, const char *line, size_t length)
{
	AUTO_FREE byte_array wide = { 0 };

	array_reserve(&wide, 1);
	for (size_t i = 0; i < length && wide.count <= MAX_LINE_SIZE; i++)
		array_append(&wide, line[i] == '\t' ? TAB : line + i,
			     line[i] == '\t' ? strlen(TAB) : 1);

	AUTO_FREE char *clean = tables_clean_text((char *)wide.items, wide.count, MAX_LINE_SIZE);

	array_append(lines, clean, strlen(clean));
	array_append(lines, "\n", 1);
}

/* `size` is not 0. */
static char *clean_lines(const char *text, size_t size)
{
	byte_array lines = { 0 };
	size_t at = 0;

	do {
		size_t length = strcspn(text + at, "\n");

		add_line(&lines, text + at, length < size - at ? length : size - at);
		at += length + 1;
	} while (at < size);
	*array_last(&lines) = '\0';
	return (char *)lines.items;
}

struct excerpt sources_find(struct sources *sources, const struct trace *trace,
			    const struct function *function)
{
	const struct source_file *file =
		function->line ? sources_open(sources, trace, function->file) : NULL;

	if (!file || function->line > file->lines.count)
		return (struct excerpt){ 0 };

	size_t start = file->lines.items[function->line - 1];
	size_t length = source_definition(file, function, MAX_EXCERPT_SIZE);

	return (struct excerpt){
		.text = length ? clean_lines(file->text + start, length) : NULL,
		.is_cut = length == MAX_EXCERPT_SIZE && start + length < file->size,
		.is_newer = file->is_newer,
	};
}
