/* Calls under special conditions; see runtime.h and unwind.h. */
#include <sys/syscall.h>

#include "arch/cpu.h"
#include "arch/macros.inc"

	.arch_extension fp
	.arch_extension simd
	.arch_extension sve

#define FIRST_16 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#define ALL_32 FIRST_16, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31

/* Where a ucontext_t has x0. The stack pointer and the pc follow x30. */
#define CONTEXT_REGISTERS 184

/* Where a jmp_buf has the stack pointer, and more than its size. */
#define JUMP_STACK_POINTER 104
#define JUMP_BUFFER_SIZE 320

/* The 16 predicates take as much room as two vectors. */
.macro MOVE_SCALABLE instruction
	.irp number, FIRST_16
	\instruction p\number, [sp, \number, mul vl]
	.endr
	.irp number, ALL_32
	\instruction z\number, [sp, \number + 2, mul vl]
	.endr
.endm

.macro SAVE_SCALABLE
	addvl sp, sp, -32
	addvl sp, sp, -2
	MOVE_SCALABLE str
.endm

.macro MOVE_FIXED instruction
	.irp number, ALL_32
	\instruction q\number, [sp, 16 * \number]
	.endr
.endm

FUNCTION arch_syscall
	mov x8, x0
	mov x0, x1
	mov x1, x2
	mov x2, x3
	mov x3, x4
	mov x4, x5
	mov x5, x6
	LOAD ldrb, w9, x9, arch_cpu+ARCH_CPU_HAS_SVE
	cbnz w9, 1f
	svc 0
	ret
1:	ENTER_FRAME
	SAVE_SCALABLE
	svc 0
	MOVE_SCALABLE ldr
	LEAVE_FRAME
	ret
END arch_syscall

FUNCTION arch_call_preserving
	ENTER_FRAME
	mrs x9, fpsr
	str x9, [sp, -16]!
	mov x16, x0
	mov x0, x1
	LOAD ldrb, w9, x9, arch_cpu+ARCH_CPU_HAS_SVE
	cbnz w9, 1f
	sub sp, sp, 16 * 32
	MOVE_FIXED str
	blr x16
	MOVE_FIXED ldr
	b 2f

1:	SAVE_SCALABLE
	blr x16
	MOVE_SCALABLE ldr

2:	ldr x9, [x29, -16]
	msr fpsr, x9
	LEAVE_FRAME
	ret
END arch_call_preserving

FUNCTION arch_call_on_stack
	ENTER_FRAME
	mov sp, x2
	mov x16, x0
	mov x0, x1
	blr x16
	LEAVE_FRAME
	ret
END arch_call_on_stack

FUNCTION arch_clone
	and x1, x1, -16
	mov x9, x2
	mov x10, x3
	mov x8, SYS_clone
	svc 0
	cbz x0, 1f
	ret
1:	.cfi_undefined x30
	mov x29, 0
	mov x0, x10
	blr x9
	mov x8, SYS_exit
	svc 0
END arch_clone

FUNCTION arch_get_context
	add x0, x0, CONTEXT_REGISTERS
	.irp number, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30
	str x\number, [x0, 8 * \number]
	.endr
	mov x9, sp
	stp x9, x30, [x0, 8 * 31]
	mov w0, 0
	ret
END arch_get_context

/* The secret is private to glibc, but a buffer of our own, with a known stack pointer, gives it. */
FUNCTION arch_jump_target
	ENTER_FRAME
	ldr x0, [x0, JUMP_STACK_POINTER]
	str x0, [sp, -16]!
	sub sp, sp, JUMP_BUFFER_SIZE
	LOAD ldr, x9, x9, jump_secret
	cbnz x9, 1f
	mov x0, sp
	bl _setjmp
	ldr x9, [sp, JUMP_STACK_POINTER]
	mov x10, sp
	eor x9, x9, x10
	adrp x10, jump_secret
	str x9, [x10, :lo12:jump_secret]
1:	ldr x0, [x29, -16]
	eor x0, x0, x9
	LEAVE_FRAME
	ret
END arch_jump_target

	.bss
	.balign 8
jump_secret:
	.skip 8
