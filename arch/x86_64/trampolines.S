/*
 * The entry points of -pg code, and the way out through the return stubs.
 *
 * Every general register is kept: with -fipa-ra a caller may rely on one that the ABI lets a
 * callee change. The C code behind uses no vector register, and needs no stack alignment.
 */
#include "arch/macros.inc"
#include "arch/stubs.h"

#define SAVED 72

/* arch_argument(), arch_result() and those who are given `saved` know this order. */
.macro SAVE
	PUSH_ALL rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
.endm

.macro RESTORE
	POP_ALL r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
.endm

.macro ENTRY slot
	SAVE
	lea \slot, %rdi
	mov SAVED(%rsp), %rsi
	mov %rsp, %rdx
	mov %r13, %rcx
	call native_enter
	RESTORE
	ret
.endm

/* Called after the prologue, which has set up a frame pointer. */
FUNCTION mcount, default
	ENTRY 8(%rbp)
END mcount
	.globl _mcount
	.type _mcount, @function
	.set _mcount, mcount

/* Called as the function's first instruction. */
FUNCTION __fentry__, default
	ENTRY (SAVED+8)(%rsp)
END __fentry__

/* Before its 6-byte call, a patched function's trampoline has the displacement to the function. */
FUNCTION arch_patched_entry
	cmpb $0, native_is_dormant(%rip)
	jne 1f
	SAVE
	lea (SAVED+8)(%rsp), %rdi
	mov SAVED(%rsp), %rax
	movslq -10(%rax), %rsi
	lea -6(%rax, %rsi), %rsi
	mov %rsp, %rdx
	call native_enter
	RESTORE
1:	ret
END arch_patched_entry

/* A stub's call has put its own return address in the slot that the function just returned by. */
FUNCTION arch_exit_trampoline
	SAVE
	lea SAVED(%rsp), %rdi
	call native_exit
	RESTORE
	ret
END arch_exit_trampoline

/*
 * A stub's frame takes no stack, but libgcc tells frames apart by their CFA, so it gets one of its
 * own and the stack pointer is given separately. Stub 0 is never used: unwinders look up the
 * address before a return address. Each half of the area has an FDE, since valgrind warns of one
 * that covers more than 5 MB.
 */
	.bss
	.balign 4096
	.globl arch_stubs
	.hidden arch_stubs
	.type arch_stubs, @object
arch_stubs:
	.rept 2
	.cfi_startproc simple
	.cfi_personality 0x1b, native_unwind /* pc-relative, 4 bytes */
	.cfi_def_cfa %rsp, 8
	/* val_expression rsp: breg7(0) */
	.cfi_escape 0x16, 7, 2, 0x77, 0
	/* val_expression rip: breg16(0), const1s(-SIZE), and, const4u(AREA), plus, deref */
	.cfi_escape 0x16, 16, 12, 0x80, 0, 0x09, 256 - ARCH_STUB_SIZE, 0x1a, 0x0c, \
		0, 0, (ARCH_STUB_AREA >> 16) & 255, ARCH_STUB_AREA >> 24, 0x22, 0x06
	.skip ARCH_STUB_AREA / 2
	.cfi_endproc
	.endr
	.skip ARCH_STUB_AREA
	.size arch_stubs, . - arch_stubs
