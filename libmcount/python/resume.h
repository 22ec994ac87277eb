/* The Python side of pausing; see pause.h. Call these when pause_matters(). */
#pragma once

#include "libmcount/python/api.h"

/* Whether to leave out an entry. If recording is on again, the frames around it are opened. */
bool resume_skips_entry(PyObject *code, PyObject *globals);
bool resume_skips_builtin(void);

/* The same for an exit, which is always left out if its frame had to be looked for. */
bool resume_skips_exit(void);
