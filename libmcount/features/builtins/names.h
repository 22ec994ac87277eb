/* The Python names of C functions. For use inside objects_call(). */
#pragma once

#include "libmcount/cpython/name.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/features/builtins/callables.h"

/* Names a call. `self` is the function's first argument: a real object, or NULL. */
struct name names_of(const struct callable *callable, PyObject *self);

/* Names a callable without looking at any object, so this does not need the GIL. */
struct name names_as_defined(const struct callable *callable);

/* Logs the name unless it is logged, and frees it. Returns its handle or HANDLE_SILENT, never 0. */
handle_t names_handle(const struct callable *callable, struct name name);

/* The name of a type, or of one of its members. */
struct name names_in_type(PyObject *type, const char *member);

/* Whether a type is one of the language's own, such as list, rather than an extension's. */
bool names_is_core(PyObject *type);
