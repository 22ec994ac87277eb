/* The rows of an SQL query, as text, CSV or JSON. */
#pragma once

#include <sqlite3.h>

#include "utils/view/format.h"

/* Runs the query. False if it fails, perhaps after some rows; JSON is then left unfinished. */
bool query_print(struct output *out, const struct trace *trace, sqlite3_stmt *query,
		 enum view_format format, bool is_net, struct error *error);
