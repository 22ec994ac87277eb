/* What the wrappers of libc's locks need to hear from those of Python's. */
#pragma once

#include "libmcount/core/sync.h"

/* While a thread is in a method of this object, its semaphores are that object's business. */
struct lock_owner {
	uintptr_t object;
	enum sync_cause cause;
};

extern THREAD_LOCAL struct lock_owner locks_owner __attribute__((visibility("hidden")));
