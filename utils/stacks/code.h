/* Python's frames in another process: which there are, and each one's function and line. */
#pragma once

#include "utils/stacks/objects.h"

/* All that changes as a frame runs, so that the rest can be read once its thread runs again. */
struct python_frame {
	uint64_t address;
	uint64_t code;
	uint64_t globals;
	int64_t offset;	 /* in the bytecode, in bytes; negative before its first instruction */
	uint64_t anchor; /* 3.11+: an address in the native frame that runs it, or 0 */
};

typedef ARRAY(struct python_frame) python_frames;

struct python_frame code_read_frame(const struct cpython *python, uint64_t address);

/* Adds a thread state's frames, innermost first. False if they do not lead to an outermost. */
bool code_list_frames(const struct cpython *python, uint64_t thread, python_frames *frames);

/* False if it has no code object, as when that has been freed meanwhile. */
bool code_describe(struct cpython *python, const struct python_frame *frame,
		   struct stack_frame *described);
