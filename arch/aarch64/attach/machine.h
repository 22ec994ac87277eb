/* This CPU's part of arch/common/attach.h. */
#pragma once

#include <elf.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/user.h>

#include "arch/common/attach_call.h"

#define MACHINE_ELF EM_AARCH64

/* The system calls that only some CPUs have. */
#define MACHINE_EPOLL_WAIT SYS_epoll_pwait

typedef struct {
	struct user_regs_struct raw;
	long syscall;			   /* the one that the thread is leaving, or -1 */
	unsigned long long first_argument; /* of that call, whose result has taken its place */
	bool is_in_call;		   /* the kernel has yet to act on that result */
} machine_registers;

static inline const struct user_regs_struct *machine_raw(const machine_registers *registers)
{
	return &registers->raw;
}

static inline uint64_t machine_pc(const machine_registers *registers)
{
	return registers->raw.pc;
}

static inline uint64_t machine_sp(const machine_registers *registers)
{
	return registers->raw.sp;
}

static inline uint64_t machine_fp(const machine_registers *registers)
{
	return registers->raw.regs[29];
}

static inline uint64_t machine_link(const machine_registers *registers)
{
	return registers->raw.regs[30];
}

static inline long machine_syscall(const machine_registers *registers)
{
	return registers->syscall;
}

static inline long machine_result(const machine_registers *registers)
{
	return (long)registers->raw.regs[0];
}

/* The stub's call's result, from the registers at `finished`. */
static inline uint64_t machine_call_result(const machine_registers *registers)
{
	return registers->raw.regs[22];
}

/* How far above a signal frame's mark the kernel keeps the interrupted pc. */
#define MACHINE_SIGNAL_PC (-24)

#define MACHINE_ENDS_CALLS_EARLY 1

/* The mark is the header of the vector registers, as a handler may keep its return address
 * anywhere. */
#define MACHINE_MARK_CODE_SIZE 0

static inline bool machine_is_signal_mark(uint64_t word, const char *code)
{
	(void)code;
	return word == (sizeof(struct fpsimd_context) << 32 | FPSIMD_MAGIC);
}

/*
 * No instruction loads both the pc and every register, so the stub ends with rt_sigreturn. This is
 * the frame for that, with the stub's own fields in place of the siginfo.
 */
struct machine_rest_frame {
	struct machine_call call;
	uint64_t last_signal;
	uint64_t first_argument; /* of the system call to make again */
	int64_t number;		 /* likewise, or NO_CALL */
	uint64_t resume_pc_place;
	uint64_t rest_of_siginfo[3];

	uint64_t flags, link;
	stack_t stack;
	uint64_t old_mask;
	uint64_t rest_of_mask[16];

	uint64_t fault_address;
	struct user_regs_struct registers;
	struct fpsimd_context vectors;
	struct _aarch64_ctx next; /* zero ends the records */
};

/* In bytes. No process has longer vectors unless it asks for them, on a CPU that has them. */
#define MACHINE_MAX_VECTOR 64

/* What goes on the thread's stack. A record of the scalable vectors may begin at `base.next`. */
struct machine_frame {
	struct machine_rest_frame base;
	_Alignas(16) char room[SVE_SIG_CONTEXT_SIZE(MACHINE_MAX_VECTOR / SVE_VQ_BYTES)];
};
