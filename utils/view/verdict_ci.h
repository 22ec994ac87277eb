/* A verdict for a CI system: as JUnit XML, or as the commands that make GitHub show annotations. */
#pragma once

#include "utils/view/compared.h"

/* The choices of check's --format: those of compared_format_names, and then these two. */
extern const char *const verdict_format_names[];

/* `choice` is an index in those. */
void verdict_print_as(struct output *out, int choice, const struct comparison *comparison,
		      const struct verdict *verdict, uint64_t top);

/* Whether that output is for the job's log, and has the notes, which need not be told again. */
bool verdict_logs_notes(int choice);

/* The rest is what the two formats share. Their views are for text. */

void verdict_print_junit(struct compared_view *view, const struct verdict *verdict);
void verdict_print_github(struct compared_view *view, const struct verdict *verdict);

struct told_failure {
	char *title; /* it has no count or line, and so is the same from run to run */
	char *text;  /* the lines that the text format has, safe for a terminal */
	char *file;  /* from the top of the repository; NULL if no place in it is known */
	uint32_t line;
};

/* The place is the line that made the calls, else the caller, else the nearest in the project. */
struct told_failure verdict_tell_failure(struct compared_view *view, const struct failure *failure);
void told_failure_free(struct told_failure *told);
