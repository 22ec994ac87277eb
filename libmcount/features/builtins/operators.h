/*
 * Tells `a * b` from `numpy.multiply(a, b)`, which call one ufunc. With -A, the operator slots of
 * NumPy's types are watched, and the next ufunc is the operator's if its slot has not returned.
 * `slot` holds the return address of the function that the hook was called for.
 */
#pragma once

#include "libmcount/cpython/objects.h"
#include "libmcount/features/builtins/callables.h"
#include "libmcount/values/buffer.h"

extern bool operators_are_watched __attribute__((visibility("hidden")));

/* Watches the type's operators if they call ufuncs. For use inside runtime_call(). */
void operators_hook_type(PyObject *type);

/* Call from the hook of a callable with ROLE_OPERATOR. */
void operators_begin(const struct callable *callable, const uintptr_t *slot);

/* Call from the hook of every callable object, whether or not its values are recorded. */
void operators_meet_call(const uintptr_t *slot);

/* Adds VALUE_BY_OPERATOR after the arguments, if an operator is making this call. */
void operators_add(struct values *values, const uintptr_t *slot);
