/*
 * Describing Python's objects, from 3.6. This runs none of the program's code, allocates nothing
 * and takes no reference. It needs the interpreter's lock, and may change vector registers.
 */
#pragma once

#include "libmcount/cpython/api.h"
#include "libmcount/values/buffer.h"

/* NULL is unknown. */
void values_add_object(struct values *values, PyObject *object);

/* The same for a pointer that may be anything, whether or not the lock is held. */
void values_add_pointer(struct values *values, const void *pointer);

/* Whether that would take the pointer for an object. It takes system calls. */
bool values_can_read(const void *pointer);

/* A result, or with NULL the exception that is being raised. */
void values_add_result(struct values *values, PyObject *result);
void values_add_raised(struct values *values, PyObject *type);

/* Comes before a value that was passed by this name. */
void values_add_keyword(struct values *values, PyObject *name);
