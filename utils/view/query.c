/* Unlike the columns of table.h, a query's have any name, and each cell has a type of its own. */
#include "utils/view/query.h"

#include <math.h>
#include <sys/param.h>

#include "utils/view/shorten.h"
#include "utils/view/terminal.h"

/* Text is laid out by so many rows. A later cell that is wider pushes the rest of its row on. */
#define MEASURED_ROWS 1000u

struct column {
	char *name; /* unique, and escaped */
	size_t width;
	bool has_text;
};

struct printer {
	struct output *out;
	sqlite3_stmt *query;
	int status; /* of the last step */
	ARRAY(struct column) columns;
};

static bool next_row(struct printer *printer)
{
	if (printer->status == SQLITE_ROW && !printer->out->error)
		printer->status = sqlite3_step(printer->query);
	return printer->status == SQLITE_ROW && !printer->out->error;
}

/* A name that is taken gets a number, as in "id:1". */
static void name_columns(struct printer *printer, enum text_medium medium)
{
	AUTO(intern_free) struct intern names = { 0 };

	for (int i = 0; i < sqlite3_column_count(printer->query); i++) {
		const char *given = sqlite3_column_name(printer->query, i);
		AUTO_FREE char *name = memory_string(given);

		for (unsigned number = 1; !intern_add_new(&names, name, strlen(name)); number++)
			memory_replace(&name, memory_format("%s:%u", given, number));
		array_add(&printer->columns)->name = text_escape(name, medium);
	}
}

/* The shorter form of a number, if that reads back as the same. JSON has no infinity. */
static char *spell_real(double number, enum text_medium medium)
{
	char *text = isinf(number) && medium == TEXT_JSON
			     ? memory_string(number < 0 ? "-9e999" : "9e999")
			     : memory_format("%.15g", number);

	if (medium != TEXT_TERMINAL && strtod(text, NULL) != number)
		memory_replace(&text, memory_format("%.17g", number));
	return text;
}

static char *spell_blob(const uint8_t *bytes, size_t size, enum text_medium medium)
{
	AUTO_FREE char *digits = memory_zeroed(size + 1, 2);

	for (size_t i = 0; i < size; i++)
		snprintf(digits + 2 * i, 3, "%02x", bytes[i]);
	return text_escape(digits, medium);
}

/* Malloc'd. */
static char *spell_cell(struct printer *printer, size_t column, enum text_medium medium)
{
	sqlite3_stmt *query = printer->query;
	int i = (int)column, type = sqlite3_column_type(query, i);

	if (type == SQLITE_NULL)
		return memory_string(medium == TEXT_JSON ? "null" : "");
	if (type == SQLITE_FLOAT)
		return spell_real(sqlite3_column_double(query, i), medium);
	if (type == SQLITE_INTEGER)
		return memory_string((const char *)sqlite3_column_text(query, i));
	printer->columns.items[column].has_text = true;
	if (type == SQLITE_BLOB)
		return spell_blob(sqlite3_column_blob(query, i),
				  (size_t)sqlite3_column_bytes(query, i), medium);
	return text_escape((const char *)sqlite3_column_text(query, i), medium);
}

/* Frees the text. */
static void put_cell(struct output *out, const char *before, char *text)
{
	output_string(out, before);
	output_string(out, text);
	free(text);
}

static void print_csv(struct printer *printer)
{
	name_columns(printer, TEXT_CSV);
	array_for_each(column, &printer->columns)
		put_cell(printer->out, column == printer->columns.items ? "" : ",",
			 memory_string(column->name));
	output_string(printer->out, "\n");
	while (next_row(printer)) {
		for (size_t i = 0; i < printer->columns.count; i++)
			put_cell(printer->out, i ? "," : "", spell_cell(printer, i, TEXT_CSV));
		output_string(printer->out, "\n");
	}
}

static void print_json(struct printer *printer, const struct trace *trace, bool is_net)
{
	struct json json = { .out = printer->out };

	name_columns(printer, TEXT_JSON);
	format_json_opening(&json, trace);
	json_word(&json, "times", times_name(is_net));
	json_open(&json, JSON_LINE "columns", '[');
	array_for_each(column, &printer->columns)
		json_format(&json, "", "%s", column->name);
	json_close(&json);
	json_open(&json, JSON_LINE "rows", '[');
	while (next_row(printer)) {
		json_open(&json, JSON_ROW, '{');
		for (size_t i = 0; i < printer->columns.count; i++) {
			json_begin(&json, "", 0);
			output_string(printer->out, printer->columns.items[i].name);
			put_cell(printer->out, ": ", spell_cell(printer, i, TEXT_JSON));
		}
		json_close(&json);
	}
	if (printer->status == SQLITE_DONE)
		json_finish(&json);
}

/* Numbers are aligned to the right. `*owed` is the blanks that only a later cell needs. */
static void put_aligned(struct printer *printer, size_t index, char *text, size_t *owed)
{
	const struct column *column = &printer->columns.items[index];
	size_t blanks = column->width - MIN(shorten_width(text), column->width);

	*owed = (index ? *owed + 2 : 0) + (column->has_text ? 0 : blanks);
	if (*text) {
		output_spaces(printer->out, *owed);
		*owed = 0;
	}
	*owed += column->has_text ? blanks : 0;
	put_cell(printer->out, "", text);
	if (column == array_last(&printer->columns))
		output_string(printer->out, "\n");
}

static void print_text(struct printer *printer)
{
	AUTO_FREE ARRAY(char *) held = { 0 };
	size_t owed = 0;

	name_columns(printer, TEXT_TERMINAL);

	size_t count = printer->columns.count;

	array_for_each(column, &printer->columns)
		*array_add(&held) = memory_string(column->name);
	while (held.count <= MEASURED_ROWS * count && next_row(printer))
		for (size_t i = 0; i < count; i++)
			*array_add(&held) = spell_cell(printer, i, TEXT_TERMINAL);
	for (size_t i = 0; i < held.count; i++) {
		struct column *column = &printer->columns.items[i % count];

		column->width = MAX(column->width, shorten_width(held.items[i]));
	}
	output_string(printer->out, terminal_colour(printer->out, COLOUR_BOLD));
	for (size_t i = 0; i < held.count; i++) {
		put_aligned(printer, i % count, held.items[i], &owed);
		if (i + 1 == count)
			output_string(printer->out, terminal_colour(printer->out, COLOUR_RESET));
	}
	while (next_row(printer))
		for (size_t i = 0; i < count; i++)
			put_aligned(printer, i, spell_cell(printer, i, TEXT_TERMINAL), &owed);
}

bool query_print(struct output *out, const struct trace *trace, sqlite3_stmt *query,
		 enum view_format format, bool is_net, struct error *error)
{
	struct printer printer = { out, query, .status = SQLITE_ROW };

	if (format == VIEW_JSON)
		print_json(&printer, trace, is_net);
	else if (format == VIEW_CSV)
		print_csv(&printer);
	else
		print_text(&printer);
	array_for_each(column, &printer.columns)
		free(column->name);
	free(printer.columns.items);
	return printer.status == SQLITE_ROW || printer.status == SQLITE_DONE ||
	       error_set(error, "the query failed: %s", sqlite3_errmsg(sqlite3_db_handle(query)));
}
