/* What xtrace needs to know of the CPU, to unwind the threads of another process. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/user.h>

#include "arch/runtime.h"
#include "arch/unwind.h"

#define ARCH_ELF_MACHINE EM_X86_64

/* By DWARF's numbers. */
#define ARCH_REGISTERS 17

/* Those that a function leaves as they were, unless its unwind rules say more. */
#define ARCH_CALLEE_SAVED (UINT64_C(1) << 3 | 1u << ARCH_UNWIND_FP | 0xfu << 12)

static inline void arch_number_registers(const struct user_regs_struct *from,
					 uint64_t to[ARCH_REGISTERS])
{
	const uint64_t numbered[ARCH_REGISTERS] = {
		from->rax, from->rdx, from->rcx, from->rbx, from->rsi, from->rdi,
		from->rbp, from->rsp, from->r8,	 from->r9,  from->r10, from->r11,
		from->r12, from->r13, from->r14, from->r15, from->rip,
	};

	memcpy(to, numbered, sizeof(numbered));
}

/* The general registers and the instruction pointer, as perf_event_open numbers them. */
#define ARCH_PERF_REGISTERS 0xff01ffu

/* A sample has them in the order of those bits. */
static inline void arch_number_perf_registers(const uint64_t from[ARCH_REGISTERS],
					      uint64_t to[ARCH_REGISTERS])
{
	static const uint8_t numbers[ARCH_REGISTERS] = { 0, 3, 2,  1,  4,  5,  6,  7, 16,
							 8, 9, 10, 11, 12, 13, 14, 15 };

	for (size_t i = 0; i < ARCH_REGISTERS; i++)
		to[numbers[i]] = from[i];
}

/* A frame pointer points at its caller's, and the return address is this far above. */
#define ARCH_RECORD_RETURN 8
#define ARCH_RECORD_SIZE 16

/* Code without a frame has its return address at the stack pointer, and a return pops this much. */
#define ARCH_RETURN_SIZE 8

#define ARCH_CALL_SIZE 7

/* Whether the bytes before an address end in a call. `*target` is 0 for an indirect one. */
static inline bool arch_ends_in_call(const uint8_t before[ARCH_CALL_SIZE], uint64_t address,
				     uint64_t *target)
{
	const uint8_t *end = before + ARCH_CALL_SIZE;
	int32_t distance;

	memcpy(&distance, end - sizeof(distance), sizeof(distance));
	*target = end[-5] == 0xe8 ? address + (uint64_t)(int64_t)distance : 0;
	for (int size = 2; size <= ARCH_CALL_SIZE; size++)
		if (end[-size] == 0xff && (end[1 - size] & 0x38) == 0x10)
			return true;
	return *target != 0;
}

#define ARCH_RELAY_SIZE 8

/* Whether code only jumps through a pointer, as in a PLT: [endbr64] [bnd] jmp *offset(%rip). */
static inline bool arch_is_relay(const uint8_t code[ARCH_RELAY_SIZE])
{
	size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;

	at += code[at] == 0xf2;
	return code[at] == 0xff && code[at + 1] == 0x25;
}

/* Where code leads that arch_write_jump() has written, or else 0. */
static inline uint64_t arch_far_jump_target(const uint8_t *code)
{
	uint64_t target = 0;

	if (memcmp(code, "\xff\x25\0\0\0\0", 6) == 0)
		memcpy(&target, code + 6, sizeof(target));
	return target;
}

#define ARCH_SIGNAL_RETURN_SIZE 1

/* Always 0, because the code to which a signal handler returns has unwind rules. */
static inline uint64_t arch_interrupted_registers(const uint8_t code[ARCH_SIGNAL_RETURN_SIZE])
{
	(void)code;
	return 0;
}

#define ARCH_PROLOGUE_SIZE 64

/* The room for locals that a function's first instructions make, or 0 if none is seen. */
static inline uint64_t arch_locals_size(const uint8_t *code, size_t size)
{
	for (size_t at = 0; at + 4 <= size; at++) {
		int32_t amount = (int32_t)(int8_t)code[at + 3];

		/* sub $amount, %rsp, with one byte or four */
		if (code[at] != 0x48 || (code[at + 1] | 2) != 0x83 || code[at + 2] != 0xec)
			continue;
		if (code[at + 1] == 0x81 && at + 7 <= size)
			memcpy(&amount, code + at + 3, sizeof(amount));
		return amount > 0 ? (uint64_t)amount : 0;
	}
	return 0;
}
