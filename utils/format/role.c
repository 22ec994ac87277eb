#include "utils/format/role.h"

#include <fnmatch.h>
#include <string.h>

#include "utils/format/name.h"
#include "utils/macros.h"

/* A row covers a module and those inside it. */
static const struct {
	const char *module;
	unsigned roles;
} modules[] = {
	{ "asyncio", ROLE_SCHEDULES | ROLE_BOOKKEEPING },
	{ "_asyncio", ROLE_BOOKKEEPING },
	{ "uvloop", ROLE_SCHEDULES | ROLE_BOOKKEEPING },
	{ "anyio", ROLE_SCHEDULES | ROLE_BOOKKEEPING },
	{ "trio", ROLE_SCHEDULES },
	{ "outcome", ROLE_SCHEDULES },
	{ "gevent", ROLE_SCHEDULES },
	{ "eventlet", ROLE_SCHEDULES },
	{ "concurrent.futures", ROLE_SCHEDULES | ROLE_BOOKKEEPING },
	{ "concurrent.futures.thread", ROLE_WORKER | ROLE_CALLS_BUILTINS },
	{ "asgiref.current_thread_executor", ROLE_SCHEDULES | ROLE_BOOKKEEPING | ROLE_WORKER },
	{ "threading", ROLE_SCHEDULES | ROLE_BOOKKEEPING },
	{ "_thread", ROLE_BOOKKEEPING },
	{ "queue", ROLE_SCHEDULES | ROLE_BOOKKEEPING },
	{ "_queue", ROLE_BOOKKEEPING },
	{ "contextlib", ROLE_SCHEDULES | ROLE_BOOKKEEPING },
};

static const struct {
	const char *name;
	unsigned added;
	unsigned removed;
} functions[] = {
	/* These run a loop until its work is done. */
	{ "asyncio.runners.run", ROLE_HOSTS, ROLE_BOOKKEEPING },
	{ "asyncio.runners.Runner.run", ROLE_HOSTS, 0 },
	{ "asyncio.base_events.BaseEventLoop.run_until_complete", ROLE_HOSTS, 0 },
	{ "asyncio.base_events.BaseEventLoop.run_forever", ROLE_HOSTS, 0 },
	{ "uvloop.loop.Loop.run_until_complete", ROLE_HOSTS, 0 },
	{ "uvloop.loop.Loop.run_forever", ROLE_HOSTS, 0 },
	{ "trio._core._run.run", ROLE_HOSTS, 0 },

	{ "gevent.hub.Hub.run", ROLE_HUB, 0 },
	{ "eventlet.hubs.hub.BaseHub.run", ROLE_HUB, 0 },

	/* Work that ends during a sleep is not what the sleep waited for. */
	{ "asyncio.tasks.sleep", 0, ROLE_SCHEDULES },
	{ "anyio._core._eventloop.sleep", 0, ROLE_SCHEDULES },
	{ "trio._timeouts.sleep", 0, ROLE_SCHEDULES },

	{ "anyio._backends._asyncio.WorkerThread.run", ROLE_WORKER, 0 },
	{ "anyio._backends._asyncio.WorkerThread._run_job", ROLE_WORKER, 0 },
	{ "threading.Thread._bootstrap_inner", ROLE_JOB, 0 },
	{ "outcome._impl.capture", ROLE_JOB, 0 },
	{ "_contextvars.Context.run", ROLE_JOB, 0 },
	{ "asgiref.sync.AsyncToSync.main_wrap", ROLE_GIVEN_TASK, 0 },
};

static bool is_within(const char *module, const char *package)
{
	size_t length = strlen(package);

	return strncmp(module, package, length) == 0 && (!module[length] || module[length] == '.');
}

unsigned role_find(enum function_kind kind, const char *module, const char *name,
		   enum awaits awaits)
{
	bool is_python = kind == FUNCTION_KIND_PYTHON || kind == FUNCTION_KIND_REGION;
	unsigned roles = is_python ? ROLE_PYTHON : ROLE_SCHEDULES;

	for (size_t i = 0; i < COUNT_OF(modules); i++)
		if (is_within(module, modules[i].module))
			roles |= modules[i].roles;
	if (kind == FUNCTION_KIND_GC || name_is_import(module))
		roles |= ROLE_BOOKKEEPING;
	if (!is_python && (fnmatch("*generator*.send", name, 0) == 0 ||
			   fnmatch("*coroutine*.send", name, 0) == 0))
		roles |= ROLE_RELAYS;
	if (awaits)
		roles |= ROLE_MAY_BE_ROOT | ROLE_HOSTS;
	if (awaits == AWAITS_ONLY)
		roles |= ROLE_COROUTINE;
	if (!(roles & ROLE_SCHEDULES))
		roles |= ROLE_HOSTS;
	for (size_t i = 0; i < COUNT_OF(functions); i++)
		if (strcmp(name, functions[i].name) == 0)
			roles = (roles | functions[i].added) & ~functions[i].removed;
	return roles;
}
