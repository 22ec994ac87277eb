/*
 * Return stubs. A traced function returns into the stub of its call site, which records the exit
 * and jumps to the real return address. That address is a fixed distance from the stub, so
 * unwinders find it through one static FDE, and control flow never depends on a shadow stack.
 *
 * A CPU predicts each return from the latest call, so it mispredicts one whose address has been
 * replaced. A paired stub avoids that: it calls the function itself, and ends with a return. That
 * needs control of the function's first instruction, so only trampolines can use one.
 *
 * Include arch/stubs.h, which adds what differs between CPUs.
 */
#pragma once

#define ARCH_STUB_SIZE 16
#define ARCH_STUB_COUNT (1 << 19)
#define ARCH_STUB_AREA (ARCH_STUB_SIZE * ARCH_STUB_COUNT)

/* Where in a paired stub its call returns to. A plain stub is returned to at its start. */
#define ARCH_STUB_PAIRED 4

#ifndef __ASSEMBLER__
#include <stdbool.h>
#include <stdint.h>

/* Page-aligned, in .bss: ARCH_STUB_AREA bytes of stubs, then as many of return addresses. */
extern char arch_stubs[] __attribute__((visibility("hidden")));

static inline bool arch_is_stub(uintptr_t address)
{
	return address - (uintptr_t)arch_stubs < (uintptr_t)ARCH_STUB_AREA;
}

static inline uintptr_t *arch_stub_target(uintptr_t stub)
{
	return (uintptr_t *)((stub & -(uintptr_t)ARCH_STUB_SIZE) + (uintptr_t)ARCH_STUB_AREA);
}

static inline bool arch_stub_is_paired(uintptr_t stub)
{
	return stub & ARCH_STUB_PAIRED;
}

/* Writes a stub's code, which is the same whatever its target. */
void arch_stub_write(char *stub, bool is_paired);
#endif
