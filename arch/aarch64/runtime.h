/* What the runtime needs from the CPU, apart from the clock and the return stubs. */
#pragma once

#include <elf.h>
#include <linux/audit.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "arch/cpu.h"
#include "arch/saved.h"

#define ARCH_MIN_PAGE_SIZE 4096u
#define ARCH_MAX_PAGE_SIZE 65536u
#define ARCH_INSTRUCTION_ALIGNMENT 4
#define ARCH_SYSCALL_SIZE 4 /* the length of the instruction */

/* What a seccomp filter knows this CPU as. */
#define ARCH_AUDIT AUDIT_ARCH_AARCH64

/* Whether a call leaves its return address in a register, for the callee to save where it likes. */
#define ARCH_HAS_LINK_REGISTER 1

static inline size_t arch_page_size(void)
{
	if (__builtin_expect(!arch_cpu.page_size, 0))
		arch_setup();
	return arch_cpu.page_size;
}

/* Call this once code has been written, before it runs. */
static inline void arch_flush_code(const void *start, size_t size)
{
	__builtin___clear_cache((char *)start, (char *)start + size);
}

/*
 * A return address as it is on the stack, less any signature. Like the other hints here, xpaclri
 * does nothing on a CPU that lacks it.
 */
static inline uintptr_t arch_strip(uintptr_t address)
{
	register uintptr_t link __asm__("x30") = address;

	__asm__("hint #7" : "+r"(link)); /* xpaclri */
	return link;
}

/* Signs a return address as a function does whose caller has the stack pointer `top`. */
static inline uintptr_t arch_sign(uintptr_t address, uintptr_t top, bool with_b_key)
{
	register uintptr_t x16 __asm__("x16") = top;
	register uintptr_t x17 __asm__("x17") = address;

	if (with_b_key)
		__asm__("hint #10" : "+r"(x17) : "r"(x16)); /* pacib1716 */
	else
		__asm__("hint #8" : "+r"(x17) : "r"(x16)); /* pacia1716 */
	return x17;
}

/* Calls an ifunc's resolver as the loader does. */
uintptr_t arch_resolve_ifunc(uintptr_t resolver);

/*
 * Returns -errno on failure. It leaves errno alone and is no cancellation point. It keeps the SVE
 * registers, which the kernel clears.
 */
long arch_syscall(long number, long a, long b, long c, long d, long e, long f);

/* The most that it keeps on the stack: a frame record, and 34 of the longest vectors. */
#define ARCH_SYSCALL_STACK (16 + 34 * 256)

/* A load that later loads do not pass. */
#define arch_load_in_order(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)

/* One turn of a loop that waits. Most cores take no time over `yield`. */
static inline void arch_pause(void)
{
	__asm__ volatile("isb");
}

static inline char *arch_thread_pointer(void)
{
	return __builtin_thread_pointer();
}

static inline uintptr_t arch_stack_pointer(void)
{
	uintptr_t pointer;

	__asm__("mov %0, sp" : "=r"(pointer));
	return pointer;
}

/* chkfeat clears the bit if the thread has a guarded control stack. */
static inline bool arch_has_shadow_stack(void)
{
	register uint64_t features __asm__("x16") = 1;

	__asm__ volatile("hint #40" : "+r"(features));
	return !features;
}

/* Whether return addresses may be replaced by stubs. */
bool arch_allows_stubs(void);

/* The stack pointer that the calling function's caller had before the call. */
#ifdef __clang__
#define arch_caller_stack() ((const uintptr_t *)__builtin_sponentry())
#else
#define arch_caller_stack() ((const uintptr_t *)__builtin_dwarf_cfa())
#endif

#define ARCH_RSEQ_SIGNATURE 0xd428bc00

/*
 * A restartable sequence: if `*state` is still `before`, do the stores and set it to `after`. When
 * a signal arrives in between, the kernel resumes at label 4, so the comparison sees whatever the
 * handler did. The breakpoint before that label is ARCH_RSEQ_SIGNATURE, as glibc has it.
 */
