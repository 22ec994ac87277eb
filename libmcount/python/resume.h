/* Reopens a thread's Python frames after a pause; see core/pause.h. */
#pragma once

#include "libmcount/core/thread.h"
#include "libmcount/cpython/api.h"

/* For use outside hooks: the calling thread with its frames up to date, or NULL if unrecorded. */
struct thread *resume_thread(void);

/* Call these three when pause_matters(). */

/* Whether to leave out an entry. If recording is on again, the frames around it are opened. */
bool resume_skips_entry(PyObject *code, PyObject *globals, PyObject *frame);
bool resume_skips_builtin(void);

/* Whether to leave out an exit. The first one after a pause is, since its frame was never open. */
bool resume_skips_exit(void);

/* Whether a doubtful Python frame is known to have left the interpreter's stack. */
bool resume_has_ended(const struct frame *frame);

/* Opens the other threads' frames for them; see thread_prepare(). None may be running Python. */
void resume_open_others(void);
