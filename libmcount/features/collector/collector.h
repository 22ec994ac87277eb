/*
 * Garbage collections as frames, from 3.8, through the interpreter's list of callbacks. Where the
 * program cannot have seen that list yet, gc.callbacks becomes another, so that it never does.
 * For use inside objects_call().
 */
#pragma once

#include "libmcount/cpython/api.h"

void collector_begin(void);

/* Takes the dictionary of the gc module. */
void collector_take_module(PyObject *dictionary);

/* Takes the callback out of a list that the program can see, or puts it back. */
void collector_set_hooked(bool wanted);
