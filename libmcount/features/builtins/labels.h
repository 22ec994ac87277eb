/*
 * Names from live objects for the functions that -P and --interpreter patch: type slots, getters
 * and ufunc loops. They stand in for the symbols that a stripped binary lacks.
 */
#pragma once

#include "libmcount/code/modules.h"
#include "libmcount/cpython/objects.h"

/* Logs one binary's labels, from all types and the ufuncs in `dictionary`. For objects_call(). */
void labels_log(const struct module *library, PyObject *dictionary);
