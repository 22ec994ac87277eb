/*
 * The hot path of the usual gates, as in libmcount/python/gates.c.
 * They are given the thread state in rdi, the event in esi and the interpreter's frame in rdx.
 */
#include "arch/macros.inc"
#include "arch/stubs.h"
#include "arch/hot.inc"

/* As is_ours_alone(). Keeps the arguments, and puts the code in r10 and the event in r11. */
.macro CHECK_TOOLS first_event, fail
	lea -\first_event(%rsi), %eax
	cmp $1, %eax
	ja \fail
	mov (gates+HOT_GATES_INTERPRETER)(%rip), %rax
	cmp %rax, HOT_STATE_INTERPRETER(%rdi)
	jne \fail
	movzwl (python+HOT_PYTHON_THREAD_TRACING)(%rip), %eax
	cmpl $0, (%rdi, %rax)
	jne \fail
	mov (%rdx), %r10
	and $-4, %r10
	movzwl (python+HOT_PYTHON_CODE_MONITORING)(%rip), %r11d
	movzwl (python+HOT_PYTHON_MONITORING_ACTIVE)(%rip), %eax
	add (%r10, %r11), %rax
	mov %esi, %r11d
	movzbl (%rax, %r11), %eax
	cmp (gates+HOT_GATES_TOOL_BIT)(%rip), %al
	jne \fail
.endm

/* With --call-sites, two of the arguments are kept below SITE and TIME. */
#define OWNER -24(%rsp)
#define INTERPRETER_FRAME -32(%rsp)

.macro FINISH_ENTRY name, is_sited, read, fail
	BEGIN_ENTRY \name, \read, \fail
	CHECK_STATE \fail
	mov %r10, (HOT_FRAME_SIZE+HOT_FRAME_POSITION)(%rdi)
	mov %r8d, (HOT_FRAME_SIZE+HOT_FRAME_FUNCTION)(%rdi)
	mov %r9d, (HOT_FRAME_SIZE+HOT_FRAME_SELECTION)(%rdi)
	.if \is_sited
	mov OWNER, %rdx
	mov %rdx, (HOT_FRAME_SIZE+HOT_FRAME_OWNER)(%rdi)
	PUT_SITE
	.endif
	and $-16, %r8d
	or %r11d, %r8d
	shl $32, %rax
	or %r8, %rax
	WRITE_EVENT \name, .Lstep_in, \fail
	xor %eax, %eax
	ret
.endm

/* As callers_guess(), but for CALLERS_PASS. */
.macro FIND_CALLER fail
	mov INTERPRETER_FRAME, %rax
	movzwl (python+HOT_PYTHON_FRAME_BACK)(%rip), %edx
	movzwl (python+HOT_PYTHON_FRAME_OWNER)(%rip), %ecx
.Lstep_to_caller:
	mov (%rax, %rdx), %rax
	test %rax, %rax
	jz \fail
	cmpb $HOT_FRAME_OWNER_IS_C, (%rax, %rcx)
	jae .Lstep_to_caller
	KEY_OF_FRAME
	FIND_SITE caller, callers_known, \fail
.endm

/* The handle is in r8, and has nothing unusual. */
.macro ENTER name, is_sited, fail
	cmpb $0, (python+HOT_PYTHON_STARTING)(%rip)
	jne \fail
	FIND_THREAD \fail
	.if \is_sited
	/* Leave sites_refined() to the C. */
	testb $HOT_FRAME_MAY_BE_STALE, HOT_FRAME_FUNCTION(%rdi)
	jnz \fail
	FIND_CALLER \fail
	.else
	CHECK_INSIDE \name, 0, %rsp, \fail
	.endif
	CHECK_CALLER \fail
	cmpq $-1, HOT_THREAD_KEY(%rcx)
	jne 1f
	CHECK_DOUBTS \fail
	FINISH_ENTRY \name\()_sampled, \is_sited, READ_SAMPLE, \fail
1:	FINISH_ENTRY \name\()_counted, \is_sited, READ_COUNTER, \fail
.endm

FUNCTION arch_enter_gate
	CHECK_TOOLS 0, gates_enter_usual
	FIND_HANDLE 2f
	CHECK_HANDLE HOT_PLAIN_HANDLE_MASK, .Lmaybe_sited
	ENTER plain, 0, 2f
	ABORT_SEQUENCE
2:	mov %r10, %rdi
	mov %r11d, %esi
	jmp gates_enter

.Lmaybe_sited:
	bt $HOT_HANDLE_SITED_BIT, %r8
	jnc 2b
	mov %rdi, OWNER
	mov %rdx, INTERPRETER_FRAME
	btc $(HOT_HANDLE_SITED_BIT - 16), %eax
	cmp (recording+HOT_RECORDING_EDITION)(%rip), %eax
	jne 3f
	ENTER sited, 1, 3f
	ABORT_SEQUENCE
3:	mov %r10, %rdi
	mov %r11d, %esi
	mov INTERPRETER_FRAME, %rdx
	mov OWNER, %rcx
	jmp gates_enter_sited
END arch_enter_gate

FUNCTION arch_leave_gate
	CHECK_TOOLS HOT_GATE_RETURN, gates_leave_usual

	/* The C may have to pass the call on, so keep the arguments, below the stack pointer. */
	mov %rdi, -8(%rsp)
	mov %rdx, -16(%rsp)
	mov %rcx, -24(%rsp)
	add $(HOT_EVENT_RETURN - HOT_GATE_RETURN), %r11d
	FIND_THREAD 2f
	xor HOT_FRAME_POSITION(%rdi), %r10
	cmp $HOT_POSITION_COROUTINE, %r10
	ja 2f
	testl $(HOT_SELECT_HIDDEN | HOT_SELECTION_OWN), HOT_FRAME_SELECTION(%rdi)
	jnz 2f
	cmpq $-1, HOT_THREAD_KEY(%rcx)
	jne 1f
	FINISH_EXIT leave_sampled, READ_SAMPLE, %r11, 2f
	xor %eax, %eax
	ret
1:	FINISH_EXIT leave_counted, READ_COUNTER, %r11, 2f
	xor %eax, %eax
	ret
	ABORT_SEQUENCE
2:	mov -8(%rsp), %rdi
	lea -(HOT_EVENT_RETURN - HOT_GATE_RETURN)(%r11), %esi
	mov -16(%rsp), %rdx
	mov -24(%rsp), %rcx
	jmp gates_leave_usual
END arch_leave_gate
