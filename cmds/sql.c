#include "cmds/command.h"
#include "utils/export/database.h"
#include "utils/view/query.h"

/* Sums that look like the report's figures, and are not. */
static const struct pitfall {
	const char *function;
	const char *column; /* of calls; "" for any */
	const char *remedy; /* a query that reads this column knows of it */
	const char *search; /* gives a row if the trace is affected */
	const char *advice;
} pitfalls[] = {
	{ "count", "", "is_call", "SELECT 1 FROM calls WHERE NOT is_call",
	  "some rows are resumes, or frames that began earlier; to count calls, use sum(is_call)" },
	{ "sum", "total_ns", "is_recursive", "SELECT 1 FROM calls WHERE is_recursive",
	  "a sum of total_ns counts recursive calls more than once; for a function's total, add "
	  "FILTER (WHERE NOT is_recursive)" },
};

/* What the query has of a pitfall. */
struct mentions {
	bool function, column, remedy;
};

struct sql_settings {
	struct settings common;
	struct database database;
	sqlite3_stmt *query;
	struct mentions mentions[COUNT_OF(pitfalls)];
	struct error error;
};

static const struct option_row options[] = {
	{ 0, "format", "FORMAT", OPTION_CHOICE, SETTING(format), "what to write", table_formats },
	{ 0 },
};

/* SQLite calls this for all that a statement uses. `name` is a function's or a column's. */
static int note_mention(void *context, int action, const char *table, const char *name,
			const char *database UNUSED, const char *view UNUSED)
{
	for (size_t i = 0; name && i < COUNT_OF(pitfalls); i++) {
		const struct pitfall *pitfall = &pitfalls[i];
		struct mentions *mentions = (struct mentions *)context + i;

		if (action == SQLITE_FUNCTION) {
			mentions->function |= sqlite3_stricmp(name, pitfall->function) == 0;
		} else if (action == SQLITE_READ && sqlite3_stricmp(table, "calls") == 0) {
			mentions->column |= !*pitfall->column || strcmp(name, pitfall->column) == 0;
			mentions->remedy |= strcmp(name, pitfall->remedy) == 0;
		}
	}
	return SQLITE_OK;
}

static void warn_of_pitfalls(const struct sql_settings *settings)
{
	for (size_t i = 0; i < COUNT_OF(pitfalls); i++) {
		const struct mentions *mentions = &settings->mentions[i];
		sqlite3_stmt *search = NULL;

		if (mentions->function && mentions->column && !mentions->remedy &&
		    sqlite3_prepare_v2(settings->database.handle, pitfalls[i].search, -1, &search,
				       NULL) == SQLITE_OK &&
		    sqlite3_step(search) == SQLITE_ROW)
			command_say("%s", pitfalls[i].advice);
		sqlite3_finalize(search);
	}
}

/* The tables are still empty, so a mistake shows before the trace is read. */
static bool prepare(struct sql_settings *settings, const char *text)
{
	sqlite3 *handle = settings->database.handle;
	struct error *error = &settings->error;
	sqlite3_stmt *next = NULL;

	sqlite3_set_authorizer(handle, note_mention, settings->mentions);
	if (sqlite3_prepare_v2(handle, text, -1, &settings->query, &text) != SQLITE_OK)
		return error_set(error, "bad query: %s; man xtrace-sql lists the tables",
				 sqlite3_errmsg(handle));
	sqlite3_set_authorizer(handle, NULL, NULL);
	if (!settings->query)
		return error_set(error, "the query is empty");
	if (sqlite3_prepare_v2(handle, text, -1, &next, NULL) != SQLITE_OK || next) {
		sqlite3_finalize(next);
		return error_set(error,
				 "sql runs one query; for more, use xtrace export -o trace.db");
	}
	if (!sqlite3_stmt_readonly(settings->query) || !sqlite3_column_count(settings->query))
		return error_set(error, "sql only reads; for a database that you can change, use "
					"xtrace export -o trace.db");
	return true;
}

static void print(struct output *out, struct trace *trace, struct settings *common)
{
	struct sql_settings *settings = (struct sql_settings *)common;

	if (database_fill(&settings->database, trace, &common->filter, &settings->error))
		query_print(out, trace, settings->query, common->format, common->filter.is_net,
			    &settings->error);
}

static int run(struct settings *common)
{
	struct sql_settings *settings = (struct sql_settings *)common;
	const string_array *words = &common->record.arguments;
	int status = 0;

	if (!words->count)
		return command_fail("sql needs a query, such as 'SELECT sum(is_call) FROM calls'");
	if (words->count > 1)
		return command_fail("unexpected argument '%s'; put the query in quotes, and give a "
				    "data directory with -d",
				    words->items[1]);
	common->is_bare = common->format != VIEW_JSON;
	if (database_create(&settings->database, &settings->error) &&
	    prepare(settings, words->items[0]))
		status = command_read(common, print);
	if (!status && !*settings->error.text)
		warn_of_pitfalls(settings);
	sqlite3_finalize(settings->query);
	database_close(&settings->database);
	return *settings->error.text ? command_fail("%s", settings->error.text) : status;
}

const struct subcommand sql_command = {
	.name = "sql",
	.summary = "run a query over the tables calls, functions, threads and gaps",
	.usage = "xtrace sql [OPTIONS] QUERY",
	.examples = "  xtrace sql 'SELECT name, sum(is_call), sum(self_ns) FROM calls\n"
		    "    JOIN functions ON function = functions.id GROUP BY 1 ORDER BY 3 DESC'\n"
		    "  xtrace sql -F shop.checkout --format csv 'SELECT * FROM calls'\n"
		    "  xtrace sql 'SELECT sql FROM sqlite_master'\n",
	.tables = (const struct option_row *const[]){ directory_options, options, filter_options,
						      reading_filter_options, times_options,
						      terminal_options, NULL },
	.settings_size = sizeof(struct sql_settings),
	.takes_words = true,
	.run = run,
};
