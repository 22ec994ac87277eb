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
	return likely(PY_FIELD(PyObject *, thread_state, python.layout.thread_interpreter) ==
		      gates.interpreter) &&
	       likely(!*tracing_of(thread_state)) &&
	       likely(gates_tools(code)[event] == gates.tool_bit);
}

__attribute__((noinline)) static int enter_slowly(PyObject *code, enum event_kind kind)
{
	int *tracing = tracing_of(python.thread_state());

	++*tracing;
	hooks_enter_slowly(code, python.globals(), kind, NULL);
	--*tracing;
	return 0;
}

__attribute__((noinline)) static int exit_slowly(uintptr_t value, enum event_kind kind)
{
	int *tracing = tracing_of(python.thread_state());

	++*tracing;
	hooks_exit_slowly(value, kind, NULL);
	--*tracing;
	return 0;
}

__attribute__((noinline)) static int enter_unusual(PyObject *code, enum event_kind kind,
						   uintptr_t value)
{
	if ((value & HANDLE_LOOKED_INTO) || !hooks_try_enter(value, kind))
		return enter_slowly(code, kind);
	hooks_entered(value, NULL);
	return 0;
}

ALWAYS_INLINE int enter(PyObject *code, enum event_kind kind)
{
	uintptr_t value = code_get_extra(code);

	if (unlikely(value & (HANDLE_AWAITS | HANDLE_LOOKED_INTO)))
		return enter_unusual(code, kind, value);
	return likely(hooks_try_enter(value, kind)) ? 0 : enter_slowly(code, kind);
}

ALWAYS_INLINE int leave(uintptr_t value, enum event_kind kind)
{
	return likely(hooks_try_exit(value, kind)) ? 0 : exit_slowly(value, kind);
}

#define PASS_ON()                                                                                  \
	((gate_t)gates.calls[gates_site(__builtin_return_address(0))].callee)(GATE_ARGUMENTS)

/* Only the callback is given a function's result, so an exit that has actions is passed on. */
#define DEFINE_GATES(shape, thread_state, event, code)                                             \
	static int enter_##shape(GATE_PARAMETERS)                                                  \
	{                                                                                          \
		unsigned number = (unsigned)(event);                                               \
                                                                                                   \
		if (unlikely(number > GATE_RESUME) ||                                              \
		    !is_ours_alone((PyObject *)(thread_state), code, number))                      \
			return PASS_ON();                                                          \
		return enter(code, number == GATE_START ? EVENT_CALL : EVENT_RESUME);              \
	}                                                                                          \
	static int leave_##shape(GATE_PARAMETERS)                                                  \
	{                                                                                          \
		unsigned number = (unsigned)(event);                                               \
                                                                                                   \
		if (unlikely(number != GATE_RETURN && number != GATE_YIELD) ||                     \
		    !is_ours_alone((PyObject *)(thread_state), code, number) ||                    \
		    unlikely(code_get_extra(code) & HANDLE_ACTS_AT_EXIT))                          \
			return PASS_ON();                                                          \
		return leave(code_get_extra(code),                                                 \
			     number == GATE_RETURN ? EVENT_RETURN : EVENT_SUSPEND);                \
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
