/*
 * Names a C function that has no name of its own, or only part of one, after the Python object that
 * holds it. For use inside objects_call(), as the function is called.
 */
#pragma once

#include "libmcount/cpython/name.h"
#include "libmcount/cpython/objects.h"

/* These give a name without a `qualname` if they find no owner. */

/* For the builtin that is bound to `self`. */
struct name owners_name_builtin(PyObject *self);

/* For code that is in no file. */
struct name owners_name_address(uintptr_t address);
