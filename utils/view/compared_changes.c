#include <inttypes.h>

#include "utils/view/compared.h"
#include "utils/view/terminal.h"

#define COLOUR_GREEN "\033[32m"
#define CELL_WIDTH 12

/* A figure of both sides. */
struct pair {
	uint64_t of[SIDES];
};

#define PAIR(amounts, member)                                                                      \
	((struct pair){ { (amounts)[BEFORE].member, (amounts)[AFTER].member } })

static int64_t rise_of(struct pair pair)
{
	return (int64_t)(pair.of[AFTER] - pair.of[BEFORE]);
}

/* For programs. */
static void add_pair(struct table *table, const char *key, struct pair pair, bool is_known)
{
	struct json *json = table_json(table);

	if (!json || !is_known) {
		table_add(table, key, .is_unknown = true);
		return;
	}
	json_open(json, key, '{');
	json_number(json, "before", pair.of[BEFORE]);
	json_number(json, "after", pair.of[AFTER]);
	json_format(json, "change", "%" PRId64, rise_of(pair));
	json_close(json);
}

/* For people. */
static void add_change(struct table *table, const char *heading, enum column_kind kind,
		       struct pair pair, bool is_rough)
{
	int64_t rise = rise_of(pair);
	const char *colour = rise > 0 ? COLOUR_RED : rise ? COLOUR_GREEN : NULL;
	const char *sign = rise > 0 ? "+" : rise ? "-" : NULL;

	table_add(table, NULL, heading, kind, change_size(rise), .width = CELL_WIDTH, .sign = sign,
		  .worth = 1, .colour = colour, .is_rough = is_rough);
}

static void add_calls(struct table *table, struct pair calls)
{
	add_pair(table, "calls", calls, true);
	add_change(table, "Calls change", COLUMN_COUNT, calls, false);
	table_add(table, NULL, "Before", COLUMN_COUNT, calls.of[BEFORE], .width = CELL_WIDTH,
		  .worth = -1);
	table_add(table, NULL, "After", COLUMN_COUNT, calls.of[AFTER], .width = CELL_WIDTH,
		  .worth = -1);
}

/* A trace without weights has no net times to compare with those of another. */
static bool knows_net(const struct compared_side *sides, bool has_times)
{
	return has_times && sides[BEFORE].has_weights == sides[AFTER].has_weights;
}

static void add_time(struct compared_view *view, const char *key, const char *heading,
		     struct pair time, struct pair tracer, bool has_times)
{
	const struct compared_side *sides = view->comparison->sides;
	struct compared_time of[SIDES];
	struct pair net;
	char net_key[32];

	for (enum side side = BEFORE; side < SIDES; side++) {
		of[side] = (struct compared_time){ &sides[side].times, time.of[side],
						   tracer.of[side] };
		net.of[side] = times_net(&sides[side].times, time.of[side], tracer.of[side]);
	}
	stpcpy(stpcpy(net_key, "net_"), key);
	add_pair(&view->table, key, time, has_times);
	add_pair(&view->table, net_key, net, knows_net(sides, has_times));
	if (has_times)
		add_change(&view->table, heading, COLUMN_SHORT_TIME, time,
			   times_change_is_rough(of[BEFORE], of[AFTER]));
}

static void print_name(struct compared_view *view, const struct change *change,
		       const struct compared_edge *edge)
{
	const struct compared_function *functions = view->comparison->functions.items;

	if (edge && edge->caller != NO_FUNCTION)
		compared_print_text(view, "", functions[edge->caller].name, " ");
	if (edge)
		output_string(view->table.out, view->table.format == VIEW_MARKDOWN ? "→ " : "-> ");
	compared_print_text(view, "", functions[change->function].name, "");
	if (strcmp(change->status, "changed") != 0)
		output_format(view->table.out, " (%s)", change->status);
}

