#include "libmcount/python/code.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libmcount/core/action.h"
#include "libmcount/core/runtime.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/cpython/public_names.h"
#include "libmcount/os/address_map.h"
#include "libmcount/python/callers.h"
#include "libmcount/python/evaluator.h"
#include "libmcount/python/generated.h"
#include "libmcount/python/hooks.h"
#include "libmcount/python/parameters.h"
#include "libmcount/python/qualname.h"
#include "utils/format/checksum.h"
#include "utils/format/name.h"
#include "utils/format/prefix.h"

#define FROZEN "<frozen "

/* A program may compile its data into code without end, so further namesakes share one id. */
#define MAX_NAMESAKES 1024

#define NAMING_YIELDS 16
#define NAMING_STEP_US 50

/* 2.7 has no co_extra, so values are kept by address, and removed when the code is freed. */
static struct address_map by_address = ADDRESS_MAP_EMPTY;
static void (*free_code)(PyObject *);
static bool watches_frees;

static void *(*allocate_zeroed)(size_t, size_t); /* PyMem_Calloc, where there is no GIL */

/* Handles and counts of namesakes, by checksum; see find_or_log(). Needs the process lock. */
static struct address_map logged = ADDRESS_MAP_LOCKED;

/* The naming lock: its holder's process.first_serial, or 0. A forked child thus finds it free. */
static _Atomic uint32_t naming_process;

/* Also checks the PEP 523 slot, as this is our last callback while an interpreter is intact. */
static void free_value(void *value)
{
	evaluator_check();
	if (!code_is_handle((uintptr_t)value) && (uintptr_t)value != CODE_SILENT)
		free(value);
}

static void on_free_code(PyObject *code)
{
	if (python.layout.version == PY(2, 7) && code_get_slowly(code))
		code_set(code, 0);
	callers_forget_code(code);
	free_code(code);
}

void code_watch_frees(void)
{
	if (!watches_frees)
		python_wrap_slot(python.code_type, TYPE_DEALLOC, on_free_code, (void **)&free_code);
	watches_frees = true;
}

bool code_setup(void)
{
	watches_frees = false;
	if (python.layout.version == PY(2, 7)) {
		code_watch_frees();
		return true;
	}
	allocate_zeroed = python.layout.free_threaded ? python_symbol("PyMem_Calloc") : NULL;
	python.extra_index = python.request_extra(free_value);
	return python.extra_index >= 0;
}

bool code_extend(void)
{
	ssize_t index;

	do
		index = python.request_extra(free_value);
	while (index >= 0 && index < python.extra_index);
	return index == python.extra_index;
}

uintptr_t code_get_slowly(PyObject *code)
{
	void *value = NULL;

	if (python.layout.version == PY(2, 7))
		return address_map_get(&by_address, (uintptr_t)code);
	python.get_extra(code, python.extra_index, &value);
	return (uintptr_t)value;
}

/*
 * Without a GIL, other threads read co_extra meanwhile, and Python would store that pointer in no
 * order with what it points at. So give the code an empty one first.
 */
static void publish_extras(struct code_extras **place)
{
	size_t count = (size_t)python.extra_index + 1;
	struct code_extras *extras =
		allocate_zeroed(1, sizeof(*extras) + count * sizeof(*extras->items));

	if (extras) {
		extras->count = (ssize_t)count;
		__atomic_store_n(place, extras, __ATOMIC_RELEASE);
	}
}

/*
 * Python sizes co_extra for every tool, and later calls each one's free function, even on NULL. So
 * cut the count, to keep tools that registered later from hearing of code that only we marked.
 */
static void set_own_extra(PyObject *code, uintptr_t value)
{
	struct code_extras **extras =
		&PY_FIELD(struct code_extras *, code, python.layout.code_extra);
	bool is_new = python.layout.code_extra && !*extras;

	if (is_new && allocate_zeroed)
		publish_extras(extras);
	atomic_thread_fence(memory_order_release); /* the action comes before its handle */
	if (python.set_extra(code, python.extra_index, (void *)value) == 0 && is_new && *extras)
		(*extras)->count = python.extra_index + 1;
}

void code_set(PyObject *code, uintptr_t value)
{
	if (python.layout.version == PY(2, 7)) {
		free_value((void *)code_get_slowly(code));
		address_map_set(&by_address, (uintptr_t)code, value);
	} else {
		set_own_extra(code, value);
	}
}

