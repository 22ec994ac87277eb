/* Showing what diff and check found, as text, JSON or Markdown. */
#pragma once

#include "utils/gate/changes.h"
#include "utils/gate/verdict.h"
#include "utils/view/format.h"

/* The choices of --format, ending with NULL. The first is text. */
extern const char *const compared_format_names[];
extern const enum view_format compared_formats[];

struct compared_view {
	struct table table;
	const struct comparison *comparison;
	uint64_t top; /* the most rows of a list, or 0 for the format's default */
};

/* `choice` is an index in compared_format_names. */
struct compared_view compared_view_new(struct output *out, int choice,
				       const struct comparison *comparison, uint64_t top);

void changes_print(struct compared_view *view, const struct changes *changes,
		   const string_array *notes);
void verdict_print(struct compared_view *view, const struct verdict *verdict);

/* A failure's lines of text, without its rule; and such as "passed: 1200 calls of 35 functions". */
void verdict_print_failure(struct compared_view *view, const struct failure *failure);
void verdict_print_result(struct compared_view *view, const struct verdict *verdict);

/* The rest is what those share. */

/* How many of so many rows to show. */
size_t compared_row_count(struct compared_view *view, size_t count);

/* Says how many were not shown, if any. */
void compared_print_omitted(struct compared_view *view, size_t count);

/* Text from a trace, made safe for people to read, between two strings of xtrace's own. */
void compared_print_text(struct compared_view *view, const char *before, const char *text,
			 const char *after);

/* For people, or else the member "path". */
void compared_print_path(struct compared_view *view, const struct call_path *path);

/* Only in Markdown, whose reader does not see standard error. */
void compared_print_note(struct compared_view *view, const char *note);

/* The members that every JSON document starts with. */
void compared_json_opening(struct compared_view *view);

/* The members function, file and line, or else caller, caller_file and caller_line. */
void compared_json_function(struct compared_view *view, bool is_caller, uint32_t function,
			    struct source source);
