/*
 * A stack of frames for each greenlet, from Python 3.7. Switches are heard of through each thread's
 * greenlet.settrace(), behind which the program's own function is kept. Call these with the
 * interpreter's lock held.
 */
#pragma once

#include "libmcount/features/lanes/lanes.h"

/* Takes the dictionary of greenlet._greenlet, inside objects_call(). */
void greenlets_take_module(PyObject *dictionary);

/* After a pause, before any frame is open: listens again, and says which greenlet is running. */
void greenlets_catch_up(struct thread *thread);

bool greenlets_are_imported(void);

/* A new interpreter has started. */
void greenlets_forget(void);
