/* The Python names of C functions. For use inside objects_call(). */
#pragma once

#include "libmcount/cpython/name.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/features/builtins/callables.h"

/* `self` is the function's first argument: a real object, or NULL. */
struct name names_of(const struct callable *callable, PyObject *self);

/* Without looking at any object, and so for use without the interpreter's lock too. */
struct name names_as_defined(const struct callable *callable);

/* Logs a function unless it has been, and frees the name. May return HANDLE_SILENT, and never 0. */
handle_t names_handle(const struct callable *callable, struct name name);

/* The name of a type, or of one of its members. */
struct name names_in_type(PyObject *type, const char *member);

/* Whether a type is one of the language's own, such as list, rather than an extension's. */
bool names_is_core(PyObject *type);