static char *file_of(PyObject *code)
{
	return python_text(PY_FIELD(PyObject *, code, python.layout.code_filename));
}

/* The main script has another name in a process that multiprocessing has spawned. */
static const char *usual_module(const char *module)
{
	return strcmp(module, "__mp_main__") == 0 ? NAME_MAIN_MODULE : module;
}

static char *module_of(const char *file, PyObject *globals)
{
	/* importlib calls itself _frozen_importlib until someone imports it. */
	if (text_starts_with(file, FROZEN "importlib."))
		return strndup(file + strlen(FROZEN), strlen(file) - strlen(FROZEN ">"));

	char *module = python_text(python_item(globals, "__name__"));

	if (module && usual_module(module) != module)
		memcpy(module, NAME_MAIN_MODULE, sizeof(NAME_MAIN_MODULE));
	return module;
}

char *code_module(PyObject *code, PyObject *globals)
{
	AUTO_FREE char *file = file_of(code);

	return file ? module_of(file, globals) : NULL;
}

/* Takes over the malloc'd `file`, and returns either it or a malloc'd absolute path. */
static char *make_absolute(char *file)
{
	if (!file || file[0] == '/' || file[0] == '<' || sys(faccessat, AT_FDCWD, file, F_OK) != 0)
		return file;

	char *directory = malloc(PATH_MAX), *path;
	const char *relative = strncmp(file, "./", 2) == 0 ? file + 2 : file;

	if (directory && sys(getcwd, directory, PATH_MAX) > 0 && directory[0] == '/' &&
	    asprintf(&path, "%s/%s", directory, relative) >= 0) {
		free(file);
		file = path;
	}
	free(directory);
	return file;
}

/* All that is logged about a code object. */
struct naming {
	PyObject *code;
	PyObject *globals;
	PyObject *frame;

	const char *file;
	const char *module, *qualname;
	const char *former_module, *former_qualname; /* NULL unless correct() changed the name */
	struct name method;			     /* owns the corrected strings */
	uint64_t variant;
	uint64_t contents;   /* the digest of code that has no file */
	uint64_t parameters; /* their digest, if arguments may be recorded */
};

static handle_t thread_flags(const struct naming *naming)
{
	if (strcmp(naming->module, "threading") != 0 || python.layout.version < PY(3, 6))
		return 0;
	if (strcmp(naming->qualname, "Thread._bootstrap_inner") == 0)
		return HANDLE_RUNS_THREAD;

	/* The getter of Thread.name has the same name, but only one argument. */
	return strcmp(naming->qualname, "Thread.name") == 0 &&
			       code_argument_count(naming->code) == 2
		       ? HANDLE_RENAMES_THREAD
		       : 0;
}

static unsigned line_of(PyObject *code)
{
	return PY_FIELD(unsigned, code, python.layout.code_firstlineno);
}

static void replace_handle(const struct handle_keeper *keeper, handle_t handle);

/* `key` is where the handle will be in `logged`. */
static handle_t log_code(const struct naming *naming, uint64_t key)
{
	struct log_record record = { .type = LOG_FUNCTION };
	const char *module = naming->module, *qualname = naming->qualname;
	int flags = code_flags(naming->code);
	bool awaits = (flags & CODE_AWAITS) || strcmp(module, NAME_API_MODULE) == 0;

	record.numbers[FUNCTION_KIND] = FUNCTION_KIND_PYTHON;
	record.numbers[FUNCTION_LINE] = line_of(naming->code);
	record.numbers[FUNCTION_VARIANT] = naming->variant + naming->contents;
	record.numbers[FUNCTION_AWAITS] = flags & CODE_IS_ASYNC_GENERATOR ? AWAITS_AND_YIELDS
					  : flags & CODE_AWAITS		  ? AWAITS_ONLY
									  : AWAITS_NEVER;
	record.strings[FUNCTION_MODULE] = log_text(module);
	record.strings[FUNCTION_QUALNAME] = log_text(qualname);
	record.strings[FUNCTION_FILE] = log_text(naming->file);
	record.strings[FUNCTION_FORMER_MODULE] = log_text(naming->former_module);
	record.strings[FUNCTION_FORMER_QUALNAME] = log_text(naming->former_qualname);

	handle_t kind = FRAME_PYTHON | thread_flags(naming) |
			(flags & CODE_IS_GENERATOR ? HANDLE_GENERATOR : 0) |
			(awaits ? HANDLE_AWAITS : 0);

	/* The body of a module or a class is not what a package exports. */
	if (!(flags & CODE_IS_OPTIMIZED))
		return action_name(0, &record, kind);
	return public_names_decide(0, &record, kind, NULL,
				   (struct handle_keeper){ replace_handle, key, naming->code });
}

