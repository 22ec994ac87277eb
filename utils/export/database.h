/* A trace as an SQLite database, in a temporary file. xtrace-sql(1) describes the tables. */
#pragma once

#include <sqlite3.h>

#include "utils/trace/filter.h"

struct database {
	sqlite3 *handle;
	int fd;	       /* of its file, which has no name */
	uint64_t rows; /* in the table of calls */
};

/* Its tables are empty. Call database_close() even after a failure. */
bool database_create(struct database *database, struct error *error);

/* Afterwards, the file is whole. */
bool database_fill(struct database *database, struct trace *trace, const struct filter *filter,
		   struct error *error);

void database_close(struct database *database);
