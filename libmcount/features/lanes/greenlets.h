/*
 * Keeps a stack of frames for each greenlet, from Python 3.7. Each thread learns of switches from a
 * listener in greenlet.settrace(), which also calls the program's own trace function. Call these
 * functions with the GIL held.
 */
#pragma once

#include "libmcount/features/lanes/lanes.h"

/* Hooks greenlet._greenlet, given the module's dictionary. For use inside objects_call(). */
void greenlets_take_module(PyObject *dictionary);

/* After a pause, before any frame is open: sets the listener, and records the running greenlet. */
void greenlets_catch_up(struct thread *thread);

bool greenlets_are_imported(void);

/* Forgets the module. Call this when a new interpreter has started. */
void greenlets_forget(void);
