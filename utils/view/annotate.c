#include "utils/view/annotate.h"

#include <sys/param.h>

#include "utils/source/sources.h"
#include "utils/view/format.h"
#include "utils/view/terminal.h"

#define MAX_DEFINITION_SIZE (1u << 20)
#define MAX_LINE_SIZE 1000
#define TAB_STOP 8

/* Without a definition to go by, lines that have no figures are shown in runs up to this long. */
#define MAX_FILLED_LINES 8

/* A line is hot from this share of the function's time, which rounds to one mark of its bar. */
#define HOT_PERCENT 10
#define BAR "#####"

enum source_state {
	SOURCE_CURRENT,
	SOURCE_NEWER,	  /* the file has changed, but the function is where it was */
	SOURCE_DIFFERENT, /* it is not, so the text would mislead */
	SOURCE_MISSING,
};

static const char *const state_names[] = { "current", "newer", "different", "missing" };

struct row {
	struct line_sum sum;
	const struct source_file *file; /* NULL if its text is not to be shown */
	bool has_figures;
	bool follows_gap;
};

/* One function, as it is shown. */
struct sheet {
	const struct listing *listing;
	const struct function *function;
	const char *file; /* the one that has most to say about it */
	enum source_state state;
	const char *problem; /* with SOURCE_MISSING */
	ARRAY(struct row) rows;
	struct line_time unplaced; /* the part of its total that is on no row */
	bool has_calls;
	bool has_suspensions;
	uint64_t most; /* the highest count on a row */
};

struct annotation {
	struct table table;
	const struct trace *trace;
	struct times times;
	struct sources sources;
};

/* The last line of the definition, or 0 if the function's own line does not begin one. */
static uint32_t end_of_definition(const struct source_file *file, const struct function *function)
{
	size_t size = source_definition(file, function, MAX_DEFINITION_SIZE);
	uint32_t last = size ? function->line : 0;

	while (last && last < file->lines.count &&
	       file->lines.items[last] < file->lines.items[function->line - 1] + size)
		last++;
	return last;
}

/* Only a def has a line that must name it. A module, a class and a lambda need not. */
static bool must_be_defined(const struct function *function, const struct source_file *file)
{
	const char *dot = strrchr(function->qualname, '.');
	const char *name = dot ? dot + 1 : function->qualname;

	return function->kind == FUNCTION_KIND_PYTHON && *name != '<' && *function->name != '<' &&
	       !source_defines_class(file, function);
}

static void add_row(struct sheet *sheet, const struct source_file *file, const struct line_sum *sum,
		    bool has_figures)
{
	const struct row *last = sheet->rows.count ? array_last(&sheet->rows) : NULL;
	bool follows_gap = last && (last->sum.file != sum->file || last->sum.line + 1 != sum->line);

	*array_add(&sheet->rows) = (struct row){ *sum, file, has_figures, follows_gap };
	sheet->has_calls |= sum->calls || sum->self.time < sum->total.time;
	sheet->has_suspensions |= sum->suspended > 0;
	sheet->most = MAX(sheet->most, sheet->listing->has_lines ? sum->hits : sum->calls);
	sheet->unplaced.time -= MIN(sum->total.time, sheet->unplaced.time);
	sheet->unplaced.tracer -= MIN(sum->total.tracer, sheet->unplaced.tracer);
}

/* Adds the lines from `*next` to just before `end`, which have no figures. */
static void fill(struct sheet *sheet, const struct source_file *file, const char *name,
		 uint32_t *next, uint32_t end)
{
	for (; file && *next < end && *next <= file->lines.count; ++*next)
		add_row(sheet, file, &(struct line_sum){ .file = name, .line = *next }, false);
}

