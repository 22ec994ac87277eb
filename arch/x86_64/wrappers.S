/* The libc functions whose wrappers cannot be written in C. */
#include <sys/syscall.h>

#include "arch/macros.inc"

/*
 * These behave differently according to who called them, so the real one must be reached by a
 * jump, with the real return address in place. The number is an enum loader_call.
 */
.macro LOADER_CALL name, number
FUNCTION \name, default
	PUSH_ALL rdi, rsi, rdx
	lea 24(%rsp), %rdi
	mov $\number, %esi
	call loader_before_call
	POP_ALL rdx, rsi, rdi
	jmp *%rax
END \name
.endm

LOADER_CALL dlopen, 0
LOADER_CALL dlmopen, 1
LOADER_CALL dlsym, 2
LOADER_CALL dlvsym, 3

/* The child tramples the stack, so what the parent needs afterwards waits in registers. */
FUNCTION vfork, default
	PUSH_ALL rax
	call fork_before_vfork
	mov %rax, %rsi
	POP_ALL rax, rdi
	.cfi_register %rip, %rdi
	mov $SYS_vfork, %eax
	syscall
	PUSH_ALL rdi
	.cfi_offset %rip, -8
	mov %rax, %rdi
	jmp fork_after_vfork
END vfork
