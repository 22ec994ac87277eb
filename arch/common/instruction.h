/* All that a plan needs to know of an instruction, on any CPU. Any thread may call these. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum arch_flow {
	ARCH_PLAIN,
	ARCH_PADDING,  /* a no-op or a trap */
	ARCH_ADDRESS,  /* puts `target` in a register, or may do so */
	ARCH_CONSTANT, /* moves or compares the number `target`, which may be an address */
	ARCH_CALL,
	ARCH_CALL_INDIRECT, /* through the pointer at `target`, if that is not 0 */
	ARCH_JUMP,
	ARCH_JUMP_INDIRECT, /* likewise */
	ARCH_BRANCH,
	ARCH_END, /* a return or a halt */
	ARCH_UNKNOWN,
	ARCH_READS_SCRATCH, /* takes from its function's caller a register that the hooks change */
};

struct arch_instruction {
	uint64_t address;
	uint64_t target;
	enum arch_flow flow;
	uint32_t size; /* 1 for an unknown one */
};

/* Reads one instruction by itself. What takes several to tell, only a sweep finds. */
struct arch_instruction arch_decode(const uint8_t *code, size_t size, uint64_t address);

/* The pointer that a PLT entry jumps through, or 0 if the code is no such entry. */
uint64_t arch_linkage_slot(const uint8_t *code, size_t size, uint64_t address);

/* How many bytes lie from a function's start to the end of its patch, at most ARCH_PATCH_SPAN. */
size_t arch_patch_span(const uint8_t *code, size_t size);

/* A sweep finds the calls, jumps and addresses in much code. It belongs to one thread. */
struct arch_sweep;

/* Begins a stretch of `size` bytes. The sweep may look at all that are `available`. */
void arch_sweep_begin(struct arch_sweep *sweep, const uint8_t *code, size_t size, size_t available,
		      uint64_t address);

#define ARCH_SWEEP_BATCH 256

/* Stores the next instructions that are not ARCH_PLAIN, and returns how many. 0 at the end. */
size_t arch_sweep_next(struct arch_sweep *sweep, struct arch_instruction found[ARCH_SWEEP_BATCH]);
