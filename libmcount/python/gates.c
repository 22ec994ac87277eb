#include "libmcount/python/gates.h"

#include "arch/hot.h"
#include "libmcount/python/hooks.h"

/* More than any release has. */
#define MAX_EVENTS 32

struct gates gates;

#define LAYOUT_AT(field) offsetof(struct python, layout.field)

HOT_CHECK(HOT_GATES_INTERPRETER, offsetof(struct gates, interpreter));
HOT_CHECK(HOT_GATES_TOOL_BIT, offsetof(struct gates, tool_bit));
HOT_CHECK(HOT_GATE_RETURN, GATE_RETURN);
HOT_CHECK(HOT_STATE_INTERPRETER, THREAD_INTERPRETER);
HOT_CHECK(HOT_PYTHON_STARTING, offsetof(struct python, starting));
HOT_CHECK(HOT_PYTHON_EXTRA_INDEX, offsetof(struct python, extra_index));
HOT_CHECK(HOT_PYTHON_CODE_EXTRA, LAYOUT_AT(code_extra));
HOT_CHECK(HOT_PYTHON_CODE_MONITORING, LAYOUT_AT(code_monitoring));
HOT_CHECK(HOT_PYTHON_MONITORING_ACTIVE, LAYOUT_AT(monitoring_active));
HOT_CHECK(HOT_PYTHON_THREAD_TRACING, LAYOUT_AT(thread_tracing));
HOT_CHECK(HOT_RECORDING_EDITION, offsetof(struct recording, edition));
HOT_CHECK(HOT_PLAIN_HANDLE_MASK, HANDLE_PLAIN_MASK(HANDLE_AWAITS | HANDLE_NOT_PLAIN));
HOT_CHECK((handle_t)1 << HOT_HANDLE_SITED_BIT, HANDLE_SITED);
HOT_CHECK(HOT_PYTHON_FRAME_POSITION, LAYOUT_AT(frame_position));
HOT_CHECK(HOT_PYTHON_FRAME_OWNER, LAYOUT_AT(frame_owner));
HOT_CHECK(HOT_PYTHON_FRAME_BACK, LAYOUT_AT(frame_back));
HOT_CHECK(HOT_FRAME_OWNER_IS_C, FRAME_OWNER_IS_C);
HOT_CHECK(HOT_PYTHON_VERSION, LAYOUT_AT(version));
HOT_CHECK(HOT_PYTHON_FRAME_CODE, LAYOUT_AT(frame_code));
HOT_CHECK(HOT_PYTHON_THREAD_FRAME, LAYOUT_AT(thread_frame));
HOT_CHECK(HOT_PYTHON_C_FRAME_FRAME, LAYOUT_AT(c_frame_frame));
HOT_CHECK(HOT_FRAME_OWNER, offsetof(struct frame, owner));
HOT_CHECK(HOT_FRAME_SITED, offsetof(struct frame, sited));
HOT_CHECK(HOT_FRAME_SITE, offsetof(struct frame, site));
HOT_CHECK(HOT_SITES_PLACE_FACTOR, SITES_PLACE_FACTOR);
HOT_CHECK(HOT_SITES_CALLEE_FACTOR, SITES_CALLEE_FACTOR);
HOT_CHECK(HOT_MAP_FACTOR, ADDRESS_MAP_FACTOR);
HOT_CHECK(HOT_MAP_SHIFT, ADDRESS_MAP_SHIFT);
HOT_CHECK(HOT_MAP_MASK, offsetof(struct address_table, mask));
HOT_CHECK(HOT_MAP_KEY, offsetof(struct address_table, entries[0].key));
HOT_CHECK(HOT_MAP_VALUE, offsetof(struct address_table, entries[0].value));
HOT_CHECK(HOT_POSITION_COROUTINE, POSITION_COROUTINE);

/* The dispatcher sets this during a callback, so that tools miss any code which that runs. */
ALWAYS_INLINE int *tracing_of(PyObject *thread_state)
{
	return &PY_FIELD(int, thread_state, python.layout.thread_tracing);
}

/* While `tracing` is set, code may run that has never been instrumented, and so has no tools. */
ALWAYS_INLINE bool is_ours_alone(PyObject *thread_state, PyObject *code, unsigned event)
{
	return likely(PY_FIELD(PyObject *, thread_state, THREAD_INTERPRETER) ==
		      gates.interpreter) &&
	       likely(!*tracing_of(thread_state)) &&
	       likely(gates_tools(code)[event] == gates.tool_bit);
}

/* Slow paths look up the code again, so that the gates have less to keep in registers. */
__attribute__((noinline, cold)) static int enter_slowly(enum event_kind kind)
{
	int *tracing = tracing_of(python.thread_state());

	++*tracing;
	hooks_enter_slowly(hooks_frame_code(python_running_frame()), python.globals(), kind, NULL);
	--*tracing;
	return 0;
}

