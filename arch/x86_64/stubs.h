/* This CPU's return stubs. */
#pragma once

#include "arch/common/stubs.h"

#ifndef __ASSEMBLER__
/* Gives a stub its return address, before it is first used. */
static inline void arch_stub_aim(uintptr_t stub, uintptr_t return_address)
{
	*arch_stub_target(stub) = return_address;
}
#endif
