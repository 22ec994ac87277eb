#include "utils/tui/draw.h"

#include <inttypes.h>

#include "utils/analysis/sampled.h"
#include "utils/base/units.h"
#include "utils/tui/keys.h"

/* Above the list are the title and the columns' names; below it, the place and the status. */
#define ROWS_AROUND 4
#define INDENT 2

/* The notes on times go below the title only if they leave the list this many rows. */
#define LEAST_LIST_HEIGHT 6

#define HINTS "? help  / search  s sort  p hottest path  c callers  Tab graph/report  q quit"

enum column_type {
	COLUMN_TIME,
	COLUMN_SHARE,
	COLUMN_COUNT,
	COLUMN_RESUMES
};

static const struct column {
	const char *title;
	int width;
	enum stats_key key;
	enum column_type type;
	int name_width; /* that must be left for it to be shown */
} columns[] = {
	{ "TOTAL", 11, STATS_TOTAL, COLUMN_TIME, 30 },
	{ "%", 6, STATS_TOTAL, COLUMN_SHARE, 36 },
	{ "SELF", 11, STATS_SELF, COLUMN_TIME, 32 },
	{ "CALLS", 10, STATS_CALLS, COLUMN_COUNT, 34 },
	{ "RESUMES", 10, STATS_CALLS, COLUMN_RESUMES, 50 },
	{ "AVG", 11, STATS_AVERAGE, COLUMN_TIME, 52 },
	{ "MAX", 11, STATS_MAX, COLUMN_TIME, 54 },
};

/* The same, for the column that gives the order; and the most that any asks for. */
#define LEAST_NAME_WIDTH 10
#define MOST_NAME_WIDTH 54

/* Which columns there is room for. */
struct layout {
	bool is_shown[COUNT_OF(columns)];
	int name_width;
};

static bool is_sorted_by(const struct pane *pane, const struct column *column)
{
	return column->key == pane->key && column->type != COLUMN_SHARE &&
	       column->type != COLUMN_RESUMES;
}

static struct layout lay_out(const struct pane *pane)
{
	struct layout layout = { .name_width = screen_columns() };

	for (int wanted = LEAST_NAME_WIDTH; wanted <= MOST_NAME_WIDTH; wanted++) {
		for (size_t i = 0; i < COUNT_OF(columns); i++) {
			const struct column *column = &columns[i];
			int own =
				is_sorted_by(pane, column) ? LEAST_NAME_WIDTH : column->name_width;
			int left = layout.name_width - column->width - 1;

			if (own != wanted || left < wanted || !pane_has_key(pane, column->key) ||
			    (column->type == COLUMN_RESUMES && !pane->has_resumes))
				continue;
			layout.is_shown[i] = true;
			layout.name_width = left;
		}
	}
	return layout;
}

static int note_rows(const struct session *session)
{
	int count = (int)session->notes.count;

	return screen_rows() - ROWS_AROUND - count >= LEAST_LIST_HEIGHT ? count : 0;
}

int draw_list_height(const struct session *session)
{
	return screen_rows() > ROWS_AROUND ? screen_rows() - ROWS_AROUND - note_rows(session) : 1;
}

static void scroll_to_cursor(struct pane *pane, const struct layout *layout, size_t height)
{
	size_t count = pane->rows.count;
	uint32_t depth = count ? pane->rows.items[pane->cursor].depth : 0;
	uint32_t levels = (uint32_t)layout->name_width / INDENT / 2;

	/* A step scrolls by a row, and a leap puts the cursor in the middle. */
	if (pane->cursor + 1 == pane->top || pane->cursor == pane->top + height)
		pane->top = pane->cursor < pane->top ? pane->top - 1 : pane->top + 1;
	else if (pane->cursor < pane->top || pane->cursor > pane->top + height)
		pane->top = pane->cursor > height / 2 ? pane->cursor - height / 2 : 0;
	if (pane->top + height > count)
		pane->top = count > height ? count - height : 0;
	if (depth > pane->hidden_levels + levels || depth <= pane->hidden_levels)
		pane->hidden_levels = depth > levels ? depth - (levels * 3 / 4) : 0;
}