/* Returns a checksum of everything in `naming` except `contents` and `parameters`. */
static uint64_t identify(const struct naming *naming)
{
	const char *texts[] = { naming->file, naming->module, naming->qualname,
				naming->former_module, naming->former_qualname };
	const uint64_t numbers[] = { line_of(naming->code), (uint64_t)code_flags(naming->code),
				     naming->variant };
	uint64_t sum = checksum(1, numbers, COUNT_OF(numbers));

	for (size_t i = 0; i < COUNT_OF(texts) && texts[i]; i++)
		sum = checksum_bytes(sum, texts[i], strlen(texts[i]) + 1);
	return sum;
}

/* The key for a handle in `logged`. It is odd. */
static uintptr_t handle_key(uint64_t identity, const struct naming *naming)
{
	return checksum(identity, (const uint64_t[]){ naming->contents, naming->parameters }, 2) |
	       1;
}

/* The key for the number of namesakes that are kept apart by their contents. It is even. */
static uintptr_t count_key(uint64_t identity)
{
	return identity << 2 | 2;
}

/* Code that is compiled again and again gets the handle that it had, and is logged only once. */
static handle_t find_or_log(struct naming *naming)
{
	uint64_t identity = identify(naming);

	process_lock();

	handle_t handle = address_map_get(&logged, handle_key(identity, naming));
	uint64_t namesakes = naming->contents ? address_map_get(&logged, count_key(identity)) : 0;

	if (!handle && namesakes >= MAX_NAMESAKES) {
		naming->contents = 0;
		handle = address_map_get(&logged, handle_key(identity, naming));
	}
	process_unlock();
	if (handle || !(handle = log_code(naming, handle_key(identity, naming))))
		return handle;
	process_lock();
	address_map_set(&logged, handle_key(identity, naming), handle);
	if (naming->contents)
		address_map_set(&logged, count_key(identity), namesakes + 1);
	process_unlock();
	return handle;
}

static void correct(struct naming *naming, const char *module, const char *qualname)
{
	if (strcmp(module, naming->module) == 0 && strcmp(qualname, naming->qualname) == 0)
		return;
	naming->former_module = naming->module;
	naming->former_qualname = naming->qualname;
	naming->module = module;
	naming->qualname = qualname;
}

static bool has_no_file(const struct naming *naming)
{
	return naming->file[0] != '/' && !text_starts_with(naming->file, FROZEN);
}

/*
 * dataclasses, namedtuple and attrs compile each class's methods afresh. For other code we must go
 * by the reference count, which is less reliable, since a profiler or a coverage tool raises it.
 */
static bool is_unshared(const struct naming *naming)
{
	return text_starts_with(naming->qualname, "__create_fn__.") ||
	       text_starts_with(naming->module, "namedtuple_") ||
	       text_starts_with(naming->file, "<attrs generated ");
}

static void look_at_generated(void *argument)
{
	struct naming *naming = argument;
	bool is_top_level = strcmp(naming->qualname, NAME_BODY) == 0;

	if (is_top_level && generated_is_body(naming->code))
		return;

	/* A program that is bundled without its sources has relative paths, which name it well. */
	bool has_path = naming->file[0] && naming->file[0] != '<';

	/* A reader could not tell such strings apart in a report, so they all share one name. */
	if (is_top_level && !has_path) {
		correct(naming, naming->module, NAME_STRING);
		return;
	}
	naming->contents = generated_digest(naming->code);
	if (has_path)
		return;
	naming->method = generated_method(naming->code, naming->frame, is_unshared(naming));

	/* A class made in a namespace without __name__ claims builtins as its module. */
	const char *module = naming->method.module;

	if (!module || !*module || strcmp(module, NAME_BUILTINS_MODULE) == 0 ||
	    strcmp(module, "__builtin__") == 0)
		module = naming->module;
	if (naming->method.qualname)
		correct(naming, usual_module(module), naming->method.qualname);
}

