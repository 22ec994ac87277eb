/* How a Python call is written, as the caller's bytecode tells. Call this with the GIL held. */
#pragma once

#include "libmcount/core/handle.h"
#include "libmcount/cpython/api.h"

#define CALLING_MAX_PARAMETERS 48

enum calling_style {
	CALLING_UNKNOWN = 1, /* with * or **, or from C */
	CALLING_PLAIN,
	CALLING_IMPLIED, /* by an operator, an attribute or a statement, which name no keywords */
};

struct calling {
	uint64_t keywords : CALLING_MAX_PARAMETERS; /* a bit for each parameter that it names */
	uint64_t positional : 8;		    /* how many it has, without a method's `self` */
	uint64_t has_other_keywords : 1;
	uint64_t style : 2;
	uint64_t unused : 5;
};

/* `caller` is the frame outside the callee's, or NULL. `code` has `count` named parameters. */
struct calling calling_find(PyObject *caller, handle_t callee, PyObject *code, size_t count);
