/* Records through PEP 523, whose hook wraps the evaluation of each frame. */
#include "libmcount/python/evaluator.h"
#include "libmcount/python/hooks.h"
#include "libmcount/python/shortcuts.h"

ALWAYS_INLINE enum event_kind exit_kind(PyObject *frame, bool generator, PyObject *result)
{
	return !result ? EVENT_RAISE : generator ? hooks_generator_exit(frame) : EVENT_RETURN;
}

ALWAYS_INLINE void leave(uintptr_t value, PyObject *frame, bool generator, PyObject *result)
{
	hooks_leave(value, exit_kind(frame, generator, result), frame,
		    result ? result : python.error_type());
}

__attribute__((noinline)) static PyObject *evaluate_slowly(PyObject *thread_state, PyObject *frame,
							   int throwing)
{
	PyObject *code = hooks_frame_code(frame);
	bool generator = hooks_is_generator(code);

	if (generator && hooks_builds_generator(frame))
		return evaluator_run(thread_state, frame, throwing);
	hooks_enter_slowly(code, hooks_frame_globals(frame),
			   generator ? hooks_generator_entry(frame, code) : EVENT_CALL, frame);
	if (hooks_pause_matters())
		code_handle(code, hooks_frame_globals(frame));

	/* The code object may not outlive the evaluation. */
	uintptr_t value = code_get(code);
	PyObject *result = evaluator_run(thread_state, frame, throwing);

	leave(value, frame, generator, result);
	return result;
}

__attribute__((noinline)) static PyObject *evaluate_unusual(PyObject *thread_state, PyObject *frame,
							    int throwing, uintptr_t value)
{
	if (unlikely(value & HANDLE_LOOKED_INTO))
		return evaluate_slowly(thread_state, frame, throwing);
	if (hooks_builds_generator(frame))
		return evaluator_run(thread_state, frame, throwing);
	if (!hooks_try_enter(value, hooks_generator_entry(frame, hooks_frame_code(frame))))
		return evaluate_slowly(thread_state, frame, throwing);
	hooks_entered(value, frame);

	PyObject *result = evaluator_run(thread_state, frame, throwing);

	hooks_exit_frame(value, exit_kind(frame, true, result), frame);
	return result;
}

ALWAYS_INLINE PyObject *evaluate_usually(PyObject *thread_state, PyObject *frame, int throwing,
					 bool pause_may_matter)
{
	uintptr_t value = code_get(hooks_frame_code(frame));

	/* Even in a pause a function needs its handle, as recording may resume before it ends. */
	if (unlikely(!handle_is_current(value)))
		return evaluate_slowly(thread_state, frame, throwing);
	if (value & (HANDLE_GENERATOR | HANDLE_LOOKED_INTO))
		return evaluate_unusual(thread_state, frame, throwing, value);
	if (pause_may_matter ? !hooks_try_enter(value, EVENT_CALL)
			     : !hooks_try_record(value, EVENT_CALL))
		return evaluate_slowly(thread_state, frame, throwing);

	PyObject *result = evaluator_run(thread_state, frame, throwing);

	hooks_exit(value, result ? EVENT_RETURN : EVENT_RAISE);
	return result;
}

__attribute__((noinline)) static PyObject *evaluate_recording(PyObject *thread_state,
							      PyObject *frame, int throwing)
{
	return evaluate_usually(thread_state, frame, throwing, false);
}

__attribute__((noinline)) static PyObject *evaluate_around_pause(PyObject *thread_state,
								 PyObject *frame, int throwing)
{
	return evaluate_usually(thread_state, frame, throwing, true);
}

__attribute__((noinline)) static PyObject *exit_after_pause(PyObject *frame, PyObject *result)
{
	PyObject *code = hooks_frame_code(frame);
	bool generator = hooks_is_generator(code);

	if (python.hook == PYTHON_HOOK_FRAME && !(generator && hooks_builds_generator(frame)))
		leave(code_get(code), frame, generator, result);
	return result;
}

/*
 * The quick way in a pause, for 3.11 only. Earlier releases need each code object as it runs, to
 * name the code nested in it. Later ones clear the frame before its exit could be read.
 */
__attribute__((noinline)) static PyObject *evaluate_paused(PyObject *thread_state, PyObject *frame,
							   int throwing)
{
	PyObject *result = evaluator_run(thread_state, frame, throwing);

	return likely(pause_is_settled()) ? result : exit_after_pause(frame, result);
}

/* This only dispatches, so that it has no registers to save. */
static PyObject *evaluate(PyObject *thread_state, PyObject *frame, int throwing)
{
	if (!hooks_pause_matters())
		return evaluate_recording(thread_state, frame, throwing);
	if (python.layout.version == PY(3, 11) && hooks_are_idle())
		return evaluate_paused(thread_state, frame, throwing);
	return evaluate_around_pause(thread_state, frame, throwing);
}

void frame_hook_install(void)
{
	if (!shortcuts_close())
		python_gap("makes some specialised calls, such as to __init__, behind the frame "
			   "hook's back, so counts may be too low; use another --hook");
	evaluator_install(evaluate);
}

void frame_hook_restore(void)
{
	evaluator_install(evaluate);
}
