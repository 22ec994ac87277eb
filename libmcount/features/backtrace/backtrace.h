/* Collects the untraced native frames between a call and the nearest traced frame above it. */
#pragma once

#include "libmcount/values/buffer.h"

/*
 * Call before the function's frame is opened. `position` is that frame's, or else any address in
 * it, and is NULL for a Python function. This changes no register, nor errno.
 */
void backtrace_take(struct values *frames, struct thread *thread, const uintptr_t *position);
