/*
 * The names that one process has logged in a series of in-process recordings. Told how many the
 * book has, the process does not log those again, and each trace borrows the few that it uses. So
 * a recording costs no more for all that ran before it.
 */
#pragma once

#include "utils/base/map.h"
#include "utils/trace/trace.h"

/* Starts zeroed. */
struct name_book {
	byte_array records;	/* LOG_FUNCTION and LOG_SITE, as the process keeps them */
	number_array offsets;	/* by id: 1 more than that of its record, or 0 */
	MAP(char *) real_paths; /* by path */
};

/* Adds the names in the log of a finished recording. False, and some are missing, if it cannot. */
bool name_book_read(struct name_book *book, const char *run_folder);

/* The record's strings last until the book changes. */
bool name_book_find(const struct name_book *book, uint64_t id, struct log_record *record);

/* The ids of the book's that the events of the trace carry, ascending. Free the items. */
number_array name_book_find_used(const struct name_book *book, const struct trace *trace);

/* As realpath(), but it asks the file system only once for each file. */
char *name_book_real_path(struct name_book *book, const char *path);

/* Leaves it empty. */
void name_book_free(struct name_book *book);
