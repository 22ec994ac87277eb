/* NumPy's C API, which other libraries call through a table of pointers. */
#pragma once

#include "libmcount/cpython/objects.h"
#include "libmcount/features/builtins/callables.h"

/* These two are for use inside runtime_call(). */

/* If a module's dictionary has the tables, aims their entries at thunks. */
void numpy_hook_api(PyObject *dictionary);

/* Notes a library that may be one of NumPy's own, whose calls are not recorded. */
void numpy_note_library(const struct module *module);

handle_t numpy_choose(struct callable *callable, const uintptr_t *slot);
