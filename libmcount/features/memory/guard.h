/* A lock for a table of blocks, which a fork or a new recording leaves out of date. */
#pragma once

#include "libmcount/core/process.h"
#include "libmcount/os/sys.h"

#define GUARD_SPINS 200
#define GUARD_SLEEP_US 20

struct guard {
	/* The `first_serial` of the holder's process. So a forked child finds the lock free. */
	_Atomic uint32_t holder;

	uint32_t serial; /* of the process whose blocks are in the table */
};

/* Returns whether the table is out of date, and is to be emptied. */
static inline bool guard_lock(struct guard *guard)
{
	uint32_t own = process.first_serial;

	for (unsigned tries = 0;; tries++) {
		if (atomic_load_explicit(&guard->holder, memory_order_relaxed) != own &&
		    atomic_exchange_explicit(&guard->holder, own, memory_order_acquire) != own)
			break;
		if (tries > GUARD_SPINS)
			sys_sleep(GUARD_SLEEP_US);
	}

	bool is_stale = guard->serial != process.serial;

	guard->serial = process.serial;
	return is_stale;
}

static inline void guard_unlock(struct guard *guard)
{
	atomic_store_explicit(&guard->holder, 0, memory_order_release);
}
