/*
 * Waits until the other threads are asleep outside some code, so that it can be changed.
 *
 * /proc says where a sleeping thread is, and the thread's CPU clock shows that it has not run
 * since. Nothing keeps a thread asleep, so the caller must write the bytes straight away. A thread
 * may still wake just then, so this is only for where freeze.h is not allowed.
 */
#pragma once

#include "libmcount/os/sys.h"

/* Starts zeroed. */
struct quiet {
	struct sleeper *threads;
	size_t count;
	unsigned naps;
	bool has_given_up;
};

/* The bytes must be writable. False once all waits with this `quiet` have taken two seconds. */
bool quiet_wait(struct quiet *quiet, uintptr_t start, size_t size);
void quiet_free(struct quiet *quiet);
