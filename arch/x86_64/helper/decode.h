/* Reading machine code, and moving a function's first instructions. For xtrace-helper. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "arch/patch.h"

/* The DWARF numbers of the result register and the stack pointer, and the CFA at an entry. */
#define ARCH_DWARF_RESULT 0
#define ARCH_DWARF_STACK 7
#define ARCH_ENTRY_CFA 8

#define ARCH_ELF_MACHINE 62

/* The relocations that store a pointer: to a place in the binary, and to a symbol. */
#define ARCH_RELOCATION_RELATIVE 8
#define ARCH_RELOCATION_SYMBOL 1

enum arch_flow {
	ARCH_PLAIN,
	ARCH_PADDING,  /* a no-op or a trap */
	ARCH_ADDRESS,  /* puts `target` in a register */
	ARCH_CONSTANT, /* moves or compares the number `target`, which may be an address */
	ARCH_CALL,
	ARCH_CALL_INDIRECT, /* through the pointer at `target`, if that is not 0 */
	ARCH_JUMP,
	ARCH_JUMP_INDIRECT, /* likewise */
	ARCH_BRANCH,
	ARCH_END, /* a return or a halt */
	ARCH_UNKNOWN,
};

struct arch_instruction {
	enum arch_flow flow;
	size_t size; /* 1 for an unknown one */
	uint64_t target;
};

struct arch_decoder;

struct arch_decoder *arch_decoder_new(void);
void arch_decoder_free(struct arch_decoder *decoder);

struct arch_instruction arch_decode(struct arch_decoder *decoder, const uint8_t *code, size_t size,
				    uint64_t address);

#define ARCH_MAX_TRAMPOLINE 96
#define ARCH_MAX_FIXUPS 8

struct arch_trampoline {
	uint8_t code[ARCH_MAX_TRAMPOLINE];
	size_t size;
	size_t entry; /* where in the code to jump to */
	uint32_t fixups[ARCH_MAX_FIXUPS];

	size_t fixup_count;
};

/*
 * Makes code, for `offset` in the trampolines' area, that calls the hook whose address is first in
 * that area, does what the `length` bytes at `address` do, and goes on after them.
 */
bool arch_make_trampoline(struct arch_decoder *decoder, const uint8_t *code, size_t length,
			  uint64_t address, uint32_t offset, struct arch_trampoline *trampoline);
