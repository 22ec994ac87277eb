/*
 * Qualified names of code objects. Before 3.11 code has no such name, and no release tells apart
 * two code objects on one line. So when code first runs, we work out both for the code nested in
 * it, and store them there with code_set().
 */
#pragma once

#include <stdint.h>

#include "libmcount/cpython/api.h"

struct qualname {
	uint32_t variant; /* tells apart, say, two lambdas on one line */
	char text[];
};

/* For code that has no handle yet. The result is malloc'd, or NULL if memory ran out. */
struct qualname *qualname_of(PyObject *code);

/* For runtime_call(). Notes that code has run unhooked, so the code nested in it lacks names. */
void qualname_note_unseen(void);

/* For runtime_call(). Takes the missing names from live functions, by scanning the whole heap. */
void qualname_recover(void);
