/* The Python side of pausing; see pause.h. */
#pragma once

#include "libmcount/python/api.h"

/* Call these three when pause_matters(). */

/* Whether to leave out an entry. If recording is on again, the frames around it are opened. */
bool resume_skips_entry(PyObject *code, PyObject *globals);
bool resume_skips_builtin(void);

/* The same for an exit, which is always left out if its frame had to be looked for. */
bool resume_skips_exit(void);

/* Whether the interpreter's frame at this address is known to have left the thread's stack. */
bool resume_has_ended(uintptr_t frame);
