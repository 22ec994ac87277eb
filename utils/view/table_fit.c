#include "utils/view/table_fit.h"

#include <sys/param.h>

#include "utils/view/shorten.h"
#include "utils/view/terminal.h"

/* The layout goes by the first so many rows, so that a long table needs little memory. */
#define HELD_ROWS 4096

/* The room for names to which a column of negative worth gives way, and any other column. */
#define AMPLE_ROOM 50
#define FAIR_ROOM 32

/* Names keep this much even if the line then wraps. */
#define LEAST_ROOM 8

/* This share of the names may be shortened before a column is dropped for them. */
#define ODD_NAMES_PERCENT 10

struct column {
	size_t width; /* as for a pipe, or 0 for any */
	size_t widest;
	int worth;
	bool is_left;
	bool is_dropped;
};

/* Its text is what was written between these two offsets. */
struct cell {
	size_t start;
	size_t end;
	size_t column;
	const char *after;
};

struct table_fit {
	struct output *out;
	struct output_capture capture;
	ARRAY(struct column) columns;
	ARRAY(struct cell) cells;
	size_t next_column;
	size_t rows;
	bool is_heading_bold; /* until it has been written */
	enum table_overflow overflow;
	bool is_laid_out;
	char *dropped; /* the headings, or NULL */
};

struct table_fit *table_fit_begin(struct output *out, bool has_bold_heading,
				  enum table_overflow overflow)
{
	struct table_fit *fit = memory_zeroed(1, sizeof(*fit));

	fit->out = out;
	fit->overflow = overflow;
	fit->is_heading_bold = has_bold_heading;
	output_begin_capture(out, &fit->capture);
	return fit;
}

static void close_cell(struct table_fit *fit)
{
	output_flush(fit->out);
	if (fit->next_column)
		array_last(&fit->cells)->end = fit->capture.bytes.count;
}

void table_fit_open_cell(struct table_fit *fit, int width, int worth, const char *after)
{
	close_cell(fit);
	if (fit->next_column == fit->columns.count)
		*array_add(&fit->columns) = (struct column){
			.width = width == TABLE_ANY_WIDTH ? 0 : (size_t)abs(width),
			.worth = worth,
			.is_left = width < 0,
		};
	*array_add(&fit->cells) = (struct cell){ .start = fit->capture.bytes.count,
						 .column = fit->next_column++,
						 .after = after };
}

static const char *text_of(const struct table_fit *fit, const struct cell *cell)
{
	return fit->capture.bytes.items + cell->start;
}

/* The last column holds the names, if it has no width of its own. */
static bool is_of_names(const struct table_fit *fit, const struct column *column)
{
	return column == array_last(&fit->columns) && !column->width;
}

/* Notes each column's widest cell, and returns the width in which most names fit. */
static size_t measure(struct table_fit *fit)
{
	AUTO_FREE ARRAY(uint64_t) names = { 0 };

	array_for_each(cell, &fit->cells) {
		struct column *column = &fit->columns.items[cell->column];
		const char *text = text_of(fit, cell);
		size_t size = cell->end - cell->start;
		const char *newline = is_of_names(fit, column) ? memchr(text, '\n', size) : NULL;
		size_t width = shorten_measure(text, newline ? (size_t)(newline - text) : size);

		column->widest = MAX(column->widest, width);
		if (is_of_names(fit, column))
			*array_add(&names) = width;
	}
	array_sort(&names, compare_numbers);
	return names.count ? names.items[names.count - 1 - names.count * ODD_NAMES_PERCENT / 100]
			   : 0;
}

/* Whether the columns that are left give the names this much. */
static bool has_room(const struct table_fit *fit, size_t for_names)
{
	size_t used = 0;

	array_for_each(column, &fit->columns)
		if (!column->is_dropped)
			used += (used > 0) + column->is_left +
				(is_of_names(fit, column) ? for_names
							  : MAX(column->width, column->widest));
	return used <= fit->out->columns;
}

/* Of equals, the one furthest right. NULL if all that are left must stay. */
static struct column *find_least_worth(struct table_fit *fit)
{
	struct column *least = NULL;

