/* The frame hook's hot path in assembly, and the C to which that leaves all other cases. */
#pragma once

#include "libmcount/cpython/api.h"

/* Only with HOT_HAS_EVALUATE. It needs `python.layout.code_extra`. */
PyObject *arch_evaluate(PyObject *tstate, PyObject *frame, int throwing);

/* For any frame. The first is quicker in a pause. */
PyObject *frame_hook_evaluate_unusual(PyObject *tstate, PyObject *frame, int throwing);
PyObject *frame_hook_evaluate_generally(PyObject *tstate, PyObject *frame, int throwing);

/* Records the exit of a frame that is no generator's, and returns `result`. */
PyObject *frame_hook_finish(uintptr_t value, PyObject *result);
