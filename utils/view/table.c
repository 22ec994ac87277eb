#include "utils/view/table.h"

#include <ctype.h>
#include <strings.h>

#include "utils/base/units.h"
#include "utils/view/table_fit.h"
#include "utils/view/terminal.h"

static const int usual_widths[] = {
	[COLUMN_COUNT] = 10,
	[COLUMN_TIME] = UNITS_TIME_WIDTH,
	[COLUMN_PERCENT] = 6,
	[COLUMN_SHORT_TIME] = UNITS_TIME_WIDTH,
	[COLUMN_SIZE] = UNITS_TIME_WIDTH,
	[COLUMN_TEXT] = TABLE_ANY_WIDTH,
};

static bool is_for_people(const struct table *table)
{
	return table->format == VIEW_TEXT || table->format == VIEW_MARKDOWN;
}

/* Whether this is a line of headings in capitals, which is bold from end to end. */
static bool is_in_capitals(const struct table *table)
{
	return table->is_heading && table->format == VIEW_TEXT && !table->has_titles;
}

static void end_row(struct table *table)
{
	if (table->fit) {
		table_fit_end_row(table->fit);
		return;
	}
	if (is_in_capitals(table))
		output_string(table->out, terminal_colour(table->out, COLOUR_RESET));
	output_string(table->out, table->format == VIEW_MARKDOWN ? " |\n" : "\n");
	if (table->format != VIEW_MARKDOWN || !table->is_heading)
		return;
	for (size_t i = 0; i < table->cells; i++)
		output_string(table->out, table->left_aligned >> i & 1 ? "|---" : "|--:");
	output_string(table->out, "|\n");
}

static void end_fit(struct table *table)
{
	AUTO_FREE char *note = table_fit_end(table->fit);

	table->fit = NULL;
	if (note)
		terminal_note(table->out, note);
}

bool table_next_row(struct table *table, const char *key, bool has_more)
{
	struct json *json = table_json(table);

	if (table->passes && json)
		json_close(json);
	else if (table->passes)
		end_row(table);
	else if (json && key)
		json_open(json, key, '[');
	table->is_heading = !table->passes && !json;
	table->cells = table->left_aligned = 0;
	if (table->is_heading && table->format == VIEW_TEXT && table->out->columns)
		table->fit = table_fit_begin(table->out, is_in_capitals(table), table->overflow);
	else if (is_in_capitals(table))
		output_string(table->out, terminal_colour(table->out, COLOUR_BOLD));
	if (json && has_more)
		json_open(json, JSON_ROW, '{');
	else if (json && key)
		json_close(json);
	table->passes = has_more || table->is_heading ? table->passes + 1 : 0;
	if (table->fit && !table->passes)
		end_fit(table);
	return table->passes;
}

static void pad(struct output *out, size_t length, size_t width)
{
	if (length < width)
		output_spaces(out, width - length);
}

static void put_fitted(struct table *table, const struct table_column *column, const char *text,
		       int width, const char *colour)
{
	struct output *out = table->out;
	bool is_key = table->sorted_by && strcasecmp(table->sorted_by, column->heading) == 0;

	table_fit_open_cell(table->fit, width, is_key ? TABLE_ESSENTIAL : column->worth,
			    column->after);
	output_string(out, colour ? terminal_colour(out, colour) : "");
	output_string(out, text + (column->kind == COLUMN_TIME ? strspn(text, " ") : 0));
	output_string(out, colour ? terminal_colour(out, COLOUR_RESET) : "");
}

