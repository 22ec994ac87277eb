/* The Python names of C functions. For use inside objects_call(). */
#pragma once

#include "libmcount/builtins/callables.h"
#include "libmcount/builtins/objects.h"

/* The strings are malloc'd. Without a `qualname`, the call is not to be recorded. */
struct name {
	char *module;
	char *qualname;
	const struct module *library; /* where the function is, if that is not where the hook is */
	bool is_bare;		      /* it is shown without its module */
	bool is_native;
	enum frame_type type;
};

/* `self` is the function's first argument: a real object, or NULL. */
struct name names_of(const struct callable *callable, PyObject *self);

/* Without looking at any object, and so for use without the interpreter's lock too. */
struct name names_as_defined(const struct callable *callable);

/* Logs a function unless it has been, and frees the name. May return HANDLE_SILENT, and never 0. */
handle_t names_handle(const struct callable *callable, struct name name);

/* Takes two malloc'd strings, either of which may be NULL, and adds `member` if there is one. */
struct name names_in(char *module, char *outer, const char *member);

/* The name of a type, or of one of its members. */
struct name names_in_type(PyObject *type, const char *member);

/* Whether a type is one of the language's own, such as list, rather than an extension's. */
bool names_is_core(PyObject *type);

/* The part of a name after its last dot. */
const char *names_last(const char *name);
