/* The terminal, through ncurses. Only one may be open. */
#pragma once

#include <stddef.h>
#include <wchar.h>

#include "utils/base/error.h"
#include "utils/format/log.h"

/* A character is its own code. These are beyond every character's. */
enum screen_key {
	SCREEN_UP = 0x110000,
	SCREEN_DOWN,
	SCREEN_LEFT,
	SCREEN_RIGHT,
	SCREEN_PAGE_UP,
	SCREEN_PAGE_DOWN,
	SCREEN_HOME,
	SCREEN_END,
	SCREEN_BACKSPACE,
	SCREEN_RESIZED, /* or anything else that only calls for drawing again */
	SCREEN_GONE,	/* there will be no more */
};

#define SCREEN_ESCAPE 033

/* Bits, to be joined with at most one screen_kind_style(). */
enum screen_style {
	SCREEN_BOLD = 1,
	SCREEN_DIM = 2,
	SCREEN_REVERSE = 4,
	SCREEN_UNDERLINE = 8,
};

#define SCREEN_KIND_SHIFT 4

static inline unsigned screen_kind_style(enum function_kind kind)
{
	return kind <= FUNCTION_KIND_SAMPLED && kind != FUNCTION_KIND_AWAIT
		       ? (unsigned)kind << SCREEN_KIND_SHIFT
		       : 0;
}

/* Whether there is a terminal that will do. It leaves the terminal as it is. */
bool screen_check(struct error *error);

bool screen_open(bool colour, struct error *error);
void screen_close(void);

int screen_rows(void);
int screen_columns(void);

/* A line that is written from left to right. What is past its end is dropped. */
struct screen_line {
	int row;
	int column;
	int skip;	/* columns of the text to come that are scrolled out of sight */
	bool has_base;	/* a character that an accent can join was put last */
	unsigned style; /* added to that of each text */
};

struct screen_line screen_line(int row, unsigned style);

/* Any bytes: what could act on the terminal, or is not in its character set, is escaped. */
void screen_put(struct screen_line *line, unsigned style, const char *text);
void screen_format(struct screen_line *line, unsigned style, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

void screen_clear(void);

/* After so long without a key, screen_read_key() gives SCREEN_RESIZED. */
void screen_limit_wait(int milliseconds);

/* Shows what was put, with the cursor after `prompt` unless that is NULL. Waits for a key. */
unsigned screen_read_key(const struct screen_line *prompt);
