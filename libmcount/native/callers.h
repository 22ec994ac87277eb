/*
 * The place that is calling a native function; see core/sites.h. That is its return address, which
 * readers look up in the DWARF. For a builtin it is the Python line. So it is for a call straight
 * from a Python frame, if the address is the interpreter's or turns out to have no line.
 */
#pragma once

#include "libmcount/core/thread.h"

/* The sites, by sites_key() of the Python line's site or 0, the address and the callee. */
extern struct address_map native_callers_known __attribute__((visibility("hidden")));

/*
 * The site of a call that is about to be entered, or 0 if it is not at hand. `address` is the
 * return address, which after a tail call is a stub. For an inlined function, it is that of its
 * hook.
 */
uint32_t native_caller_guess(struct thread *thread, handle_t callee, uintptr_t address,
			     uintptr_t slot);

/* As native_caller_guess(), but never 0. Without HANDLE_SITED, it is the function's own id. */
uint32_t native_caller_find(struct thread *thread, handle_t callee, uintptr_t address,
			    uintptr_t slot);

/* A library has been unloaded. For use inside runtime_call(). */
void native_caller_forget(uintptr_t start, uintptr_t end);
