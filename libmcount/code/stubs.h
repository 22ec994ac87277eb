/* Makes the return stub of each call site; see arch/x86_64/stubs.h. Stubs are never freed. */
#pragma once

#include "libmcount/os/address_map.h"

/* From return address to stub. */
extern struct address_map stubs_known __attribute__((visibility("hidden")));

/* Makes the stub for a return address. Returns 0, and leaves a gap, if it cannot. */
uintptr_t stubs_add(uintptr_t return_address);
