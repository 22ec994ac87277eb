#include "libmcount/python/gates.h"

#include "libmcount/python/hooks.h"

/* More than any release has. */
#define MAX_EVENTS 32

struct gates gates;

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

__attribute__((noinline, cold)) static int exit_slowly(enum event_kind kind)
{
	int *tracing = tracing_of(python.thread_state());

	++*tracing;
	hooks_exit_slowly(code_get_extra(hooks_frame_code(python_running_frame())), kind, NULL);
	--*tracing;
	return 0;
}

__attribute__((noinline)) static int enter_generally(uintptr_t value, enum event_kind kind,
						     PyObject *code)
{
	if (unlikely((value & HANDLE_LOOKED_INTO) ||
		     !hooks_try_enter(value, kind, (uintptr_t)code)))
		return enter_slowly(kind);
	hooks_entered(value, NULL);
	return 0;
}

__attribute__((noinline)) static int leave_generally(uintptr_t value, enum event_kind kind)
{
	return likely(hooks_try_exit(value, kind)) ? 0 : exit_slowly(kind);
}

/* The frame's position is its code's address, so that its exit need not read the handle. */
ALWAYS_INLINE int enter(PyObject *code, enum event_kind kind)
{
	uintptr_t value = code_get_extra(code);
	struct thread *thread = thread_current;
	uint64_t state = thread_state(thread);

	if (hooks_pause_matters() ||
	    unlikely(!hooks_is_plain_entry(thread, state, value,
					   HANDLE_AWAITS | HANDLE_LOOKED_INTO)))
		return enter_generally(value, kind, code);
	if (unlikely(!thread_try_enter(thread, state, value, kind, (uintptr_t)code)))
		return enter_slowly(kind);
	return 0;
}

/* False if the dispatcher must take the exit, since only callbacks are given the result. */
ALWAYS_INLINE bool leave(PyObject *code, enum event_kind kind, int *result)
{
	struct thread *thread = thread_current;
	uint64_t state = thread_state(thread);
	const struct frame *top = thread_top(thread, state);

	if (hooks_pause_matters() ||
	    unlikely((top->position ^ (uintptr_t)code) > POSITION_COROUTINE)) {
		uintptr_t value = code_get_extra(code);

		if (value & HANDLE_ACTS_AT_EXIT)
			return false;
		*result = leave_generally(value, kind);
	} else {
		*result = likely(thread_try_exit(thread, state, kind)) ? 0 : exit_slowly(kind);
	}
	return true;
}

#define PASS_ON()                                                                                  \
	((gate_t)gates.calls[gates_site(__builtin_return_address(0))].callee)(GATE_ARGUMENTS)

_Static_assert(EVENT_CALL + 1 == EVENT_RESUME && EVENT_RETURN + 1 == EVENT_SUSPEND,
	       "the kinds are in the order of enum gate_event");

#define DEFINE_GATES(name, thread_state, event, code)                                              \
	static int enter_##name(GATE_PARAMETERS)                                                   \
	{                                                                                          \
		unsigned resumes = (unsigned)(event)-GATE_START;                                   \
                                                                                                   \
		if (unlikely(resumes > 1) ||                                                       \
		    !is_ours_alone((PyObject *)(thread_state), code, (unsigned)(event)))           \
			return PASS_ON();                                                          \
		return enter(code, EVENT_CALL + resumes);                                          \
	}                                                                                          \
	static int leave_##name(GATE_PARAMETERS)                                                   \
	{                                                                                          \
		unsigned yields = (unsigned)(event)-GATE_RETURN;                                   \
		int result;                                                                        \
                                                                                                   \
		if (unlikely(yields > 1) ||                                                        \
		    !is_ours_alone((PyObject *)(thread_state), code, (unsigned)(event)) ||         \
		    !leave(code, EVENT_RETURN + yields, &result))                                  \
			return PASS_ON();                                                          \
		return result;                                                                     \
	}

/* From 3.12 the reference to its code comes first in a frame. */
#define CODE_OF(frame) hooks_untagged(*(const uintptr_t *)(frame))

/* _Py_call_instrumentation(), the same with _arg, and before 3.14 the function that they share. */
DEFINE_GATES(usual, a, b, CODE_OF(c))

/* The shared function, where the compiler has seen that it needs only the frame's code. */
DEFINE_GATES(given_code, a, b, hooks_untagged(c))

/* The shared function from 3.14, which takes an instruction first. */
DEFINE_GATES(shifted, b, c, CODE_OF(d))

static const struct shape {
	unsigned first; /* the thread state's place. The event and the frame follow it */
	bool is_given_code;
	gate_t enter, leave;
} shapes[] = {
	{ 0, false, enter_usual, leave_usual },
	{ 0, true, enter_given_code, leave_given_code },
	{ 1, false, enter_shifted, leave_shifted },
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
