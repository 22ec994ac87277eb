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

#define ARCH_ELF_MACHINE EM_AARCH64

/* By DWARF's numbers, which is also the order of ptrace and of perf_event_open. */
#define ARCH_REGISTERS 33

/* Those that a function leaves as they were, unless its unwind rules say more: x19 to x29. */
#define ARCH_CALLEE_SAVED (UINT64_C(0x7ff) << 19)

static inline void arch_number_registers(const struct user_regs_struct *from,
					 uint64_t to[ARCH_REGISTERS])
{
	memcpy(to, from, ARCH_REGISTERS * sizeof(*to));
}

#define ARCH_PERF_REGISTERS ((UINT64_C(1) << ARCH_REGISTERS) - 1)

static inline void arch_number_perf_registers(const uint64_t from[ARCH_REGISTERS],
					      uint64_t to[ARCH_REGISTERS])
{
	memcpy(to, from, ARCH_REGISTERS * sizeof(*to));
}

/* A frame pointer points at its caller's, and the return address is this far above. */
#define ARCH_RECORD_RETURN 8
#define ARCH_RECORD_SIZE 16

/* The least that a caller's stack pointer is above the place of its callee's return address. */
#define ARCH_RETURN_SIZE 8

static inline uint32_t arch_instruction_at(const uint8_t *code)
{
	uint32_t instruction;

	memcpy(&instruction, code, sizeof(instruction));
	return instruction;
}

#define ARCH_CALL_SIZE 4

/* Whether the bytes before an address end in a call. `*target` is 0 for an indirect one. */
static inline bool arch_ends_in_call(const uint8_t before[ARCH_CALL_SIZE], uint64_t address,
				     uint64_t *target)
{
	uint32_t call = arch_instruction_at(before);
	int64_t distance = (int32_t)(call << 6) / 16;

	/* bl, then blr, and blr with authentication */
	*target = call >> 26 == 0x25 ? address - ARCH_CALL_SIZE + (uint64_t)distance : 0;
	return address % ARCH_CALL_SIZE == 0 &&
	       (*target || (call & 0xfffffc1f) == 0xd63f0000 || (call & 0xfefff800) == 0xd63f0800);
}

#define ARCH_LANDING_PAD 0xd503245fu /* bti c */
#define ARCH_RELAY_SIZE 8

/* Whether code only jumps on, as a PLT or a veneer does: [bti c] adrp x16, ... */
static inline bool arch_is_relay(const uint8_t code[ARCH_RELAY_SIZE])
{
	size_t at = arch_instruction_at(code) == ARCH_LANDING_PAD ? 4 : 0;

	return (arch_instruction_at(code + at) & 0x9f00001f) == 0x90000010;
}

/*
 * Where code leads that arch_write_jump() has written, or else 0. `code` may be any of its
 * instructions, which are: bti c; ldr x16, 1f; br x16; 1:
 */
static inline uint64_t arch_far_jump_target(const uint8_t *code)
{
	uint64_t target = 0;

	for (int at = -4; at <= 4; at += 4)
		if (memcmp(code + at, "\x50\0\0\x58\0\x02\x1f\xd6", 8) == 0)
			memcpy(&target, code + at + 8, sizeof(target));
	return target;
}

#define ARCH_SIGNAL_RETURN_SIZE 8

/*
 * If this is the code to which a signal handler returns, and that has no unwind rules, how far
 * above the stack pointer the interrupted registers are, by DWARF's numbers. Otherwise 0.
 */
static inline uint64_t arch_interrupted_registers(const uint8_t code[ARCH_SIGNAL_RETURN_SIZE])
{
	/* mov x8, SYS_rt_sigreturn; svc 0. A siginfo of 128 bytes comes before the context. */
	return memcmp(code, "\x68\x11\x80\xd2\x01\0\0\xd4", ARCH_SIGNAL_RETURN_SIZE) == 0
		       ? 128 + offsetof(ucontext_t, uc_mcontext.regs)
		       : 0;
}

#define ARCH_PROLOGUE_SIZE 128

/* How far below its frame pointer a function's first instructions leave the stack pointer. */
static inline uint64_t arch_locals_size(const uint8_t *code, size_t size)
{
	uint64_t total = 0;
	bool has_frame_pointer = false;

	for (size_t at = 0; at + 4 <= size; at += 4) {
		uint32_t instruction = arch_instruction_at(code + at);
		uint32_t operation = instruction & 0xff8003ff;
		uint64_t amount = (instruction >> 10 & 0xfff) << (instruction >> 22 & 1 ? 12 : 0);

		/* add x29, sp, amount; and after that, sub sp, sp, amount */
		if (operation == (has_frame_pointer ? 0xd10003ff : 0x910003fd)) {
			total += amount;
			has_frame_pointer = true;
		}
	}
	return total;
}
