#include "utils/tui/screen.h"

#define NCURSES_WIDECHAR 1

#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <stdarg.h>
#include <term.h>
#include <unistd.h>

#include "utils/base/array.h"
#include "utils/base/text.h"

#define ESCAPE_DELAY_MS 50

/* ncurses misses a resize that comes just before it begins to wait, until the wait ends. */
#define WAIT_MS 500

/* More than any terminal shows, however far it is scrolled. */
#define MAX_TEXT 8192

bool screen_check(struct error *error)
{
	const char *type = getenv("TERM");
	int status;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return error_set(error,
				 "tui needs a terminal; over ssh add -t, or use xtrace graph "
				 "or xtrace report");
	if (setupterm(NULL, STDOUT_FILENO, &status) != OK)
		return error_set(error, "the terminal type '%s' is unknown; set TERM, as to xterm",
				 type ? type : "");

	bool can_move = cursor_address != NULL;

	del_curterm(cur_term);
	return can_move ||
	       error_set(error, "a '%s' terminal cannot move its cursor; set TERM, as to xterm",
			 type);
}

bool screen_open(bool colour, struct error *error)
{
	static const short colours[] = {
		[FUNCTION_KIND_BUILTIN] = COLOR_CYAN,	 [FUNCTION_KIND_NATIVE] = COLOR_YELLOW,
		[FUNCTION_KIND_REGION] = COLOR_MAGENTA,	 [FUNCTION_KIND_GC] = COLOR_RED,
		[FUNCTION_KIND_SAMPLED] = COLOR_MAGENTA,
	};

	setlocale(LC_CTYPE, "");
	if (!newterm(NULL, stdout, stdin))
		return error_set(error, "cannot start the terminal; check TERM");
	cbreak();
	noecho();
	keypad(stdscr, true);
	timeout(WAIT_MS);
	set_escdelay(ESCAPE_DELAY_MS);
	if (colour && has_colors() && start_color() == OK && use_default_colors() == OK)
		for (size_t kind = 1; kind < COUNT_OF(colours); kind++)
			init_pair((short)kind, colours[kind], -1);
	return true;
}

void screen_close(void)
{
	endwin();
	setlocale(LC_CTYPE, "C");
}

int screen_rows(void)
{
	return LINES;
}

int screen_columns(void)
{
	return COLS;
}

static void set_style(unsigned style)
{
	attr_t attributes = (style & SCREEN_BOLD ? A_BOLD : 0) | (style & SCREEN_DIM ? A_DIM : 0) |
			    (style & SCREEN_REVERSE ? A_REVERSE : 0) |
			    (style & SCREEN_UNDERLINE ? A_UNDERLINE : 0);
	bool is_plain = (style & SCREEN_REVERSE) || COLOR_PAIRS <= FUNCTION_KIND_SAMPLED;

	/* A bar of one colour reads better than a patchwork. */
	if (style & SCREEN_REVERSE)
		attributes &= ~A_DIM;
	attr_set(attributes, (short)(is_plain ? 0 : style >> SCREEN_KIND_SHIFT), NULL);
}

struct screen_line screen_line(int row, unsigned style)
{
	set_style(style);
	for (int column = 0; style && column < COLS; column++)
		mvaddch(row, column, ' ');
	return (struct screen_line){ .row = row, .style = style };
}

static void put_character(struct screen_line *line, wchar_t character, int width)
{
	if (line->skip > 0) {
		line->skip -= width;
		line->column -= line->skip < 0 ? line->skip : 0;
		line->has_base = false;
		return;
	}

	/* After the last column, ncurses would put an accent on the next line. */
	bool fits = width ? line->column + width <= COLS : line->has_base && line->column < COLS;

	if (fits)
		mvaddnwstr(line->row, line->column, &character, 1);
	line->has_base = fits;
	line->column += width;
}

static void put_ascii(struct screen_line *line, const char *text)
{
	for (; *text; text++)
		put_character(line, (wchar_t)*text, 1);
}

/* Of valid UTF-8. The terminal's own encoding may be another. */
static const char *decode(const char *text, wchar_t *character)
{
	int length = *text & 0x80 ? __builtin_clz(~(unsigned)(uint8_t)*text << 24) : 0;

	*character = (uint8_t)*text++ & (0x7f >> length);
	for (; length > 1; length--)
		*character = *character << 6 | (*text++ & 0x3f);
	return text;
}

void screen_put(struct screen_line *line, unsigned style, const char *text)
{
	AUTO_FREE char *cut = memory_check(strndup(text, MAX_TEXT));
	AUTO_FREE char *safe = text_escape(cut, TEXT_TERMINAL);

	set_style(style | line->style);
	for (const char *at = safe; *at && line->column <= COLS;) {
		wchar_t character;
		char escape[16];

		at = decode(at, &character);
		if (wcwidth(character) >= 0) {
			put_character(line, character, wcwidth(character));
		} else {
			snprintf(escape, sizeof(escape), character > 0xffff ? "\\U%08x" : "\\u%04x",
				 (unsigned)character);
			put_ascii(line, escape);
		}
	}
	if (line->column > COLS)
		mvaddch(line->row, COLS - 1, '>');
}

void screen_format(struct screen_line *line, unsigned style, const char *format, ...)
{
	char text[MAX_TEXT];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	screen_put(line, style, text);
}

void screen_clear(void)
{
	erase();
}

static unsigned translate(wint_t code)
{
	static const struct {
		wint_t code;
		unsigned key;
	} keys[] = {
		{ KEY_UP, SCREEN_UP },
		{ KEY_DOWN, SCREEN_DOWN },
		{ KEY_LEFT, SCREEN_LEFT },
		{ KEY_RIGHT, SCREEN_RIGHT },
		{ KEY_PPAGE, SCREEN_PAGE_UP },
		{ KEY_NPAGE, SCREEN_PAGE_DOWN },
		{ KEY_HOME, SCREEN_HOME },
		{ KEY_END, SCREEN_END },
		{ KEY_BACKSPACE, SCREEN_BACKSPACE },
		{ KEY_ENTER, '\n' },
	};

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (keys[i].code == code)
			return keys[i].key;
	return SCREEN_RESIZED;
}

void screen_limit_wait(int milliseconds)
{
	timeout(milliseconds);
}

unsigned screen_read_key(const struct screen_line *prompt)
{
	wint_t code;

	curs_set(prompt != NULL);
	if (prompt)
		move(prompt->row, prompt->column < COLS ? prompt->column : COLS - 1);
	errno = 0;

	int result = get_wch(&code);

	/* A wait that runs out fails too, so only the terminal itself can tell of its end. */
	if (result == ERR)
		return isatty(STDIN_FILENO) && errno != EIO ? SCREEN_RESIZED : SCREEN_GONE;
	if (result == KEY_CODE_YES)
		return translate(code);
	if (code == ('L' & 0x1f))
		clearok(curscr, true);
	return code == '\b' || code == 0x7f ? SCREEN_BACKSPACE : code;
}
