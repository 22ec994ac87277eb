#include "utils/tui/keys.h"

#include <limits.h>

#include "utils/tui/draw.h"
#include "utils/tui/screen.h"

#define CONTROL(letter) ((letter)&0x1f)
#define SHIFT_STEP 8
#define MAX_SHIFT 4000
#define MAX_QUERY 200

static void move_rows(struct session *session, int rows)
{
	pane_move(session_pane(session), rows);
}

static void move_pages(struct session *session, int pages)
{
	move_rows(session, pages * draw_list_height(session));
}

static void shift_names(struct session *session, int columns)
{
	int *shift = &session_pane(session)->shift;

	if (*shift + columns >= 0 && *shift + columns <= MAX_SHIFT)
		*shift += columns;
}

static bool is_unfolded(const struct pane *pane)
{
	const struct tree_node *node = pane_node(pane);

	return node && node->first_child != TREE_ROOT &&
	       pane->is_open[node - pane->tree.nodes.items];
}

static void go_out(struct session *session, int argument UNUSED)
{
	struct pane *pane = session_pane(session);

	if (is_unfolded(pane))
		pane_fold(pane, false, false);
	else if (pane_node(pane) && pane_node(pane)->parent != TREE_ROOT)
		pane_go_to(pane, pane_node(pane)->parent);
}

static void go_in(struct session *session, int argument UNUSED)
{
	struct pane *pane = session_pane(session);

	if (is_unfolded(pane))
		pane_move(pane, 1);
	else
		pane_fold(pane, true, false);
}

static void fold_all(struct session *session, int open)
{
	pane_fold(session_pane(session), open, true);
}

static void drop_jumps(struct session *session, size_t kept)
{
	while (session->jumps.count > kept)
		pane_free(&session->jumps.items[--session->jumps.count]);
}

/* Goes to the graph or the report, and there to the function at the cursor. */
static void show_base(struct session *session, int kind)
{
	struct pane *from = session_pane(session);
	struct pane *to = kind == PANE_GRAPH ? &session->graph : &session->report;
	const struct tree_node *node = pane_node(from), *there = pane_node(to);

	if (node && there && node->function != there->function &&
	    !pane_find_function(to, node->function))
		session->message = "That function is not shown here";
	drop_jumps(session, 0);
	session->base = to;
}

static void switch_base(struct session *session, int argument UNUSED)
{
	show_base(session, session->base == &session->graph ? PANE_REPORT : PANE_GRAPH);
}

static void toggle(struct session *session, int argument UNUSED)
{
	struct pane *pane = session_pane(session);

	if (pane->kind == PANE_REPORT)
		show_base(session, PANE_GRAPH);
	else
		pane_fold(pane, !is_unfolded(pane), false);
}

static void follow_hottest(struct session *session, int argument UNUSED)
{
	if (session_pane(session)->kind == PANE_REPORT)
		show_base(session, PANE_GRAPH);
	if (!pane_follow_hottest(session_pane(session)))
		session->message = "The path ends here";
}

static void jump(struct session *session, int kind)
{
	const struct tree_node *node = pane_node(session_pane(session));
	struct tree tree;

	if (!node)
		return;
	if (kind == PANE_CALLERS)
		graph_callers(&tree, &session->whole, node->function);
	else
		graph_callees(&tree, &session->whole, node->function);
	if (tree.nodes.count > 1) {
		pane_init_tree(array_add(&session->jumps), (enum pane_kind)kind, session->trace,
			       &tree);
	} else {
		session->message = "That function is not in the graph";
		tree_free(&tree);
	}
}

static void go_back(struct session *session, int argument UNUSED)
{
	if (session->jumps.count)
		drop_jumps(session, session->jumps.count - 1);
	else
		memset(session->matches, 0, session->trace->functions.count * sizeof(bool));
}

static void sort_next(struct session *session, int direction)
{
	struct pane *pane = session_pane(session);
	int key = (int)pane->key;

	do
		key = (key + direction + STATS_NAME + 1) % (STATS_NAME + 1);
	while (!pane_has_key(pane, (enum stats_key)key));
	pane_sort(pane, (enum stats_key)key);
}

static void set_query_size(struct session *session, size_t size)
{
	array_reserve(&session->query, size + 1)[size] = '\0';
	session->query.count = size;
}

static void begin_search(struct session *session, int argument UNUSED)
{
	set_query_size(session, 0);
	session->is_typing = true;
}

static void find_next(struct session *session, int backwards)
{
	if (!session->query.count) {
		session->message = "Press / to search first";
		return;
	}
	for (size_t i = 0; i < session->trace->functions.count; i++)
		session->matches[i] = strcasestr(session->labels[i], session->query.items) != NULL;
	if (!pane_find_next(session_pane(session), session->matches, backwards))
		session->message = "No function here matches";
}

