/* The code that xtrace copies into a process to make a call there. It runs at any address. */
#include <sys/syscall.h>

#include "arch/attach/stub.h"

#define SIG_UNBLOCK 1
#define SIG_SETMASK 2
#define SIGURG 23

.macro LABEL name
	.globl \name
	.hidden \name
\name:
.endm

.macro ASK number
	mov $\number, %eax
	syscall
.endm

/* %rdx says where to keep the old mask. */
.macro MASK how, field
	mov $\how, %edi
	lea \field(%rbx), %rsi
	mov $8, %r10d
	ASK SYS_rt_sigprocmask
.endm

.macro VECTORS with, without
	mov FRAME_COMPONENTS(%rbx), %eax
	xor %edx, %edx
	test %eax, %eax
	jz 1f
	\with (%rsp)
	jmp 2f
1:	\without (%rsp)
2:
.endm

	.section .rodata
	.balign 8

/* %rbx is the frame, and %rsp the room for the vector registers. */
LABEL machine_stub
	lea FRAME_OLD_MASK(%rbx), %rdx
	MASK SIG_SETMASK, CALL_BLOCKED
LABEL machine_stub_masked
	lea XSAVE_HEADER(%rsp), %rdi
	mov $8, %ecx
	xor %eax, %eax
	rep stosq
	VECTORS xsave64, fxsave64
	fninit
	call *CALL_FIND_ERRNO(%rbx)
	mov %rax, %r12
	mov (%rax), %r13d
	.set at, CALL_ARGUMENTS
	.irp register, rdi, rsi, rdx, rcx, r8, r9
	mov at(%rbx), %\register
	.set at, at + 8
	.endr
	call *CALL_FUNCTION(%rbx)
	mov %rax, %r14
	mov %r13d, (%r12)
	VECTORS xrstor64, fxrstor64

	/* This signal stops the thread for its tracer. Without a tracer, it is ignored. */
	xor %edx, %edx
	MASK SIG_UNBLOCK, FRAME_LAST_SIGNAL
	ASK SYS_gettid
	mov %eax, %esi
	ASK SYS_getpid
	mov %eax, %edi
	mov $SIGURG, %edx
	ASK SYS_tgkill
LABEL machine_stub_finished

	/* The tracer has gone, so do its work. sigreturn would lose a sleep's deadline. */
	xor %edx, %edx
	MASK SIG_SETMASK, FRAME_OLD_MASK
	lea FRAME_REGISTERS(%rbx), %rsp
	.irp register, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
	pop %\register
	.endr
	popfq
	pop %rsp
	ret $RED_ZONE

/* Makes the calls in an array of struct machine_step. It can be a thread's start routine. */
LABEL machine_stub_steps
	push %rbx
	mov %rdi, %rbx
	jmp 2f
1:	.set at, STEP_SOURCES
	.irp register, rdi, rsi, rdx, rcx
	mov at(%rbx), %rax
	mov (%rax), %\register
	.set at, at + 8
	.endr
	xor %eax, %eax
	call *(%rbx)
	mov %rax, STEP_RESULT(%rbx)
	test %rax, %rax
	cmovnz STEP_SKIP(%rbx), %rax
	lea STEP_SIZE(%rbx, %rax), %rbx
2:	cmpq $0, (%rbx)
	jne 1b
	movq $1, STEP_RESULT(%rbx)
	pop %rbx
	ret

/*
 * Transfers the rest of some data. %rbx is the count so far, and %rsp a struct machine_rest_frame.
 * A thread may stay in this call long after xtrace has gone, so every version must end in these bytes.
 */
	.balign 8
	syscall
LABEL machine_stub_transferred
	test %rax, %rax
	jns 1f
	xor %eax, %eax
1:	add %rbx, %rax
	pop %rbx
	pop %rsi
	pop %rdx
	pop %rsp
	ret $RED_ZONE
	.balign 8
LABEL machine_stub_end

	.section .note.GNU-stack, "", @progbits
