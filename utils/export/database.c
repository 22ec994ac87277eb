#include "utils/export/database.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "utils/base/file.h"
#include "utils/base/spool.h"
#include "utils/export/calls.h"
#include "utils/trace/thread_names.h"

/* Many rows to a statement are much faster than one. Before 3.32, SQLite took 999 parameters. */
#define STATEMENT_ROWS (999u / CALL_COLUMNS)

static const char schema[] =
	"PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
	"PRAGMA locking_mode = EXCLUSIVE; PRAGMA cache_size = -16384; PRAGMA user_version = 1;"
	"CREATE TABLE functions (id INTEGER PRIMARY KEY, name TEXT, public_name TEXT, module TEXT, "
	"qualname TEXT, package TEXT, kind TEXT, file TEXT, line INTEGER, is_own INTEGER);"
	"CREATE TABLE threads (id INTEGER PRIMARY KEY, name TEXT, tid INTEGER, process INTEGER, "
	"pid INTEGER, host TEXT, rank INTEGER, command TEXT);"
	"CREATE TABLE gaps (reason TEXT, pid INTEGER, process INTEGER, requested INTEGER);"
	"CREATE TABLE info (key TEXT, value);";

struct filler {
	sqlite3 *handle;
	int status; /* the first failure */
	struct calls *calls;
	uint64_t rows;
	sqlite3_stmt *one;
	sqlite3_stmt *many;
	number_array order;
	int64_t largest_id; /* so far */

	/* What the parameters of `many` hold, which often serves again. */
	int64_t bound[CALL_COLUMNS][STATEMENT_ROWS];
};

/* A cell of one of the small tables: the text if it has one, or else the number. */
struct field {
	const char *text;
	int64_t number;
};

#define TEXT(value)                                                                                \
	{                                                                                          \
		(value), CELL_NULL                                                                 \
	}
#define NUMBER(value)                                                                              \
	{                                                                                          \
		NULL, (int64_t)(value)                                                             \
	}

#define insert(filler, statement, ...)                                                             \
	insert_fields((filler), (statement), (const struct field[]){ __VA_ARGS__ },                \
		      (int)COUNT_OF(((const struct field[]){ __VA_ARGS__ })))

static bool fail(const struct database *database, int status, struct error *error)
{
	return error_set(error, "cannot make the database in %s: %s; set TMPDIR", spool_folder(),
			 database->fd < 0 ? strerror(errno) : sqlite3_errstr(status));
}

static int create_calls(sqlite3 *handle)
{
	AUTO_FREE char *text = memory_string("CREATE TABLE calls (id INTEGER PRIMARY KEY");

	for (size_t i = CALL_ID + 1; i < CALL_COLUMNS; i++)
		if (!call_columns[i].is_joined)
			memory_replace(&text,
				       memory_format("%s, %s %s", text, call_columns[i].name,
						     call_columns[i].type < CELL_WORD ? "INTEGER"
										      : "TEXT"));
	memory_replace(&text, memory_format("%s)", text));
	return sqlite3_exec(handle, text, NULL, NULL, NULL);
}

bool database_create(struct database *database, struct error *error)
{
	/* SQLite would take a relative name that starts with "file:" for a URI. */
	const char *folder = spool_folder();
	AUTO_FREE char *path =
		memory_format("%s%s/xtrace-XXXXXX", *folder == '/' ? "" : "./", folder);

	*database = (struct database){ .fd = mkostemp(path, O_CLOEXEC) };
	if (database->fd < 0)
		return fail(database, SQLITE_CANTOPEN, error);

	int status = sqlite3_open_v2(path, &database->handle,
				     SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);

	if (status == SQLITE_OK)
		status = sqlite3_exec(database->handle, schema, NULL, NULL, NULL);
	unlink(path);
	if (status == SQLITE_OK)
		status = create_calls(database->handle);
	return status == SQLITE_OK || fail(database, status, error);
}

static void note(struct filler *filler, int status)
{
	if (filler->status == SQLITE_OK && status != SQLITE_DONE)
		filler->status = status;
}

static sqlite3_stmt *prepare(struct filler *filler, const char *text)
{
	sqlite3_stmt *statement = NULL;

	note(filler, sqlite3_prepare_v2(filler->handle, text, -1, &statement, NULL));
	return statement;
}

static void execute(struct filler *filler, sqlite3_stmt *statement)
{
	if (filler->status == SQLITE_OK)
		note(filler, sqlite3_step(statement));
	sqlite3_reset(statement);
}

