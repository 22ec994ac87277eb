#include "cmds/command.h"
#include "utils/export/database.h"
#include "utils/view/query.h"

struct sql_settings {
	struct settings common;
	struct database database;
	sqlite3_stmt *query;
	struct error error;
};

static const struct option_row options[] = {
	{ 0, "format", "FORMAT", OPTION_CHOICE, SETTING(format), "what to write", table_formats },
	{ 0 },
};

/* The tables are still empty, so a mistake shows before the trace is read. */
static bool prepare(struct sql_settings *settings, const char *text)
{
	sqlite3 *handle = settings->database.handle;
	struct error *error = &settings->error;
	sqlite3_stmt *next = NULL;

	if (sqlite3_prepare_v2(handle, text, -1, &settings->query, &text) != SQLITE_OK)
		return error_set(error, "bad query: %s; man xtrace-sql lists the tables",
				 sqlite3_errmsg(handle));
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
		return command_fail("sql needs a query, such as 'SELECT count(*) FROM calls'");
	if (words->count > 1)
		return command_fail("unexpected argument '%s'; put the query in quotes, and give a "
				    "data directory with -d",
				    words->items[1]);
	common->is_bare = common->format != VIEW_JSON;
	if (database_create(&settings->database, &settings->error) &&
	    prepare(settings, words->items[0]))
		status = command_read(common, print);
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
