/*
 * The parts of the hot path that the assembly shares; libmcount/core/thread.h has the same in C.
 * The assembly does only the usual cases. In any other it changes nothing and goes to `fail`, where
 * the C takes over. It leaves the arguments' registers alone.
 */
#include "arch/cpu.h"
#include "arch/hot.h"

thread .req x9
state .req x10
wstate .req w10
top .req x11  /* the innermost frame */
word .req x12 /* a new frame's function and selection, or an exit's kind */
wword .req w12

/* These are spare between macros. */
t0 .req x13
wt0 .req w13
t1 .req x14
wt1 .req w14
t2 .req x15
wt2 .req w15

.macro TLS_OFFSET register, symbol
	adrp \register, :gottprel:\symbol
	ldr \register, [\register, :gottprel_lo12:\symbol]
.endm

/* Defines the label `again`, if one is given, for RECHECK_PAUSE to come back to. */
.macro FIND_THREAD fail, again
	mrs thread, tpidr_el0
	LOAD ldr, t0, t0, recording+HOT_RECORDING_PAUSED
	TLS_OFFSET t1, pause_missed
	ldr wt0, [t0]
	ldr wt1, [thread, t1]
	orr wt2, wt0, wt1
	cbnz wt2, \fail
	.ifnb \again
\again:
	.endif
	TLS_OFFSET t0, thread_current
	ldr thread, [thread, t0]
	ldr state, [thread, HOT_THREAD_STATE]
	ldr top, [thread, HOT_THREAD_FRAMES]
	ubfiz t0, state, 5, 32
	add top, top, t0
.endm

/* A native function need not wait for Python's frames to be found, which may never happen. */
.macro RECHECK_PAUSE again, fail
	cbnz wt0, \fail
	cmp wt1, HOT_PAUSE_MISSED_PYTHON
	b.eq \again
	b \fail
.endm

/* A restartable sequence, as in ARCH_SEQUENCE(). ABORT_SEQUENCE stands before the label `fail`. */
.macro BEGIN_SEQUENCE name, fail
	.pushsection .data.rel.ro, "aw"
	.balign 32
.L\name\()_sequence:
	.long 0, 0
	.quad .L\name\()_begin, .L\name\()_end - .L\name\()_begin, \fail
	.popsection
	ldr t0, [thread, HOT_THREAD_SECTION]
	ADDRESS t1, .L\name\()_sequence
	str t1, [t0]
.L\name\()_begin:
.endm

.macro END_SEQUENCE name, value, field
	str \value, [thread, \field]
.L\name\()_end:
.endm

.macro ABORT_SEQUENCE
	.inst 0xd428bc00
.endm

.macro CHECK_LIMIT fail
	ldr t0, [thread, HOT_THREAD_LIMIT]
	cmp state, t0
	b.pl \fail
.endm

.macro CHECK_STATE fail
	ldr t1, [thread, HOT_THREAD_STATE]
	cmp state, t1
	b.ne \fail
.endm

/* A hidden frame has no event, whose key would show that the process has been stopped. */
.macro CHECK_GENERATION fail
	LOAD ldr, wt0, t0, thread_generation
	ldr wt1, [thread, HOT_THREAD_GENERATION]
	cmp wt0, wt1
	b.ne \fail
.endm

/* As stale_is_ruled_out(), for code that runs at `base` plus `offset`. t2 has the top's function. */
.macro CHECK_INSIDE name, base, offset, fail
	tst wt2, HOT_FRAME_MAY_BE_STALE
	b.eq .L\name\()_inside
	ldr t0, [top, HOT_FRAME_POSITION]
	add t1, \base, \offset + 1
	sub t0, t0, t1
	cmp t0, HOT_STALE_REACH
	b.hs \fail
.L\name\()_inside:
.endm

/* These two are thread_caller_is_plain(). The first moves the top's selection down in t2. */
.macro CHECK_CALLER_IS_SHOWN fail
	lsr t2, t2, 32
	mov wt0, HOT_SELECT_HIDDEN | HOT_SELECT_IN_RUN
	tst wt2, wt0
	b.ne \fail
.endm

/* Puts the new frame's selection in `word`. If it fails, t0 has the deepest selection. */
.macro CHECK_DEPTH fail
	LOAD ldr, wt0, t0, recording+HOT_RECORDING_DEEPEST
	cmp wt2, wt0
	b.hs \fail
	add wt2, wt2, HOT_SELECT_LEVEL
	bfi word, t2, 32, 32
.endm

/*
 * Begins a sequence, and puts the time in the low half of t0. With a `function`, its sampling_doubt()
 * must be 0. It runs the macro `rest` once for each clock, and that must not come back.
 */
.macro WITH_TIME name, function, fail, rest
	CHECK_LIMIT \fail
	BEGIN_SEQUENCE \name\()_counted, \fail
	ldr t2, [thread, HOT_THREAD_KEY]
	cmn t2, 1
	b.eq .L\name\()_sampled
	mrs t0, cntvct_el0
	LOAD ldr, wt1, t1, arch_cpu+ARCH_CPU_TICK_SHIFT
	lsl t0, t0, t1
	LOAD ldr, t1, t1, process+HOT_PROCESS_KEY
	orr t1, t1, t0, lsr 32
	cmp t1, t2
	b.ne \fail
	\rest \name\()_counted, \fail

.L\name\()_sampled:
	.ifnb \function
	ubfx t0, \function, 4, 12
	ADDRESS t1, sampling_doubts
	ldrb wt0, [t1, t0]
	cbnz wt0, \fail
	.endif
	BEGIN_SEQUENCE \name\()_sampled, \fail
	LOAD ldr, t0, t0, recording+HOT_RECORDING_CONTROL
	LOAD ldr, t1, t1, process+HOT_PROCESS_KEY
	ldr t0, [t0, HOT_CONTROL_SAMPLE]
	add t1, t1, t0
	ldp t2, t0, [thread, HOT_THREAD_SAMPLED_KEY]
	cmp t1, t2
	b.ne \fail
	\rest \name\()_sampled, \fail
.endm

	.if HOT_THREAD_SAMPLED_NOW != HOT_THREAD_SAMPLED_KEY + 8 || HOT_DOUBTS != 1 << 12 || \
		HOT_FRAME_SIZE != 1 << 5 || HOT_RING_EVENTS != 1 << 18
	.error "the macros here are out of date"
	.endif

/* Ends the sequence. The event is in t0. The head's release store publishes it to the recorder. */
.macro WRITE_EVENT name, step
	ldr top, [thread, HOT_THREAD_RING]
	ubfx t1, state, 32, 18
	add t1, top, t1, lsl 3
	str t0, [t1, HOT_RING_SLOTS]
	mov t1, \step
	add state, state, t1
	END_SEQUENCE \name, state, HOT_THREAD_STATE
	lsr state, state, 32
	add top, top, HOT_RING_HEAD
	stlr wstate, [top]
.endm

/* These two follow WITH_TIME. An entry's frame has `position` and `word`; a `kind` is a register. */
.macro WRITE_ENTRY name, position, kind, fail
	CHECK_STATE \fail
	stp \position, word, [top, HOT_FRAME_SIZE]
	and wword, wword, -16
	.ifnb \kind
	orr wword, wword, \kind
	.endif
	orr t0, word, t0, lsl 32
	WRITE_EVENT \name, 0x100000001
.endm

.macro WRITE_EXIT name, fail
	CHECK_STATE \fail
	orr t0, word, t0, lsl 32
	WRITE_EVENT \name, 0xffffffff
.endm
