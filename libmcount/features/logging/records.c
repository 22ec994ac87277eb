#include "libmcount/features/logging/records.h"

#include <string.h>
#include <sys/param.h>

#include "libmcount/core/thread_lifecycle.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/python/parameters.h"
#include "libmcount/values/python2.h"

/* How many characters of a message are kept, unless --value-size is larger. */
#define MESSAGE_LIMIT 1024u

void records_flag(handle_t *handle UNUSED, struct action *action, const char *module,
		  const char *qualname)
{
	action->logs = recording.control->logs && strcmp(module, "logging") == 0 &&
		       strcmp(qualname, "Logger.callHandlers") == 0;
}

static bool is_a(PyObject *object, unsigned long flags)
{
	return object && type_has(python_type(object), flags);
}

static bool is_old(void)
{
	return python.layout.version < PY(3, 0);
}

static void add_object(struct values *values, PyObject *object)
{
	if (is_old())
		python2_add_object(values, object);
	else
		values_add_object(values, object);
}

/* Keeps a string even with --types-only. Returns whether there is room for more. */
static bool add_text(struct values *values, PyObject *object)
{
	size_t before = values->size;

	if (is_old() && is_a(object, TYPE_IS_TEXT | TYPE_IS_BYTES))
		python2_add_text(values, object);
	else if (is_a(object, TYPE_IS_TEXT))
		values_add_text(values, object);
	else
		add_object(values, object);
	return values_fit(values, before);
}

/* Without the GIL, another thread may be changing a dictionary, so this gives a copy. */
static PyObject *hold(PyObject *dictionary)
{
	if (python.layout.free_threaded)
		return python.dict_copy(dictionary);
	python.retain(dictionary);
	return dictionary;
}

static bool add_argument(struct values *values, PyObject *key, PyObject *object)
{
	size_t before = values->size;

	if (key && is_old())
		python2_add_keyword(values, key);
	else if (key)
		values_add_keyword(values, key);
	add_object(values, object);
	return values_fit(values, before);
}

static void add_arguments(struct values *values, PyObject *arguments)
{
	AUTO_RELEASE PyObject *mapping = is_a(arguments, TYPE_IS_DICT) ? hold(arguments) : NULL;
	PyObject *key, *object;

	if (mapping) {
		for (ssize_t at = 0; python.dict_next(mapping, &at, &key, &object);)
			if (!add_argument(values, key, object))
				return;
	} else if (is_a(arguments, TYPE_IS_TUPLE)) {
		for (ssize_t i = 0; i < python.tuple_size(arguments); i++)
			if (!add_argument(values, NULL, python.tuple_get(arguments, i)))
				return;
	} else if (arguments && arguments != python.none) {
		add_argument(values, NULL, arguments);
	}
}

static void add_exception(struct values *values, PyObject *info)
{
	PyObject *type = is_a(info, TYPE_IS_TUPLE) && python.tuple_size(info) > 0
				 ? python.tuple_get(info, 0)
				 : NULL;

	if (is_a(type, TYPE_IS_TYPE))
		values_add_raised(values, type);
	else
		values_tag(values, VALUE_NONE);
}

/* A formatter leaves the text that it has made in the record's `message`. */
static void add_message(struct values *values, PyObject *fields)
{
	PyObject *message = python_item(fields, "message");
	bool is_formatted =
		is_a(message, TYPE_IS_TEXT | TYPE_IS_BYTES) && !recording.control->types_only;

	values->text_limit = MAX(recording.control->value_size, MESSAGE_LIMIT);
	if (add_text(values, is_formatted ? message : python_item(fields, "msg")) && !is_formatted)
		add_arguments(values, python_item(fields, "args"));
}

static void write_record(void *record)
{
	PyObject **dictionary = python.dict_of(record);
	AUTO_RELEASE PyObject *fields =
		dictionary && is_a(*dictionary, TYPE_IS_DICT) ? hold(*dictionary) : NULL;
	AUTO(values_end) struct values values;

	values_begin(&values);
	values.text_limit = VALUES_MAX_NAME;
	add_exception(&values, python_item(fields, "exc_info"));
	if (add_text(&values, python_item(fields, "levelname")) &&
	    add_text(&values, python_item(fields, "name")))
		add_message(&values, fields);
	thread_note(thread_own(), NOTE_LOGGED, values.bytes, values.size);
}

void records_note(PyObject *frame, bool is_exit)
{
	/* Only the exit sees a formatted message. From 3.12 the frame hook has no locals then. */
	bool waits_for_exit = !frame || python.layout.version < PY(3, 12);
	const struct thread *thread = thread_current;
	uint32_t selection = thread_top(thread, thread_state(thread))->selection;

	if (is_exit != waits_for_exit || (recording.rule.has_only && !(selection & SELECT_INSIDE)))
		return;

	PyObject *record = parameters_local(frame ? frame : python_running_frame(), 1);

	if (record)
		objects_call(write_record, record);
}
