/* How each binding tool's functions are named. For use inside objects_call(). */
#pragma once

#include "libmcount/features/builtins/names.h"

/* Whether this is the name of one of Cython's types of function. */
bool bindings_is_cython(const char *type_name);

/* Whether a method's first argument stands for the function itself, not for what it acts on. */
bool bindings_is_function(PyObject *self);

/* Whether a type is one that a tool adds for its own use, and that Python has no name for. */
bool bindings_is_internal(PyObject *type);

/* Names a Cython or pybind11 function. False if the method is neither. */
bool bindings_name_method(const struct callable *callable, PyObject *self, struct name *name);

/* Names a callable object of one of the families in families.h. */
struct name bindings_name_object(PyObject *object);

/* Renames a method of the object's type after the object, if its family wants that. */
struct name bindings_name_member(PyObject *object, struct name name);

/* Names a function by its exported symbol, or else by its file and offset. */
struct name bindings_name_address(const struct module *library, uintptr_t address);
