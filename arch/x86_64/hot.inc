/*
 * The usual case of a native entry and exit. It does what try_enter() and native_exit() in
 * libmcount/native/mcount.c would, in half the instructions, since it saves few registers. In any
 * other case it changes nothing and goes to `fail`, where those functions take over.
 *
 * The thread is in rcx, its state in rsi and its innermost frame in rdi. rax and rdx are spare.
 */
#include "arch/hot.h"

.macro FIND_THREAD fail
	mov (recording+HOT_RECORDING_PAUSED)(%rip), %rax
	mov pause_missed@gottpoff(%rip), %rdx
	mov (%rax), %eax
	or %fs:(%rdx), %eax
	jnz \fail
	mov thread_current@gottpoff(%rip), %rcx
	mov %fs:(%rcx), %rcx
	mov HOT_THREAD_STATE(%rcx), %rsi
	mov %esi, %edi
	shl $4, %rdi
	add HOT_THREAD_FRAMES(%rcx), %rdi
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

/* Below, the return address is at offset(base), and r8 has the new frame's second word. */

/* As stubs_guess(). */
.macro PUT_STUB offset, base, paired, fail
	mov \offset(\base), %edx
	and $(HOT_RECENT_STUBS - 1), %edx
	lea (stubs_recent + \paired * HOT_RECENT_STUBS * 8)(%rip), %rax
	mov (%rax, %rdx, 8), %rax
	test %rax, %rax
	jz \fail
	mov \offset(\base), %rdx
	cmp %rdx, (ARCH_STUB_AREA - \paired * ARCH_STUB_PAIRED)(%rax)
	jne \fail
	mov %rax, \offset(\base)
.endm

.macro PUT_FRAME offset, base, fail
	CHECK_STATE \fail
	lea \offset(\base), %rax
	mov %rax, (HOT_FRAME_SIZE+HOT_FRAME_POSITION)(%rdi)
	mov %r8, (HOT_FRAME_SIZE+HOT_FRAME_FUNCTION)(%rdi)
.endm

/*
 * Takes the address of the hook's call in rdx. Once it has put a stub in the slot, it runs the macro
 * `done`, which must not come back. It goes to `skip` if the call needs no stub, and else to `fail`,
 * which must follow it.
 */
.macro ENTER name, offset, base, paired, done, skip, fail
	movzwl %dx, %eax
	shr $2, %eax
	shr $16, %rdx
	lea recent_functions(%rip), %rcx
	mov (%rcx, %rax, 8), %r8
	mov %r8d, %eax
	cmp %rax, %rdx
	jne \fail
	shr $32, %r8
	jz \fail
	FIND_THREAD \fail
	test %esi, %esi
	jz \fail

	/* As stale_is_ruled_out(). */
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

	/* As thread_entry_is_plain(). */
	mov HOT_FRAME_SELECTION(%rdi), %eax
	test $(HOT_SELECT_HIDDEN | HOT_SELECT_IN_RUN), %al
	jnz .L\name\()_in_hidden
	test $HOT_RECENT_IS_EXCLUDED, %r8b
	jnz .L\name\()_mute
	cmp (recording+HOT_RECORDING_DEEPEST)(%rip), %eax
	jae .L\name\()_maybe_too_deep
	add $HOT_SELECT_LEVEL, %eax
	shl $32, %rax
	or %rax, %r8
	PUT_STUB \offset, \base, \paired, \fail
	cmpq $-1, HOT_THREAD_KEY(%rcx)
	jne .L\name\()_counted

	movzwl %r8w, %eax
	shr $4, %eax
	lea sampling_doubts(%rip), %rdx
	cmpb $0, (%rdx, %rax)
	jne .L\name\()_undo
	FINISH_ENTRY \name\()_sampled, READ_SAMPLE, \offset, \base, .L\name\()_undo
	\done
.L\name\()_counted:
	FINISH_ENTRY \name\()_counted, READ_COUNTER, \offset, \base, .L\name\()_undo
	\done

	/* What a hidden frame calls is hidden just as it is, and so needs a count but no frame. */
.L\name\()_in_hidden:
	test $HOT_SELECT_HIDDEN, %al
	jz \fail
	test $HOT_SELECT_MUTED, %al
	jnz .L\name\()_count
	test $HOT_RECENT_IS_EXCLUDED, %r8b
	jnz \fail
