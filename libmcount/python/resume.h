/* The Python side of pausing; see pause.h. */
#pragma once

#include "libmcount/core/thread.h"
#include "libmcount/cpython/api.h"

/* The calling thread, with its stack up to date, outside a hook. NULL if it is not recorded. */
struct thread *resume_thread(void);

/* Call these three when pause_matters(). */

/* Whether to leave out an entry. If recording is on again, the frames around it are opened. */
bool resume_skips_entry(PyObject *code, PyObject *globals, PyObject *frame);
bool resume_skips_builtin(void);

/* The same for an exit, which is always left out if its frame had to be looked for. */
bool resume_skips_exit(void);

/* Whether a doubtful Python frame is known to have left the interpreter's stack. */
bool resume_has_ended(const struct frame *frame);