/* Adds the rows of one file, whose sums are those from `sum` to just before `end`. */
static void add_file(struct annotation *annotation, struct sheet *sheet, const char *name,
		     const struct line_sum *sum, const struct line_sum *end)
{
	const struct function *function = sheet->function;
	const struct source_file *file =
		sources_open(&annotation->sources, annotation->trace, name);
	bool is_own = strcmp(name, function->file) == 0;
	uint32_t last = is_own ? end_of_definition(file, function) : 0;
	uint32_t highest = sum < end ? end[-1].line : 0;
	uint32_t next = is_own && function->line ? function->line : UINT32_MAX;
	enum source_state state = file->is_newer ? SOURCE_NEWER : SOURCE_CURRENT;

	if (file->problem)
		state = SOURCE_MISSING;
	else if (highest > file->lines.count ||
		 (is_own && must_be_defined(function, file) && (!last || highest > last)))
		state = SOURCE_DIFFERENT;
	if (!sheet->file || state > sheet->state) {
		sheet->file = name;
		sheet->state = state;
		sheet->problem = file->problem;
	}
	file = state <= SOURCE_NEWER ? file : NULL;
	for (; sum < end; sum++) {
		if (sum->line <= last || sum->line - next <= MAX_FILLED_LINES)
			fill(sheet, file, name, &next, sum->line);
		add_row(sheet, file, sum, true);
		if (sum->line >= next || next == UINT32_MAX)
			next = sum->line + 1;
	}
	fill(sheet, file, name, &next, last + 1);
}

static struct sheet lay_out(struct annotation *annotation, const struct listing *listing)
{
	const struct function *function = &annotation->trace->functions.items[listing->function];
	struct sheet sheet = { listing, function, .unplaced = listing->total };
	const struct line_sum *sums = listing->lines.items;
	size_t count = listing->lines.count;

	for (size_t first = 0, end; first < count; first = end) {
		for (end = first; end < count && strcmp(sums[end].file, sums[first].file) == 0;)
			end++;
		add_file(annotation, &sheet, sums[first].file, &sums[first + !sums[first].line],
			 &sums[end]);
	}
	if (!sheet.file)
		add_file(annotation, &sheet, function->file, NULL, NULL);
	return sheet;
}

/* Tabs become spaces, and nothing in it can act on a terminal. */
static void print_source(struct output *out, const char *text)
{
	AUTO_FREE byte_array wide = { 0 };
	size_t column = 0;

	for (; *text && (wide.count < MAX_LINE_SIZE || (*text & 0xc0) == 0x80); text++) {
		size_t count = *text == '\t' ? TAB_STOP - column % TAB_STOP : 1;

		column += (*text & 0xc0) == 0x80 ? 0 : count;
		while (count--)
			*array_add(&wide) = *text == '\t' ? ' ' : (uint8_t)*text;
	}
	array_add(&wide);
	format_text(out, "", (const char *)wide.items, *text ? "..." : "");
}

static void add_time(struct annotation *annotation, const char *key, const char *heading,
		     struct line_time time, bool is_unknown, const char *shown, int worth)
{
	table_add(&annotation->table, key, heading, COLUMN_TIME, time.time,
		  .is_unknown = is_unknown, .shown = shown, .worth = worth,
		  .is_rough = times_is_rough(&annotation->times, time.time, time.tracer));
}