static void look_at_parameters(void *argument)
{
	struct naming *naming = argument;

	naming->parameters = generated_digest_parameters(naming->code);
}

/* Stores a handle in the code object, after bringing it up to date. */
static void give_handle(PyObject *code, handle_t handle)
{
	handle = action_renew(handle);
	if (python.layout.version < PY(3, 6) && action_values(handle)) {
		process_gap("values are not recorded before Python 3.6", 0);
		action_of(handle)->values = 0;
	}
	if ((action_values(handle) & SELECT_ARGUMENTS) && !action_of(handle)->parameters)
		parameters_prepare(code, handle);
	code_set(code, handle);
	if (action_has_lines(handle))
		python_actions.prepare_lines(code, handle);
}

static void name_code(struct naming *naming)
{
	PyObject *code = naming->code;
	AUTO_FREE char *file = make_absolute(file_of(code));
	char *module = file ? module_of(file, naming->globals) : NULL;
	AUTO_FREE struct qualname *qualname = qualname_of(code);

	/* Hide the API's wrappers. A generator stays to carry its region, and readers hide it. */
	if (module && strcmp(module, NAME_API_MODULE) == 0 &&
	    !(code_flags(code) & CODE_IS_GENERATOR)) {
		code_set(code, CODE_SILENT);
	} else if (module && qualname) {
		naming->file = file;
		naming->module = module;
		naming->qualname = qualname->text;
		naming->variant = qualname->variant;
		if (has_no_file(naming))
			objects_call(look_at_generated, naming);

		/*
		 * A file may have been edited and loaded again, with other parameters. In a running
		 * program, a later recording may be the one that asks for arguments.
		 */
		if (recording.control->in_process ||
		    control_string(recording.control, CONTROL_ARGUMENTS, NULL))
			objects_call(look_at_parameters, naming);

		handle_t handle = find_or_log(naming);

		if (handle)
			give_handle(code, handle);
	}
	free(module);
	free(naming->method.module);
	free(naming->method.qualname);
}

/*
 * Free-threaded builds name one code object at a time. A PyMutex would not do, because it is handed
 * to a waiting thread, which does not exist in a forked child and never runs again after the
 * interpreter shuts down. Only a running thread can take this lock. A waiter detaches from the
 * interpreter, so that the world can be stopped while the holder is waiting inside Python.
 */
static void lock_naming(void)
{
	process_begin();
	for (unsigned tries = 0;
	     atomic_exchange(&naming_process, process.first_serial) == process.first_serial &&
	     python.is_initialized();
	     tries++) {
		PyObject *state = python.let_go();

		if (tries < NAMING_YIELDS)
			sys(sched_yield);
		else
			sys_sleep(NAMING_STEP_US);
		python.take_back(state);
	}
}

static void replace_handle(const struct handle_keeper *keeper, handle_t handle)
{
	if (python.layout.free_threaded)
		lock_naming();
	process_store(&logged, keeper->key, handle);
	give_handle(keeper->code, handle);
	atomic_store_explicit(&naming_process, 0, memory_order_release);
}

static void name_unless_named(void *argument)
{
	struct naming *naming = argument;

	if (python.layout.free_threaded)
		lock_naming();

	uintptr_t value = code_get(naming->code);

	if (code_is_handle(value))
		give_handle(naming->code, value);
	else if (value != CODE_SILENT)
		name_code(naming);
	atomic_store_explicit(&naming_process, 0, memory_order_release);
}

handle_t code_handle_entering(PyObject *code, PyObject *globals, PyObject *frame)
{
	uintptr_t value = code_get(code);

	if (likely(handle_is_current(value)))
		return value;

	/* An id from after the end could clash in the next recording; see utils/record/ledger.h. */
	if (value == CODE_SILENT || (recording_is_attached() && recording_is_over()))
		return 0;
	runtime_call(name_unless_named,
		     &(struct naming){ .code = code, .globals = globals, .frame = frame });
	value = code_get(code);
	if (code_is_handle(value))
		return value;
	if (value != CODE_SILENT)
		process_gap("cannot record the names of some Python functions; their calls are "
			    "left out",
			    0);
	return 0;
}
