/* The libc functions whose wrappers cannot be written in C. */
#include <sys/syscall.h>

#include "arch/macros.inc"
#include "arch/saved.h"

#define VFORK_FLAGS 0x4111 /* CLONE_VM | CLONE_VFORK | SIGCHLD */

/*
 * These behave differently according to who called them, so the real one must be reached by a
 * jump, with the real return address in place. The number is an enum loader_call. The frame record's
 * second word serves as the slot.
 */
.macro LOADER_CALL name, number
FUNCTION \name, default
	ENTER_FRAME
	stp x0, x1, [sp, -32]!
	add x0, x29, 8
	stp x2, x0, [sp, 16]
	mov w1, \number
	bl loader_before_call
	mov x16, x0
	ldp x0, x1, [sp]
	ldr x2, [sp, 16]
	LEAVE_FRAME
	br x16
END \name
.endm

	.if ARCH_SAVED_SLOT - ARCH_SAVED_POSITION != 2
	.error "LOADER_CALL puts the position two words below the slot"
	.endif

LOADER_CALL dlopen, 0
LOADER_CALL dlmopen, 1
LOADER_CALL dlsym, 2
LOADER_CALL dlvsym, 3

/* The child tramples the stack, so what the parent needs afterwards waits in registers. */
FUNCTION vfork, default
	ENTER_FRAME
	bl fork_before_vfork
	LEAVE_FRAME
	mov x9, x0
	mov x0, VFORK_FLAGS
	mov x1, sp
	mov x8, SYS_clone
	svc 0
	mov x1, x9
	b fork_after_vfork
END vfork
