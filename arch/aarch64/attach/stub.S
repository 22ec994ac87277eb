/* The code that xtrace copies into a process to make a call there. It runs at any address. */
#include <sys/syscall.h>

#include "arch/attach/stub.h"

#define SIG_UNBLOCK 1
#define SIG_SETMASK 2
#define SIGURG 23

#define SAVED(number) [sp, FRAME_REGISTERS + 8 * (number)]

.macro LABEL name
	.globl \name
	.hidden \name
\name:
.endm

.macro ASK number
	mov x8, \number
	svc 0
.endm

.macro MASK how, field
	mov x0, \how
	add x1, sp, \field
	mov x2, 0
	mov x3, 8
	ASK SYS_rt_sigprocmask
.endm

	.section .rodata
	.balign 8

/* sp is a struct machine_frame, which has every register. The tracer has blocked signals too. */
LABEL machine_stub
LABEL machine_stub_masked
	MASK SIG_SETMASK, CALL_BLOCKED
	ldr x16, [sp, CALL_FIND_ERRNO]
	blr x16
	mov x20, x0
	ldr w21, [x20]
	ldp x0, x1, [sp, CALL_ARGUMENTS]
	ldp x2, x3, [sp, CALL_ARGUMENTS + 16]
	ldp x4, x5, [sp, CALL_ARGUMENTS + 32]
	ldr x16, [sp, CALL_FUNCTION]
	blr x16
	mov x22, x0
	str w21, [x20]

	/* This signal stops the thread for its tracer. Without a tracer, it is ignored. */
	MASK SIG_UNBLOCK, FRAME_LAST_SIGNAL
	ASK SYS_gettid
	mov x1, x0
	ASK SYS_getpid
	mov x2, SIGURG
	ASK SYS_tgkill
LABEL machine_stub_finished
	ldp x20, x21, [sp, FRAME_FIRST_ARGUMENT]
	cmn x21, -NO_CALL
	b.eq .Lreturn
	mov x0, x20
	ldr x7, SAVED(7)
	ASK SYS_getpid
LABEL machine_stub_parked

	/* The tracer has gone. sigreturn would lose a sleep's deadline, so make the call first. */
	MASK SIG_SETMASK, FRAME_OLD_MASK
	mov x0, x20
	ldp x1, x2, SAVED(1)
	ldp x3, x4, SAVED(3)
	ldr x5, SAVED(5)
	mov x8, x21
	mov x19, 0
	b .Lcall

/* Makes the calls in an array of struct machine_step. It can be a thread's start routine. */
LABEL machine_stub_steps
	hint 34 /* bti c */
	stp x19, x30, [sp, -16]!
	mov x19, x0
	b 2f
1:	ldp x0, x1, [x19, STEP_SOURCES]
	ldp x2, x3, [x19, STEP_SOURCES + 16]
	.irp register, x0, x1, x2, x3
	ldr \register, [\register]
	.endr
	blr x16
	str x0, [x19, STEP_RESULT]
	ldr x1, [x19, STEP_SKIP]
	cmp x0, 0
	csel x1, xzr, x1, eq
	add x19, x19, x1
	add x19, x19, STEP_SIZE
2:	ldr x16, [x19]
	cbnz x16, 1b
	mov x0, 1
	add x1, x19, STEP_RESULT
	stlr x0, [x1]
	ldp x19, x30, [sp], 16
	ret

/*
 * Transfers the rest of some data. x19 is the count so far, and sp a struct machine_rest_frame.
 * A thread may stay in this call long after xtrace has gone, so every version must end in these bytes.
 */
	.balign 8
.Lcall:
	svc 0
LABEL machine_stub_transferred
	cbz x19, 1f
	bic x0, x0, x0, asr 63
	add x0, x0, x19
1:	str x0, SAVED(0)
.Lreturn:
	ASK SYS_rt_sigreturn
	.balign 8
LABEL machine_stub_end

	.section .note.GNU-stack, "", @progbits
