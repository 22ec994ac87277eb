#include "utils/page/tables.h"

#include <zlib.h>

#include "utils/base/text.h"
#include "utils/format/varint.h"

static void add_number(byte_array *bytes, uint64_t number)
{
	uint8_t *items = array_reserve(bytes, bytes->count + VARINT_MAX_SIZE);

	bytes->count = (size_t)(varint_put(items + bytes->count, number) - items);
}

char *tables_clean_text(const char *text, size_t length, size_t most)
{
	size_t kept = length < most ? length : most;

	/* Not in the middle of a character. */
	for (int i = 0; i < 3 && kept && kept < length && (text[kept] & 0xc0) == 0x80; i++)
		kept--;

	AUTO_FREE char *cut = memory_format("%.*s%s", (int)kept, text, kept < length ? "…" : "");

	return text_escape(cut, TEXT_TERMINAL);
}

static void add_text(byte_array *bytes, const char *text)
{
	AUTO_FREE char *clean =
		tables_clean_text(text, strnlen(text, TABLES_MAX_TEXT + 1), TABLES_MAX_TEXT);

	array_append(bytes, clean, strlen(clean) + 1);
}

void tables_add_cells(struct tables *tables, const struct cell *cells)
{
	for (size_t i = 0; cells[i].column; i++) {
		if (!tables->rows)
			*array_add(&tables->columns) =
				(struct column){ .name = cells[i].column, .type = cells[i].type };

		byte_array *bytes = &tables->columns.items[i].bytes;

		if (cells[i].type == CELL_NUMBER)
			add_number(bytes, cells[i].number);
		else if (cells[i].type == CELL_TEXT)
			add_text(bytes, cells[i].text);
		else
			array_append(bytes, cells[i].text, strlen(cells[i].text) + 1);
	}
	tables->rows++;
}

static void add_base64(byte_array *html, const uint8_t *bytes, size_t size)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	uint8_t *items = array_reserve(html, html->count + 4 * (size / 3 + 1));

	for (size_t at = 0; at < size; at += 3) {
		uint32_t group = 0;

		for (size_t i = 0; i < 3; i++)
			group = group << 8 | (at + i < size ? bytes[at + i] : 0);
		for (size_t i = 0; i < 4; i++)
			items[html->count++] =
				at + i <= size ? digits[group >> (18 - 6 * i) & 63] : '=';
	}
}

/* Takes a malloc'd string. */
static void add_markup(struct tables *tables, char *markup)
{
	array_append(&tables->html, markup, strlen(markup));
	free(markup);
}

static void pack(struct tables *tables, const struct column *column)
{
	uLongf size = compressBound(column->bytes.count);
	AUTO_FREE uint8_t *packed = memory_resize(NULL, size, 1);

	/* With that much room, it fails only for want of memory. */
	if (compress(packed, &size, column->bytes.items, column->bytes.count) != Z_OK)
		memory_check(NULL);
	add_markup(tables,
		   memory_format("<script type=\"application/octet-stream\" "
				 "data-column=\"%s\" data-type=\"%s\">",
				 column->name, column->type == CELL_NUMBER ? "numbers" : "texts"));
	add_base64(&tables->html, packed, size);
	add_markup(tables, memory_string("</script>\n"));
	tables->unpacked += column->bytes.count;
}

void tables_end(struct tables *tables, const char *name)
{
	add_markup(tables, memory_format("<div hidden data-table=\"%s\" data-rows=\"%zu\">\n", name,
					 tables->rows));
	array_for_each(column, &tables->columns) {
		pack(tables, column);
		free(column->bytes.items);
	}
	add_markup(tables, memory_string("</div>\n"));
	tables->columns.count = tables->rows = 0;
}

void tables_free(struct tables *tables)
{
	free(tables->html.items);
	free(tables->columns.items);
}
