#include "utils/gate/external.h"

#include <sys/param.h>

#include "utils/gate/words.h"

#define SPARE_FILES 3
#define FILES_PER_SPARE 20

enum {
	KIND_SQL = 1,
	KIND_NETWORK,
	KIND_SUBPROCESS,
	KIND_FILE,
	KIND_SLEEP
};

static const char *const kind_names[] = { NULL, "sql", "network", "subprocess", "file", "sleep" };

/*
 * Only the outermost of these on a stack counts. Receiving is not here, because the network decides
 * how many pieces an answer comes in. A stored baseline lacks the deep calls of a name that is
 * added later, so adding one needs a mark in the baseline's format.
 */
static const char *const kinds[] = {
	[KIND_SQL] =
		"*sqlite3.C*.execute *sqlite3.C*.executemany *sqlite3.C*.executescript "
		"*sqlite3.Connection.commit *sqlite3.Connection.rollback _sqlite3.connect "
		"*sqlite3.Connection.__exit__ "
		"aiosqlite.*.execute aiosqlite.*.executemany aiosqlite.*.executescript "
		"aiosqlite.*.commit apsw.*.execute apsw.*.executemany "
		"psycopg*.execute psycopg*.executemany psycopg*.commit pg8000.*.execute "
		"pg8000.*.executemany asyncpg.connection.Connection.execute "
		"asyncpg.connection.Connection._execute asyncpg.connection.Connection.executemany "
		"pymysql.*.execute pymysql.*.executemany pymysql.*.commit MySQLdb.*.execute "
		"MySQLdb.*.executemany mysql.connector.*.execute mysql.connector.*.executemany "
		"aiomysql.*.execute aiomysql.*.executemany oracledb.*.execute "
		"oracledb.*.executemany pyodbc.*.execute pyodbc.*.executemany pymssql.*.execute "
		"*duckdb.*.execute *duckdb.*.executemany *duckdb.*.sql "
		"sqlalchemy.*.do_execute sqlalchemy.*.do_executemany "
		"sqlalchemy.*.do_execute_no_params sqlalchemy.*.do_commit "
		"sqlite3_exec sqlite3_prepare_v2 sqlite3_prepare_v3 PQexec PQexecParams "
		"PQexecPrepared mysql_query mysql_real_query",

	[KIND_NETWORK] =
		"urllib.request.urlopen urllib.request.OpenerDirector.open urllib2.urlopen "
		"http.client.HTTPConnection.request httplib.HTTPConnection.request "
		"requests.adapters.HTTPAdapter.send urllib3.connectionpool.*.urlopen "
		"httpx.*.HTTPTransport.handle_request "
		"httpx.*.AsyncHTTPTransport.handle_async_request "
		"aiohttp.client.ClientSession._request pycurl.Curl.perform "
		"grpc._channel.*MultiCallable.__call__ smtplib.SMTP.sendmail "
		"redis.*.execute_command redis.*Pipeline.execute pymongo.*.run_operation "
		"pymongo.*Connection.command pymemcache.*._fetch_cmd pymemcache.*._store_cmd "
		"socket.create_connection *socket.getaddrinfo _socket.gethostbyname "
		"*socket.socket.connect *socket.socket.connect_ex *socket.socket.send "
		"*socket.socket.sendall *socket.socket.sendto *socket.socket.sendmsg "
		"ssl.SSLSocket.connect ssl.SSLSocket.send ssl.SSLSocket.sendall "
		"asyncio.streams.open_connection asyncio.streams.StreamWriter.write "
		"asyncio.*.create_connection asyncio.*.sock_connect asyncio.*.sock_sendall "
		"uvloop.*.create_connection "
		"connect getaddrinfo send sendto sendmsg curl_easy_perform redisCommand",

	[KIND_SUBPROCESS] =
		"subprocess.Popen.__init__ asyncio.subprocess.create_subprocess_exec "
		"asyncio.subprocess.create_subprocess_shell multiprocessing.process.*Process.start "
		"posix.system posix.fork posix.forkpty posix.popen posix.posix_spawn "
		"posix.posix_spawnp system popen fork vfork posix_spawn posix_spawnp",

	[KIND_FILE] = "io.open _io.open _io.FileIO.__init__ posix.open "
		      "open open64 openat openat64 __open_2 __open64_2 __openat_2 __openat64_2 "
		      "creat creat64 fopen fopen64 freopen freopen64 "
		      /* Each counts once, however many packages or processes it reads about. */
		      "importlib*metadata.entry_points importlib*metadata.packages_distributions "
		      "psutil.process_iter psutil.Process.children",

	[KIND_SLEEP] = "time.sleep asyncio.tasks.sleep trio.*.sleep anyio.*.sleep gevent.hub.sleep "
		       "sleep usleep nanosleep clock_nanosleep",
};

static const char *const opaque_functions[] = {
	[OPACITY_WORK] = "",

	[OPACITY_EXTERNAL] =
		/* These poll. */
	"subprocess.Popen.wait subprocess.Popen.communicate psutil.Process.wait "
	"filelock.*.acquire selenium.*.until selenium.*.until_not "
	/* These wake an event loop, or send what an earlier call could not. */
	"asyncio.*._write_to_self asyncio.*._write_ready asyncio.*._write_send "
	"asyncio.*._write_sendmsg asyncio.*._sock_sendall trio.*.wakeup_thread_and_signal_safe "
	"tornado.*._wake_selector waitress.trigger.*.pull_trigger "
	/* These read files once in each process. */
	"linecache.updatecache mimetypes.init tempfile._get_default_tempdir",
};

