/* This CPU's return stubs. */
#pragma once

#include "arch/common/stubs.h"

/* The last word of every stub, by which its unwind rule knows one. It is no instruction. */
#define ARCH_STUB_MARK 0x5854
#define ARCH_STUB_MARK_AT 12

#ifndef __ASSEMBLER__
/* Gives a stub its return address, before it is first used. */
void arch_stub_aim(uintptr_t stub, uintptr_t return_address);
#endif
