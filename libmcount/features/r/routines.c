#include "libmcount/features/r/routines.h"

#include <stdlib.h>
#include <string.h>

#include "libmcount/code/thunk.h"
#include "libmcount/core/triggers.h"
#include "libmcount/features/r/objects.h"
#include "libmcount/native/functions.h"
#include "libmcount/native/native.h"
#include "libmcount/os/lookup.h"
#include "utils/format/prefix.h"

#define LEFT_OUT "so some of R's native routines are left out"

enum interface {
	INTERFACE_C,
	INTERFACE_CALL,
	INTERFACE_FORTRAN,
	INTERFACE_EXTERNAL,
	INTERFACES
};

/* The start of a row in a table of routines. Those for .C and .Fortran have one more word. */
struct row {
	const char *name;
	uintptr_t function;
	int argument_count;
};

/* The start of what R keeps for a library. Each table's count comes just before it. */
struct r_library {
	const char *path;
	const char *name;
	void *handle;
	union {
		struct {
			int uses_dlsym;
			int first_count;
		};
		struct {
			int count;
			char *rows;
		} tables[INTERFACES];
	};
};

struct routine {
	struct routine *next;
	uintptr_t function;
	uintptr_t thunk;
	char name[]; /* as it is registered; empty if it goes by its symbol */
};

bool r_is_starting;
int (*r_original_register)(struct r_library *library, const void *c, const void *call,
			   const void *fortran, const void *external);
void *(*r_original_dlsym)(void *handle, const char *name);

static struct routine *routines;
static struct address_map by_thunk = ADDRESS_MAP_EMPTY;
static struct address_map answers = ADDRESS_MAP_EMPTY; /* what R gets for each result of dlsym */
static bool has_unseen;

/* What chose handles before there was a routine. Without R, nothing comes in between. */
static handle_t (*choose_other)(const uintptr_t *slot, uintptr_t pc);

struct request {
	struct thread *thread;
	const struct routine *routine;
	handle_t handle;
};

/* Patterns match the registered name too. Values are chosen by the symbol, which has the types. */
static handle_t add_name(handle_t handle, const struct routine *routine)
{
	const struct module *module = modules_find(routine->function);
	struct log_record record = { .type = LOG_LABEL };
	unsigned marks = recording_marks("", routine->name, "");

	record.numbers[LABEL_MODULE] = module->number;
	record.numbers[LABEL_ADDRESS] = routine->function - module->object.dlpi_addr;
	record.numbers[LABEL_FIRM] = record.numbers[LABEL_KEEPS_SYMBOL] = true;
	record.strings[LABEL_NAME] = log_text(routine->name);
	process_log_for(&record, REPLAY_IN_EDITION);
	return action_decide(handle,
			     modules_marks(module, routine->function) |
				     (marks & ~(unsigned)(SELECT_ARGUMENTS | SELECT_RESULT)));
}

static void settle(void *argument)
{
	struct request *request = argument;
	const struct routine *routine = request->routine;
	handle_t handle = functions_log_patched(request->thread, routine->function);

	if (!handle)
		return;
	request->handle =
		(*routine->name ? add_name(handle, routine) : handle) & ~HANDLE_FROM_OUTSIDE;
	process_lock();
	functions_replace(routine->thunk, request->handle);
	process_unlock();
}

/* Names a routine at its first call. */
static handle_t choose(const uintptr_t *slot, uintptr_t pc)
{
	struct request request = { .routine = (struct routine *)address_map_get(&by_thunk, pc),
				   .handle = HANDLE_SILENT };

	if (!request.routine)
		return choose_other(slot, pc);
	if (!r_is_starting && !triggers_are_idle() && recording.control->libcall)
		request.thread = thread_attach();
	if (request.thread && !request.thread->stopped)
		runtime_call(settle, &request);
	return request.handle;
}

/* Returns what R is to call: the thunk, or the function itself if memory has run out. */
static uintptr_t add_routine(uintptr_t function, uintptr_t thunk, const char *name)
{
	struct routine *routine = malloc(sizeof(*routine) + strlen(name) + 1);

	if (!choose_other) {
		choose_other = native_actions.choose;
		native_actions.choose = choose;
	}
	if (routine) {
		*routine = (struct routine){ routines, function, thunk };
		stpcpy(routine->name, name);
		routines = routine;
	}
	process_lock();

	bool is_added = routine && address_map_set(&by_thunk, thunk, (uintptr_t)routine) &&
			functions_replace(thunk, HANDLE_ASK);

	process_unlock();
	if (!is_added)
		process_gap("out of memory, " LEFT_OUT, 0);
	return is_added ? thunk : function;
}

static bool needs_thunk(const struct row *row)
{
	return row->function && !address_map_get(&by_thunk, row->function);
}

