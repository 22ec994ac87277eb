/* Looking at the interpreter's objects. None of this runs the program's code. */
#pragma once

#include "libmcount/cpython/api.h"

/* PyMethodDef */
struct method_definition {
	const char *name;
	uintptr_t function;
	int flags;
	const char *doc;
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

/* The binary that holds the interpreter. NULL until its C functions have been hooked. */
extern const struct module *objects_interpreter;

/* Whether an address is in that binary. This needs no lock. */
bool objects_in_interpreter(uintptr_t address);

/* Set by a feature that replaces tp_new, so that type_slot() still gives the original. */
extern uintptr_t (*type_real_new)(uintptr_t function);

/* 0 where the release has no such slot. */
uintptr_t type_slot(PyObject *type, size_t slot);

static inline bool object_is_type(PyObject *object)
{
	return type_has(python_type(object), TYPE_IS_TYPE);
}

/* The type itself if C code defines it, and else the nearest such base. */
PyObject *type_in_c(PyObject *type);

/* The best name that the type's own table of methods has for a function, or NULL. */
const char *type_method(PyObject *type, uintptr_t function);

bool object_is_instance(PyObject *object, PyObject *type);

/* Whether a pointer, which may be anything, is to an object. It takes system calls. */
bool object_is_real(const void *pointer);

/* Less sure and quicker: whether what would be its type's flags can be read. */
bool object_has_type(const void *pointer);

/* Whether the name of the object's type ends so. */
bool object_is(PyObject *object, const char *type_suffix);

/* Where the type's objects keep a function that calls them, or 0 if they keep none. */
size_t type_vectorcall_offset(PyObject *type);

/* What calling the object leads to, if that is the object's own choice. Else 0. */
uintptr_t object_vectorcall(PyObject *object);

/* A C object's attribute as malloc'd text, or NULL if it has none that is a string. */
char *object_text(PyObject *object, const char *attribute);

/* The same for any object, from its own dictionary. */
char *object_own_text(PyObject *object, const char *attribute);

/* Calls `visit` with each value until it returns true, and returns whether it did. */
bool object_each_value(PyObject *dictionary, bool (*visit)(PyObject *value, void *context),
		       void *context);

/* Calls `visit` once with every type, each after its base. */
void object_each_type(void (*visit)(PyObject *type, void *context), void *context);

/* The same for one type, and those that have it for their main base. */
void object_each_subtype(PyObject *type, void (*visit)(PyObject *type, void *context),
			 void *context);

/* sys.modules, borrowed, or NULL. */
PyObject *objects_modules(void);

bool objects_may_be_used(void);

/*
 * As runtime_call(), for a thread that has the interpreter's lock. The exception that is being
 * raised stays as it is, and no collection starts, whose finalisers would go unrecorded.
 */
void objects_call(void (*function)(void *), void *argument);
