#include "libmcount/cpython/public_names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libmcount/core/action.h"
#include "libmcount/cpython/exports.h"
#include "libmcount/cpython/objects.h"
#include "utils/format/name.h"

/* A function whose public name may still change. */
struct waiter {
	struct waiter *next;
	handle_t handle;
	const struct module *library;
	struct handle_keeper keeper;
	size_t size;
	uint64_t record[]; /* encoded, as it was first logged */
};

/* An import that functions wait for. There are few, so they are reused and never freed. */
struct import {
	struct import *next;
	PyObject *modules; /* sys.modules, which tells interpreters apart */
	char *module;
	struct waiter *waiters;
};

static struct import *imports; /* changed with the process locked */

static struct import *find_import(PyObject *modules, const char *module)
{
	struct import *import = __atomic_load_n(&imports, __ATOMIC_ACQUIRE);

	while (import && (import->modules != modules || strcmp(import->module, module) != 0))
		import = import->next;
	return import;
}

static void drop(struct waiter *waiter)
{
	python.release(waiter->keeper.code);
	free(waiter);
}

static void wait_for(const char *module, struct waiter *waiter)
{
	PyObject *modules = objects_modules();
	struct import *known = find_import(modules, module);
	struct import *import = known ? known : calloc(1, sizeof(*import));

	if (!import || (!known && !(import->module = strdup(module)))) {
		free(import);
		drop(waiter);
		return;
	}
	process_lock();
	if (!known) {
		import->modules = modules;
		import->next = imports;
		__atomic_store_n(&imports, import, __ATOMIC_RELEASE);
	}
	waiter->next = import->waiters;
	__atomic_store_n(&import->waiters, waiter, __ATOMIC_RELAXED);
	process_unlock();
}

static struct export look_up(const struct log_record *record, const struct module *library)
{
	return exports_find(record->strings[FUNCTION_MODULE].text,
			    record->strings[FUNCTION_QUALNAME].text,
			    record->numbers[FUNCTION_KIND] == FUNCTION_KIND_PYTHON, library);
}

struct request {
	struct log_record *record;
	const struct module *library;
	struct export export;
};

static void answer(void *argument)
{
	struct request *request = argument;

	request->export = look_up(request->record, request->library);
}

handle_t public_names_decide(handle_t earlier, struct log_record *record, handle_t kind,
			     const struct module *library, struct handle_keeper keeper)
{
	struct request request = { record, library, { 0 } };

	if (python.layout.version >= PY(3, 6) && !record->numbers[FUNCTION_BARE] &&
	    objects_may_be_used())
		objects_call(answer, &request);

	AUTO_FREE char *name = request.export.name;
	AUTO_FREE char *awaited = request.export.awaited;

	record->strings[FUNCTION_PUBLIC_NAME] = log_text(name);

	handle_t handle = action_name(earlier, record, kind);
	size_t size = log_size(record);
	struct waiter *waiter = handle && awaited ? calloc(1, sizeof(*waiter) + size) : NULL;

	if (waiter) {
		*waiter = (struct waiter){ NULL, handle, library, keeper, size };
		record->numbers[FUNCTION_ID] = event_operand(handle);
		log_encode(record, waiter->record);
		python.retain(keeper.code);
		wait_for(awaited, waiter);
	}
	record->strings[FUNCTION_PUBLIC_NAME] = log_text(NULL);
	return handle;
}

/* Names only the first such function of a recording, as a glob may match hundreds. */
static void report_missed(const struct log_string *strings)
{
	static const char *reason;
	static uint64_t edition;
	AUTO_FREE char *name =
		name_compose(strings[FUNCTION_MODULE].text, strings[FUNCTION_QUALNAME].text, "");
	char *text;

	if ((!reason || edition != recording.edition) && name &&
	    asprintf(&text,
		     "a pattern missed the calls of %s from before its package exported it; "
		     "give its name as %s",
		     strings[FUNCTION_PUBLIC_NAME].text, name) >= 0) {
		reason = text;
		edition = recording.edition;
	}
	if (reason)
		process_gap(reason, 0);
}

static void rename_waiter(struct waiter *waiter, struct log_record *record, const char *name)
{
	unsigned had = action_marks(record);

	record->strings[FUNCTION_PUBLIC_NAME] = log_text(name);
	process_log(record);

	unsigned gained = action_marks(record) & ~had;

	if (gained)
		waiter->keeper.replace(&waiter->keeper, action_name(waiter->handle, record, 0));

	/* What -N has missed is too much in the trace, and not too little. */
	if (gained & ~(unsigned)SELECT_NOT)
		report_missed(record->strings);
}

static void look_again(struct waiter *waiter)
{
	struct log_record record;

	log_decode(waiter->record, waiter->size, &(size_t){ 0 }, &record);

	struct export export = look_up(&record, waiter->library);

	if (export.name && strcmp(export.name, record.strings[FUNCTION_PUBLIC_NAME].text) != 0)
		rename_waiter(waiter, &record, export.name);
	if (export.awaited)
		wait_for(export.awaited, waiter);
	else
		drop(waiter);
	free(export.name);
	free(export.awaited);
}

static struct waiter *take_waiters(struct import *import)
{
	process_lock();

	struct waiter *waiters = __atomic_exchange_n(&import->waiters, NULL, __ATOMIC_RELAXED);

	process_unlock();
	return waiters;
}

static bool is_awaited(const struct import *import)
{
	return __atomic_load_n(&import->waiters, __ATOMIC_RELAXED);
}

static void settle(void *first)
{
	PyObject *modules = objects_modules();

	for (struct import *import = first; import; import = import->next) {
		if (!is_awaited(import) || import->modules != modules ||
		    exports_is_initializing(exports_globals(import->module)))
			continue;
		for (struct waiter *waiter = take_waiters(import), *next; waiter; waiter = next) {
			next = waiter->next;
			look_again(waiter);
		}
	}
}

void public_names_settle(void)
{
	struct import *import = __atomic_load_n(&imports, __ATOMIC_ACQUIRE);

	while (import && !is_awaited(import))
		import = import->next;
	if (import)
		objects_call(settle, import);
}

/* The waiters' code has gone with the interpreter, so they cannot be dropped. */
void public_names_forget(void)
{
	__atomic_store_n(&imports, NULL, __ATOMIC_RELEASE);
}
