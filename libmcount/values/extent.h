/*
 * The shapes of other libraries' objects, read from memory. No library promises its layout, so each
 * reader checks that what it finds agrees with itself, and otherwise returns false.
 */
#pragma once

#include "libmcount/cpython/objects.h"

#define EXTENT_MAX_DIMENSIONS 32u
#define EXTENT_DTYPE_SIZE 100u

struct extent {
	char dtype[EXTENT_DTYPE_SIZE]; /* "" if it has none, or none that is known */
	size_t count;
	uint64_t sizes[EXTENT_MAX_DIMENSIONS];
};

/* For an instance of PyTorch's TensorBase, which may be half built. */
bool extent_of_tensor(PyObject *tensor, struct extent *extent);

/* The name of a torch.dtype, or NULL. */
const char *extent_name_torch_dtype(PyObject *dtype);

/* For any object. If it may be a data frame or a series, this takes a slow path, which allocates.
 */
bool extent_of_table(PyObject *table, struct extent *extent);

/* The parts of that, for use inside objects_call(). They are given the object that the table wraps.
 */
bool extent_of_pandas(PyObject *manager, struct extent *extent);
bool extent_of_polars(PyObject *inner, struct extent *extent);

/* An attribute in the object's own dictionary, borrowed, or NULL. For use inside objects_call(). */
PyObject *extent_attribute(PyObject *object, const char *name);

/* The words at an address that may be anything, or NULL. They must be less than a page. */
static inline const uint64_t *extent_words(uint64_t address, size_t count)
{
	const uint64_t *words = (const uint64_t *)address;

	return count && sys_is_readable(words) && sys_is_readable(words + count - 1) ? words : NULL;
}

/* The words of an object past its header, and how many there are. */
static inline const uint64_t *extent_fields(PyObject *object, size_t *count)
{
	size_t size = OBJECT_FIELD(size_t, python_type(object), TYPE_BASICSIZE);

	*count = (size - python.layout.object_size) / sizeof(uint64_t);
	return &OBJECT_FIELD(uint64_t, object, 0);
}
