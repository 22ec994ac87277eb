/* Looking at the interpreter's objects. None of this runs the program's code. */
#pragma once

#include "libmcount/core/runtime.h"
#include "libmcount/cpython/api.h"

/* PyMethodDef */
struct method_definition {
	const char *name;
	uintptr_t function;
	int flags;
	const char *doc;
};

/* PyGetSetDef */
struct accessors {
	const char *name;
	PyObject *(*get)(PyObject *object, void *closure);
	uintptr_t set;
	const void *rest[2];
};

/* A field of an object, by its offset past the header. */
#define OBJECT_FIELD(type, object, offset)                                                         \
	PY_FIELD(type, object, python.layout.object_size + (offset))

static inline bool type_has(PyObject *type, unsigned long flag)
{
	return OBJECT_FIELD(unsigned long, type, TYPE_FLAGS) & flag;
}

static inline const char *type_name(PyObject *type)
{
	return OBJECT_FIELD(const char *, type, TYPE_NAME);
}

static inline PyObject *type_base(PyObject *type)
{
	return OBJECT_FIELD(PyObject *, type, TYPE_BASE);
}

/* The PyMethodDef of a builtin function. NULL for any other object, and for NULL. */
static inline struct method_definition *object_definition(PyObject *object)
{
	return object && python_type(object) == python.builtin_type
		       ? OBJECT_FIELD(void *, object, BUILTIN_DEFINITION)
		       : NULL;
}

/* The binary that holds the interpreter. NULL until its C functions have been hooked. */
extern const struct module *objects_interpreter;

/* Whether an address is in `objects_interpreter`. This needs no lock. */
bool objects_in_interpreter(uintptr_t address);

/* Set by a feature that replaces tp_new, so that type_slot() still gives the original. */
extern uintptr_t (*type_real_new)(uintptr_t function);

/* Returns the function in a slot of a type, or 0 if this release has no such slot. */
uintptr_t type_slot(PyObject *type, size_t slot);

static inline bool object_is_type(PyObject *object)
{
	return type_has(python_type(object), TYPE_IS_TYPE);
}

/* Returns the type itself if C code defines it, or else its nearest base that C code defines. */
PyObject *type_in_c(PyObject *type);

/* The best name that the type's own table of methods has for a function, or NULL. */
const char *type_method(PyObject *type, uintptr_t function);

bool object_is_instance(PyObject *object, PyObject *type);

/* Whether an arbitrary pointer points to an object. This makes system calls. */
bool object_is_real(const void *pointer);

/* A quicker, weaker object_is_real(): checks only that the supposed type's flags are readable. */
bool object_has_type(const void *pointer);

/* Whether the name of the object's type ends with `type_suffix`. */
bool object_is(PyObject *object, const char *type_suffix);

/* What a staticmethod or a classmethod holds, borrowed. NULL for any other object. */
PyObject *object_wrapped_method(PyObject *object);

/* Returns the offset of the vectorcall function in the type's objects, or 0 if they have none. */
size_t type_vectorcall_offset(PyObject *type);

/* Returns the object's vectorcall function, or 0. */
uintptr_t object_vectorcall(PyObject *object);

/* A C object's attribute as malloc'd text, or NULL if it has none that is a string. */
char *object_text(PyObject *object, const char *attribute);

/* As object_text(), for any object. Reads only the object's own dictionary, so no code runs. */
char *object_own_text(PyObject *object, const char *attribute);

/* Calls `visit` with each value until `visit` returns true. Returns whether that happened. */
bool object_each_value(PyObject *dictionary, bool (*visit)(PyObject *value, void *context),
		       void *context);

/* Returns a new tuple of the type's direct subclasses. May be NULL if there are none. */
PyObject *type_subclasses(PyObject *type);

/* Calls `visit` once with every type, each after its base. */
void object_each_type(void (*visit)(PyObject *type, void *context), void *context);

/* Calls `visit` with `type`, and with every type that descends from it through tp_base. */
void object_each_subtype(PyObject *type, void (*visit)(PyObject *type, void *context),
			 void *context);

/* sys.modules, borrowed, or NULL. */
PyObject *objects_modules(void);

bool objects_may_be_used(void);

/*
 * As runtime_call(), for a thread that holds the GIL. A pending exception is kept. No garbage
 * collection starts meanwhile, because its finalisers would run unrecorded.
 */
void objects_call(void (*function)(void *), void *argument);
#define objects_run(function) objects_call(runtime_call_plain, (void (*)(void)){ function })
