/*
 * Builds a trace's table of functions from log records. Processes name functions independently, so
 * records that describe the same one are merged.
 */
#pragma once

#include "utils/trace/trace.h"

struct functions;

struct functions *functions_new(struct trace *trace);
void functions_free(struct functions **variable); /* for AUTO() */

/* The header's LOG_SYMBOL records, which must all come first. */
void functions_add_symbol(struct functions *functions, const struct log_record *record);

/* Any record of a process log. Those that say nothing of functions are ignored. */
void functions_add(struct functions *functions, const struct log_record *record);

/* After the logs: adds those names of the book that the trace uses, and has not logged. */
void functions_borrow(struct functions *functions, struct name_book *book);

/* Decides which functions are the project's own. */
void functions_finish(struct functions *functions);

/* From the top of its package, of the standard library or of the project. */
const char *functions_shorten_path(const char *file, const char *project);