.L\name\()_count:
	CHECK_GENERATION \fail
	btq $(HOT_HIDDEN_UNFRAMED_SHIFT + HOT_HIDDEN_FULL_BIT), HOT_THREAD_HIDDEN(%rcx)
	jc \fail
	mov $(1 << HOT_HIDDEN_UNFRAMED_SHIFT), %rax
	add %rax, HOT_THREAD_HIDDEN(%rcx)
	jmp \skip

	/* As hidden_commit_enter(), for a call that -D or -N hides with all that is below it. */
.L\name\()_maybe_too_deep:
	and $~HOT_SELECTION_OWN, %eax
	cmp (recording+HOT_RECORDING_DEEPEST)(%rip), %eax
	jb \fail
	cmpl $0, (recording+HOT_RECORDING_MAX_DEPTH)(%rip)
	je \fail
.L\name\()_mute:
	CHECK_GENERATION \fail
	btq $HOT_HIDDEN_FULL_BIT, HOT_THREAD_HIDDEN(%rcx)
	jc \fail
	and $~HOT_SELECTION_OWN, %eax
	or $(HOT_SELECT_HIDDEN | HOT_SELECT_MUTED), %eax
	shl $32, %rax
	and $~HOT_RECENT_IS_EXCLUDED, %r8d
	or %rax, %r8
	PUT_STUB \offset, \base, \paired, \fail
	BEGIN_SEQUENCE \name\()_muted, .L\name\()_undo
	PUT_FRAME \offset, \base, .L\name\()_undo
	orl $HOT_SELECTION_ATTEND, HOT_FRAME_SELECTION(%rdi)
	incq HOT_THREAD_HIDDEN(%rcx)
	inc %rsi
	END_SEQUENCE \name\()_muted
	\done

	ABORT_SEQUENCE
.L\name\()_undo:
	mov \offset(\base), %rax
	mov (ARCH_STUB_AREA - \paired * ARCH_STUB_PAIRED)(%rax), %rax
	mov %rax, \offset(\base)
.endm

.macro FINISH_ENTRY name, read, offset, base, fail
	BEGIN_SEQUENCE \name, \fail
	PUT_FRAME \offset, \base, \fail
	\read \fail
	and $-16, %r8d
	shl $32, %rax
	or %r8, %rax
	WRITE_EVENT \name, .Lstep_in, \fail
.endm

/* The slot is at offset(%rsp), and the function's result below it. `done` and `fail` are as above. */
.macro EXIT name, offset, done, fail
	FIND_THREAD \fail
	lea \offset(%rsp), %rax
	cmp %rax, HOT_FRAME_POSITION(%rdi)
	jne \fail
	cmp %rax, (HOT_FRAME_POSITION-HOT_FRAME_SIZE)(%rdi)
	je \fail

	/* The type is FRAME_STUB or FRAME_OBJECT. */
	mov HOT_FRAME_FUNCTION(%rdi), %eax
	sub $HOT_FRAME_STUB, %eax
	test $(15 - (HOT_FRAME_OBJECT - HOT_FRAME_STUB)), %al
	jnz \fail
	testl $(HOT_SELECT_HIDDEN | HOT_SELECTION_OWN), HOT_FRAME_SELECTION(%rdi)
	jnz .L\name\()_maybe_hidden

	/* The latter has raised an exception if its result is NULL. */
	not %eax
	and $(HOT_FRAME_OBJECT - HOT_FRAME_STUB), %eax
	or (\offset-8)(%rsp), %rax
	jz \fail
	cmpq $-1, HOT_THREAD_KEY(%rcx)
	jne .L\name\()_counted
	FINISH_EXIT \name\()_sampled, READ_SAMPLE, \fail
	\done
.L\name\()_counted:
	FINISH_EXIT \name\()_counted, READ_COUNTER, \fail
	\done

.L\name\()_maybe_hidden:
	testl $HOT_SELECTION_OWN, HOT_FRAME_SELECTION(%rdi)
	jnz \fail
	CHECK_GENERATION \fail
	BEGIN_SEQUENCE \name\()_hidden, \fail
	CHECK_STATE \fail
	dec %rsi
	END_SEQUENCE \name\()_hidden
	\done
	ABORT_SEQUENCE
.endm

.macro FINISH_EXIT name, read, fail
	BEGIN_SEQUENCE \name, \fail
	\read \fail
	shl $32, %rax
	or $HOT_EVENT_RETURN, %rax
	WRITE_EVENT \name, .Lstep_out, \fail
.endm
