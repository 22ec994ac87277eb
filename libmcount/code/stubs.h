/* Gives each call site its return stubs; arch/stubs.h describes them. Stubs are never freed. */
#pragma once

#include "arch/stubs.h"
#include "libmcount/os/sys.h"

#define STUBS_RECENT 4096

/* The stubs that were last asked for, by kind and by some bits of their return address, or 0. */
extern uintptr_t stubs_recent[2][STUBS_RECENT] __attribute__((visibility("hidden")));

ALWAYS_INLINE uintptr_t *stubs_recent_for(uintptr_t return_address, bool to_pair)
{
	return &stubs_recent[to_pair][return_address / ARCH_INSTRUCTION_ALIGNMENT % STUBS_RECENT];
}

/* The address to put in the slot, if it is at hand, and else 0. */
ALWAYS_INLINE uintptr_t stubs_guess(uintptr_t return_address, bool to_pair)
{
	/* The target is read through this address, which orders the two loads. */
	uintptr_t stub =
		__atomic_load_n(stubs_recent_for(return_address, to_pair), __ATOMIC_RELAXED);

	return likely(stub && *arch_stub_target(stub) == return_address) ? stub : 0;
}

/* As stubs_guess(), but 0 only if there is no such stub yet. */
uintptr_t stubs_find(uintptr_t return_address, bool to_pair);

/* Makes the stub. If that fails, leaves a gap and returns 0. */
uintptr_t stubs_add(uintptr_t return_address, bool to_pair);