static void add_columns(struct compared_view *view, const struct change *change, bool is_edge,
			bool has_times)
{
	const struct comparison *comparison = view->comparison;
	const struct compared_function *functions = comparison->functions.items;
	const struct compared_edge *edge = is_edge ? &comparison->edges.items[change->edge] : NULL;
	struct call_path path = { .functions = { change->function }, 1 };
	struct table *table = &view->table;
	struct json *json = table_json(table);
	bool is_text = table->format == VIEW_TEXT;
	const char *edge_title = is_text ? "Caller -> function" : "Caller → function";

	if (change->edge != NO_EDGE)
		path = comparison_explain(comparison, change->edge);
	table_add(table, "status", NULL, COLUMN_TEXT, .text = change->status);
	if (json)
		compared_json_function(view, false, change->function,
				       functions[change->function].source);
	if (json && edge)
		compared_json_function(view, true, edge->caller, functions[edge->caller].source);
	add_calls(table, PAIR(change->amounts, calls));
	add_time(view, "total_ns", "Total change", PAIR(change->amounts, total),
		 PAIR(change->amounts, tracer), has_times);
	if (!is_edge)
		add_time(view, "self_ns", "Self change", PAIR(change->amounts, self),
			 PAIR(change->amounts, self_tracer), has_times);
	if (table_open_cell(table, edge ? edge_title : "Function"))
		print_name(view, change, edge);
	if (is_text && !table->is_heading && path.count > 1u + is_edge) {
		output_format(table->out, "\n%*s%s", CELL_WIDTH, "",
			      terminal_colour(table->out, COLOUR_DIM));
		compared_print_path(view, &path);
		output_string(table->out, terminal_colour(table->out, COLOUR_RESET));
	} else if (json || (!is_text && table_open_cell(table, "Path"))) {
		compared_print_path(view, &path);
	}
}

static void print_table(struct compared_view *view, const struct changes *changes, bool is_of_edges)
{
	const change_array *rows = is_of_edges ? &changes->edges : &changes->functions;
	const char *key = is_of_edges ? JSON_LINE "edges" : JSON_LINE "functions";

	if (!rows->count && view->table.format != VIEW_JSON)
		return;
	if (view->table.format == VIEW_MARKDOWN || (view->table.format == VIEW_TEXT && is_of_edges))
		output_string(view->table.out, "\n");
	table_for_each(i, &view->table, key, compared_row_count(view, rows->count))
		add_columns(view, &rows->items[i], is_of_edges, changes->has_times);
	compared_print_omitted(view, rows->count);
}

static void print_times_notes(struct compared_view *view)
{
	const struct compared_side *sides = view->comparison->sides;

	if (sides[AFTER].times.is_net) {
		AUTO_FREE char *note = memory_format(TIMES_NET_NOTE "%s before and %s after",
						     times_cost(&sides[BEFORE].times).text,
						     times_cost(&sides[AFTER].times).text);

		format_note(&view->table, note);
	}
	for (enum side side = BEFORE; side < SIDES; side++) {
		struct times_notes notes = times_clock_notes(&sides[side].times);

		for (size_t i = 0; i < notes.count; i++) {
			AUTO_FREE char *note = memory_format("%s (%s)", notes.items[i],
							     side == BEFORE ? "before" : "after");

			format_note(&view->table, note);
		}
	}
}

void changes_print(struct compared_view *view, const struct changes *changes,
		   const string_array *notes)
{
	bool is_markdown = view->table.format == VIEW_MARKDOWN;
	const struct compared_side *sides = view->comparison->sides;

	if (view->table.format == VIEW_JSON) {
		compared_json_opening(view);
		add_pair(&view->table, "tracer_ns", PAIR(sides, times.tracer),
			 knows_net(sides, changes->has_times));
	} else {
		if (is_markdown) {
			compared_print_text(view, "### xtrace diff: ", sides[BEFORE].label, " → ");
			compared_print_text(view, "", sides[AFTER].label, "\n");
		}
		array_for_each(note, notes)
			compared_print_note(view, *note);
		if (changes->has_times)
			print_times_notes(view);
		if (!changes->functions.count && !changes->edges.count)
			output_string(view->table.out,
				      is_markdown ? "\nNo differences.\n" : "no differences\n");
	}
	view->table.has_titles = true;
	print_table(view, changes, false);
	print_table(view, changes, true);
	format_times_legend(
		&view->table,
		&sides[times_are_estimated(&sides[BEFORE].times) ? BEFORE : AFTER].times);
	if (view->table.format == VIEW_JSON)
		json_finish(&view->table.json);
}
