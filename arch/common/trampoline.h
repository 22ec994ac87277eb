/* Moving a function's first instructions. For xtrace-helper. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARCH_MAX_TRAMPOLINE 108
#define ARCH_MAX_FIXUPS 8

struct arch_trampoline {
	uint8_t code[ARCH_MAX_TRAMPOLINE];
	size_t size;
	size_t entry;			  /* where in the code to jump to */
	uint32_t fixups[ARCH_MAX_FIXUPS]; /* for arch_fix_up() */
	size_t fixup_count;
};

/*
 * Makes code, for `offset` in the trampolines' area, that calls the hook whose address is first in
 * that area, does what the `length` bytes at `address` do, and goes on after them.
 */
bool arch_make_trampoline(const uint8_t *code, size_t length, uint64_t address, uint32_t offset,
			  struct arch_trampoline *trampoline);
