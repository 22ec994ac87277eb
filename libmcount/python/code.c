#include "libmcount/python/code.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libmcount/address_map.h"
#include "libmcount/lanes/lanes.h"
#include "libmcount/python/evaluator.h"
#include "libmcount/python/marks.h"
#include "libmcount/python/qualname.h"
#include "libmcount/runtime.h"
#include "libmcount/sync/python.h"
#include "libmcount/values/parameters.h"
#include "utils/format/name.h"

#define FROZEN "<frozen "

/* 2.7 has no co_extra: values go by address, and leave when the object is freed. */
static struct address_map by_address = ADDRESS_MAP_EMPTY;
static void (*free_code)(PyObject *);

static uint8_t naming_mutex; /* a PyMutex, for free-threaded builds */

/* This is also the last that the runtime hears of an interpreter while it is whole. */
static void free_value(void *value)
{
	evaluator_check();
	if (!code_is_handle((uintptr_t)value) && (uintptr_t)value != CODE_SILENT)
		free(value);
}

static void on_free_code(PyObject *code)
{
	if (code_get_slowly(code))
		code_set(code, 0);
	free_code(code);
}

bool code_setup(void)
{
	if (python.layout.version == PY(2, 7)) {
		void *previous = python_replace_slot(python.code_type, TYPE_DEALLOC, on_free_code);

		if (previous != on_free_code)
			free_code = previous;
		return true;
	}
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
 * Python makes room for every tool, and in the end calls each one's free function, even on NULL.
 * The tools that came later are not to hear of code that only xtrace has marked.
 */
static void set_own_extra(PyObject *code, uintptr_t value)
{
	struct code_extras **extras =
		&PY_FIELD(struct code_extras *, code, python.layout.code_extra);
	bool is_new = python.layout.code_extra && !*extras;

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

static char *module_of(const char *file, PyObject *globals)
{
	/* importlib calls itself _frozen_importlib until someone imports it. */
	if (strncmp(file, FROZEN "importlib.", strlen(FROZEN "importlib.")) == 0)
		return strndup(file + strlen(FROZEN), strlen(file) - strlen(FROZEN ">"));

	char *module = python_text(python_item(globals, "__name__"));

	/* That is the main script's name in a process that multiprocessing has spawned. */
	if (module && strcmp(module, "__mp_main__") == 0)
		memcpy(module, NAME_MAIN_MODULE, sizeof(NAME_MAIN_MODULE));
	return module;
}

char *code_module(PyObject *code, PyObject *globals)
{
	char *file = file_of(code);
	char *module = file ? module_of(file, globals) : NULL;

	free(file);
	return module;
}

/* Takes the string, and returns it or its replacement. */
static char *make_absolute(char *file)
{
	if (!file || file[0] == '/' || file[0] == '<' || sys(faccessat, AT_FDCWD, file, F_OK) != 0)
		return file;

	char *directory = sys_is_allowed(SYS_getcwd) ? getcwd(NULL, 0) : NULL, *path;
	const char *relative = strncmp(file, "./", 2) == 0 ? file + 2 : file;

	if (directory && asprintf(&path, "%s/%s", directory, relative) >= 0) {
		free(file);
		file = path;
	}
	free(directory);
	return file;
}

static int flags_of(PyObject *code)
{
	return PY_FIELD(int, code, python.layout.code_flags);
}

static handle_t thread_flags(PyObject *code, const char *module, const char *qualname)
{
	if (strcmp(module, "threading") != 0 || python.layout.version < PY(3, 6))
		return 0;
	if (strcmp(qualname, "Thread._bootstrap_inner") == 0)
		return HANDLE_RUNS_THREAD;

	/* The property's getter has the same name. */
	return strcmp(qualname, "Thread.name") == 0 && code_argument_count(code) == 2
		       ? HANDLE_RENAMES_THREAD
		       : 0;
}

static handle_t log_code(PyObject *code, const char *module, const struct qualname *qualname,
			 const char *file)
{
	struct log_record record = { .type = LOG_FUNCTION };
	uint32_t id = runtime_new_function();
	int flags = flags_of(code);
	bool awaits = (flags & CODE_AWAITS) || strcmp(module, NAME_API_MODULE) == 0;

	record.numbers[FUNCTION_ID] = id;
	record.numbers[FUNCTION_KIND] = FUNCTION_KIND_PYTHON;
	record.numbers[FUNCTION_LINE] = PY_FIELD(unsigned, code, python.layout.code_firstlineno);
	record.numbers[FUNCTION_VARIANT] = qualname->variant;
	record.strings[FUNCTION_MODULE] = log_text(module);
	record.strings[FUNCTION_QUALNAME] = log_text(qualname->text);
	record.strings[FUNCTION_FILE] = log_text(file);
	if (!id || !process_log(&record))
		return 0;

	unsigned marks = marks_of(module, qualname->text, file);

	if (python.layout.version < PY(3, 6) && (HANDLE_MARK(marks) & HANDLE_VALUES)) {
		process_gap("values are not recorded before Python 3.6", 0);
		marks &= ~handle_marks(HANDLE_VALUES);
	}
	if (marks & SELECT_ARGUMENTS)
		parameters_prepare(code, id);

	handle_t of_thread = thread_flags(code, module, qualname->text);

	if (of_thread)
		return handle_make(id, FRAME_PYTHON, marks) | of_thread;
	return handle_make(id, FRAME_PYTHON, marks) |
	       (flags & CODE_IS_GENERATOR ? HANDLE_GENERATOR : 0) | (awaits ? HANDLE_AWAITS : 0) |
	       (lanes_is_scheduler(module) ? HANDLE_SCHEDULES : 0) |
	       sync_python_flags(module, qualname->text);
}

struct request {
	PyObject *code;
	PyObject *globals;
};

static void name_code(void *argument)
{
	const struct request *request = argument;
	PyObject *code = request->code;
	char *file = make_absolute(file_of(code));
	char *module = file ? module_of(file, request->globals) : NULL;
	struct qualname *qualname = qualname_of(code);

	/* A generator needs a frame to carry its region. The readers hide that. */
	if (module && strcmp(module, NAME_API_MODULE) == 0 &&
	    !(flags_of(code) & CODE_IS_GENERATOR)) {
		code_set(code, CODE_SILENT);
	} else if (module && qualname) {
		handle_t handle = log_code(code, module, qualname, file);

		if (handle)
			code_set(code, handle);
	}
	free(qualname);
	free(module);
	free(file);
}

handle_t code_handle(PyObject *code, PyObject *globals)
{
	uintptr_t value = code_get(code);

	if (likely(code_is_handle(value)))
		return value;
	if (value == CODE_SILENT)
		return 0;
	if (python.layout.free_threaded)
		python.mutex_lock(&naming_mutex);
	if (!code_is_handle(code_get(code)) && code_get(code) != CODE_SILENT)
		runtime_call(name_code, &(struct request){ code, globals });
	if (python.layout.free_threaded)
		python.mutex_unlock(&naming_mutex);
	value = code_get(code);
	if (code_is_handle(value))
		return value;
	if (value != CODE_SILENT)
		process_gap("cannot record the names of some Python functions; their calls are "
			    "left out",
			    0);
	return 0;
}
