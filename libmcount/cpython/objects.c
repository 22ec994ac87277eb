#include "libmcount/cpython/objects.h"

#include <stdlib.h>
#include <string.h>

#include "libmcount/code/modules.h"
#include "utils/format/name.h"

/* After tp_new come tp_free, tp_is_gc, tp_bases, tp_mro and tp_cache. */
#define TYPE_SUBCLASSES (TYPE_NEW + 6 * sizeof(void *))

/* From an object to `type`, by way of its type, a metatype and a type of metatypes. */
#define MAX_TYPE_STEPS 5

const struct module *objects_interpreter;
uintptr_t (*type_real_new)(uintptr_t function);

bool objects_in_interpreter(uintptr_t address)
{
	const struct module *module = objects_interpreter;

	return module && address >= module->start && address < module->end;
}

uintptr_t type_slot(PyObject *type, size_t slot)
{
	if (!type || (slot == TYPE_VECTORCALL && python.layout.version < PY(3, 9)))
		return 0;

	uintptr_t function = OBJECT_FIELD(uintptr_t, type, slot);

	return slot == TYPE_NEW && type_real_new ? type_real_new(function) : function;
}

/* Whether Python code made the type. A C type has a dotted name, or at least its own tp_dealloc. */
static bool is_class(PyObject *type)
{
	return type_has(type, TYPE_IS_ON_HEAP) && !strchr(type_name(type), '.') &&
	       objects_in_interpreter(type_slot(type, TYPE_DEALLOC));
}

PyObject *type_in_c(PyObject *type)
{
	while (is_class(type) && type_base(type))
		type = type_base(type);
	return type;
}

const char *type_method(PyObject *type, uintptr_t function)
{
	const char *best = NULL;

	for (const struct method_definition *method = OBJECT_FIELD(void *, type, TYPE_METHODS);
	     method && method->name; method++)
		if (method->function == function &&
		    (!best || name_compare_aliases(method->name, best) < 0))
			best = method->name;
	return best;
}

bool object_is_instance(PyObject *object, PyObject *type)
{
	PyObject *own = python_type(object);

	while (own && own != type)
		own = type_base(own);
	return own != NULL;
}

static bool has_field(const void *object, size_t offset)
{
	return sys_is_readable(object) &&
	       sys_is_readable((const char *)object + python.layout.object_size + offset);
}

bool object_has_type(const void *pointer)
{
	return (uintptr_t)pointer % sizeof(void *) == 0 &&
	       sys_is_readable((const char *)pointer + python.layout.object_size -
			       sizeof(void *)) &&
	       sys_is_readable(&OBJECT_FIELD(char, python_type((PyObject *)pointer), TYPE_FLAGS));
}

bool object_is_real(const void *pointer)
{
	PyObject *object = (PyObject *)pointer;

	if (!has_field(object, -sizeof(void *)))
		return false;
	for (int step = 0; step < MAX_TYPE_STEPS; step++) {
		object = python_type(object);
		if (object == python.type_type)
			return true;
		if (!has_field(object, TYPE_FLAGS) || (step && !type_has(object, TYPE_IS_TYPE)))
			return false;
	}
	return false;
}

bool object_is(PyObject *object, const char *type_suffix)
{
	const char *name = type_name(python_type(object));
	size_t length = strlen(name), wanted = strlen(type_suffix);

	return length >= wanted && strcmp(name + length - wanted, type_suffix) == 0;
}

PyObject *object_wrapped_method(PyObject *object)
{
	PyObject *type = python_type(object);
	bool is_wrapper =
		!type_has(type, TYPE_IS_ON_HEAP) && (strcmp(type_name(type), "staticmethod") == 0 ||
						     strcmp(type_name(type), "classmethod") == 0);

	return is_wrapper ? OBJECT_FIELD(PyObject *, object, 0) : NULL;
}

size_t type_vectorcall_offset(PyObject *type)
{
	ssize_t offset = OBJECT_FIELD(ssize_t, type, TYPE_VECTORCALL_OFFSET);

	return python.layout.version >= PY(3, 8) && offset > 0 ? (size_t)offset : 0;
}

uintptr_t object_vectorcall(PyObject *object)
{
	size_t offset = type_vectorcall_offset(python_type(object));

	return offset ? PY_FIELD(uintptr_t, object, offset) : 0;
}

static char *text_of(PyObject *value)
{
	char *text = value ? python_text(value) : NULL;

	if (text && *text)
		return text;
	free(text);
	return NULL;
}

char *object_text(PyObject *object, const char *attribute)
{
	AUTO_RELEASE PyObject *value = python.attribute(object, attribute);
	char *text = text_of(value);

	python.error_clear();
	return text;
}

char *object_own_text(PyObject *object, const char *attribute)
{
	PyObject **dictionary = python.dict_of(object);

	return dictionary ? text_of(python_item(*dictionary, attribute)) : NULL;
}

bool object_each_value(PyObject *dictionary, bool (*visit)(PyObject *value, void *context),
		       void *context)
{
	if (!dictionary || !type_has(python_type(dictionary), TYPE_IS_DICT))
		return false;

	/* Without the GIL, another thread may be changing the dictionary, so walk a copy. */
	AUTO_RELEASE PyObject *copy =
		python.layout.free_threaded ? python.dict_copy(dictionary) : NULL;
	PyObject *key, *value;
	bool done = false;

	for (ssize_t at = 0;
	     !done && python.dict_next(copy ? copy : dictionary, &at, &key, &value);)
		done = visit(value, context);
	return done;
}

PyObject *type_subclasses(PyObject *type)
{
	if (!type_slot(type, TYPE_SUBCLASSES))
		return NULL;

	AUTO_RELEASE PyObject *list =
		python.call_method(python.type_type, "__subclasses__", "O", type);
	PyObject *subclasses = list ? python.list_as_tuple(list) : NULL;

	python.error_clear();
	return subclasses;
}

void object_each_subtype(PyObject *type, void (*visit)(PyObject *, void *), void *context)
{
	AUTO_RELEASE PyObject *subclasses = type_subclasses(type);

	visit(type, context);
	for (ssize_t i = 0; subclasses && i < python.tuple_size(subclasses); i++)
		if (type_base(python.tuple_get(subclasses, i)) == type)
			object_each_subtype(python.tuple_get(subclasses, i), visit, context);
}

void object_each_type(void (*visit)(PyObject *type, void *context), void *context)
{
	object_each_subtype(type_base(python.type_type), visit, context);
}

PyObject *objects_modules(void)
{
	PyObject *modules = python.sys_get("modules");

	return modules && type_has(python_type(modules), TYPE_IS_DICT) ? modules : NULL;
}

/* Avoids PyGILState_Check, which is always true after finalisation or with subinterpreters. */
bool objects_may_be_used(void)
{
	PyObject *running = python_running_state();

	/* Before 3.12 the running state is global, so check that it is this thread's. */
	return running && (python.layout.version >= PY(3, 12) || running == python.own_thread());
}

static void call_unseen(void *argument)
{
	const struct runtime_work *call = argument;
	PyObject *type, *value, *traceback;

	/* From 3.12 collections start only between instructions, so none can start here. */
	bool collects =
		python.gc_disable && python.layout.version < PY(3, 12) && python.gc_disable();

	python.error_fetch(&type, &value, &traceback);
	call->function(call->argument);
	python.error_restore(type, value, traceback);
	if (collects)
		python.gc_enable();
}

void objects_call(void (*function)(void *), void *argument)
{
	runtime_call(call_unseen, &(struct runtime_work){ function, argument });
}
