/*
 * Indexing of arrays and tensors. Only their own slots are patched, so indexing a list or a dict
 * runs no code of ours. For use inside runtime_call().
 */
#pragma once

#include "libmcount/cpython/name.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/features/builtins/callables.h"

/* Hooks the indexing of a C type, if it is a type of array. The type need not be ready yet. */
void arrays_hook_type(PyObject *type);

static inline bool arrays_is_indexing(const struct callable *callable)
{
	return callable->role == ROLE_GET_ITEM || callable->role == ROLE_SET_ITEM;
}

/* Names such a call by the type that defines the slot. `self` may be NULL. */
struct name arrays_name(const struct callable *callable, PyObject *self);