static void draw_title(struct session *session, const struct pane *pane)
{
	static const char *const titles[] = { "Graph", "Report", "Callers of", "Callees of" };
	const struct trace *trace = session->trace;
	struct screen_line line = screen_line(0, SCREEN_REVERSE);

	if (trace->gaps.count)
		screen_put(&line, SCREEN_BOLD,
			   trace_is_complete(trace) ? " [has gaps: ?]" : " [INCOMPLETE: ?]");
	screen_format(&line, SCREEN_BOLD, " %s ", titles[pane->kind]);
	if (pane->kind == PANE_CALLERS || pane->kind == PANE_CALLEES)
		screen_format(&line, SCREEN_BOLD, "%s ",
			      session->labels[pane->tree.nodes.items[1].function]);
	screen_format(&line, 0, "by %s | %s", stats_key_names[pane->key], trace->command);
	for (int i = 0; i < note_rows(session); i++) {
		line = screen_line(1 + i, 0);
		screen_format(&line, SCREEN_DIM, " %s", session->notes.items[i]);
	}
}

static void draw_heading(const struct pane *pane, const struct layout *layout, int y,
			 bool has_rough)
{
	struct screen_line line = screen_line(y, 0);

	for (size_t i = 0; i < COUNT_OF(columns); i++) {
		if (!layout->is_shown[i])
			continue;
		line.column += columns[i].width - (int)strlen(columns[i].title);
		screen_put(&line,
			   SCREEN_BOLD | (is_sorted_by(pane, &columns[i]) ? SCREEN_UNDERLINE : 0),
			   columns[i].title);
		line.column++;
	}
	line.column += pane->kind == PANE_REPORT ? 1 : 1 + INDENT;
	screen_put(&line, SCREEN_BOLD | (pane->key == STATS_NAME ? SCREEN_UNDERLINE : 0),
		   "FUNCTION");
	if (has_rough)
		screen_put(&line, SCREEN_DIM, "  [" UNITS_ROUGH " rough: ?]");
}

/* This and its callers return whether they have marked a figure as rough. */
static bool draw_time(struct screen_line *line, const struct times *times, const struct pane *pane,
		      uint32_t index, enum stats_key key)
{
	const struct tree_node *node = &pane->tree.nodes.items[index];
	uint64_t time = pane_value(pane, index, key);
	char text[UNITS_TIME_WIDTH + 1] = "";
	bool is_rough = key == STATS_SELF ? times_is_rough(times, node->self, node->self_tracer)
					  : times_is_rough(times, node->total, node->tracer);

	if (key == STATS_MAX)
		is_rough = times_format_call(times, text, time,
					     times_call_is_rough(times, &node->counts, time));
	else
		times_format(text, time, is_rough);
	screen_put(line, 0, text);
	return is_rough;
}

/* Among callers, every row has the figures of the function at the top. */
static bool counts_samples(const struct session *session, const struct pane *pane, uint32_t node)
{
	const struct tree_node *nodes = pane->tree.nodes.items;

	node = pane->kind == PANE_CALLERS ? nodes[TREE_ROOT].first_child : node;
	return function_is_sampled(&session->trace->functions.items[nodes[node].function]);
}

static bool draw_cell(struct screen_line *line, const struct session *session,
		      const struct pane *pane, uint32_t node, const struct column *column)
{
	uint64_t value = column->type == COLUMN_RESUMES ? pane->tree.nodes.items[node].resumes
							: pane_value(pane, node, column->key);
	double whole = session->stats.total ? (double)session->stats.total : 1;
	bool is_rough = false;

	if (pane->tree.nodes.items[node].folded) {
		line->column += column->width;
	} else if (column->key != STATS_TOTAL && column->key != STATS_SELF &&
		   counts_samples(session, pane, node)) {
		screen_format(line, 0, "%*s", column->width,
			      column->type == COLUMN_COUNT ? SAMPLED_MARK : "");
	} else if (column->type == COLUMN_TIME) {
		is_rough = draw_time(line, &session->times, pane, node, column->key);
	} else if (column->type == COLUMN_SHARE) {
		screen_format(line, 0, "%5.1f%%", 100 * (double)value / whole);
	} else {
		screen_format(line, 0, "%*" PRIu64, column->width, value);
	}
	if (column == columns && pane->tree.nodes.items[node].inherited)
		screen_put(line, 0, TIMES_INHERITED);
	else
		line->column++;
	return is_rough;
}

