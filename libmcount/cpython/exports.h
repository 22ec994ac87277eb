/*
 * Finds a function's public name: the one under which its package exports it, or its class. Only
 * modules that every importer of the function has loaded are asked, so the answer does not depend
 * on what else the program imports. For use inside objects_call(), from Python 3.6.
 */
#pragma once

#include "libmcount/code/modules.h"
#include "libmcount/cpython/api.h"

/* The strings are malloc'd, or NULL. */
struct export
{
	char *name;    /* if it is not the function's own */
	char *awaited; /* a module that is still being imported, and may yet change the answer */
};

/* `library` is the extension that holds the function, or NULL. */
struct export exports_find(const char *module, const char *qualname, bool is_python,
			   const struct module *library);

/* The dictionary of a module that is loaded, borrowed, or NULL. */
PyObject *exports_globals(const char *module);

/* Whether the module with these globals, which may be NULL, is still being imported. */
bool exports_is_initializing(PyObject *globals);
