/* Lets the wrappers of Python's locks tell those of libc's which object a wait belongs to. */
#pragma once

#include "libmcount/core/sync.h"

/* While a thread is in a method of `object`, waits on semaphores are recorded as waits for it. */
struct lock_owner {
	uintptr_t object;
	enum sync_cause cause;
};

extern THREAD_LOCAL struct lock_owner locks_owner __attribute__((visibility("hidden")));
