/*
 * Qualified names of code objects. Before 3.11 they have none, and in no release does anything tell
 * apart two on one line. So code that runs works out both for the code nested in it, and leaves
 * them with code_set().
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

/* These two run inside runtime_call(). Code has run unseen, and left no names for what it made. */
void qualname_note_unseen(void);

/* Takes those names from the live functions instead. It looks through the whole heap. */
void qualname_recover(void);