/* Aims `count` rows, which lie `step` bytes apart, at thunks. */
static void take_rows(char *rows, size_t count, size_t step)
{
	char *end = rows + count * step;
	struct thunks thunks;
	size_t made = 0;

	for (char *at = rows; at < end; at += step)
		made += needs_thunk((struct row *)at);
	if (!made)
		return;

	long result = thunks_begin(&thunks, made);

	process_lock_patches();
	for (char *at = rows; result == 0 && at < end; at += step) {
		const struct row *row = (struct row *)at;

		if (needs_thunk(row))
			thunks_add(&thunks, modules_find(row->function), row->function);
	}
	process_unlock_patches();
	if (result < 0 || (result = thunks_finish(&thunks)) < 0) {
		process_gap("cannot make code of xtrace's own, " LEFT_OUT, (int)-result);
		return;
	}
	made = 0;
	for (char *at = rows; at < end; at += step) {
		struct row *row = (struct row *)at;

		if (needs_thunk(row))
			row->function =
				add_routine(row->function, thunks_at(&thunks, made++), row->name);
	}
}

static int count_of(const struct r_library *library, enum interface interface)
{
	return interface == INTERFACE_C ? library->first_count : library->tables[interface].count;
}

static size_t step_of(enum interface interface)
{
	bool has_types = interface == INTERFACE_C || interface == INTERFACE_FORTRAN;

	return sizeof(struct row) + (has_types ? sizeof(void *) : 0);
}

/* R does not promise this layout, so the ends of each table are checked before it is written to. */
static bool is_understood(const struct r_library *library)
{
	for (enum interface interface = 0; interface < INTERFACES; interface++) {
		const char *rows = library->tables[interface].rows;
		int count = count_of(library, interface);

		for (int i = 0; count && i < 2; i++) {
			const struct row *row =
				(const void *)(rows + (size_t)i * (count - 1) * step_of(interface));
			struct dl_phdr_info holder;

			if (count < 0 || !sys_is_readable(row) ||
			    !sys_is_readable(&row->function) || !sys_is_readable(row->name) ||
			    (needs_thunk(row) && !lookup_holder(row->function, &holder)))
				return false;
		}
	}
	return true;
}

static void take_library(void *argument)
{
	struct r_library *library = argument;

	if (!is_understood(library)) {
		process_gap("xtrace does not know how this R lists a library's routines, " LEFT_OUT,
			    0);
		return;
	}
	for (enum interface interface = 0; interface < INTERFACES; interface++)
		take_rows(library->tables[interface].rows, (size_t)count_of(library, interface),
			  step_of(interface));
}

static bool is_wanted(void)
{
	return !runtime_has_stopped() && !recording_is_over() && recording.control->libcall;
}

int r_on_register(struct r_library *library, const void *c, const void *call, const void *fortran,
		  const void *external)
{
	int result = r_original_register(library, c, call, fortran, external);

	if (is_wanted())
		runtime_call(take_library, library);
	return result;
}

/* A program can ask R for the address of a variable too. */
static void take_symbol(void *address)
{
	struct row row = { "", (uintptr_t)address, 0 };
	struct dl_phdr_info holder;

	if (!runtime_contains(row.function) && lookup_holder(row.function, &holder) &&
	    lookup_name(&holder, row.function))
		take_rows((char *)&row, 1, sizeof(row));
	process_store(&answers, (uintptr_t)address, row.function);
}

/* R asks again at each call that gives its routine as a string. */
void *r_on_dlsym(void *handle, const char *name)
{
	void *address = r_original_dlsym(handle, name);

	if (!address || !is_wanted() || text_starts_with(name, "R_init_") ||
	    text_starts_with(name, "R_unload_"))
		return address;
	if (!address_map_get(&answers, (uintptr_t)address))
		runtime_call(take_symbol, address);

	void *answer = (void *)address_map_get(&answers, (uintptr_t)address);

	return answer ? answer : address;
}

static void take_package(struct r_object *symbol UNUSED, struct r_object *namespace,
			 void *unused UNUSED)
{
	const struct r_object *libraries = r_variable_named(r_namespace_details(namespace), "DLLs");

	for (intptr_t i = 0; i < r_length(libraries, R_LIST); i++) {
		const struct r_object *details = r_item(libraries, i);

		for (intptr_t field = 0; field < r_length(details, R_LIST); field++) {
			const struct r_object *item = r_item(details, field);

			if (r_is(item, R_POINTER) && item->pair.value &&
			    r_has_text(item->pair.tag, "DLLInfo"))
				take_library(item->pair.value);
		}
	}
}

static void take_packages(void)
{
	r_each_variable(*r_globals.namespaces, take_package, NULL);
}

void r_routines_note_unseen(void)
{
	has_unseen = true;
}

void r_routines_catch_up(void)
{
	if (unlikely(has_unseen) && is_wanted()) {
		has_unseen = false;
		runtime_run(take_packages);
	}
}

void r_routines_forget_handles(void)
{
	if (!routines)
		return;
	process_lock();
	for (const struct routine *routine = routines; routine; routine = routine->next)
		functions_replace(routine->thunk, HANDLE_ASK);
	process_unlock();
}

void r_routines_forget_range(uintptr_t start, uintptr_t end)
{
	if (routines)
		process_erase(&answers, start, end);
}