#define ARCH_SEQUENCE(stores)                                                                      \
	".pushsection .data.rel.ro, \"aw\"\n"                                                      \
	".balign 32\n"                                                                             \
	"3: .long 0, 0\n"                                                                          \
	".quad 1f, 2f - 1f, 4f\n"                                                                  \
	".popsection\n"                                                                            \
	".pushsection .text.restarts, \"ax\"\n"                                                    \
	".inst 0xd428bc00\n"                                                                       \
	"4: b 5f\n"                                                                                \
	".popsection\n"                                                                            \
	"5: adrp x16, 3b\n"                                                                        \
	"add x16, x16, :lo12:3b\n"                                                                 \
	"str x16, [%[section]]\n"                                                                  \
	"1: ldr x16, [%[state]]\n"                                                                 \
	"cmp x16, %[before]\n"                                                                     \
	"b.ne %l[changed]\n" stores "str %[after], [%[state]]\n"                                   \
	"2:\n"

#define ARCH_SEQUENCE_SCRATCH "x16"
#define ARCH_STORE(value, place) "str %[" #value "], [%[" #place "]]\n"
#define ARCH_STORE_PAIR(first, second, place) "stp %[" #first "], %[" #second "], [%[" #place "]]\n"

/* Whether a return address leads to the vDSO's call of rt_sigreturn, as a signal handler's does. */
static inline bool arch_returns_from_signal(uintptr_t address)
{
	const volatile uint32_t *code = (const volatile uint32_t *)address;

	return code[0] == 0xd2801168 && code[1] == 0xd4000001; /* mov x8, #139; svc #0 */
}

/* The stack pointer that setjmp saved. glibc keeps it mixed with a secret of the process. */
uintptr_t arch_jump_target(const void *jump_buffer);

/* Calls function(argument), and keeps the vector registers, with those of SVE. */
void arch_call_preserving(void (*function)(void *), void *argument);

/* Calls function(argument) on the stack that ends at `top`. Unwinders can step back across. */
void arch_call_on_stack(void (*function)(void *), void *argument, void *top);

/* Runs function(argument), then exits, in a clone on the stack that ends at `top`. */
long arch_clone(unsigned long flags, void *top, int (*function)(void *), void *argument);

/* Whether a relocation fills a word of the table of offsets, which the program never changes. */
static inline bool arch_is_import(uint64_t type)
{
	return type == R_AARCH64_GLOB_DAT || type == R_AARCH64_JUMP_SLOT;
}

/*
 * A hook's `slot` holds the function's return address, for as long as the hook runs. The function's
 * position identifies its frame: it is a word below the stack pointer that the caller had before
 * the call. Here the slot is the hook's own, and the position may hold anything.
 */
static inline uintptr_t arch_position(const uintptr_t *slot)
{
	return slot[ARCH_SAVED_POSITION - ARCH_SAVED_SLOT];
}

static inline const uintptr_t *arch_stack_arguments(const uintptr_t *slot)
{
	return (const uintptr_t *)arch_position(slot) + 1;
}

/*
 * Whether an outer call, which began at `position` and got no stub, has yet to return. If so, the
 * last frame record below that position has its return address, unless it has made a tail call.
 */
static inline bool arch_call_is_open(const uintptr_t *slot, uintptr_t position,
				     uintptr_t return_address)
{
	const uintptr_t *record = slot - 1;

	while (record[0] > (uintptr_t)record && record[0] < position &&
	       !(record[0] % sizeof(*slot)))
		record = (const uintptr_t *)record[0];
	return arch_strip(record[1]) == return_address;
}

/* In an entry's hook, the function's first six arguments. */
static inline void *arch_argument(const uintptr_t *slot, unsigned index)
{
	return (void *)(slot - ARCH_SAVED_SLOT)[index];
}

/* In a return stub's hook, the function's result. */
static inline uintptr_t arch_result(const uintptr_t *slot)
{
	return slot[-ARCH_SAVED_SLOT];
}
