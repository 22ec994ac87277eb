/*
 * Telling the interpreter's start-up from the program. Start-up lasts until the first frame that
 * is neither the import machinery nor inside one of the modules that CPython runs for itself.
 * The hooks ask only while `python.starting` is set.
 */
#pragma once

#include "libmcount/cpython/api.h"

void startup_begin(void);

/* Logs which interpreter this is, and its hook. For use inside objects_call(). */
void startup_log(void);

/* Logs the interpreter, and tells the features that the program runs. For objects_call(). */
void startup_finish(void);

/* Whether to leave out a frame that is beginning, or one that is ending. */
bool startup_hides_entry(PyObject *code, PyObject *globals);
bool startup_hides_exit(void);

/* Whether this thread started the interpreter, and the interpreter's own work is to be hidden. */
bool startup_may_hide(void);
