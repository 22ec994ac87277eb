/*
 * Telling the interpreter's start-up from the program. Start-up lasts until the first frame that
 * is neither the import machinery nor inside one of the modules that CPython runs for itself.
 * The hooks ask only while `python.starting` is set.
 */
#pragma once

#include "libmcount/cpython/api.h"

void startup_begin(void);

/* The program is about to run, or is running already. For use inside objects_call(). */
void startup_finish(void *unused);

/* Whether to leave out a frame that is beginning, or one that is ending. */
bool startup_hides_entry(PyObject *code, PyObject *globals);
bool startup_hides_exit(void);

/* Whether this is the thread that started the interpreter, and its chores are to be left out. */
bool startup_may_hide(void);