/* A row whose indentation is out of sight has "<" in its place, and one too far in has ">". */
static void draw_indentation(struct screen_line *line, const struct pane *pane,
			     const struct pane_row *row, const struct layout *layout)
{
	long levels = (long)row->depth - pane->hidden_levels;
	long most = layout->name_width * 3 / 4 / INDENT;
	bool is_leaf = pane->tree.nodes.items[row->node].first_child == TREE_ROOT;

	screen_put(line, SCREEN_DIM, levels < 0 ? "<" : levels > most ? ">" : " ");
	line->skip = pane->shift;
	if (pane->kind == PANE_REPORT)
		return;
	for (long i = 0; i < levels && i < most; i++)
		screen_put(line, SCREEN_DIM, ". ");
	screen_put(line, 0, is_leaf ? "  " : pane->is_open[row->node] ? "- " : "+ ");
}

static bool draw_row(struct session *session, const struct pane *pane, size_t index, int y,
		     const struct layout *layout)
{
	const struct pane_row *row = &pane->rows.items[index];
	const struct tree_node *node = &pane->tree.nodes.items[row->node];
	const char *label = session->labels[node->function];
	unsigned style = screen_kind_style(session->trace->functions.items[node->function].kind);
	struct screen_line line = screen_line(y, index == pane->cursor ? SCREEN_REVERSE : 0);
	bool has_rough = false;

	for (size_t i = 0; i < COUNT_OF(columns); i++)
		if (layout->is_shown[i])
			has_rough |= draw_cell(&line, session, pane, row->node, &columns[i]);
	draw_indentation(&line, pane, row, layout);
	if (session->matches[node->function])
		style |= SCREEN_BOLD | SCREEN_UNDERLINE;
	if (node->folded)
		screen_format(&line, SCREEN_DIM, "(back to %s, %" PRIu64 " time%s)", label,
			      node->folded, node->folded == 1 ? "" : "s");
	else
		screen_put(&line, style, label);
	if (node->site)
		screen_format(&line, SCREEN_DIM, "  %s %s",
			      site_preposition(pane->kind == PANE_CALLERS),
			      site_label_in_tree(&session->sites, session->trace, &pane->tree,
						 row->node, pane->kind == PANE_CALLERS));
	return has_rough;
}

/* The kind in words, for a screen without colour, and the end of the path if not all of it fits. */
static void draw_place(const struct session *session, const struct pane *pane)
{
	const struct function *function =
		&session->trace->functions.items[pane_node(pane)->function];
	struct screen_line line = screen_line(screen_rows() - 2, SCREEN_REVERSE);
	const char *file = function->file;

	screen_format(&line, 0, " %zu/%zu  %s  ", pane->cursor + 1, pane->rows.count,
		      function_kind_name(function->kind));
	if (pane_node(pane)->inherited)
		screen_format(&line, 0, TIMES_INHERITED " %s inherited  ",
			      units_time(pane_node(pane)->inherited).text);
	if (pane->hidden_levels)
		screen_format(&line, 0, "level %u  ", pane->rows.items[pane->cursor].depth + 1);

	const char *end = file + strlen(file);
	long room = screen_columns() - line.column - (long)strlen("...:99999");

	for (const char *slash; end - file > room && (slash = strchr(file + 1, '/'));)
		file = slash;
	screen_format(&line, 0, "%s%s", file == function->file ? "" : "...", file);
	if (function->line)
		screen_format(&line, 0, ":%u", function->line);
}

