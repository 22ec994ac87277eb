/*
 * Functions that a compiler such as Nuitka has made from Python. Each is an object that points at
 * C code of its own, its body, which gets that object as its second argument. Compiled callers go
 * straight to the body, so it is the body that is hooked, and not the entry that the objects share.
 *
 * Functions are found in their modules and classes as each import ends. The shared entry is watched
 * for the rest, such as closures.
 */
#pragma once

#include "libmcount/cpython/objects.h"
#include "libmcount/features/builtins/callables.h"

/* Call when a ROLE_ENTERS_BODY function is about to call this object. */
void compiled_meet(struct callable *entry, PyObject *function);

/* Hooks the functions of a module, if it is a compiled one. For use inside objects_call(). */
void compiled_take_module(PyObject *module);
