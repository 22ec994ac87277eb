/*
 * The parts of the hot path that the assembly shares; libmcount/core/thread.h has the same in C.
 * Assembly needs half the instructions, mostly as it saves few registers. It does only the usual
 * cases. In any other it changes nothing and goes to `fail`, where the C takes over.
 *
 * The thread is in rcx, its state in rsi and its innermost frame in rdi. rax and rdx are spare.
 */
#include "arch/hot.h"

/* Defines the label `again`, if one is given, for RECHECK_PAUSE to come back to. */
.macro FIND_THREAD fail, again
	mov (recording+HOT_RECORDING_PAUSED)(%rip), %rax
	mov pause_missed@gottpoff(%rip), %rdx
	mov (%rax), %eax
	or %fs:(%rdx), %eax
	jnz \fail
	.ifnb \again
\again:
	.endif
	mov thread_current@gottpoff(%rip), %rcx
	mov %fs:(%rcx), %rcx
	mov HOT_THREAD_STATE(%rcx), %rsi
	mov %esi, %edi
	shl $5, %rdi
	add HOT_THREAD_FRAMES(%rcx), %rdi
.endm

/* A native function need not wait for Python's frames to be found, which may never happen. */
.macro RECHECK_PAUSE again, fail
	cmpl $HOT_PAUSE_MISSED_PYTHON, %fs:(%rdx)
	jne \fail
	mov (recording+HOT_RECORDING_PAUSED)(%rip), %rax
	cmpl $0, (%rax)
	jne \fail
	jmp \again
.endm

/* A restartable sequence, as in ARCH_SEQUENCE(). ABORT_SEQUENCE stands before the label `fail`. */
.macro BEGIN_SEQUENCE name, fail
	.pushsection .data.rel.ro, "aw"
	.balign 32
.L\name\()_sequence:
	.long 0, 0
	.quad .L\name\()_begin, .L\name\()_end - .L\name\()_begin, \fail
	.popsection
	cmp HOT_THREAD_LIMIT(%rcx), %rsi
	jns \fail
	mov HOT_THREAD_SECTION(%rcx), %rdx
	lea .L\name\()_sequence(%rip), %rax
	mov %rax, (%rdx)
.L\name\()_begin:
.endm

.macro END_SEQUENCE name
	mov %rsi, HOT_THREAD_STATE(%rcx)
.L\name\()_end:
.endm

.macro ABORT_SEQUENCE
	.byte 0x0f, 0x1f, 0x80
	.long 0x53053053
.endm

.macro CHECK_STATE fail
	cmp %rsi, HOT_THREAD_STATE(%rcx)
	jne \fail
.endm

/* A hidden frame has no event, whose key would show that the process has been stopped. */
.macro CHECK_GENERATION fail
	mov thread_generation(%rip), %edx
	cmp HOT_THREAD_GENERATION(%rcx), %edx
	jne \fail
.endm

/* These two put the time in eax. */
.macro READ_COUNTER fail
	rdtsc
	or (process+HOT_PROCESS_KEY)(%rip), %rdx
	cmp HOT_THREAD_KEY(%rcx), %rdx
	jne \fail
.endm

.macro READ_SAMPLE fail
	mov (recording+HOT_RECORDING_CONTROL)(%rip), %rax
	mov (process+HOT_PROCESS_KEY)(%rip), %rdx
	add HOT_CONTROL_SAMPLE(%rax), %rdx
	cmp HOT_THREAD_SAMPLED_KEY(%rcx), %rdx
	jne \fail
	mov HOT_THREAD_SAMPLED_NOW(%rcx), %eax
.endm

/* The event is in rax. */
.macro WRITE_EVENT name, step, fail
	mov HOT_THREAD_RING(%rcx), %rdi
	mov %rsi, %rdx
	shr $32, %rdx
	and $(HOT_RING_EVENTS - 1), %edx
	CHECK_STATE \fail
	mov %rax, HOT_RING_SLOTS(%rdi, %rdx, 8)
	add \step(%rip), %rsi
	END_SEQUENCE \name
	shr $32, %rsi
	mov %esi, HOT_RING_HEAD(%rdi)
.endm

	.section .rodata
	.balign 8
.Lstep_in:
	.quad 0x100000001
.Lstep_out:
	.quad 0xffffffff

/* As stale_is_ruled_out(), for code that runs at offset(base). */
.macro CHECK_INSIDE name, offset, base, fail
	testb $HOT_FRAME_MAY_BE_STALE, HOT_FRAME_FUNCTION(%rdi)
	jz .L\name\()_inside
	mov HOT_FRAME_POSITION(%rdi), %rax
	lea (\offset+HOT_STALE_REACH)(\base), %rdx
	sub %rax, %rdx
	cmp $HOT_STALE_REACH, %rdx
	jae \fail
	lea (arch_stubs+ARCH_STUB_AREA-1)(%rip), %rdx
	sub (%rax), %rdx
	cmp $ARCH_STUB_AREA, %rdx
	jae \fail
.L\name\()_inside:
.endm

/* The function is in r8. */
.macro CHECK_DOUBTS fail
	movzwl %r8w, %eax
	shr $4, %eax
	lea sampling_doubts(%rip), %rdx
	cmpb $0, (%rdx, %rax)
	jne \fail
.endm

/* As address_map_get(), with the key in rsi. Puts the value's low half, which is not 0, in eax. */
.macro LOOK_UP name, map, fail
	mov \map(%rip), %rcx
	imul $HOT_MAP_FACTOR, %rsi, %rax
	shr $HOT_MAP_SHIFT, %rax
.L\name\()_probe:
	and HOT_MAP_MASK(%rcx), %rax
	lea (%rax, %rax), %rdx
	mov HOT_MAP_KEY(%rcx, %rdx, 8), %rdi
	cmp %rsi, %rdi
	je .L\name\()_has_key
	inc %rax
	test %rdi, %rdi
	jnz .L\name\()_probe
	jmp \fail
.L\name\()_has_key:
	mov HOT_MAP_VALUE(%rcx, %rdx, 8), %eax
	test %eax, %eax
	jz \fail
.endm

/* As sites_key(). Adds the part of the callee, which is in r8d, to rsi. */
.macro ADD_CALLEE_TO_KEY
	mov %r8d, %eax
	movabs $HOT_SITES_CALLEE_FACTOR, %rcx
	imul %rcx, %rax
	add %rax, %rsi
.endm

.macro FINISH_EXIT name, read, kind, fail
	BEGIN_SEQUENCE \name, \fail
	\read \fail
	shl $32, %rax
	or \kind, %rax
	WRITE_EVENT \name, .Lstep_out, \fail
.endm