	array_for_each(column, &fit->columns)
		if (!column->is_dropped && column->worth < TABLE_ESSENTIAL &&
		    !is_of_names(fit, column) && (!least || column->worth <= least->worth))
			least = column;
	return least;
}

static void list_dropped(struct table_fit *fit)
{
	for (size_t i = 0; i < MIN(fit->columns.count, fit->cells.count); i++) {
		const struct cell *heading = &fit->cells.items[i];
		const char *text = text_of(fit, heading),
			   *end = text + heading->end - heading->start;

		/* A title is bold by itself. */
		if (text < end && *text == '\033') {
			text += strlen(COLOUR_BOLD);
			end -= strlen(COLOUR_RESET);
		}
		if (fit->columns.items[i].is_dropped && text < end)
			memory_replace(&fit->dropped,
				       memory_format("%s%s%.*s", fit->dropped ? fit->dropped : "",
						     fit->dropped ? ", " : "", (int)(end - text),
						     text));
	}
}

static void lay_out(struct table_fit *fit)
{
	size_t usual_name = measure(fit);

	fit->is_laid_out = true;
	if (!fit->columns.count || has_room(fit, array_last(&fit->columns)->widest))
		return;
	array_for_each(column, &fit->columns)
		if (!is_of_names(fit, column))
			column->width = column->widest + (column->widest < column->width &&
							  column > fit->columns.items);
	for (struct column *least; (least = find_least_worth(fit)); least->is_dropped = true)
		if (has_room(fit, MIN(usual_name, least->worth < 0 ? AMPLE_ROOM : FAIR_ROOM)))
			break;
	list_dropped(fit);
}

/* Returns the columns that it took, or for a name any number. */
static size_t write_cell(struct table_fit *fit, const struct cell *cell, size_t used)
{
	const struct column *column = &fit->columns.items[cell->column];
	size_t size = cell->end - cell->start, width = shorten_measure(text_of(fit, cell), size);
	size_t padding = MAX(column->width, width) - width;

	if (is_of_names(fit, column) && fit->overflow != TABLE_WRAPS) {
		size_t room = MAX(fit->out->columns, used + LEAST_ROOM) - used;

		if (fit->overflow == TABLE_CUTS_ENDS)
			shorten_end(fit->out, text_of(fit, cell), size, room);
		else
			shorten_lines(fit->out, text_of(fit, cell), size, room);
		return 0;
	}
	output_spaces(fit->out, column->is_left ? 0 : padding);
	output_bytes(fit->out, text_of(fit, cell), size);
	output_spaces(fit->out, column->is_left ? padding : 0);
	return width + padding;
}

static void write_rows(struct table_fit *fit)
{
	struct output *out = fit->out;
	const char *after = "";
	size_t used = 0;

	output_end_capture(out, &fit->capture);
	if (!fit->is_laid_out)
		lay_out(fit);
	output_string(out, fit->is_heading_bold ? terminal_colour(out, COLOUR_BOLD) : "");
	array_for_each(cell, &fit->cells) {
		const struct column *column = &fit->columns.items[cell->column];

		if (!column->is_dropped) {
			output_string(out, after);
			output_spaces(out, column->is_left);
			used += strlen(after) + column->is_left;
			used += write_cell(fit, cell, used);
			after = cell->after ? cell->after : " ";
		}
		if (cell < array_last(&fit->cells) && cell[1].column)
			continue;
		output_string(out, fit->is_heading_bold ? terminal_colour(out, COLOUR_RESET) : "");
		output_string(out, "\n");
		fit->is_heading_bold = false;
		after = "";
		used = 0;
	}
	fit->cells.count = 0;
	free(fit->capture.bytes.items);
}

void table_fit_end_row(struct table_fit *fit)
{
	close_cell(fit);
	fit->next_column = 0;
	if (++fit->rows % HELD_ROWS)
		return;
	write_rows(fit);
	output_begin_capture(fit->out, &fit->capture);
}

char *table_fit_end(struct table_fit *fit)
{
	write_rows(fit);

	char *note = fit->dropped ? memory_format("No room for %s; a pipe gets all", fit->dropped)
				  : NULL;

	free(fit->dropped);
	free(fit->columns.items);
	free(fit->cells.items);
	free(fit);
	return note;
}
