/* The hot path of a native entry and exit, as try_enter() and native_exit() in native/mcount.c. */
#include "arch/hot.inc"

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
	lea \offset(\base), %rdx
	mov %rdx, (HOT_FRAME_SIZE+HOT_FRAME_POSITION)(%rdi)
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
	jne .L\name\()_maybe_sited
	ENTER_KNOWN \name, 0, \offset, \base, \paired, \done, \skip, \fail
	jmp \fail
.L\name\()_maybe_sited:
	btc $HOT_RECENT_SITED_BIT, %eax
	cmp %rax, %rdx
	jne \fail
	ENTER_KNOWN \name\()_sited, 1, \offset, \base, \paired, \done, \skip, \fail
.endm

/*
 * As native_caller_guess(), for a builtin that a Python frame calls, and a native function that a
 * native frame does.
 */
.macro FIND_CALLER name, offset, base, fail
	mov HOT_FRAME_FUNCTION(%rdi), %eax
	test $HOT_FRAME_OF_BUILTIN, %r8b
	jnz .L\name\()_of_builtin
	test $HOT_FRAME_NATIVE, %al
	jz \fail
	mov \offset(\base), %rdx
	FIND_SITE \name\()_native, native_callers_known, \fail
	jmp .L\name\()_has_site

	/* As thread_top_owner() and python_frame_in(). */
.L\name\()_of_builtin:
	cmp HOT_FRAME_SITED(%rdi), %eax
	jne \fail
	CHECK_GENERATION \fail
	mov HOT_FRAME_OWNER(%rdi), %rax
	test %rax, %rax
	jz \fail
	movzwl (python+HOT_PYTHON_THREAD_FRAME)(%rip), %edx
	mov (%rax, %rdx), %rax
	cmpw $313, (python+HOT_PYTHON_VERSION)(%rip)
	jae .L\name\()_has_frame
	cmpw $311, (python+HOT_PYTHON_VERSION)(%rip)
	jb \fail
	movzwl (python+HOT_PYTHON_C_FRAME_FRAME)(%rip), %edx
	mov (%rax, %rdx), %rax
.L\name\()_has_frame:
	test %rax, %rax
	jz \fail
	KEY_OF_FRAME
	FIND_SITE \name\()_python, callers_known, \fail
.L\name\()_has_site:
.endm

/* The rest of ENTER, once r8 has the function's word from recent_functions. */
.macro ENTER_KNOWN name, is_sited, offset, base, paired, done, skip, fail
	shr $32, %r8
	jz \fail
	FIND_THREAD .L\name\()_after_pause, .L\name\()_found
	test %esi, %esi
	jz \fail

	CHECK_INSIDE \name, \offset, \base, \fail

	/* As thread_caller_is_plain(). */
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
	.if \is_sited
	FIND_CALLER \name, \offset, \base, \fail
	.endif
	PUT_STUB \offset, \base, \paired, \fail
	cmpq $-1, HOT_THREAD_KEY(%rcx)
	jne .L\name\()_counted

	CHECK_DOUBTS .L\name\()_undo
	FINISH_ENTRY \name\()_sampled, \is_sited, READ_SAMPLE, \offset, \base, .L\name\()_undo
	\done
.L\name\()_counted:
	FINISH_ENTRY \name\()_counted, \is_sited, READ_COUNTER, \offset, \base, .L\name\()_undo
	\done

	/* A builtin is called from Python, whose frames must come first. */
.L\name\()_after_pause:
	test $HOT_FRAME_OF_BUILTIN, %r8b
	jnz \fail
	RECHECK_PAUSE .L\name\()_found, \fail

	/*
	 * What a hidden frame calls is hidden just as it is, and so needs a count but no frame. But
	 * only a frame tells --libcall who has made a tail call, which -F may show.
	 */
.L\name\()_in_hidden:
	test $HOT_SELECT_HIDDEN, %al
	jz \fail
	test $HOT_SELECT_MUTED, %al
	jnz .L\name\()_count
	mov %r8d, %eax
	and $HOT_RECENT_IS_EXCLUDED, %eax
	or (recording+HOT_RECORDING_HAS_LIBCALL)(%rip), %al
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
	inc %rsi
	END_SEQUENCE \name\()_muted

	/* Inside the sequence, a restart would count the call twice. */
	incq HOT_THREAD_HIDDEN(%rcx)
	\done

	ABORT_SEQUENCE
.L\name\()_undo:
	mov \offset(\base), %rax
	mov (ARCH_STUB_AREA - \paired * ARCH_STUB_PAIRED)(%rax), %rax
	mov %rax, \offset(\base)
.endm

.macro FINISH_ENTRY name, is_sited, read, offset, base, fail
	BEGIN_ENTRY \name, \read, \fail
	PUT_FRAME \offset, \base, \fail
	.if \is_sited
	movq $0, (HOT_FRAME_SIZE+HOT_FRAME_OWNER)(%rdi)
	PUT_SITE
	.endif
	and $-16, %r8d
	shl $32, %rax
	or %r8, %rax
	WRITE_EVENT \name, .Lstep_in, \fail
.endm

/* The slot is at offset(%rsp), and the function's result below it. `done` and `fail` are as above. */
.macro EXIT name, offset, done, fail
	FIND_THREAD .L\name\()_after_pause, .L\name\()_found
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
	FINISH_EXIT \name\()_sampled, READ_SAMPLE, $HOT_EVENT_RETURN, \fail
	\done
.L\name\()_counted:
	FINISH_EXIT \name\()_counted, READ_COUNTER, $HOT_EVENT_RETURN, \fail
	\done

.L\name\()_after_pause:
	RECHECK_PAUSE .L\name\()_found, \fail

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