static void finalize_at(sqlite3_stmt **statement)
{
	sqlite3_finalize(*statement);
}

static void insert_fields(struct filler *filler, sqlite3_stmt *statement,
			  const struct field *fields, int count)
{
	for (int i = 0; i < count; i++) {
		if (fields[i].text)
			sqlite3_bind_text(statement, i + 1, text_escape(fields[i].text, TEXT_DATA),
					  -1, free);
		else if (fields[i].number == CELL_NULL)
			sqlite3_bind_null(statement, i + 1);
		else
			sqlite3_bind_int64(statement, i + 1, fields[i].number);
	}
	execute(filler, statement);
}

static void add_functions(struct filler *filler, const struct trace *trace)
{
	AUTO(finalize_at)
	sqlite3_stmt *statement =
		prepare(filler, "INSERT INTO functions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");

	array_for_each(function, &trace->functions)
		insert(filler, statement, NUMBER(function - trace->functions.items),
		       TEXT(function->name), TEXT(function_public_name(function)),
		       TEXT(function->module), TEXT(function->qualname), TEXT(function->package),
		       TEXT(function_kind_name(function->kind)), TEXT(function->file),
		       NUMBER(function->line), NUMBER(function->is_own));
}

/* Of a thread that has called exec, the last program describes it best. */
static void add_threads(struct filler *filler, const struct trace *trace)
{
	AUTO(finalize_at)
	sqlite3_stmt *statement =
		prepare(filler, "REPLACE INTO threads VALUES (?, ?, ?, ?, ?, ?, ?, ?)");

	array_for_each(thread, &trace->threads)
		insert(filler, statement, NUMBER(thread->of_thread.number), TEXT(thread->name),
		       NUMBER((uint32_t)thread->identity.tid), NUMBER(thread->of_process.number),
		       NUMBER((uint32_t)thread->identity.pid), TEXT(calls_host(thread)),
		       NUMBER(calls_rank(thread)),
		       TEXT(thread->process ? thread->process->command : NULL));
}

static void add_gaps(struct filler *filler, const struct trace *trace)
{
	AUTO(finalize_at)
	sqlite3_stmt *statement = prepare(filler, "INSERT INTO gaps VALUES (?, ?, ?, ?)");

	array_for_each(gap, &trace->gaps)
		insert(filler, statement, TEXT(gap->reason), NUMBER((uint32_t)gap->process.id),
		       NUMBER(gap->process.number), NUMBER(gap->requested));
}

static void add_info(struct filler *filler, const struct trace *trace, const struct times *times)
{
	AUTO(finalize_at)
	sqlite3_stmt *statement = prepare(filler, "INSERT INTO info VALUES (?, ?)");
	AUTO_FREE char *clocks = clocks_describe(trace);
	struct times_notes notes = times_notes(times);

	insert(filler, statement, TEXT("command"), TEXT(trace->command));
	insert(filler, statement, TEXT("complete"), NUMBER(trace_is_complete(trace)));
	insert(filler, statement, TEXT("times"), TEXT(times_name(times->is_net)));
	insert(filler, statement, TEXT("estimated"), NUMBER(times_are_estimated(times)));
	insert(filler, statement, TEXT("total_ns"), NUMBER(times->total));
	insert(filler, statement, TEXT("tracer_ns"), NUMBER(times->tracer));
	for (size_t i = 0; i < notes.count; i++)
		insert(filler, statement, TEXT("note"), TEXT(notes.items[i]));
	if (clocks)
		insert(filler, statement, TEXT("note"), TEXT(clocks));
}

static sqlite3_stmt *prepare_rows(struct filler *filler, size_t count)
{
	AUTO_FREE char *row = memory_string("?");
	AUTO_FREE char *text = memory_string("INSERT OR FAIL INTO calls VALUES");

	for (size_t i = CALL_ID + 1; i < CALL_COLUMNS; i++)
		if (!call_columns[i].is_joined)
			memory_replace(&row, memory_format("%s,?", row));
	for (size_t i = 0; i < count; i++)
		memory_replace(&text, memory_format("%s%s(%s)", text, i ? "," : "", row));
	return prepare(filler, text);
}