__attribute__((noinline, cold)) static void exit_slowly(enum event_kind kind)
{
	int *tracing = tracing_of(python.thread_state());

	++*tracing;
	hooks_exit_slowly(code_get_extra(hooks_frame_code(python_running_frame())), kind, NULL);
	--*tracing;
}

/* The frame's position is its code's address, so the assembly can leave without the handle. */
int gates_enter(PyObject *code, enum event_kind kind)
{
	uintptr_t value = code_get_extra(code);

	if (unlikely(!hooks_try_enter_running(code, value, kind, (uintptr_t)code)))
		return enter_slowly(kind);
	hooks_entered(value, kind, NULL);
	return 0;
}

int gates_enter_sited(PyObject *code, enum event_kind kind, PyObject *frame, PyObject *thread_state)
{
	uintptr_t value = code_get_extra(code);

	if (unlikely((value & HANDLE_LOOKED_INTO) ||
		     !hooks_try_enter_from(true, thread_state, python_outer_frame(frame), value,
					   kind, (uintptr_t)code)))
		return enter_slowly(kind);
	hooks_entered(value, kind, NULL);
	return 0;
}

/* False if the dispatcher must take the exit, since only callbacks are given the result. */
ALWAYS_INLINE bool leave(PyObject *code, enum event_kind kind)
{
	uintptr_t value = code_get_extra(code);

	if (value & HANDLE_ACTS_AT_EXIT)
		return false;
	if (unlikely(!hooks_try_exit(value, kind)))
		exit_slowly(kind);
	return true;
}

#define PASS_ON()                                                                                  \
	((gate_t)gates.calls[gates_site(__builtin_return_address(0))].callee)(GATE_ARGUMENTS)

_Static_assert(EVENT_CALL + 1 == EVENT_RESUME && EVENT_RETURN + 1 == EVENT_SUSPEND,
	       "the kinds are in the order of enum gate_event");

#define DEFINE_GATES(name, tstate, event, code)                                                    \
	int gates_enter_##name(GATE_PARAMETERS)                                                    \
	{                                                                                          \
		unsigned resumes = (unsigned)(event)-GATE_START;                                   \
                                                                                                   \
		if (unlikely(resumes > 1) ||                                                       \
		    !is_ours_alone((PyObject *)(tstate), code, (unsigned)(event)))                 \
			return PASS_ON();                                                          \
		return gates_enter(code, EVENT_CALL + resumes);                                    \
	}                                                                                          \
	int gates_leave_##name(GATE_PARAMETERS)                                                    \
	{                                                                                          \
		unsigned yields = (unsigned)(event)-GATE_RETURN;                                   \
                                                                                                   \
		if (unlikely(yields > 1) ||                                                        \
		    !is_ours_alone((PyObject *)(tstate), code, (unsigned)(event)) ||               \
		    !leave(code, EVENT_RETURN + yields))                                           \
			return PASS_ON();                                                          \
		return 0;                                                                          \
	}

/* From 3.12 the reference to its code comes first in a frame. */
#define CODE_OF(frame) hooks_untagged(*(const uintptr_t *)(frame))

/* _Py_call_instrumentation(), the same with _arg, and before 3.14 the function that they share. */
DEFINE_GATES(usual, a, b, CODE_OF(c))

static int gates_enter_given_code(GATE_PARAMETERS), gates_leave_given_code(GATE_PARAMETERS);
static int gates_enter_shifted(GATE_PARAMETERS), gates_leave_shifted(GATE_PARAMETERS);

/* The shared function, where the compiler has seen that it needs only the frame's code. */
DEFINE_GATES(given_code, a, b, hooks_untagged(c))

/* The shared function from 3.14, which takes an instruction first. */
DEFINE_GATES(shifted, b, c, CODE_OF(d))

static const struct shape {
	unsigned first; /* the thread state's place. The event and the frame follow it */
	bool is_given_code;
	gate_t enter, leave;
} shapes[] = {
	{ 0, false, arch_enter_gate, arch_leave_gate },
	{ 0, true, gates_enter_given_code, gates_leave_given_code },
	{ 1, false, gates_enter_shifted, gates_leave_shifted },
};

gate_t gates_choose(const uintptr_t arguments[4], bool is_exit)
{
	PyObject *frame = python_running_frame();

	for (const struct shape *shape = shapes; frame && shape < shapes + COUNT_OF(shapes);
	     shape++) {
		const uintptr_t *given = arguments + shape->first;

		if ((PyObject *)given[0] == python.thread_state() &&
		    (unsigned)given[1] < MAX_EVENTS &&
		    (shape->is_given_code ? hooks_untagged(given[2]) == hooks_frame_code(frame)
					  : (PyObject *)given[2] == frame))
			return is_exit ? shape->leave : shape->enter;
	}
	return NULL;
}
