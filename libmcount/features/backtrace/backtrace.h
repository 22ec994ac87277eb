/* The native frames between a call and the nearest traced frame above it. */
#pragma once

#include "libmcount/values/buffer.h"

/*
 * Call before the function's frame is opened. `slot` holds its return address, or its hook's, or
 * is NULL for a Python function. This changes no register, nor errno.
 */
void backtrace_take(struct values *frames, struct thread *thread, const uintptr_t *slot);
