/* Tells the arguments that a Python function was passed from its defaults. Needs the GIL. */
#pragma once

#include "libmcount/python/parameters.h"

/*
 * Adds VALUE_AS_PASSED after the parameters, unless nothing is known. `frame` is the callee's, and
 * `caller` the Python frame that has called it directly, or NULL.
 */
void passing_add(struct values *values, handle_t handle, const struct parameters_frame *frame,
		 PyObject *caller);