static void draw_pane(struct session *session, struct pane *pane)
{
	struct layout layout = lay_out(pane);
	bool has_frame = screen_rows() > ROWS_AROUND, has_rough = false;
	int height = draw_list_height(session), first = has_frame ? 2 + note_rows(session) : 0;

	scroll_to_cursor(pane, &layout, (size_t)height);
	for (int y = 0; y < height && pane->top + (size_t)y < pane->rows.count; y++)
		has_rough |= draw_row(session, pane, pane->top + (size_t)y, first + y, &layout);
	if (!has_frame)
		return;
	draw_title(session, pane);
	draw_heading(pane, &layout, first - 1, has_rough);
	if (pane->rows.count) {
		draw_place(session, pane);
	} else {
		struct screen_line line = screen_line(first, 0);

		screen_put(&line, 0, " There are no calls to show.");
	}
}

/* Lines of help, of which those from `top` on are drawn while there is room. */
struct sheet {
	int top;
	int count;
};

/* Takes a malloc'd text, and wraps it. Counting characters as columns is near enough for that. */
static void add_help(struct sheet *sheet, unsigned style, char *text)
{
	size_t width = screen_columns() > 1 ? (size_t)screen_columns() - 1 : 1;
	char *rest = text;

	do {
		size_t length = strnlen(rest, width);
		const char *space = rest[length] ? memrchr(rest, ' ', length) : NULL;
		int y = sheet->count++ - sheet->top;

		if (space)
			length = (size_t)(space - rest) + 1;
		while ((rest[length] & 0xc0) == 0x80)
			length++;
		if (y >= 0 && y < screen_rows() - 1) {
			struct screen_line line = screen_line(y, 0);

			screen_format(&line, style, " %.*s", (int)length, rest);
		}
		rest += length;
	} while (*rest);
	free(text);
}

static bool has_inherited(const struct stats *stats)
{
	array_for_each(row, &stats->rows)
		if (row->inherited)
			return true;
	return false;
}

/* Returns its number of lines. */
static int draw_help(const struct session *session)
{
	struct sheet sheet = { .top = session->help_top };

	screen_clear();
	if (session->trace->gaps.count)
		add_help(&sheet, SCREEN_BOLD, memory_string("What the trace lacks"));
	array_for_each(gap, &session->trace->gaps)
		add_help(&sheet, 0,
			 gap->process.id
				 ? memory_format("in process %s, %s",
						 actor_label(&gap->process).text, gap->reason)
				 : memory_string(gap->reason));
	if (session->notes.count)
		add_help(&sheet, SCREEN_BOLD, memory_string("Times"));
	for (size_t i = 0; i < session->notes.count; i++)
		add_help(&sheet, 0, memory_string(session->notes.items[i]));
	if (session->times.is_net || times_are_estimated(&session->times))
		add_help(&sheet, 0, memory_string(times_legend(&session->times)));
	if (has_inherited(&session->stats))
		add_help(&sheet, 0, memory_string(TIMES_INHERITED_NOTE));
	add_help(&sheet, SCREEN_BOLD, memory_string("Keys"));
	for (const struct binding *binding = bindings; binding->act; binding++)
		if (binding->label)
			add_help(&sheet, 0,
				 memory_format("%-14s %s", binding->label, binding->help));
	return sheet.count;
}

struct screen_line draw_session(struct session *session)
{
	screen_clear();
	if (!session->shows_help) {
		draw_pane(session, session_pane(session));
	} else {
		int last_top = draw_help(session) - (screen_rows() - 1);

		if (session->help_top > last_top) {
			session->help_top = last_top > 0 ? last_top : 0;
			draw_help(session);
		}
	}

	struct screen_line line = screen_line(screen_rows() - 1, 0);

	if (session->is_typing)
		screen_format(&line, 0, "/%s", session->query.items);
	else if (session->message)
		screen_put(&line, SCREEN_BOLD, session->message);
	else if (screen_rows() > 1)
		screen_put(&line, SCREEN_DIM,
			   session->shows_help ? "Up and Down scroll; any other key closes"
					       : HINTS);
	return line;
}
