/* The kinds of callable object that share one C function, and so are named by the object. */
#pragma once

#include "libmcount/cpython/objects.h"

/* Where an object has its name. */
enum naming {
	NAMING_ATTRIBUTES, /* in __module__ and __qualname__, which C code provides */
	NAMING_DICTIONARY, /* the same, but its class is in Python, so only its dictionary is read
			    */
	NAMING_CODE,	   /* in __code__ and __globals__, as a Python function has */
	NAMING_CTYPES,	   /* in the symbol of the foreign function that it points at */
	NAMING_CFFI,
};

struct family {
	const char *type_name;
	enum naming naming;
	bool is_ufunc;
	bool needs_name;    /* one without a __name__ is a property's accessor, and is left out */
	bool relays;	    /* see is_relayed() in choose.c */
	bool names_methods; /* its methods go by the object too, as numpy.add.reduce does */
	bool has_former;    /* earlier releases named its calls after the type */

	/* For a compiler's functions: a global that its modules have. See compiled.h. */
	const char *module_mark;
};

/* These return NULL for a type that is in no family. */
const struct family *family_named(const char *type_name);

/* Returns the family of a type, or of the nearest of its bases that has one. */
const struct family *family_of(PyObject *type);

/* Whether a module with these globals is the work of a compiler that has a family. */
bool family_has_compiled(PyObject *globals);
