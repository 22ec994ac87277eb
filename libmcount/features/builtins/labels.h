/*
 * Names from live objects for the functions that -P and --interpreter patch: type slots, getters
 * and ufunc loops. They stand in for the symbols that a stripped binary lacks.
 */
#pragma once

#include "libmcount/code/modules.h"
#include "libmcount/cpython/objects.h"

/* Logs those in one binary, from all types and a module's ufuncs. For use inside objects_call(). */
void labels_log(const struct module *library, PyObject *dictionary);
