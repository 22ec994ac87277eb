/*
 * The hot path of the usual gates, as in libmcount/python/gates.c.
 * They are given the thread state in x0, the event in w1 and the interpreter's frame in x2.
 */
#include "arch/macros.inc"
#include "arch/hot.inc"

code .req x16
python_at .req x17

/* As is_ours_alone(). Sets `code` and `python_at`. */
.macro CHECK_TOOLS first_event, fail
	sub wt0, w1, \first_event
	cmp wt0, 1
	b.hi \fail
	ADDRESS t2, gates
	ldr t0, [t2, HOT_GATES_INTERPRETER]
	ldr t1, [x0, HOT_STATE_INTERPRETER]
	cmp t0, t1
	b.ne \fail
	ADDRESS python_at, python
	ldrh wt0, [python_at, HOT_PYTHON_THREAD_TRACING]
	ldr wt0, [x0, t0]
	cbnz wt0, \fail
	ldr code, [x2]
	and code, code, -4
	ldrh wt0, [python_at, HOT_PYTHON_CODE_MONITORING]
	ldrh wt1, [python_at, HOT_PYTHON_MONITORING_ACTIVE]
	ldr t0, [code, t0]
	add wt1, wt1, w1
	ldrb wt0, [t0, t1]
	ldrb wt1, [t2, HOT_GATES_TOOL_BIT]
	cmp wt0, wt1
	b.ne \fail
.endm

.macro FINISH_ENTRY name, fail
	WRITE_ENTRY \name, code, w1, \fail
	mov w0, 0
	ret
.endm

FUNCTION arch_enter_gate
	CHECK_TOOLS 0, 4f

	/* As code_get_extra(). */
	ldrh wt0, [python_at, HOT_PYTHON_CODE_EXTRA]
	ldr t0, [code, t0]
	cbz t0, 2f
	ldr t1, [python_at, HOT_PYTHON_EXTRA_INDEX]
	ldr t2, [t0], 8
	cmp t1, t2
	b.ge 2f
	ldr word, [t0, t1, lsl 3]

	/* As hooks_is_plain_entry(). */
	lsr t0, word, 32
	mov wt1, HOT_PLAIN_HANDLE_MASK
	and wt0, wt0, wt1
	ror wt0, wt0, 16
	LOAD ldr, wt1, t1, recording+HOT_RECORDING_EDITION
	cmp wt0, wt1
	b.ne 1f
	ldrb wt0, [python_at, HOT_PYTHON_STARTING]
	cbnz wt0, 2f

	FIND_THREAD 2f
	ldr t2, [top, HOT_FRAME_FUNCTION]
	CHECK_INSIDE gate, sp, 0, 2f
	CHECK_CALLER_IS_SHOWN 2f
	CHECK_DEPTH 2f
	WITH_TIME enter, word, 2f, FINISH_ENTRY

1:	tbnz word, HOT_HANDLE_SITED_BIT, 3f
	b 2f
	ABORT_SEQUENCE
2:	mov x0, code
	b gates_enter
3:	mov x3, x0
	mov x0, code
	b gates_enter_sited
4:	b gates_enter_usual
END arch_enter_gate

.macro FINISH_EXIT name, fail
	WRITE_EXIT \name, \fail
	mov w0, 0
	ret
.endm

FUNCTION arch_leave_gate
	CHECK_TOOLS HOT_GATE_RETURN, 1f
	FIND_THREAD 1f
	ldp t0, t1, [top, HOT_FRAME_POSITION]
	eor t0, t0, code
	cmp t0, HOT_POSITION_COROUTINE
	b.hi 1f
	lsr t1, t1, 32
	tst wt1, HOT_SELECT_HIDDEN | HOT_SELECTION_OWN
	b.ne 1f
	add wword, w1, HOT_EVENT_RETURN - HOT_GATE_RETURN
	WITH_TIME leave, , 1f, FINISH_EXIT
	ABORT_SEQUENCE
1:	b gates_leave_usual
END arch_leave_gate