static void bind_cell(const struct filler *filler, sqlite3_stmt *statement, int parameter,
		      const struct call_batch *batch, enum call_column column, int64_t cell)
{
	if (cell == CELL_NULL) {
		sqlite3_bind_null(statement, parameter);
	} else if (call_columns[column].type == CELL_WORD) {
		const struct intern_key *word =
			&calls_dictionary(filler->calls, column)->keys.items[cell];

		sqlite3_bind_text(statement, parameter, word->bytes, (int)word->size,
				  SQLITE_STATIC);
	} else if (call_columns[column].type == CELL_TEXT) {
		sqlite3_bind_text(statement, parameter, batch->text.items + cell, -1,
				  SQLITE_STATIC);
	} else {
		sqlite3_bind_int64(statement, parameter, cell);
	}
}

/* Given no id, SQLite takes the one after the largest, and saves a search for its place. */
static int64_t id_to_bind(struct filler *filler, int64_t id)
{
	bool is_next = id == filler->largest_id + 1;

	filler->largest_id = MAX(filler->largest_id, id);
	return is_next ? CELL_NULL : id;
}

/* `count` is 1 or STATEMENT_ROWS. The first of a batch sets all parameters. */
static void add_rows(struct filler *filler, const struct call_batch *batch, size_t first,
		     size_t count)
{
	sqlite3_stmt *statement = count == 1 ? filler->one : filler->many;
	const uint32_t *rows = filler->order.items + first;
	size_t width = (size_t)sqlite3_bind_parameter_count(filler->one), place = 0;
	bool may_keep = first && count > 1;

	for (enum call_column column = 0; column < CALL_COLUMNS; column++) {
		if (call_columns[column].is_joined)
			continue;
		place++;
		if (may_keep && batch->columns[column].is_constant)
			continue;
		for (size_t i = 0; i < count; i++) {
			int64_t cell = call_cell(batch, column, rows[i]);

			cell = column == CALL_ID ? id_to_bind(filler, cell) : cell;
			if (!may_keep || filler->bound[column][i] != cell)
				bind_cell(filler, statement, (int)(i * width + place), batch,
					  column, cell);
			filler->bound[column][i] = cell;
		}
	}
	execute(filler, statement);
}

/*
 * SQLite appends much faster than it inserts, so rows go in by their ids. Only frames that outlast
 * a batch are then out of order.
 */
static void order_rows(struct filler *filler, const struct call_batch *batch)
{
	AUTO_FREE number_array by_id = { 0 }; /* 1 + a row, or 0 */
	int64_t first_new = filler->largest_id + 1;

	filler->order.count = 0;
	for (uint32_t row = 0; row < batch->count; row++) {
		int64_t id = call_cell(batch, CALL_ID, row);

		if (id < first_new)
			*array_add(&filler->order) = row;
		else
			*array_at(&by_id, (size_t)(id - first_new)) = row + 1;
	}
	array_for_each(row, &by_id)
		if (*row)
			*array_add(&filler->order) = *row - 1;
}

static void add_calls(struct filler *filler)
{
	filler->one = prepare_rows(filler, 1);
	filler->many = prepare_rows(filler, STATEMENT_ROWS);
	for (const struct call_batch *batch;
	     filler->status == SQLITE_OK && (batch = calls_next(filler->calls));) {
		order_rows(filler, batch);
		for (size_t done = 0, count; done < batch->count; done += count) {
			count = batch->count - done < STATEMENT_ROWS ? 1 : STATEMENT_ROWS;
			add_rows(filler, batch, done, count);
		}
		filler->rows += batch->count;
	}
	sqlite3_finalize(filler->one);
	sqlite3_finalize(filler->many);
	free(filler->order.items);
}

bool database_fill(struct database *database, struct trace *trace, const struct filter *filter,
		   struct error *error)
{
	struct filler filler = { .handle = database->handle };

	thread_names_load(trace);
	note(&filler, sqlite3_exec(filler.handle, "BEGIN", NULL, NULL, NULL));
	filler.calls = calls_open(trace, filter, CALLS_BATCH_ROWS);
	add_calls(&filler);

	struct times times = calls_close(filler.calls);

	add_functions(&filler, trace);
	add_threads(&filler, trace);
	add_gaps(&filler, trace);
	add_info(&filler, trace, &times);
	note(&filler, sqlite3_exec(filler.handle, "COMMIT", NULL, NULL, NULL));
	database->rows = filler.rows;
	return filler.status == SQLITE_OK || fail(database, filler.status, error);
}

void database_close(struct database *database)
{
	sqlite3_close(database->handle);
	file_close_at(&database->fd);
}
