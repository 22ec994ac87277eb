/* libunwind's ABI for this CPU, so that building needs none of its files. */
#pragma once

#include <stdint.h>
#include <ucontext.h>

#define ARCH_UNWIND_LOCAL "_ULaarch64_"
#define ARCH_UNWIND_GET_ACCESSORS "_Uaarch64_get_accessors"
#define ARCH_UNWIND_CURSOR_WORDS 512 /* more than recent releases need */

/* These are DWARF's numbers too. */
#define ARCH_UNWIND_FP 29
#define ARCH_UNWIND_LINK 30 /* the column of the return address */
#define ARCH_UNWIND_SP 31
#define ARCH_UNWIND_IP 32

/* The others that a call keeps: libunwind's number of each, and its place in a context. */
#define ARCH_UNWIND_KEPT                                                                           \
	{                                                                                          \
		{ 19, 19 }, { 20, 20 }, { 21, 21 }, { 22, 22 }, { 23, 23 }, { 24, 24 },            \
			{ 25, 25 }, { 26, 26 }, { 27, 27 }, { 28, 28 },                            \
	}

/* libunwind has this only as a macro. */
int arch_get_context(ucontext_t *context);

/* The function that fills in a context, given a handle of libunwind. */
#define arch_context_getter(handle) arch_get_context

static inline void arch_context_set(ucontext_t *context, int place, uintptr_t value)
{
	context->uc_mcontext.regs[place] = value;
}

static inline void arch_context_move(ucontext_t *context, uintptr_t ip, uintptr_t sp, uintptr_t fp)
{
	arch_context_set(context, ARCH_UNWIND_FP, fp);
	arch_context_set(context, ARCH_UNWIND_LINK, ip);
	context->uc_mcontext.sp = sp;
	context->uc_mcontext.pc = ip;
}
