/* Macros for the assembly files. */

.macro FUNCTION name, visibility=hidden
	.text
	.balign 16
	.globl \name
	.ifc \visibility, hidden
	.hidden \name
	.endif
	.type \name, @function
\name:
	.cfi_startproc
.endm

.macro END name
	.cfi_endproc
	.size \name, . - \name
.endm

.macro PUSH_ALL registers:vararg
	.irp register, \registers
	push %\register
	.cfi_adjust_cfa_offset 8
	.endr
.endm

.macro POP_ALL registers:vararg
	.irp register, \registers
	pop %\register
	.cfi_adjust_cfa_offset -8
	.endr
.endm

.macro ENTER_FRAME
	PUSH_ALL rbp
	.cfi_offset %rbp, -16
	mov %rsp, %rbp
	.cfi_def_cfa_register %rbp
.endm

.macro LEAVE_FRAME
	leave
	.cfi_def_cfa %rsp, 8
	.cfi_restore %rbp
.endm

	.section .note.GNU-stack, "", @progbits
