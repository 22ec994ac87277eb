/* The handles of native functions, by the address of their call to a hook, or of their patch. */
#pragma once

#include "libmcount/address_map.h"
#include "libmcount/thread.h"

#define HANDLE_UNUSUAL HANDLE_FLAG(0)	   /* see arch_site_is_unusual() */
#define HANDLE_FROM_OUTSIDE HANDLE_FLAG(1) /* recorded only when another module calls it */
/* Holds those that have been seen. A -finstrument-functions one is also under its own address. */
extern struct address_map functions_known __attribute__((visibility("hidden")));

/*
 * Gives a function its handle, and logs it. `start` is its address under -finstrument-functions,
 * and 0 otherwise. Returns 0 if it cannot be traced.
 */
handle_t functions_add(struct thread *thread, uintptr_t pc, uintptr_t start);

/* Whether a function that has a frame is in the same module as an address. */
bool functions_is_beside(const struct frame *frame, uintptr_t address);
