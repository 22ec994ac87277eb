/* Reading machine code, for xtrace-helper. Any thread may call these. */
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
	uint64_t address;
	uint64_t target;
	enum arch_flow flow;
	uint32_t size; /* 1 for an unknown one */
};

struct arch_instruction arch_decode(const uint8_t *code, size_t size, uint64_t address);
