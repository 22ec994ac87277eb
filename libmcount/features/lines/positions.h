/* Which line an instruction is on. Python takes a search to tell, so the answers are kept. */
#pragma once

#include <stdint.h>

#include "libmcount/cpython/api.h"

struct position {
	uint32_t line;	 /* 0 for an instruction that has none */
	uint32_t length; /* of the line from there on; see utils/format/lines.h */
};

/* Call this before asking about a code object, since a freed one may have had its address. */
void positions_forget(PyObject *code);

/* `offset` is in bytes. */
struct position positions_find(PyObject *code, long offset);

/* That of the instruction which a frame, of the type that the frame hook gets, is at. */
struct position positions_of_frame(PyObject *frame);
