#include "utils/analysis/blocking.h"

#include "utils/analysis/name_table.h"

static const char *const known[] = {
	[BLOCKING_START] = "threading.Thread.run multiprocessing.process.*Process.run",

	[BLOCKING_LOOP] =
		"asyncio.*.run_forever asyncio.*.serve_forever trio.*._run.run "
		"socketserver.*.serve_forever SocketServer.*.serve_forever "
		"socketserver.*.process_request_thread "
		"multiprocessing.pool.worker multiprocessing.pool.Pool._handle_workers "
		"multiprocessing.pool.Pool._handle_tasks multiprocessing.pool.Pool._handle_results "
		"multiprocessing.forkserver.main multiprocessing.resource_tracker.main "
		"concurrent.futures.process._process_worker concurrent.futures.process.*.run "
		"joblib.*._process_worker joblib.*.resource_tracker.main "
		"gunicorn.arbiter.Arbiter.run gunicorn.workers.*.run uvicorn.server.Server.serve "
		"uvicorn.supervisors.*.run waitress.wasyncore.loop waitress.task.*.handler_thread "
		"twisted.internet.*.mainLoop celery.worker.*.start billiard.pool.Worker.workloop "
		"django.utils.autoreload.*.run_loop werkzeug._reloader.*.run "
		"grpc._server._serve g_main_loop_run event_base_loop uv_run ev_run",

	/* Without builtins in the trace, the Python functions here have the wait as self time. */
	[BLOCKING_OPAQUE_LOOP] =
		"uvloop.*Loop.run_forever uvloop.*Loop.run_until_complete asyncio.runners.run "
		"asyncio.runners.Runner.run gevent.hub.Hub.run gevent.*.loop.run "
		"concurrent.futures.thread._worker anyio.*.WorkerThread.run "
		"aiosqlite.core._connection_worker_thread aiosqlite.core.Connection.run "
		"_tkinter.*.mainloop *QApplication.exec *QCoreApplication.exec",

	[BLOCKING_JOB] = "concurrent.futures.thread._WorkItem.run unittest.case.TestCase.run "
			 "_pytest.runner.runtestprotocol flask.app.Flask.wsgi_app "
			 "django.core.handlers.base.BaseHandler.get_response",

	[BLOCKING_LISTEN] = "socket.socket.accept *socket.socket._accept *signal.pause "
			    "*signal.sigwait *signal.sigwaitinfo *signal.sigtimedwait input "
			    "raw_input accept accept4 pause sigwait sigwaitinfo sigtimedwait "
			    "sigsuspend",

	[BLOCKING_POLL] = "selectors.*.select select.select select.poll.poll select.epoll.poll "
			  "trio.*.get_events select pselect poll ppoll epoll_wait epoll_pwait "
			  "epoll_pwait2 io_uring_enter",

	[BLOCKING_MEET] =
		"[qQ]ueue.Queue.get *queue.SimpleQueue.get multiprocessing.queues.*Queue.get "
		"[qQ]ueue.Queue.join threading.*Condition.wait threading.*Event.wait "
		"threading.Barrier.wait threading.Thread.join threading._shutdown "
		"multiprocessing.process.*Process.join multiprocessing.synchronize.*.wait "
		"multiprocessing.connection.wait asyncio.queues.Queue.get asyncio.locks.Event.wait "
		"asyncio.locks.Condition.wait trio.*.sleep_forever anyio.*.sleep_forever "
		"trio.*.MemoryReceiveChannel.receive anyio.*.MemoryObjectReceiveStream.receive "
		"posix.wait posix.waitpid posix.wait3 posix.wait4 posix.waitid "
		"os.wait os.waitpid os.wait3 os.wait4 os.waitid wait waitpid wait3 wait4 waitid "
		"pthread_join pthread_cond_wait pthread_cond_timedwait pthread_cond_clockwait "
		"pthread_barrier_wait sem_wait sem_timedwait std::thread::join "
		"std::condition_variable::wait parallel::selectChildren parallel::recvData",

	[BLOCKING_LOCK] =
		"*thread.*ock.acquire *thread.*ock.__enter__ threading.*Semaphore.acquire "
		"_multiprocessing.SemLock.acquire _multiprocessing.SemLock.__enter__ "
		"pthread_mutex_lock flock",

	[BLOCKING_SLEEP] =
		"time.sleep asyncio.tasks.sleep trio.*.sleep anyio.*.sleep "
		"gevent.hub.sleep sleep usleep nanosleep clock_nanosleep base::Sys.sleep",

	[BLOCKING_READ] =
		"*socket.socket.recv *socket.socket.recv_into *socket.socket.recvfrom "
		"*socket.socket.recvmsg socket.SocketIO.readinto _ssl._SSLSocket.read "
		"multiprocessing.connection.*.recv multiprocessing.connection.*.recv_bytes "
		"asyncio.streams.StreamReader._wait_for_data posix.read os.read "
		"recv recvfrom recvmsg",

	[BLOCKING_AWAIT] = "<await>",

	[BLOCKING_QUERY] =
		"*sqlite3.C*.execute aiosqlite.*.execute psycopg*.execute pymysql.*.execute "
		"MySQLdb.*.execute mysql.connector.*.execute aiomysql.*.execute oracledb.*.execute "
		"pyodbc.*.execute *duckdb.*.execute asyncpg.connection.Connection._execute "
		"django.db.backends.utils.CursorWrapper.execute sqlalchemy.*.do_execute "
		"redis.*.execute_command pymongo.*.run_operation pymongo.*Connection.command "
		"pymemcache.*._fetch_cmd sqlite3_exec sqlite3_prepare_v2 sqlite3_prepare_v3 PQexec "
		"PQexecParams PQexecPrepared mysql_query mysql_real_query redisCommand "
		"DBI::dbGetQuery DBI::dbExecute",

	[BLOCKING_REQUEST] =
		"urllib.request.urlopen urllib.request.OpenerDirector.open urllib2.urlopen "
		"http.client.HTTPConnection.getresponse "
		"httplib.HTTPConnection.getresponse requests.sessions.Session.request "
		"urllib3.connectionpool.*.urlopen httpx.*Client.send "
		"aiohttp.client.ClientSession._request botocore.*._make_api_call "
		"grpc._channel._UnaryUnaryMultiCallable.__call__ smtplib.SMTP.sendmail "
		"socket.create_connection curl_easy_perform curl::curl_fetch_memory",

	[BLOCKING_COMMAND] = "subprocess.run subprocess.call subprocess.Popen.communicate "
			     "subprocess.Popen.wait posix.system os.system system pclose "
			     "base::system base::system2",
};

uint8_t *blocking_find_roles(const struct trace *trace)
{
	uint8_t *roles = memory_zeroed(trace->functions.count, sizeof(*roles));
	AUTO(name_table_free) struct name_table table = name_table_new(known, COUNT_OF(known));

	for (size_t i = 0; i < trace->functions.count; i++)
		if (!trace->functions.items[i].is_own)
			roles[i] = (uint8_t)name_table_find(&table, trace->functions.items[i].name);
	return roles;
}
