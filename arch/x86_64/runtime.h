/* What the runtime needs from the CPU, apart from the clock and the return stubs. */
#pragma once

#include <elf.h>
#include <linux/audit.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ARCH_MIN_PAGE_SIZE 4096u
#define ARCH_MAX_PAGE_SIZE 4096u
#define ARCH_INSTRUCTION_ALIGNMENT 1
#define ARCH_SYSCALL_SIZE 2 /* the length of the instruction */

/* What a seccomp filter knows this CPU as. */
#define ARCH_AUDIT AUDIT_ARCH_X86_64

/* Whether a call leaves its return address in a register, for the callee to save where it likes. */
#define ARCH_HAS_LINK_REGISTER 0

/* Call this before the clock is read, and before arch_call_preserving(). */
static inline void arch_setup(void)
{
}

static inline size_t arch_page_size(void)
{
	return ARCH_MIN_PAGE_SIZE;
}

/* Call this once code has been written, before it runs. */
static inline void arch_flush_code(const void *start, size_t size)
{
	(void)start, (void)size;
}

/* A return address as it is on the stack, less any signature. */
static inline uintptr_t arch_strip(uintptr_t address)
{
	return address;
}

/* Calls an ifunc's resolver as the loader does. */
static inline uintptr_t arch_resolve_ifunc(uintptr_t resolver)
{
	return ((uintptr_t(*)(void))resolver)();
}

/* Returns -errno on failure. It leaves errno alone and is no cancellation point. */
static inline long arch_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	register long r10 __asm__("r10") = d;
	register long r8 __asm__("r8") = e;
	register long r9 __asm__("r9") = f;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}

/* The most that it keeps on the stack. */
#define ARCH_SYSCALL_STACK 0

/* A load that later loads do not pass. Here all are so, and a plain one can be part of a test. */
#define arch_load_in_order(place) (*(place))

/* One turn of a loop that waits. */
static inline void arch_pause(void)
{
	__asm__ volatile("pause");
}

static inline char *arch_thread_pointer(void)
{
	char *pointer;

	__asm__("mov %%fs:0, %0" : "=r"(pointer));
	return pointer;
}

static inline uintptr_t arch_stack_pointer(void)
{
	uintptr_t pointer;

	__asm__("mov %%rsp, %0" : "=r"(pointer));
	return pointer;
}

/* Where shadow stacks are off or unknown, rdssp does nothing. */
static inline bool arch_has_shadow_stack(void)
{
	uintptr_t pointer = 0;

	__asm__ volatile(".byte 0xf3, 0x48, 0x0f, 0x1e, 0xc8" : "+a"(pointer)); /* rdsspq %rax */
	return pointer != 0;
}

/* Whether return addresses may be replaced by stubs. */
static inline bool arch_allows_stubs(void)
{
	return !arch_has_shadow_stack();
}

/* The stack pointer that the calling function's caller had before the call. */
#define arch_caller_stack() ((const uintptr_t *)__builtin_frame_address(0) + 2)

#define ARCH_RSEQ_SIGNATURE 0x53053053

/*
 * A restartable sequence: if `*state` is still `before`, do the stores and set it to `after`. When
 * a signal arrives in between, the kernel resumes at label 4, so the comparison sees whatever the
 * handler did. The no-op before that label carries ARCH_RSEQ_SIGNATURE, as glibc has it.
 */
#define ARCH_SEQUENCE(stores)                                                                      \
	".pushsection .data.rel.ro, \"aw\"\n"                                                      \
	".balign 32\n"                                                                             \
	"3: .long 0, 0\n"                                                                          \
	".quad 1f, 2f - 1f, 4f\n"                                                                  \
	".popsection\n"                                                                            \
	".byte 0x0f, 0x1f, 0x80\n"                                                                 \
	".long 0x53053053\n"                                                                       \
	"4: lea 3b(%%rip), %%rax\n"                                                                \
	"mov %%rax, (%[section])\n"                                                                \
	"1: cmp %[before], (%[state])\n"                                                           \
	"jne %l[changed]\n" stores "mov %[after], (%[state])\n"                                    \
	"2:\n"

#define ARCH_SEQUENCE_SCRATCH "rax"
#define ARCH_STORE(value, place) "mov %[" #value "], (%[" #place "])\n"
#define ARCH_STORE_PAIR(first, second, place)                                                      \
	ARCH_STORE(first, place) "mov %[" #second "], 8(%[" #place "])\n"

/* Whether a return address leads to libc's call of rt_sigreturn, as a signal handler's does. */
static inline bool arch_returns_from_signal(uintptr_t address)
{
	static const uint8_t code[] = { 0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05 };

	for (unsigned i = 0; i < sizeof(code); i++)
		if (((const volatile uint8_t *)address)[i] != code[i])
			return false;
	return true;
}

/* The stack pointer that setjmp saved. glibc keeps it mixed with a secret of the process. */
static inline uintptr_t arch_jump_target(const void *jump_buffer)
{
	uintptr_t value = ((const uintptr_t *)jump_buffer)[6];

	__asm__("ror $17, %0; xor %%fs:0x30, %0" : "+r"(value) : : "cc");
	return value;
}

/* Calls function(argument) on an aligned stack, and keeps the x87 and vector registers. */
void arch_call_preserving(void (*function)(void *), void *argument);

/* Calls function(argument) on the stack that ends at `top`. Unwinders can step back across. */
void arch_call_on_stack(void (*function)(void *), void *argument, void *top);

/* Runs function(argument), then exits, in a clone on the stack that ends at `top`. */
long arch_clone(unsigned long flags, void *top, int (*function)(void *), void *argument);

/* Whether a relocation fills a word of the table of offsets, which the program never changes. */
static inline bool arch_is_import(uint64_t type)
{
	return type == R_X86_64_GLOB_DAT || type == R_X86_64_JUMP_SLOT;
}

/*
 * A hook's `slot` holds the function's return address, for as long as the hook runs. The function's
 * position identifies its frame: it is a word below the stack pointer that the caller had before
 * the call. Here the two are the same.
 */
static inline uintptr_t arch_position(const uintptr_t *slot)
{
	return (uintptr_t)slot;
}

static inline const uintptr_t *arch_stack_arguments(const uintptr_t *slot)
{
	return slot + 1;
}

/* Whether an outer call, which began at `position` and got no stub, has yet to return. */
static inline bool arch_call_is_open(const uintptr_t *slot, uintptr_t position,
				     uintptr_t return_address)
{
	(void)slot;
	return *(const uintptr_t *)position == return_address;
}

/* In an entry's hook, the function's first six arguments. */
static inline void *arch_argument(const uintptr_t *slot, unsigned index)
{
	static const int8_t places[] = { -6, -5, -4, -3, -7, -8 };

	return (void *)slot[places[index]];
}

/* In a return stub's hook, the function's result. */
static inline uintptr_t arch_result(const uintptr_t *slot)
{
	return slot[-1];
}
