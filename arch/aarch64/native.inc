/* The hot path of a native entry and exit, as try_enter() and native_exit() in native/mcount.c. */
#include "arch/hot.inc"

stub .req x16

/* Puts in `word` the handle of the function whose hook returns to `pc`, which must not be t1. */
.macro FIND_FUNCTION pc, fail
	ADDRESS t1, recent_functions
	ubfx word, \pc, 2, 14
	ldr word, [t1, word, lsl 3]
	mov wt1, wword
	cmp t1, \pc, lsr 16
	b.ne \fail
	lsr word, word, 32
	cbz word, \fail
.endm

	.if HOT_RECENT_FUNCTIONS != 1 << 14 || HOT_RECENT_STUBS != 1 << 12 || \
		HOT_RECENT_IS_EXCLUDED != 1 || HOT_SELECT_HIDDEN != 1 || HOT_SELECT_MUTED != 2 || \
		HOT_FRAME_OBJECT != HOT_FRAME_STUB + 8
	.error "the macros here are out of date"
	.endif

/* As stubs_guess(), for the return address in x30. */
.macro FIND_STUB paired, fail
	ADDRESS t0, stubs_recent+\paired*HOT_RECENT_STUBS*8
	ubfx t1, x30, 2, 12
	ldr stub, [t0, t1, lsl 3]
	cbz stub, \fail
	add t0, stub, ARCH_STUB_AREA
	ldur t0, [t0, -\paired * ARCH_STUB_PAIRED]
	cmp t0, x30
	b.ne \fail
.endm

/*
 * Follows FIND_FUNCTION. The return address is in x30, and the position is `base` plus `offset`. With
 * the frame open and its stub in `stub`, this runs the macro `done`, which must not come back. It
 * goes to `skip` if the call needs no stub, and else to `fail`, which must follow it.
 */
.macro ENTER name, base, offset, paired, done, skip, fail
	.macro FINISH_\name sequence, failure
	add t2, \base, \offset
	WRITE_ENTRY \sequence, t2, , \failure
	\done
	.endm

	FIND_THREAD .L\name\()_after_pause, .L\name\()_found
	cbz wstate, \fail
	ldr t2, [top, HOT_FRAME_FUNCTION]
	CHECK_INSIDE \name, \base, \offset, \fail
	CHECK_CALLER_IS_SHOWN .L\name\()_in_hidden
	tbnz word, 0, .L\name\()_mute
	CHECK_DEPTH .L\name\()_maybe_too_deep
	FIND_STUB \paired, \fail
	WITH_TIME \name, word, \fail, FINISH_\name

	/* A builtin is called from Python, whose frames must come first. */
.L\name\()_after_pause:
	tst wword, HOT_FRAME_OF_BUILTIN
	b.ne \fail
	RECHECK_PAUSE .L\name\()_found, \fail

	/*
	 * What a hidden frame calls is hidden just as it is, and so needs a count but no frame. But
	 * only a frame tells --libcall who has made a tail call, which -F may show.
	 */
.L\name\()_in_hidden:
	tbz wt2, 0, \fail
	tbnz wt2, 1, .L\name\()_count
	tbnz word, 0, \fail
	LOAD ldrb, wt0, t0, recording+HOT_RECORDING_HAS_LIBCALL
	cbnz wt0, \fail
.L\name\()_count:
	CHECK_GENERATION \fail
	BEGIN_SEQUENCE \name\()_count, \fail
	ldr t0, [thread, HOT_THREAD_HIDDEN]
	tbnz t0, HOT_HIDDEN_UNFRAMED_SHIFT + HOT_HIDDEN_FULL_BIT, \fail
	mov t1, 1 << HOT_HIDDEN_UNFRAMED_SHIFT
	add t0, t0, t1
	END_SEQUENCE \name\()_count, t0, HOT_THREAD_HIDDEN
	b \skip

	/* As hidden_commit_enter(), for a call that -D or -N hides with all that is below it. */
.L\name\()_maybe_too_deep:
	and wt1, wt2, ~HOT_SELECTION_OWN & 0xffffffff
	cmp wt1, wt0
	b.lo \fail
	LOAD ldr, wt0, t0, recording+HOT_RECORDING_MAX_DEPTH
	cbz wt0, \fail
.L\name\()_mute:
	CHECK_GENERATION \fail
	CHECK_LIMIT \fail
	FIND_STUB \paired, \fail
	and wt0, wt2, ~HOT_SELECTION_OWN & 0xffffffff
	orr wt0, wt0, HOT_SELECT_HIDDEN | HOT_SELECT_MUTED
	and wword, wword, ~HOT_RECENT_IS_EXCLUDED & 0xffffffff
	orr word, word, t0, lsl 32
	BEGIN_SEQUENCE \name\()_muted, \fail
	ldr t0, [thread, HOT_THREAD_HIDDEN]
	tbnz t0, HOT_HIDDEN_FULL_BIT, \fail
	CHECK_STATE \fail
	add t1, \base, \offset
	stp t1, word, [top, HOT_FRAME_SIZE]
	ldr wt2, [top, HOT_FRAME_SELECTION]
	orr wt2, wt2, HOT_SELECTION_ATTEND
	str wt2, [top, HOT_FRAME_SELECTION]
	add t0, t0, 1
	str t0, [thread, HOT_THREAD_HIDDEN]
	add state, state, 1
	END_SEQUENCE \name\()_muted, state, HOT_THREAD_STATE
	\done
	ABORT_SEQUENCE
.endm

/* The position is sp plus `offset`, and the result is in x0. `done` and `fail` are as above. */
.macro EXIT name, offset, done, fail
	.macro FINISH_\name sequence, failure
	WRITE_EXIT \sequence, \failure
	\done
	.endm

	FIND_THREAD .L\name\()_after_pause, .L\name\()_found
	add t0, sp, \offset
	ldp t1, t2, [top, HOT_FRAME_POSITION]
	cmp t0, t1
	b.ne \fail
	ldur t1, [top, HOT_FRAME_POSITION - HOT_FRAME_SIZE]
	cmp t0, t1
	b.eq \fail

	/* The type is FRAME_STUB or FRAME_OBJECT. */
	sub wt0, wt2, HOT_FRAME_STUB
	tst wt0, 7
	b.ne \fail
	lsr t2, t2, 32
	tst wt2, HOT_SELECT_HIDDEN | HOT_SELECTION_OWN
	b.ne .L\name\()_maybe_hidden

	/* The latter has raised an exception if its result is NULL. */
	cbnz x0, .L\name\()_returns
	tbnz wt0, 3, \fail
.L\name\()_returns:
	mov wword, HOT_EVENT_RETURN
	WITH_TIME \name, , \fail, FINISH_\name

.L\name\()_after_pause:
	RECHECK_PAUSE .L\name\()_found, \fail

.L\name\()_maybe_hidden:
	tst wt2, HOT_SELECTION_OWN
	b.ne \fail
	CHECK_GENERATION \fail
	CHECK_LIMIT \fail
	BEGIN_SEQUENCE \name\()_hidden, \fail
	CHECK_STATE \fail
	sub state, state, 1
	END_SEQUENCE \name\()_hidden, state, HOT_THREAD_STATE
	\done
	ABORT_SEQUENCE
.endm
