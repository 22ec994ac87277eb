/* Calls under special conditions; see runtime.h. */
#include <sys/syscall.h>

#include "arch/macros.inc"

/* x87, SSE, AVX and the three parts of AVX-512: all that libc's string functions may change. */
#define COMPONENTS 0xe7
#define SAVE_AREA 2688
#define HAS_XSAVE 2

	.lcomm save_method, 4

FUNCTION arch_call_preserving
	ENTER_FRAME
	push %rbx
	.cfi_offset %rbx, -24
	sub $SAVE_AREA, %rsp
	and $-64, %rsp

	mov save_method(%rip), %ebx
	test %ebx, %ebx
	jnz 1f
	mov $1, %eax
	cpuid
	xor %ebx, %ebx
	bt $27, %ecx /* OSXSAVE */
	adc $1, %ebx
	mov %ebx, save_method(%rip)

1:	cmp $HAS_XSAVE, %ebx
	jne 2f
	/* xsave leaves most of its header alone, and xrstor demands that it be zero. */
	xor %edx, %edx
	.irp offset, 512, 520, 528, 536, 544, 552, 560, 568
	mov %rdx, \offset(%rsp)
	.endr
	mov $COMPONENTS, %eax
	xsave64 (%rsp)
	xchg %rdi, %rsi
	call *%rsi
	xor %edx, %edx
	mov $COMPONENTS, %eax
	xrstor64 (%rsp)
	jmp 3f

2:	fxsave64 (%rsp)
	xchg %rdi, %rsi
	call *%rsi
	fxrstor64 (%rsp)

3:	mov -8(%rbp), %rbx
	LEAVE_FRAME
	ret
END arch_call_preserving

FUNCTION arch_call_on_stack
	ENTER_FRAME
	mov %rdx, %rsp
	xchg %rdi, %rsi
	call *%rsi
	LEAVE_FRAME
	ret
END arch_call_on_stack

FUNCTION arch_clone
	mov %rdx, %r8
	mov %rcx, %r9
	mov $SYS_clone, %eax
	syscall
	test %rax, %rax
	jz 1f
	ret
1:	.cfi_undefined %rip
	mov %r9, %rdi
	call *%r8
	mov %eax, %edi
	mov $SYS_exit, %eax
	syscall
END arch_clone
