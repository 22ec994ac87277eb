/*
 * The entry points of -pg code, and the way out through the return stubs.
 *
 * Every general register is kept: with -fipa-ra a caller may rely on one that the ABI lets a
 * callee change. The C code behind uses no vector register, and needs no stack alignment.
 */
#include "arch/macros.inc"
#include "arch/patch.h"
#include "arch/stubs.h"
#include "arch/native.inc"

/*
 * The hot path saves the first registers, and the way into C the rest. arch_argument(),
 * arch_result() and those who are given `saved` know the order.
 */
#define SAVED_TO_EXIT 40
#define SAVED_TO_ENTER 48
#define SAVED 72

/* Each way out gives the next code's offset itself, as clang loses count at .cfi_restore_state. */
.macro RETURN_TO_FUNCTION
	POP_ALL r8, rdi, rsi, rdx, rcx, rax
	ret
	.cfi_def_cfa_offset SAVED_TO_ENTER + 8
.endm

.macro ENTRY name, offset, base, offset_in_c
	PUSH_ALL rax, rcx, rdx, rsi, rdi, r8
	mov SAVED_TO_ENTER(%rsp), %rdx
	ENTER \name, \offset, \base, 0, RETURN_TO_FUNCTION, 2f, .L\name\()_in_c
.L\name\()_in_c:
	PUSH_ALL r9, r10, r11
	lea \offset_in_c(\base), %rdi
	mov SAVED(%rsp), %rsi
	mov %rsp, %rdx
	mov %r13, %rcx
	xor %r8d, %r8d
	call native_enter
	POP_ALL r11, r10, r9
2:	RETURN_TO_FUNCTION
.endm

/* Called after the prologue, which has set up a frame pointer. */
FUNCTION mcount, default
	ENTRY mcount, 8, %rbp, 8
END mcount
	.globl _mcount
	.type _mcount, @function
	.set _mcount, mcount

/* Called as the function's first instruction. */
FUNCTION __fentry__, default
	ENTRY fentry, (SAVED_TO_ENTER+8), %rsp, (SAVED+8)
END __fentry__

/* Before its first instruction, a trampoline has the displacement to its function. */
.macro FIND_FUNCTION register
	movslq -(ARCH_HOOK_SIZE+4)(%r11), \register
	lea -ARCH_HOOK_SIZE(%r11, \register), \register
.endm

/* The stub's call puts back the address that the slot now holds. */
.macro GO_THROUGH_STUB
	mov (SAVED_TO_ENTER+8)(%rsp), %rax
	sub $ARCH_STUB_PAIRED, %rax
	mov (SAVED_TO_ENTER-SAVED)(%rsp), %r11
	mov %rax, -8(%rsp)
	POP_ALL r8, rdi, rsi, rdx, rcx, rax
	add $16, %rsp
	.cfi_def_cfa_offset 0
	jmp *-(SAVED_TO_ENTER+24)(%rsp)
	.cfi_def_cfa_offset SAVED_TO_ENTER + 16
.endm

/*
 * A trampoline jumps here, with the address at which it goes on in r11. It has put r11 itself in its
 * place among the saved registers: the 128 bytes below the stack pointer are safe from signals.
 */
FUNCTION arch_patched_entry
	PUSH_ALL r11
	cmpb $0, native_is_dormant(%rip)
	jne 4f
	PUSH_ALL rax, rcx, rdx, rsi, rdi, r8
	FIND_FUNCTION %rdx
	ENTER patched, (SAVED_TO_ENTER+8), %rsp, 1, GO_THROUGH_STUB, 3f, .Lpatched_in_c
.Lpatched_in_c:
	PUSH_ALL r9, r10
	sub $8, %rsp
	.cfi_adjust_cfa_offset 8
	lea (SAVED+8)(%rsp), %rdi
	FIND_FUNCTION %rsi
	mov %rsp, %rdx
	mov $1, %r8d
	call native_enter
	POP_ALL r11, r10, r9
	test $ARCH_STUB_PAIRED, %al
	jz 3f
	GO_THROUGH_STUB
3:	POP_ALL r8, rdi, rsi, rdx, rcx, rax
4:	mov -SAVED(%rsp), %r11
	add $8, %rsp
	.cfi_adjust_cfa_offset -8
	jmp *-8(%rsp)
END arch_patched_entry

.macro RETURN_FROM_EXIT
	POP_ALL rdi, rsi, rdx, rcx, rax
	ret
	.cfi_def_cfa_offset SAVED_TO_EXIT + 8
.endm

.macro RETURN_TO_CALLER
	mov SAVED_TO_EXIT(%rsp), %rax
	mov (ARCH_STUB_AREA-ARCH_STUB_PAIRED)(%rax), %rax
	mov %rax, SAVED_TO_EXIT(%rsp)
	RETURN_FROM_EXIT
.endm

/* The slot that the function has returned by is on top of the stack, with its stub. */
.macro LEAVE name, done
	PUSH_ALL rax, rcx, rdx, rsi, rdi
	EXIT \name, SAVED_TO_EXIT, \done, .L\name\()_in_c
.L\name\()_in_c:
	PUSH_ALL r8, r9, r10, r11
	lea SAVED(%rsp), %rdi
	call native_exit
	POP_ALL r11, r10, r9, r8
	\done
.endm

/* A plain stub calls this. */
FUNCTION arch_exit_trampoline
	LEAVE plain, RETURN_FROM_EXIT
END arch_exit_trampoline

/*
 * A paired stub jumps here, and this returns to the function's caller. The stub has pushed its own
 * address, since a function that returns twice, as setjmp does, leaves another one in the slot.
 */
FUNCTION arch_paired_exit
	LEAVE paired, RETURN_TO_CALLER
END arch_paired_exit

/*
 * A stub's frame takes no stack, but libgcc tells frames apart by their CFA, so it gets one of its
 * own and the stack pointer is given separately. Only a paired stub's jump, which follows its push,
 * begins in a stub's second 8 bytes. Stub 0 is never used: unwinders look up the address before a
 * return address. Each half of the area has an FDE, since valgrind warns of one that covers more
 * than 5 MB.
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
	/* val_expression rsp: breg7(0), breg16(0), lit8, and, plus */
	.cfi_escape 0x16, 7, 7, 0x77, 0, 0x80, 0, 0x38, 0x1a, 0x22
	/* val_expression rip: breg16(0), const1s(-SIZE), and, const4u(AREA), plus, deref */
	.cfi_escape 0x16, 16, 12, 0x80, 0, 0x09, 256 - ARCH_STUB_SIZE, 0x1a, 0x0c, \
		0, 0, (ARCH_STUB_AREA >> 16) & 255, ARCH_STUB_AREA >> 24, 0x22, 0x06
	.skip ARCH_STUB_AREA / 2
	.cfi_endproc
	.endr
	.skip ARCH_STUB_AREA
	.size arch_stubs, . - arch_stubs