static void add_columns(struct annotation *annotation, const struct sheet *sheet,
			const struct row *row)
{
	struct table *table = &annotation->table;
	const struct times *times = &annotation->times;
	const struct line_sum *sum = &row->sum;
	bool has_lines = sheet->listing->has_lines;
	uint64_t whole = sheet->listing->total.time, count = has_lines ? sum->hits : sum->calls;
	double share = whole ? MIN(100.0 * (double)sum->total.time / (double)whole, 100) : 0;
	const char *blank = row->has_figures ? NULL : "";
	const char *colour = share >= HOT_PERCENT ? COLOUR_RED : NULL;
	AUTO_FREE char *text = row->file ? source_line(row->file, sum->line) : NULL;
	char bar[] = BAR;
	int width = MAX(snprintf(NULL, 0, "%ju", (uintmax_t)sheet->most), (int)strlen("Calls"));

	bar[(size_t)((share + HOT_PERCENT) / (2 * HOT_PERCENT))] = '\0';
	table_add(table, "file", NULL, COLUMN_TEXT, .text = sum->file);
	table_add(table, "line", NULL, COLUMN_COUNT, sum->line);
	table_add(table, "hits", has_lines ? "Hits" : NULL, COLUMN_COUNT, sum->hits, .shown = blank,
		  .width = width, .is_unknown = !has_lines);
	table_add(table, "calls", has_lines ? NULL : "Calls", COLUMN_COUNT, sum->calls,
		  .width = width, .shown = blank);
	add_time(annotation, "total_ns", "Total", sum->total, false, blank, TABLE_ESSENTIAL);
	add_time(annotation, "self_ns", has_lines && sheet->has_calls ? "Self" : NULL, sum->self,
		 !has_lines, blank, -1);
	table_add(table, NULL, has_lines ? "Per hit" : "Per call", COLUMN_TIME,
		  count ? sum->total.time / count : 0, .shown = count ? NULL : "", .worth = -2,
		  .is_rough = times_is_rough(times, sum->total.time, sum->total.tracer));
	table_add(table, "suspended_ns", sheet->has_suspensions ? "Suspended" : NULL, COLUMN_TIME,
		  sum->suspended, .is_unknown = !has_lines, .shown = sum->suspended ? NULL : "");
	table_add(table, "net_total_ns", NULL, COLUMN_TIME,
		  times_net(times, sum->total.time, sum->total.tracer));
	table_add(table, "net_self_ns", NULL, COLUMN_TIME,
		  times_net(times, sum->self.time, sum->self.tracer), .is_unknown = !has_lines);
	table_add(table, "text", NULL, COLUMN_TEXT, .text = text, .is_unknown = !text);
	table_add(table, NULL, "Share", COLUMN_PERCENT, .percent = share, .shown = blank,
		  .colour = colour, .after = "");
	table_add(table, NULL, "", COLUMN_TEXT, .shown = bar, .width = -(int)strlen(BAR),
		  .colour = colour);
	table_add(table, NULL, "Line", COLUMN_COUNT, sum->line, .width = 5,
		  .worth = TABLE_ESSENTIAL, .colour = COLOUR_DIM);
	if (table->is_heading) {
		table_open_cell(table, "Source");
	} else if (text && *text && table_open_cell(table, "Source")) {
		const char *weight = colour ? COLOUR_BOLD : blank ? COLOUR_DIM : "";

		output_string(table->out, terminal_colour(table->out, weight));
		print_source(table->out, text);
		output_string(table->out, terminal_colour(table->out, *weight ? COLOUR_RESET : ""));
	}
}

/* Takes a malloc'd note, which may have text from the trace. */
static void note(struct table *table, char *text)
{
	AUTO_FREE char *safe = text_escape(text, TEXT_TERMINAL);

	format_note(table, safe);
	free(text);
}

static void print_title(struct table *table, const struct sheet *sheet)
{
	struct output *out = table->out;
	const struct listing *listing = sheet->listing;
	AUTO_FREE char *location = format_location(sheet->function);

	format_text(out, terminal_colour(out, COLOUR_BOLD), function_shown(sheet->function),
		    terminal_colour(out, COLOUR_RESET));
	output_format(out, ": %s in %ju call%s", units_time(listing->total.time).text,
		      (uintmax_t)listing->calls, listing->calls == 1 ? "" : "s");
	if (listing->resumes)
		output_format(out, " and %ju resume%s", (uintmax_t)listing->resumes,
			      listing->resumes == 1 ? "" : "s");
	output_format(out, "  %s%s%s\n", terminal_colour(out, COLOUR_DIM), location,
		      terminal_colour(out, COLOUR_RESET));
	if (sheet->state == SOURCE_MISSING)
		note(table,
		     memory_format("No source is shown: %s %s", sheet->file, sheet->problem));
	else if (sheet->state == SOURCE_DIFFERENT)
		note(table,
		     memory_format(
			     "No source is shown: %s does not have the function on these lines, "
			     "and so has changed since it was loaded",
			     sheet->file));
	else if (sheet->state == SOURCE_NEWER)
		note(table, memory_format("%s has changed since the recording began, so this may "
					  "not be the text that ran",
					  sheet->file));
}

