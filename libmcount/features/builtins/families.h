/* The kinds of callable object that share one C function, and so are named by the object. */
#pragma once

#include "libmcount/cpython/objects.h"

enum family {
	FAMILY_NONE,
	FAMILY_UFUNC,
	FAMILY_DISPATCHER, /* NumPy's, for __array_function__ */
	FAMILY_NANOBIND,
	FAMILY_F2PY,
	FAMILY_CTYPES,
	FAMILY_CFFI,
};

enum family family_named(const char *type_name);

/* Returns the family of a type, or of the nearest of its bases that has one. */
enum family family_of(PyObject *type);