/* By the first part of a name. */
static const struct {
	const char *prefix;
	enum opacity opacity;
} opaque_packages[] = {
	{ "anyio.", OPACITY_WORK },
	{ "asyncio.", OPACITY_WORK },
	{ "concurrent.", OPACITY_WORK },
	{ "gevent.", OPACITY_WORK },
	{ "queue.", OPACITY_WORK },
	{ "selectors.", OPACITY_WORK },
	{ "socket.", OPACITY_WORK },
	{ "socketserver.", OPACITY_WORK },
	{ "ssl.", OPACITY_WORK },
	{ "subprocess.", OPACITY_WORK },
	{ "threading.", OPACITY_WORK },
	{ "trio.", OPACITY_WORK },
	{ "uvloop.", OPACITY_WORK },

	/* A pool starts as many processes as there are CPUs. */
	{ "concurrent.futures.process.", OPACITY_EXTERNAL },
	{ "joblib.", OPACITY_EXTERNAL },
	{ "multiprocessing.", OPACITY_EXTERNAL },

	/* What runs and measures the tests is no part of them. */
	{ "_pytest.", OPACITY_EXTERNAL },
	{ "coverage.", OPACITY_EXTERNAL },
	{ "execnet.", OPACITY_EXTERNAL },
	{ "xdist.", OPACITY_EXTERNAL },
	{ "xtrace.", OPACITY_EXTERNAL },
};

const char *externals_list(struct comparison *comparison, const struct rules *rules)
{
	AUTO_FREE string_array patterns = { 0 };

	array_for_each(rule, &rules->externals)
		*array_add(&patterns) = rule->pattern;

	AUTO_FREE char *list = words_join(&patterns);

	return intern_string(&comparison->strings, list);
}

/* The table owns the patterns. */
static struct intern split_list(const char *list)
{
	AUTO_FREE char *line = memory_string(list);
	AUTO_FREE word_array words = { 0 };
	struct intern patterns = { 0 };

	words_split(line, &words, &(struct error){ 0 });
	array_for_each(word, &words)
		intern_string(&patterns, word->text);
	return patterns;
}

const char *externals_find_unlisted(const struct rules *rules, const char *list)
{
	AUTO(intern_free) struct intern patterns = split_list(list);

	array_for_each(rule, &rules->externals)
		if (intern_find(&patterns, rule->pattern, strlen(rule->pattern)) == INTERN_ABSENT)
			return rule->pattern;
	return NULL;
}

struct externals externals_new(const struct rules *rules, const char *list)
{
	AUTO(intern_free) struct intern patterns = split_list(list);
	struct externals externals = {
		.kinds = name_table_new(kinds, COUNT_OF(kinds)),
		.opaque = name_table_new(opaque_functions, COUNT_OF(opaque_functions)),
		.rules = rules,
	};

	array_for_each(pattern, &patterns.keys)
		globs_add(&externals.sought, pattern->bytes, 0);
	return externals;
}

void externals_free(struct externals *externals)
{
	name_table_free(&externals->kinds);
	name_table_free(&externals->opaque);
	globs_free(&externals->sought);
}

const char *externals_kind(const struct externals *externals,
			   const struct compared_function *function)
{
	const char *own = rules_external_kind(externals->rules, function->name, function->alias);

	if (own || !function->is_library)
		return own;
	return kind_names[name_table_find(&externals->kinds, function->name)];
}

bool externals_are_sought(const struct externals *externals,
			  const struct compared_function *function)
{
	return name_table_find(&externals->kinds, function->name) ||
	       globs_find_last(&externals->sought, function->name, function->alias) != GLOBS_NONE;
}

/* Any program opens files as it starts, and a library's own thread may sleep in a loop. */
bool externals_need_no_caller(const char *kind)
{
	return kind && strcmp(kind, kind_names[KIND_FILE]) != 0 &&
	       strcmp(kind, kind_names[KIND_SLEEP]) != 0;
}

/* anyio sleeps for no time in a wait that happens to be over already. */
bool externals_only_yield(const char *kind)
{
	return kind && strcmp(kind, kind_names[KIND_SLEEP]) == 0;
}

/* Opening a file costs far less than the others, so a program that opens many may open a few more.
 */
struct tolerance externals_tolerance(const char *kind, uint64_t calls)
{
	bool is_file = strcmp(kind, kind_names[KIND_FILE]) == 0;

	return (struct tolerance){ .amount = is_file ? MIN(calls / FILES_PER_SPARE, SPARE_FILES)
						     : 0 };
}

enum opacity externals_opacity(const struct externals *externals, const char *name)
{
	enum opacity opacity = name_table_find(&externals->opaque, name);

	for (size_t i = 0; i < COUNT_OF(opaque_packages); i++) {
		const char *prefix = opaque_packages[i].prefix;

		if (opacity < opaque_packages[i].opacity &&
		    strncmp(name, prefix, strlen(prefix)) == 0)
			opacity = opaque_packages[i].opacity;
	}
	return opacity;
}
