/*
 * The hot path of the frame hook, as in evaluate_plainly() in libmcount/python/frame_hook.c.
 * It is given the thread state in rdi and the frame in rsi, and keeps them in r10 and r11.
 * The handle is on top of the stack while the frame runs.
 */
#include "arch/macros.inc"
#include "arch/stubs.h"
#include "arch/hot.inc"

.macro FINISH_ENTRY name, read, fail
	BEGIN_ENTRY \name, \read, \fail
	CHECK_STATE \fail
	movq $0, (HOT_FRAME_SIZE+HOT_FRAME_POSITION)(%rdi)
	mov %r8d, (HOT_FRAME_SIZE+HOT_FRAME_FUNCTION)(%rdi)
	mov %r9d, (HOT_FRAME_SIZE+HOT_FRAME_SELECTION)(%rdi)
	and $-16, %r8d
	shl $32, %rax
	or %r8, %rax
	WRITE_EVENT \name, .Lstep_in, \fail
.endm

.macro RETURN_RESULT
	mov %r11, %rax
	POP_ALL rcx
	ret
	.cfi_def_cfa_offset 16
.endm

FUNCTION arch_evaluate
	CHECK_PAUSE frame_hook_evaluate_unusual, %rcx
	test %edx, %edx
	jnz frame_hook_evaluate_unusual
	movzwl (python+HOT_PYTHON_FRAME_CODE)(%rip), %eax
	mov (%rsi, %rax), %r10
	and $-4, %r10
	FIND_HANDLE frame_hook_evaluate_generally
	CHECK_HANDLE HOT_PLAIN_CALL_MASK, frame_hook_evaluate_generally
	cmpb $0, (python+HOT_PYTHON_STARTING)(%rip)
	jne frame_hook_evaluate_generally
	mov stack_floor@gottpoff(%rip), %rax
	cmp %fs:(%rax), %rsp
	jb frame_hook_evaluate_generally

	PUSH_ALL r8
	mov %rdi, %r10
	mov %rsi, %r11
	LOAD_THREAD
	CHECK_INSIDE entry, 0, %rsp, .Lenter_in_c
	CHECK_CALLER .Lenter_in_c
	cmpq $-1, HOT_THREAD_KEY(%rcx)
	je .Lenter_sampled
	FINISH_ENTRY enter_counted, READ_COUNTER, .Lenter_in_c

.Lrun:
	mov %r10, %rdi
	mov %r11, %rsi
	xor %edx, %edx
	call *evaluator_next(%rip)
	mov %rax, %r11
	test %rax, %rax
	jz .Lleave_in_c
	FIND_THREAD .Lleave_in_c

	/* As hooks_is_plain_exit() and thread_exit_is_plain(). */
	movzwl HOT_EDITION_AT(%rsp), %eax
	cmp (recording+HOT_RECORDING_EDITION)(%rip), %eax
	jne .Lleave_in_c
	cmpb $0, (python+HOT_PYTHON_STARTING)(%rip)
	jne .Lleave_in_c
	mov (%rsp), %eax
	cmp HOT_FRAME_FUNCTION(%rdi), %eax
	jne .Lleave_in_c
	testl $(HOT_SELECT_HIDDEN | HOT_SELECTION_OWN), HOT_FRAME_SELECTION(%rdi)
	jnz .Lleave_in_c
	cmpq $-1, HOT_THREAD_KEY(%rcx)
	je .Lleave_sampled
	FINISH_EXIT leave_counted, READ_COUNTER, $HOT_EVENT_RETURN, .Lleave_in_c
	RETURN_RESULT

.Lleave_sampled:
	FINISH_EXIT leave_sampled, READ_SAMPLE, $HOT_EVENT_RETURN, .Lleave_in_c
	RETURN_RESULT

.Lenter_sampled:
	CHECK_DOUBTS .Lenter_in_c
	FINISH_ENTRY enter_sampled, READ_SAMPLE, .Lenter_in_c
	jmp .Lrun

	ABORT_SEQUENCE
.Lenter_in_c:
	POP_ALL r8
	mov %r10, %rdi
	mov %r11, %rsi
	xor %edx, %edx
	jmp frame_hook_evaluate_generally
	.cfi_def_cfa_offset 16

	ABORT_SEQUENCE
.Lleave_in_c:
	POP_ALL rdi
	mov %r11, %rsi
	jmp frame_hook_finish
END arch_evaluate
