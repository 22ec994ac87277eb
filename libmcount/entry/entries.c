/* What programs call: the table behind xtrace.h, and the functions behind the Python package. */
#include <string.h>

#include "include/xtrace.h"
#include "libmcount/core/recording.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/entry/block.h"
#include "libmcount/entry/start_stop.h"
#include "libmcount/python/annotations.h"
#include "libmcount/python/python.h"
#include "utils/format/method.h"

static void begin_region(const char *name)
{
	annotations_begin(&regions_plain, name);
}

static void end_region(const char *name)
{
	annotations_end(&regions_plain, name);
}

EXPORT const struct xtrace_api xtrace_api_1 = {
	begin_region, end_region, annotations_mark, switch_start, switch_stop,
};

static PyObject *none(void)
{
	python.retain(python.none);
	return python.none;
}

static PyObject *call_with_text(void (*function)(const char *), PyObject *object)
{
	AUTO_FREE char *text = recording_is_over() ? NULL : python_text(object);

	function(text);
	return none();
}

#define TAKING_TEXT(name, function)                                                                \
	static PyObject *name(PyObject *self UNUSED, PyObject *text)                               \
	{                                                                                          \
		return call_with_text(function, text);                                             \
	}

#define TAKING_NOTHING(name, function)                                                             \
	static PyObject *name(void)                                                                \
	{                                                                                          \
		function();                                                                        \
		return none();                                                                     \
	}

TAKING_TEXT(on_begin_region, begin_region)
TAKING_TEXT(on_end_region, end_region)
TAKING_TEXT(on_mark, annotations_mark)
TAKING_NOTHING(on_start, switch_start)
TAKING_NOTHING(on_stop, switch_stop)
TAKING_NOTHING(on_end, block_end)

/* The next three functions are used as methods, so their first argument is the object. */

static PyObject *call_with_name(void (*function)(const char *), PyObject *region)
{
	if (recording_is_over())
		return none();

	AUTO_RELEASE PyObject *name = python.attribute(region, "name");

	return name ? call_with_text(function, name) : NULL;
}

static PyObject *on_enter_region(PyObject *self UNUSED, PyObject *region)
{
	PyObject *result = call_with_name(begin_region, region);

	if (!result)
		return NULL;
	python.release(result);
	python.retain(region);
	return region;
}

static PyObject *on_exit_region(PyObject *self UNUSED, PyObject *arguments)
{
	PyObject *region = python.tuple_get(arguments, 0);

	return region ? call_with_name(end_region, region) : NULL;
}

static PyObject *on_exit_record(PyObject *self UNUSED, PyObject *arguments)
{
	PyObject *record = python.tuple_get(arguments, 0);
	PyObject *recorder = record ? python.attribute(record, "_recorder") : NULL;

	if (!recorder)
		return NULL;
	if (recorder != python.none)
		block_end();
	python.release(recorder);
	return python.call_method(record, "_finish", NULL);
}

static PyObject *on_as_method(PyObject *self UNUSED, PyObject *function)
{
	return python.method_new(function);
}

static PyObject *on_begin(PyObject *self UNUSED, PyObject *folder)
{
	AUTO_FREE char *path = python_text(folder);
	const char *problem = path ? block_begin(path, true) : "out of memory";

	return problem ? python.decode_path(problem) : none();
}

static PyObject *on_directory(void)
{
	if (recording_is_over())
		return none();

	char path[sizeof(recording.folder)];

	*strrchr(memcpy(path, recording.folder, sizeof(path)), '/') = '\0';
	return python.decode_path(path);
}

/* Puts the functions in the dictionary of xtrace._runtime. Returns 0 for an unknown Python. */
EXPORT int xtrace_python_api_1(PyObject *dictionary);
int xtrace_python_api_1(PyObject *dictionary)
{
	static const struct method_definition functions[] = {
		{ "begin_region", (uintptr_t)on_begin_region, METH_O, NULL },
		{ "end_region", (uintptr_t)on_end_region, METH_O, NULL },
		{ "mark", (uintptr_t)on_mark, METH_O, NULL },
		{ "start", (uintptr_t)on_start, METH_NOARGS, NULL },
		{ "stop", (uintptr_t)on_stop, METH_NOARGS, NULL },
		{ "begin", (uintptr_t)on_begin, METH_O, NULL },
		{ "end", (uintptr_t)on_end, METH_NOARGS, NULL },
		{ "directory", (uintptr_t)on_directory, METH_NOARGS, NULL },
		{ "enter_region", (uintptr_t)on_enter_region, METH_O, NULL },
		{ "exit_region", (uintptr_t)on_exit_region, METH_VARARGS, NULL },
		{ "exit_record", (uintptr_t)on_exit_record, METH_VARARGS, NULL },
		{ "as_method", (uintptr_t)on_as_method, METH_O, NULL },
	};
	bool done = python_find();

	for (size_t i = 0; done && i < COUNT_OF(functions); i++) {
		AUTO_RELEASE PyObject *function = python.builtin_new(&functions[i], NULL, NULL);

		done = function && python.dict_set(dictionary, functions[i].name, function) == 0;
	}
	return done;
}
