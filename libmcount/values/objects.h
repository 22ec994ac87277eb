/*
 * Describes Python's objects, from 3.6. These functions run none of the program's code, take no
 * reference, and allocate only for a data frame. They need the GIL, and may change vector
 * registers.
 */
#pragma once

#include "libmcount/cpython/api.h"
#include "libmcount/values/buffer.h"

/* Adds an object. NULL is recorded as unknown. */
void values_add_object(struct values *values, PyObject *object);

/* Adds the type of an object, which is not NULL, and an array's dtype and number of dimensions. */
void values_add_type(struct values *values, PyObject *object);

/* False if the object is not one of NumPy's arrays. */
struct extent;
bool values_read_ndarray(PyObject *object, struct extent *extent);

/* As values_add_object(), for a pointer that may be anything. The GIL need not be held. */
void values_add_pointer(struct values *values, const void *pointer);

/* Whether values_add_pointer() would read the pointer as an object. This makes system calls. */
bool values_can_read(const void *pointer);

/* Adds a result or, if `result` is NULL, the type of the exception that is being raised. */
void values_add_result(struct values *values, PyObject *result);
void values_add_raised(struct values *values, PyObject *type);

/* Adds a str, or the text of an instance of a subclass, even with --types-only. */
void values_add_text(struct values *values, PyObject *text);

/* These two are the parts of that which python2.c shares. `tag` is VALUE_STR or VALUE_BYTES. */
typedef ssize_t (*values_widener)(PyObject *text, wchar_t *characters, ssize_t count);

void values_add_characters(struct values *values, PyObject *text, size_t length,
			   values_widener widen);
void values_add_bytes(struct values *values, enum value_tag tag, const char *bytes, size_t size);

/* Adds a keyword. Call this just before adding the value that was passed under it. */
void values_add_keyword(struct values *values, PyObject *name);
