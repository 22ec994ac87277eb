/* Showing what diff and check found, as text, JSON or Markdown. */
#pragma once

#include "utils/base/output.h"
#include "utils/gate/changes.h"
#include "utils/gate/verdict.h"

enum compared_format {
	COMPARED_TEXT,
	COMPARED_JSON,
	COMPARED_MARKDOWN
};

/* In the order of the enum, and ending with NULL. */
extern const char *const compared_format_names[];

struct compared_view {
	struct output *out;
	const struct comparison *comparison;
	enum compared_format format;
	uint64_t top; /* the most rows of a list, or 0 for the format's default */
};

void changes_print(const struct compared_view *view, const struct changes *changes,
		   const string_array *notes);
void verdict_print(const struct compared_view *view, const struct verdict *verdict);

/* The rest is what those two share. */

/* How many of so many rows to show. */
size_t compared_row_count(const struct compared_view *view, size_t count);

/* Says how many were not shown, if any. */
void compared_print_omitted(const struct compared_view *view, size_t count);

/* Text from a trace, made safe for the format. */
void compared_print_text(const struct compared_view *view, const char *text);
void compared_print_path(const struct compared_view *view, const struct call_path *path);

/* Only in Markdown, whose reader does not see standard error. */
void compared_print_note(const struct compared_view *view, const char *note);

/* The members that every JSON document starts with. */
void compared_json_opening(const struct compared_view *view);

/* The members KEY, PREFIXfile and PREFIXline, each after a comma. */
void compared_json_function(const struct compared_view *view, const char *key, const char *prefix,
			    uint32_t function, struct source source);

/* A member after a comma: the number, or null. */
void compared_json_number(const struct compared_view *view, const char *key, bool is_known,
			  int64_t number);
