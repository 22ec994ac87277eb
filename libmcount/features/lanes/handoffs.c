#include "libmcount/features/lanes/handoffs.h"

#include <string.h>

#include "libmcount/core/stale_frames.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/features/lanes/lanes.h"
#include "libmcount/os/address_map.h"
#include "libmcount/python/parameters.h"

/* How far outwards to look for a pool's own code. */
#define POOL_REACH 6

enum deed {
	GIVES,
	GIVES_IN_POOL,	    /* elsewhere the function hands on no work */
	GIVES_OUTSIDE_POOL, /* a pool's thread is no work in itself */
	GIVES_COROUTINE,
	TAKES,
};

/* Giver and taker are matched by the object in one of their local slots. */
static const struct {
	const char *module;
	const char *name;
	enum deed deed;
	uint8_t slot;
} functions[] = {
	{ "concurrent.futures.thread", "_WorkItem.__init__", GIVES, 0 },
	{ "concurrent.futures.thread", "_WorkItem.run", TAKES, 0 },
	{ "threading", "Thread.start", GIVES_OUTSIDE_POOL, 0 },
	{ "threading", "Thread._bootstrap_inner", TAKES, 0 },

	/* Each of anyio's workers has a queue of its own, with one job at a time. */
	{ "queue", "Queue._put", GIVES_IN_POOL, 0 },
	{ "queue", "Queue._get", TAKES, 0 },
	{ "trio._core._thread_cache", "ThreadCache.start_thread_soon", GIVES, 1 },
	{ "outcome._impl", "capture", TAKES, 0 },
	{ "trio.lowlevel", "Task.__init__", GIVES_COROUTINE, 2 },

	/* Django's async_to_sync() makes a future for its task, and does that task's sync calls. */
	{ "concurrent.futures._base", "Future.__init__", GIVES_IN_POOL, 0 },
	{ "asgiref.sync", "AsyncToSync.main_wrap", TAKES, 1 },
	{ "asgiref.current_thread_executor", "_WorkItem.__init__", GIVES, 0 },
	{ "asgiref.current_thread_executor", "_WorkItem.run", TAKES, 0 },
};

/* These start a pool's threads, or give them jobs. */
static struct {
	const char *module;
	const char *name;
	uint8_t reach; /* how many frames outwards to look for it */
	handle_t handle;
} pools[] = {
	{ "concurrent.futures.thread", "ThreadPoolExecutor._adjust_thread_count", POOL_REACH, 0 },
	{ "anyio._backends._asyncio", "AsyncIOBackend.run_sync_in_worker_thread", POOL_REACH, 0 },
	{ "anyio._backends._asyncio", "run_sync_in_worker_thread", POOL_REACH, 0 },
	{ "trio._core._thread_cache", "WorkerThread.__init__", POOL_REACH, 0 },
	{ "asgiref.sync", "AsyncToSync.__call__", 1, 0 },
};

static struct address_map tickets = ADDRESS_MAP_EMPTY;

void handoffs_flag(handle_t *handle, struct action *action, const char *module,
		   const char *qualname)
{
	for (size_t i = 0; i < COUNT_OF(pools); i++)
		if (strcmp(module, pools[i].module) == 0 && strcmp(qualname, pools[i].name) == 0)
			pools[i].handle = *handle;
	for (size_t i = 0; python.layout.frame_locals && i < COUNT_OF(functions); i++)
		if (strcmp(module, functions[i].module) == 0 &&
		    strcmp(qualname, functions[i].name) == 0)
			action->handoff = (uint8_t)(i + 1);
}

static uint32_t announced[LINKS_KINDS];

static void announce(void *place)
{
	struct log_record record = { .type = LOG_LINKS };

	record.numbers[LINKS_KIND] = (uint64_t)((uint32_t *)place - announced);
	if (process_log(&record))
		*(uint32_t *)place = process.serial;
}

static void tell(struct thread *thread, enum links_kind kind, enum note_type type, uint32_t number)
{
	if (unlikely(announced[kind] != process.serial))
		runtime_call(announce, &announced[kind]);
	thread_link(thread, type, number);
}

void handoffs_give(uint32_t ticket)
{
	struct thread *thread = thread_current;

	if (thread->process == process.serial && thread_shows_any_frame(thread))
		tell(thread, LINKS_HANDOFFS, NOTE_GIVE, ticket);
}

/* The top bit keeps it apart from the tickets. */
static uint32_t identity_of(const void *frame)
{
	return (uint32_t)((uintptr_t)frame >> 4) | 1u << 31;
}

void handoffs_name_coroutine(struct thread *thread, enum event_kind kind, PyObject *frame)
{
	uint32_t identity = identity_of(frame ? frame : python_running_frame());

	/* Importing `types` starts a coroutine and closes it. That is not worth a reader's search.
	 */
	if (kind == EVENT_RESUME)
		tell(thread, LINKS_COROUTINES, NOTE_COROUTINE, identity);
	else
		thread_link(thread, NOTE_COROUTINE, identity);
}

static const void *frame_of(PyObject *coroutine)
{
	return python.layout.generator_frame ? (char *)coroutine + python.layout.generator_frame
					     : OBJECT_FIELD(void *, coroutine, 0);
}

static bool is_in_pool(void)
{
	const struct thread *thread = thread_current;
	uint32_t depth = thread_depth(thread);

	for (uint32_t at = depth; at && depth - at < POOL_REACH; at--)
		for (size_t i = 0; i < COUNT_OF(pools); i++)
			if (pools[i].handle && depth - at < pools[i].reach &&
			    stale_is_of(&thread->frames[at], pools[i].handle))
				return true;
	return false;
}

/* Interpreters with a GIL of their own share the map. */
static void keep_ticket(void *argument)
{
	const struct address_entry *entry = argument;

	process_lock();

	bool is_kept = address_map_set(&tickets, entry->key, entry->value);

	process_unlock();
	if (!is_kept)
		process_gap("out of memory; some work is not linked to the call that gave it", 0);
}

static void give_object(PyObject *object)
{
	uint32_t ticket = lanes_new_number();

	runtime_call(keep_ticket, &(struct address_entry){ (uintptr_t)object, ticket });
	handoffs_give(ticket);
}

static void take_object(PyObject *object)
{
	struct thread *thread = thread_current;
	uint32_t ticket = (uint32_t)address_map_take(&tickets, (uintptr_t)object);

	if (ticket)
		tell(thread, LINKS_HANDOFFS, NOTE_TAKE, ticket);
}

void handoffs_enter(handle_t handle, PyObject *frame)
{
	size_t row = action_of(handle)->handoff - 1u;
	enum deed deed = functions[row].deed;
	PyObject *object =
		parameters_local(frame ? frame : python_running_frame(), functions[row].slot);

	if (!object)
		return;
	if (deed == TAKES)
		take_object(object);
	else if (deed == GIVES_COROUTINE &&
		 strcmp(type_name(python_type(object)), "coroutine") == 0)
		handoffs_give(identity_of(frame_of(object)));
	else if (deed == GIVES ||
		 (deed != GIVES_COROUTINE && is_in_pool() == (deed == GIVES_IN_POOL)))
		give_object(object);
	else /* A job that was cancelled may have left its ticket at this address. */
		address_map_take(&tickets, (uintptr_t)object);
}
