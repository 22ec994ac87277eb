/*
 * Records garbage collections as frames, from 3.8, through the interpreter's list of callbacks. If
 * the program cannot have seen that list yet, gc.callbacks is replaced by another list, so that the
 * program never sees our callback. For use inside objects_call().
 */
#pragma once

#include "libmcount/cpython/api.h"

void collector_begin(void);

/* Replaces gc.callbacks, given the dictionary of the gc module. */
void collector_take_module(PyObject *dictionary);

/* Takes the callback out of a list that the program can see, or puts it back. */
void collector_set_hooked(bool wanted);
