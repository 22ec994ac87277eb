/* This CPU's part of arch/common/attach.h. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <string.h>
#include <sys/user.h>

#include "arch/common/attach_call.h"

#define MACHINE_ELF EM_X86_64

/* The system calls that only some CPUs have. */
#define MACHINE_EPOLL_WAIT SYS_epoll_wait

/* As NT_PRSTATUS. */
typedef struct user_regs_struct machine_registers;

static inline const struct user_regs_struct *machine_raw(const machine_registers *registers)
{
	return registers;
}

static inline uint64_t machine_pc(const machine_registers *registers)
{
	return registers->rip;
}

static inline uint64_t machine_sp(const machine_registers *registers)
{
	return registers->rsp;
}

static inline uint64_t machine_fp(const machine_registers *registers)
{
	return registers->rbp;
}

/* There is no link register. */
static inline uint64_t machine_link(const machine_registers *registers)
{
	(void)registers;
	return 0;
}

/* The system call that the thread is leaving, or -1. */
static inline long machine_syscall(const machine_registers *registers)
{
	return (long)registers->orig_rax;
}

static inline long machine_result(const machine_registers *registers)
{
	return (long)registers->rax;
}

/* The stub's call's result, from the registers at `finished`. */
static inline uint64_t machine_call_result(const machine_registers *registers)
{
	return registers->r14;
}

/* How far above a signal frame's mark the kernel keeps the interrupted pc. */
#define MACHINE_SIGNAL_PC 176

#define MACHINE_ENDS_CALLS_EARLY 0

/* The mark is the handler's return address. `code` is this much of what it points at, or NULL. */
#define MACHINE_MARK_CODE_SIZE 9

static inline bool machine_is_signal_mark(uint64_t word, const char *code)
{
	(void)word;

	/* rt_sigreturn */
	return code && memcmp(code, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", MACHINE_MARK_CODE_SIZE) == 0;
}

/* What goes on the thread's stack. */
struct machine_frame {
	struct machine_call call;
	uint64_t last_signal;
	uint64_t old_mask;   /* the stub fills this in */
	uint64_t components; /* for xsave, or 0 for fxsave */
	uint64_t registers[17];
};

/* What the stub puts back once it has transferred the rest of a write or a read. */
struct machine_rest_frame {
	uint64_t rbx, rsi, rdx, resume_pc_place;
};
