#include "libmcount/features/builtins/numpy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libmcount/code/apply.h"
#include "libmcount/code/thunk.h"
#include "libmcount/core/thread_lifecycle.h"
#include "libmcount/core/triggers.h"
#include "libmcount/features/builtins/libraries.h"
#include "libmcount/features/builtins/macros.h"
#include "libmcount/features/builtins/names.h"
#include "libmcount/os/lookup.h"
#include "libmcount/values/native.h"

#define MAX_LIBRARIES 32
#define MAX_ENTRIES 1024
#define MAX_HEADER_SIZE (1 << 20)

#define DEFINE "\n#define "

/* Only the headers that come with NumPy say which entry is which function. */
static const struct api {
	const char *capsule;
	const char *header;
	const char *array;
} apis[] = {
	{ "_ARRAY_API", "__multiarray_api.h", "PyArray_API[" },
	{ "_UFUNC_API", "__ufunc_api.h", "PyUFunc_API[" },
};

static const struct module *libraries[MAX_LIBRARIES];
static size_t library_count;

void numpy_note_library(const struct module *module)
{
	static const char *const folders[] = { "/numpy/core/", "/numpy/_core/", "/numpy/fft/",
					       "/numpy/linalg/", "/numpy/random/" };

	for (size_t i = 0; i < COUNT_OF(folders); i++) {
		const char *folder = strstr(module->path, folders[i]);

		if (folder && !strchr(folder + strlen(folders[i]), '/') &&
		    library_count < MAX_LIBRARIES) {
			libraries[library_count] = module;
			__atomic_store_n(&library_count, library_count + 1, __ATOMIC_RELEASE);
		}
	}
}

static bool is_numpy(uintptr_t address)
{
	for (size_t i = 0; i < __atomic_load_n(&library_count, __ATOMIC_ACQUIRE); i++)
		if (address >= libraries[i]->start && address < libraries[i]->end)
			return true;
	return false;
}

/* Returns the malloc'd text of the API's header, or NULL. */
static char *read_header(const struct module *module, const struct api *api)
{
	int folder_length = (int)(strrchr(module->path, '/') - module->path);
	char *text = malloc(MAX_HEADER_SIZE), *path;
	size_t length = 0;

	if (text && asprintf(&path, "%.*s/include/numpy/%s", folder_length, module->path,
			     api->header) >= 0) {
		length = sys_read_text(path, text, MAX_HEADER_SIZE);
		free(path);
	}
	if (length)
		return text;
	free(text);
	return NULL;
}

/* Each function is a macro that casts an entry: #define PyArray_Zeros (*(...) PyArray_API[183]) */
static void parse_header(char *text, const struct api *api, const char **names)
{
	for (char *next = strstr(text, DEFINE); next;) {
		char *name = next + strlen(DEFINE);

		next = strstr(name, DEFINE);
		if (next)
			*next = '\0';

		const char *entry = strstr(name, api->array);
		unsigned long index =
			entry ? strtoul(entry + strlen(api->array), NULL, 10) : MAX_ENTRIES;

		if (index < MAX_ENTRIES && strstr(name, "(*)")) {
			name[strcspn(name, " (")] = '\0';
			names[index] = name;
		}
	}
}

/* Loops are not hooked: libraries hand them to NumPy, which may compare their addresses. */
static bool is_loop(const char *name)
{
	const char *types = name + strlen("PyUFunc_");

	return strncmp(name, "PyUFunc_", strlen("PyUFunc_")) == 0 && strcspn(types, "_") <= 2 &&
	       strchr(types, '_');
}

static bool is_function(const struct module *module, const uintptr_t *entry)
{
	const ElfW(Phdr) *segment = lookup_segment(&module->object, (uintptr_t)entry)
					    ? lookup_segment(&module->object, *entry)
					    : NULL;

	return segment && (segment->p_flags & PF_X);
}

/* parse_header() leaves the rest of the macro just after the NUL that ends its name. */
static const struct signature *signature_of(const char *name)
{
	return recording.control->in_process ||
			       control_string(recording.control, CONTROL_FORMATS, NULL)
		       ? macros_read_signature(name + strlen(name) + 1)
		       : NULL;
}

static long hook_entries(struct module *module, uintptr_t *table, const char **names)
{
	struct thunks thunks;
	long result = thunks_begin(&thunks, MAX_ENTRIES);

	for (size_t i = 0; result == 0 && i < MAX_ENTRIES; i++) {
		if (names[i] && !is_loop(names[i]) && is_function(module, &table[i]))
			thunks_add(&thunks, module, table[i]);
		else
			names[i] = NULL;
	}
	result = result < 0 ? result : thunks_finish(&thunks);
	for (size_t i = 0, made = 0; result == 0 && i < MAX_ENTRIES; i++) {
		if (!names[i])
			continue;

		struct callable function = {
			.address = thunks_at(&thunks, made++),
			.module = module,
			.name = callables_join(NULL, names[i]),
			.signature = signature_of(names[i]),
			.role = ROLE_NUMPY,
		};

		module->patched += callables_add(&function) &&
				   apply_pointer(module, &table[i], function.address);
	}
	return result;
}

static void hook_table(uintptr_t *table, const struct api *api)
{
	struct module *module = modules_find((uintptr_t)table);
	AUTO_FREE char *header = is_numpy((uintptr_t)table) ? read_header(module, api) : NULL;
	const char **names = header ? calloc(MAX_ENTRIES, sizeof(*names)) : NULL;

	if (names) {
		parse_header(header, api, names);

		long result = hook_entries(module, table, names);

		if (result < 0)
			libraries_report(result);
		apply_log(module, log_text(""));
	} else if (is_numpy((uintptr_t)table)) {
		apply_refuse(module, "the header that names NumPy's C API is missing",
			     api->capsule);
	}
	free(names);
}

void numpy_hook_api(PyObject *dictionary)
{
	static uintptr_t *hooked[COUNT_OF(apis)];

	for (size_t i = 0; i < COUNT_OF(apis); i++) {
		PyObject *capsule = python_item(dictionary, apis[i].capsule);
		uintptr_t *table = capsule && object_is(capsule, "PyCapsule")
					   ? OBJECT_FIELD(uintptr_t *, capsule, 0)
					   : NULL;

		if (!table || table == hooked[i])
			continue;
		hooked[i] = table;
		process_lock_patches();
		hook_table(table, &apis[i]);
		process_unlock_patches();
	}
}

static void name_function(void *argument)
{
	struct callable *callable = argument;
	struct name name = names_in(strdup("numpy"), NULL, callable->name);

	name.is_bare = name.is_native = true;
	name.type = FRAME_STUB;

	handle_t handle = names_handle(callable, name);

	if (callable->signature && (action_values(handle) & (SELECT_ARGUMENTS | SELECT_RESULT)))
		values_set_signature(handle, callable->signature);
	__atomic_store_n(&callable->handle, handle, __ATOMIC_RELEASE);
}

handle_t numpy_choose(struct callable *callable, const uintptr_t *slot)
{
	if (triggers_are_idle() || is_numpy(functions_caller(thread_current, slot)))
		return HANDLE_SILENT;
	if (unlikely(!callable->handle) && thread_attach())
		runtime_call(name_function, callable);
	return callable->handle ? callable->handle : HANDLE_SILENT;
}