/* In text, a second space sets off a cell that is aligned to the left from the figures. */
static void put_cell(struct table *table, const struct table_column *column, const char *text)
{
	struct output *out = table->out;
	int width = column->width ? column->width : usual_widths[column->kind];
	bool is_text = table->format == VIEW_TEXT, is_left = width < 0;
	const char *title_colour = table->has_titles ? COLOUR_BOLD : NULL;
	const char *colour = table->is_heading ? title_colour : column->colour;
	size_t length = strlen(text),
	       size = is_text && width != TABLE_ANY_WIDTH ? (size_t)abs(width) : 0;

	if (table->fit) {
		put_fitted(table, column, text, width, colour);
		return;
	}
	if (table->cells && is_text && table->after)
		output_string(out, table->after);
	else if (table->cells)
		output_string(out, " ");
	if (is_left || !is_text)
		output_string(out, is_text ? " " : "| ");
	if (is_text && colour)
		output_string(out, terminal_colour(out, colour));
	if (!is_left)
		pad(out, length, size);
	output_bytes(out, text, length);
	if (is_left)
		pad(out, length, size);
	if (is_text && colour)
		output_string(out, terminal_colour(out, COLOUR_RESET));
	table->left_aligned |= (uint32_t)is_left << table->cells++;
	table->after = column->after;
}

/* Malloc'd. */
static char *spell_heading(const struct table *table, const char *heading)
{
	char *text = memory_string(heading);

	for (char *at = text; *at && is_in_capitals(table); at++)
		*at = (char)toupper((unsigned char)*at);
	return text;
}

static void show(struct table *table, const struct table_column *column)
{
	const char *words = column->is_unknown ? "" : column->shown;
	bool is_rough = column->is_rough && !words && !table->is_heading;
	char figure[48] = "", *at = figure, *text = NULL;

	if (is_rough && (column->kind == COLUMN_SHORT_TIME || column->kind == COLUMN_SIZE))
		at = stpcpy(at, UNITS_ROUGH);
	at = stpcpy(at, column->sign ? column->sign : "");
	if (table->is_heading)
		words = text = spell_heading(table, column->heading);
	else if (column->kind == COLUMN_COUNT)
		output_put_number(at, column->number);
	else if (column->kind == COLUMN_TIME)
		units_format_time(at, column->number);
	else if (column->kind == COLUMN_SHORT_TIME)
		stpcpy(at, units_time(column->number).text);
	else if (column->kind == COLUMN_SIZE)
		stpcpy(at, units_bytes(column->number).text);
	else if (column->kind == COLUMN_PERCENT)
		snprintf(figure, sizeof(figure), "%.1f%%", column->percent);
	else if (!words)
		words = text = text_escape(column->text, table_medium(table));
	if (is_rough && column->kind == COLUMN_TIME)
		units_mark_rough(at);
	table->has_rough |= is_rough && column->kind != COLUMN_SIZE;
	put_cell(table, column, words ? words : figure);
	free(text);
}

static void put_csv(struct table *table, const struct table_column *column)
{
	if (table->cells++)
		output_string(table->out, ",");
	if (table->is_heading)
		output_string(table->out, column->key);
	else if (!column->is_unknown && column->kind == COLUMN_TEXT)
		output_escaped(table->out, column->text, TEXT_CSV);
	else if (column->kind == COLUMN_FLAG)
		output_string(table->out, column->number ? "true" : "false");
	else if (!column->is_unknown)
		output_number(table->out, column->number);
}

void table_add_column(struct table *table, const struct table_column *column)
{
	if (!(is_for_people(table) ? column->heading : column->key))
		return;
	if (is_for_people(table))
		show(table, column);
	else if (table->format == VIEW_CSV)
		put_csv(table, column);
	else if (column->kind == COLUMN_TEXT)
		json_string(&table->json, column->key, column->is_unknown ? NULL : column->text);
	else if (column->kind == COLUMN_FLAG)
		json_bool(&table->json, column->key, column->number);
	else
		json_number_if(&table->json, column->key, !column->is_unknown, column->number);
}

bool table_open_cell(struct table *table, const char *heading)
{
	table_add(table, NULL, heading, COLUMN_TEXT, .shown = "");
	return is_for_people(table) && !table->is_heading;
}
