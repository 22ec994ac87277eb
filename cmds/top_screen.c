#include "cmds/top_screen.h"

#include "utils/tui/screen.h"

#define PROGRAM_LINES 3

/* How soon a signal, or the recorder's end, is noticed. */
#define MAX_WAIT_MS 100

/* In the order of enum activity_key. */
#define SORT_KEYS "stcpn"

struct board {
	struct top_feed *feed;
	struct output *out;
	size_t row_count;
	size_t page; /* how many rows fit */
	bool is_frozen;
};

static size_t count_lines(const char *text)
{
	size_t count = *text != '\0';

	for (; (text = strchr(text, '\n')); text++)
		count += text[1] != '\0';
	return count;
}

static void put_line(int row, unsigned style, const char *text)
{
	struct screen_line line = screen_line(row, style);

	screen_put(&line, 0, text);
}

/* The headings are the first line after the top one that is no note. */
static void draw_table(struct board *board, int room)
{
	struct top_view *view = &board->feed->view;
	struct output_capture capture;
	int headings = 0;

	board->out->columns = (size_t)screen_columns();
	view->skipped = MIN(view->skipped, board->row_count - MIN(board->page, board->row_count));
	view->limit = (size_t)MAX(room, 1);
	output_begin_capture(board->out, &capture);
	board->row_count = top_print(board->out, &board->feed->activity, view);
	output_end_capture(board->out, &capture);
	array_add(&capture.bytes);

	char *rest = capture.bytes.items;

	for (int row = 0; rest && row < room; row++) {
		const char *text = strsep(&rest, "\n");

		if (!headings && row && *text != '#')
			headings = row;
		put_line(row,
			 !row		   ? SCREEN_BOLD
			 : row == headings ? SCREEN_REVERSE
			 : *text == '#'	   ? SCREEN_DIM
					   : 0,
			 text);
	}
	board->page = (size_t)MAX(room - headings - 1, 1);
	free(capture.bytes.items);
}

static void draw(struct board *board)
{
	const struct top_view *view = &board->feed->view;
	AUTO_FREE char *program = top_feed_last_lines(board->feed, PROGRAM_LINES);
	int last = screen_rows() - 1, room = last - (int)count_lines(program);
	char *rest = program;

	screen_clear();
	draw_table(board, room);
	for (int row = room; row < last; row++)
		put_line(row, SCREEN_DIM, strsep(&rest, "\n"));

	struct screen_line keys = screen_line(last, SCREEN_REVERSE);

	screen_format(
		&keys, 0, "q quit  space %s  a %s  by %s: s self t total c calls p p99 n name",
		board->is_frozen ? "go on" : "freeze",
		view->span == ACTIVITY_WHOLE ? "latest" : "all", activity_key_names[view->key]);
}

static void take_key(struct board *board, unsigned key)
{
	struct top_view *view = &board->feed->view;
	const char *sort = key && key < 0x80 ? strchr(SORT_KEYS, (int)key) : NULL;

	if (sort)
		view->key = (enum activity_key)(sort - SORT_KEYS);
	if (sort || key == SCREEN_HOME)
		view->skipped = 0;
	else if (key == 'a')
		view->span = view->span == ACTIVITY_WHOLE ? ACTIVITY_LATEST : ACTIVITY_WHOLE;
	else if (key == ' ')
		board->is_frozen = !board->is_frozen;
	else if (key == SCREEN_DOWN || key == SCREEN_PAGE_DOWN)
		view->skipped += key == SCREEN_DOWN ? 1 : board->page;
	else if (key == SCREEN_UP || key == SCREEN_PAGE_UP)
		view->skipped -= MIN(key == SCREEN_UP ? 1 : board->page, view->skipped);
	else if (key == SCREEN_END)
		view->skipped = board->row_count;
}

bool top_screen_run(struct top_feed *feed, bool is_utf8, const volatile sig_atomic_t *must_end,
		    struct error *error)
{
	AUTO_FREE struct output *out = memory_zeroed(1, sizeof(*out));
	struct board board = { .feed = feed, .out = out };
	bool is_read = true;

	out->is_utf8 = is_utf8;
	if (!screen_open(false, error))
		return false;
	for (unsigned key = 0;
	     is_read && !feed->has_ended && !*must_end && key != 'q' && key != SCREEN_GONE;) {
		take_key(&board, key);
		if (!board.is_frozen && !top_feed_time_left(feed))
			is_read = top_feed_read(feed, error);
		draw(&board);
		screen_limit_wait(board.is_frozen ? MAX_WAIT_MS
						  : MIN(top_feed_time_left(feed), MAX_WAIT_MS));
		key = screen_read_key(NULL);
	}
	screen_close();
	feed->view.skipped = 0;
	return is_read;
}
