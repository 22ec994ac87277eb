/* Standard output, through a pager and in colour when it is a terminal. */
#pragma once

#include <stdio.h>

#include "utils/base/error.h"
#include "utils/base/output.h"
#include "utils/format/log.h"

#define COLOUR_RESET "\033[0m"
#define COLOUR_BOLD "\033[1m"
#define COLOUR_DIM "\033[2m"
#define COLOUR_RED "\033[31m"

enum colour_choice {
	COLOUR_AUTO,
	COLOUR_ALWAYS,
	COLOUR_NEVER
};

struct terminal_options {
	int colour; /* enum colour_choice */
	bool no_pager;
};

struct terminal {
	struct output out;
	FILE *pager;
};

/* Whether it is a terminal that takes escape sequences. */
bool terminal_is_capable(int fd);

struct terminal *terminal_open(const struct terminal_options *options);

/* Waits for the pager. False if the output could not be written. */
bool terminal_close(struct terminal *terminal, struct error *error);

/* The escape sequence, or "" without colour. */
static inline const char *terminal_colour(const struct output *out, const char *colour)
{
	return out->colour ? colour : "";
}

const char *terminal_kind_colour(const struct output *out, enum function_kind kind);

/* A line of xtrace's own, dim and after "# ". On a terminal it is wrapped between words. */
void terminal_note(struct output *out, const char *note);
