/*
 * Names code that was compiled from a string. Its file, line and name seldom tell what it is: every
 * dataclass has an `__init__` on line 2 of "<string>". None of this runs the program's code.
 *
 * For use inside objects_call(), on code that is running or that the frame hook is about to run.
 */
#pragma once

#include <stdint.h>

#include "libmcount/cpython/name.h"
#include "libmcount/cpython/objects.h"

/* Whether top-level code is run as a module's body, like that of `python -c`. */
bool generated_is_body(PyObject *code);

/*
 * Finds the method that the code implements, from its first argument's class. Returns a malloc'd
 * module and qualified name, or NULLs if it is no method or several classes may share it. `frame`
 * is the frame hook's, or NULL. `is_unshared` says that the code was compiled for one class.
 */
struct name generated_method(PyObject *code, PyObject *frame, bool is_unshared);

/* Checksums of what the code does, and of its parameters. They are the same in every process. */
uint64_t generated_digest(PyObject *code);
uint64_t generated_digest_parameters(PyObject *code);