static void print_footer(struct table *table, const struct sheet *sheet)
{
	const struct function *function = sheet->function;
	struct units_text unplaced = units_time(sheet->unplaced.time);

	if (sheet->listing->has_lines && sheet->unplaced.time)
		note(table,
		     memory_format("%s is on no line: a call went on from a fork, a pause or "
				   "a cut in the trace, or ran no line",
				   unplaced.text));
	else if (!sheet->listing->has_lines)
		note(table, memory_format("These are the calls that each line made. The other %s "
					  "is on no line%s",
					  unplaced.text,
					  function->kind == FUNCTION_KIND_PYTHON
						  ? "; record --lines would place it"
						  : ""));
}

/* A row goes on in the text where the table has left it, so these begin with its newline. */
static void print_gap(struct table *table, const struct row *row, const struct row *next)
{
	struct output *out = table->out;

	if (!next->follows_gap || (!next->file && next->sum.file == row->sum.file))
		return;
	output_format(out, "\n%s# ", terminal_colour(out, COLOUR_DIM));
	format_text(out, "", next->sum.file == row->sum.file ? "..." : next->sum.file,
		    terminal_colour(out, COLOUR_RESET));
}

static void print_sheet(struct annotation *annotation, const struct listing *listing)
{
	struct table *table = &annotation->table;
	struct json *json = table_json(table);
	struct sheet sheet = lay_out(annotation, listing);
	const struct row *rows = sheet.rows.items, blank = { .sum.file = "" };

	if (json) {
		json_open(json, JSON_LINE, '{');
		format_json_function(json, annotation->trace, listing->function);
		json_number(json, "calls", listing->calls);
		json_number(json, "resumes", listing->resumes);
		json_number(json, "total_ns", listing->total.time);
		json_number(json, "unplaced_ns", sheet.unplaced.time);
		json_word(json, "basis", listing->has_lines ? "lines" : "call_sites");
		json_word(json, "source", state_names[sheet.state]);
	} else {
		print_title(table, &sheet);
		if (rows && strcmp(rows->sum.file, sheet.function->file) != 0)
			note(table, memory_string(rows->sum.file));
	}
	table_for_each(i, table, "lines", sheet.rows.count) {
		add_columns(annotation, &sheet, rows ? &rows[i] : &blank);
		if (!json && !table->is_heading && i + 1 < sheet.rows.count)
			print_gap(table, &rows[i], &rows[i + 1]);
	}
	print_footer(table, &sheet);
	if (json)
		json_close(json);
	free(sheet.rows.items);
}

void annotate_print(struct output *out, const struct trace *trace, const struct listings *listings,
		    size_t count, enum view_format format)
{
	struct annotation annotation = { table_new(out, format), trace, .times = listings->times };
	struct table *table = &annotation.table;
	struct json *json = table_json(table);

	table->overflow = TABLE_CUTS_ENDS;
	if (json) {
		format_json_opening(json, trace);
		times_json(json, &annotation.times);
		json_open(json, "functions", '[');
	}
	format_times_notes(table, &annotation.times);
	if (listings->threshold)
		note(table, memory_format("Only the calls and resumes that took at least %s count",
					  units_time(listings->threshold).text));
	for (size_t i = 0; i < count; i++) {
		output_string(out, i && !json ? "\n" : "");
		print_sheet(&annotation, &listings->all.items[i]);
	}
	format_times_legend(table, &annotation.times);
	if (json)
		json_finish(json);
	sources_free(&annotation.sources);
}
