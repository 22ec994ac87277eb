/*
 * The parts of the hot path that the assembly shares; libmcount/core/thread.h has the same in C.
 * Assembly needs half the instructions, mostly as it saves few registers. It does only the usual
 * cases. In any other it changes nothing and goes to `fail`, where the C takes over.
 *
 * The thread is in rcx, its state in rsi and its innermost frame in rdi. rax and rdx are spare.
 */
#include "arch/hot.h"

/* What an entry keeps below the stack pointer; exits may use these. SITE is for --call-sites. */
#define SITE -8(%rsp)
#define TIME -16(%rsp)

.macro CHECK_PAUSE fail, spare=%rdx
	mov (recording+HOT_RECORDING_PAUSED)(%rip), %rax
	mov pause_missed@gottpoff(%rip), \spare
	mov (%rax), %eax
	or %fs:(\spare), %eax
	jnz \fail
.endm

.macro LOAD_THREAD
	mov thread_current@gottpoff(%rip), %rcx
	mov %fs:(%rcx), %rcx
	mov HOT_THREAD_STATE(%rcx), %rsi
	mov %esi, %edi
	shl $5, %rdi
	add HOT_THREAD_FRAMES(%rcx), %rdi
.endm

/* Defines the label `again`, if one is given, for RECHECK_PAUSE to come back to. */
.macro FIND_THREAD fail, again
	CHECK_PAUSE \fail
	.ifnb \again
\again:
	.endif
	LOAD_THREAD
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
.macro BEGIN_SEQUENCE name, fail, spare=%rax
	.pushsection .data.rel.ro, "aw"
	.balign 32
.L\name\()_sequence:
	.long 0, 0
	.quad .L\name\()_begin, .L\name\()_end - .L\name\()_begin, \fail
	.popsection
	cmp HOT_THREAD_LIMIT(%rcx), %rsi
	jns \fail
	mov HOT_THREAD_SECTION(%rcx), %rdx
	lea .L\name\()_sequence(%rip), \spare
	mov \spare, (%rdx)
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

/*
 * Puts the time in eax, and begins the sequence. Entries and exits read the clock before it: on an
 * AMD EPYC, the other order makes a traced Python call some 7% slower.
 */
.macro BEGIN_ENTRY name, read, fail
	\read \fail
	mov %eax, TIME
	BEGIN_SEQUENCE \name, \fail
	mov TIME, %eax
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
.Lplace_factor:
	.quad HOT_SITES_PLACE_FACTOR
.Lcallee_factor:
	.quad HOT_SITES_CALLEE_FACTOR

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

/* As code_get_extra(), for the code in r10. Puts the handle in r8, and uses rcx too. */
.macro FIND_HANDLE fail
	movzwl (python+HOT_PYTHON_CODE_EXTRA)(%rip), %eax
	mov (%r10, %rax), %rax
	test %rax, %rax
	jz \fail
	mov (python+HOT_PYTHON_EXTRA_INDEX)(%rip), %rcx
	cmp (%rax), %rcx
	jge \fail
	mov 8(%rax, %rcx, 8), %r8
.endm

/* As handle_is_plain(), for the handle in r8. What it compares stays in eax. */
.macro CHECK_HANDLE mask, fail
	mov %r8, %rax
	shr $32, %rax
	and $\mask, %eax
	ror $16, %eax
	cmp (recording+HOT_RECORDING_EDITION)(%rip), %eax
	jne \fail
.endm

/* As thread_caller_is_plain(). Puts the new frame's selection in r9d. */
.macro CHECK_CALLER fail
	mov HOT_FRAME_SELECTION(%rdi), %r9d
	test $(HOT_SELECT_HIDDEN | HOT_SELECT_IN_RUN), %r9b
	jnz \fail
	cmp (recording+HOT_RECORDING_DEEPEST)(%rip), %r9d
	jae \fail
	add $HOT_SELECT_LEVEL, %r9d
.endm

/* The function is in r8. */
.macro CHECK_DOUBTS fail
	movzwl %r8w, %eax
	shr $4, %eax
	lea sampling_doubts(%rip), %rdx
	cmpb $0, (%rdx, %rax)
	jne \fail
.endm

/*
 * As address_map_get() of sites_key(). The callee is in r8d, and the rest of the key in rdx. This
 * uses rcx too, and puts the thread back there unless it fails.
 */
.macro FIND_SITE name, map, fail
	mov %r8d, %eax
	imul .Lcallee_factor(%rip), %rax
	add %rax, %rdx
	mov \map(%rip), %rcx
	imul $HOT_MAP_FACTOR, %rdx, %rax
	shr $HOT_MAP_SHIFT, %rax
.L\name\()_probe:
	and HOT_MAP_MASK(%rcx), %rax
	add %rax, %rax
	cmp HOT_MAP_KEY(%rcx, %rax, 8), %rdx
	je .L\name\()_has_key
	cmpq $0, HOT_MAP_KEY(%rcx, %rax, 8)
	je \fail
	shr %rax
	inc %rax
	jmp .L\name\()_probe
.L\name\()_has_key:
	mov HOT_MAP_VALUE(%rcx, %rax, 8), %eax
	test %eax, %eax
	jz \fail
	mov %rax, SITE
	mov thread_current@gottpoff(%rip), %rcx
	mov %fs:(%rcx), %rcx
.endm

/* As callers_key() less the callee, from 3.11. The interpreter's frame is in rax; this sets rdx. */
.macro KEY_OF_FRAME
	movzwl (python+HOT_PYTHON_FRAME_CODE)(%rip), %edx
	mov (%rax, %rdx), %rdx
	imul .Lplace_factor(%rip), %rdx
	movzwl (python+HOT_PYTHON_FRAME_POSITION)(%rip), %ecx
	add (%rax, %rcx), %rdx
.endm

/* As frame_set_site(), but for the owner. Puts the site in r8d, in the place of the id. */
.macro PUT_SITE
	mov %r8d, (HOT_FRAME_SIZE+HOT_FRAME_SITED)(%rdi)
	mov SITE, %r8d
	mov %r8d, (HOT_FRAME_SIZE+HOT_FRAME_SITE)(%rdi)
	shl $4, %r8d
.endm

.macro FINISH_EXIT name, read, kind, fail
	\read \fail
	shl $32, %rax
	or \kind, %rax
	BEGIN_SEQUENCE \name, \fail, %rdi
	WRITE_EVENT \name, .Lstep_out, \fail
.endm
