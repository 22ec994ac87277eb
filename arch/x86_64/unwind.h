/* libunwind's ABI for this CPU, so that building needs none of its files. */
#pragma once

#include <stdint.h>
#include <ucontext.h>

#define ARCH_UNWIND_LOCAL "_ULx86_64_"
#define ARCH_UNWIND_GET_ACCESSORS "_Ux86_64_get_accessors"
#define ARCH_UNWIND_CURSOR_WORDS 127

/* These are DWARF's numbers too. */
#define ARCH_UNWIND_FP 6
#define ARCH_UNWIND_SP 7
#define ARCH_UNWIND_IP 16
#define ARCH_UNWIND_LINK 16 /* the column of the return address */

/* The others that a call keeps: libunwind's number of each, and its place in a context. */
#define ARCH_UNWIND_KEPT                                                                           \
	{                                                                                          \
		{ 3, REG_RBX }, { 12, REG_R12 }, { 13, REG_R13 }, { 14, REG_R14 },                 \
			{ 15, REG_R15 },                                                           \
	}

/* The function that fills in a context, given a handle of libunwind. */
#define arch_context_getter(handle) dlsym(handle, "_Ux86_64_getcontext")

static inline void arch_context_set(ucontext_t *context, int place, uintptr_t value)
{
	context->uc_mcontext.gregs[place] = (greg_t)value;
}

static inline void arch_context_move(ucontext_t *context, uintptr_t ip, uintptr_t sp, uintptr_t fp)
{
	arch_context_set(context, REG_RIP, ip);
	arch_context_set(context, REG_RSP, sp);
	arch_context_set(context, REG_RBP, fp);
}
