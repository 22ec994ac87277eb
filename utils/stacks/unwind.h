/* A thread's native frames, by the unwind rules that libdw reads from its binaries. */
#pragma once

#include "utils/stacks/images.h"
#include "utils/stacks/registers.h"

struct native_frame {
	uint64_t address; /* inside the instruction that it is at */
	uint64_t start;	  /* its part of the stack; `end` is 0 if its caller was not found */
	uint64_t end;
};

typedef ARRAY(struct native_frame) native_frames;

enum unwound {
	UNWOUND_IN_PART,  /* the outermost frame was not reached */
	UNWOUND_BY_GUESS, /* a frame's size was not known */
	UNWOUND_WHOLLY,
};

/* Adds the frames, innermost first. */
enum unwound unwind_thread(struct images *images, const struct registers *registers,
			   native_frames *frames);