static void add_to_query(struct session *session, unsigned character)
{
	int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

	*array_add(&session->query) =
		(char)(more ? 0xff80u >> more | character >> 6 * more : character);
	while (more--)
		*array_add(&session->query) = (char)(0x80 | (character >> 6 * more & 0x3f));
	set_query_size(session, session->query.count);
}

static void type(struct session *session, unsigned key)
{
	size_t size = session->query.count;

	if (key == '\n' || key == SCREEN_ESCAPE) {
		session->is_typing = false;
		if (key == '\n' && size)
			find_next(session, false);
		else
			set_query_size(session, 0);
	} else if (key == SCREEN_BACKSPACE) {
		while (size && (session->query.items[--size] & 0xc0) == 0x80)
			;
		set_query_size(session, size);
	} else if (key == CONTROL('U')) {
		set_query_size(session, 0);
	} else if (key >= ' ' && key < SCREEN_UP && size < MAX_QUERY) {
		add_to_query(session, key);
	}
}

static void show_help(struct session *session, int argument UNUSED)
{
	session->shows_help = true;
	session->help_top = 0;
}

static void quit(struct session *session, int argument UNUSED)
{
	session->is_over = true;
}

/* clang-format off */
const struct binding bindings[] = {
	{ { SCREEN_UP, 'k' }, "Up Down k j", "move", move_rows, -1 },
	{ { SCREEN_DOWN, 'j' }, NULL, NULL, move_rows, 1 },
	{ { SCREEN_PAGE_UP, CONTROL('B') }, "PgUp PgDn", "move by a page", move_pages, -1 },
	{ { SCREEN_PAGE_DOWN, CONTROL('F') }, NULL, NULL, move_pages, 1 },
	{ { SCREEN_HOME }, "Home End", "first, last row", move_rows, -INT_MAX },
	{ { SCREEN_END, 'G' }, NULL, NULL, move_rows, INT_MAX },
	{ { SCREEN_LEFT, 'h' }, "Left h", "fold, or go to the row above in the tree", go_out, 0 },
	{ { SCREEN_RIGHT, 'l' }, "Right l", "unfold, or go inside", go_in, 0 },
	{ { '\n', ' ' }, "Enter Space", "fold or unfold; from the report, go to the graph", toggle, 0 },
	{ { '+', '=' }, "+ -", "unfold, fold all below", fold_all, true },
	{ { '-' }, NULL, NULL, fold_all, false },
	{ { 'p' }, "p", "follow the hottest path, less idle time", follow_hottest, 0 },
	{ { 'c' }, "c", "the function's callers", jump, PANE_CALLERS },
	{ { 'd' }, "d", "its callees, from all its calls", jump, PANE_CALLEES },
	{ { SCREEN_BACKSPACE, SCREEN_ESCAPE }, "Backspace Esc", "go back from those", go_back, 0 },
	{ { 'g' }, "g r Tab", "the function in the graph, the report, the other", show_base, PANE_GRAPH },
	{ { 'r' }, NULL, NULL, show_base, PANE_REPORT },
	{ { '\t' }, NULL, NULL, switch_base, 0 },
	{ { 's' }, "s S", "sort by the next, previous column", sort_next, 1 },
	{ { 'S' }, NULL, NULL, sort_next, -1 },
	{ { '/' }, "/", "search for a part of a name", begin_search, 0 },
	{ { 'n' }, "n N", "next, previous match", find_next, false },
	{ { 'N' }, NULL, NULL, find_next, true },
	{ { '<' }, "< >", "scroll the names", shift_names, -SHIFT_STEP },
	{ { '>' }, NULL, NULL, shift_names, SHIFT_STEP },
	{ { '?' }, "?", "this help, and what the trace lacks", show_help, 0 },
	{ { 'q' }, "q", "quit", quit, 0 },
	{ { 0 }, NULL, NULL, NULL, 0 },
};
/* clang-format on */

static const struct binding *find_binding(unsigned key)
{
	for (const struct binding *binding = bindings; binding->act; binding++)
		for (const unsigned *bound = binding->keys; *bound; bound++)
			if (*bound == key)
				return binding;
	return NULL;
}

/* The keys that move scroll it, and any other closes it. */
static void press_in_help(struct session *session, const struct binding *binding)
{
	long top = session->help_top;

	if (binding && binding->act == move_rows)
		top += binding->argument;
	else if (binding && binding->act == move_pages)
		top += (long)binding->argument * draw_list_height(session);
	else
		session->shows_help = false;
	session->help_top = (int)(top < 0 ? 0 : top > INT_MAX ? INT_MAX : top);
}

void keys_press(struct session *session, unsigned key)
{
	const struct binding *binding = find_binding(key);

	if (key == SCREEN_RESIZED)
		return;
	session->message = NULL;
	if (key == SCREEN_GONE)
		session->is_over = true;
	else if (session->is_typing)
		type(session, key);
	else if (session->shows_help)
		press_in_help(session, binding);
	else if (binding)
		binding->act(session, binding->argument);
}
