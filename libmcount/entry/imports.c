#include "libmcount/entry/imports.h"

#include <string.h>

#include "libmcount/code/apply.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/cpython/public_names.h"
#include "libmcount/features/builtins/builtins.h"
#include "libmcount/features/collector/collector.h"
#include "libmcount/features/lanes/greenlets.h"
#include "libmcount/features/lanes/tasks.h"
#include "libmcount/features/waits/python.h"
#include "libmcount/python/python.h"

static const struct {
	const char *name;
	void (*take)(PyObject *dictionary);
} wanted[] = {
	{ "_asyncio", tasks_take_module },    { "greenlet._greenlet", greenlets_take_module },
	{ "gc", collector_take_module },      { "_thread", sync_take_thread_module },
	{ "_queue", sync_take_queue_module },
};

/* The originals of _imp.exec_dynamic and _imp.exec_builtin, which run C modules. */
typedef PyObject *(*runner_t)(PyObject *self, PyObject *module);

static runner_t run_dynamic, run_builtin;

/* And that of _imp.release_lock, which importlib calls as it drops the lock of an imported module.
 */
static runner_t release_lock;

static bool take_if_wanted(PyObject *module, void *unused UNUSED)
{
	PyObject *dictionary =
		object_is_instance(module, python.module_type) ? python.module_dict(module) : NULL;
	AUTO_FREE char *name = python_text(python_item(dictionary, "__name__"));

	for (size_t i = 0; name && i < COUNT_OF(wanted); i++)
		if (strcmp(name, wanted[i].name) == 0)
			wanted[i].take(dictionary);
	python.error_clear();
	return false;
}

static void take(void *module)
{
	builtins_take_module(module);
	if (python.layout.version >= PY(3, 7) && python_is_at_hand())
		take_if_wanted(module, NULL);
}

static PyObject *after_running(PyObject *result, PyObject *module)
{
	if (result)
		objects_call(take, module);
	return result;
}

static PyObject *on_run_dynamic(PyObject *self, PyObject *module)
{
	return after_running(run_dynamic(self, module), module);
}

static PyObject *on_run_builtin(PyObject *self, PyObject *module)
{
	return after_running(run_builtin(self, module), module);
}

static PyObject *on_release_lock(PyObject *self, PyObject *unused)
{
	PyObject *result = release_lock(self, unused);

	public_names_settle();
	builtins_end_import();
	return result;
}

static void wrap_runner(const char *name, runner_t *real, runner_t wrapper)
{
	PyObject *module = python_item(objects_modules(), "_imp");
	PyObject *builtin = module && python_type(module) == python.module_type
				    ? python_item(python.module_dict(module), name)
				    : NULL;
	struct method_definition *definition = object_definition(builtin);

	if (definition && definition->function != (uintptr_t)wrapper) {
		*real = (runner_t)definition->function;
		apply_pointer_anywhere(&definition->function, (uintptr_t)wrapper);
	}
}

void imports_watch(void)
{
	wrap_runner("exec_dynamic", &run_dynamic, on_run_dynamic);
	wrap_runner("exec_builtin", &run_builtin, on_run_builtin);
	if (python.layout.version >= PY(3, 6))
		wrap_runner("release_lock", &release_lock, on_release_lock);
	public_names_settle();
	lanes_forget();
	tasks_forget();
	greenlets_forget();
	collector_begin();
	for (size_t i = 0; python.layout.version >= PY(3, 7) && i < COUNT_OF(wanted); i++)
		if (python_item(objects_modules(), wanted[i].name))
			take_if_wanted(python_item(objects_modules(), wanted[i].name), NULL);
}
