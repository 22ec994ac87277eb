/* Makes one stack of a thread's native frames and its Python frames. */
#pragma once

#include "utils/stacks/code.h"
#include "utils/stacks/unwind.h"

struct merger {
	struct images *images;
	struct cpython *python;
	bool all_frames;
};

/*
 * Each Python frame takes the place of the native one that runs it. Unless all frames are wanted,
 * the interpreter's own are kept only under the innermost Python frame. False if a Python frame had
 * to be left out, as it could not be read.
 */
bool merge_frames(const struct merger *merger, const native_frames *native, python_frames *python,
		  stack_frames *merged);
