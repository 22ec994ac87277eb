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

__attribute__((noinline)) static PyObject *evaluate_slowly(PyObject *tstate, PyObject *frame,
							   int throwing)
{
	PyObject *code = hooks_frame_code(frame);
	bool generator = hooks_is_generator(code);

	if (generator && hooks_builds_generator(frame))
		return evaluator_run(tstate, frame, throwing);
	hooks_enter_slowly(code, hooks_frame_globals(frame),
			   generator ? hooks_generator_entry(frame, code) : EVENT_CALL, frame);
	if (hooks_pause_matters())
		code_handle(code, hooks_frame_globals(frame));

	/* The code object may not outlive the evaluation. */
	uintptr_t value = code_get(code);
	PyObject *result = evaluator_run(tstate, frame, throwing);

	leave(value, frame, generator, result);
	return result;
}

__attribute__((noinline)) static PyObject *evaluate_generator(PyObject *tstate, PyObject *frame,
							      int throwing, uintptr_t value)
{
	if (hooks_builds_generator(frame))
		return evaluator_run(tstate, frame, throwing);
	if (!hooks_try_enter(value, hooks_generator_entry(frame, hooks_frame_code(frame)), 0))
		return evaluate_slowly(tstate, frame, throwing);
	hooks_entered(value, frame);

	PyObject *result = evaluator_run(tstate, frame, throwing);

	hooks_exit_frame(value, exit_kind(frame, true, result), frame);
	return result;
}

__attribute__((noinline)) static PyObject *finish(uintptr_t value, PyObject *result)
{
	hooks_exit(value, result ? EVENT_RETURN : EVENT_RAISE);
	return result;
}

__attribute__((noinline)) static PyObject *evaluate_generally(PyObject *tstate, PyObject *frame,
							      int throwing)
{
	uintptr_t value = code_get(hooks_frame_code(frame));

	/* Even in a pause a function needs its handle, as recording may resume before it ends. */
	if (unlikely(!handle_is_current(value) || (value & HANDLE_LOOKED_INTO)))
		return evaluate_slowly(tstate, frame, throwing);
	if (value & HANDLE_GENERATOR)
		return evaluate_generator(tstate, frame, throwing, value);
	if (unlikely(!hooks_try_enter(value, EVENT_CALL, 0)))
		return evaluate_slowly(tstate, frame, throwing);
	return finish(value, evaluator_run(tstate, frame, throwing));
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
__attribute__((noinline)) static PyObject *evaluate_paused(PyObject *tstate, PyObject *frame,
							   int throwing)
{
	PyObject *result = evaluator_run(tstate, frame, throwing);

	return likely(pause_is_settled()) ? result : exit_after_pause(frame, result);
}

__attribute__((noinline)) static PyObject *evaluate_plainly(PyObject *tstate, PyObject *frame)
{
	uintptr_t value = code_get_extra(hooks_frame_code(frame));
	struct thread *thread = thread_current;
	uint64_t state = thread_state(thread);

	if (unlikely(!hooks_is_plain_entry(thread, state, value,
					   HANDLE_GENERATOR | HANDLE_LOOKED_INTO) ||
		     !thread_try_plain_enter(thread, state, value, EVENT_CALL, 0)))
		return evaluate_generally(tstate, frame, false);

	PyObject *result = evaluator_run(tstate, frame, false);

	thread = thread_current;
	state = thread_state(thread);
	if (unlikely(!result || hooks_pause_matters() ||
		     !hooks_is_plain_exit(thread, state, value) ||
		     !thread_exit_is_plain(thread_top(thread, state)) ||
		     !thread_try_plain_exit(thread, state, EVENT_RETURN)))
		return finish(value, result);
	return result;
}

/* This only dispatches, so that it has no registers to save. */
static PyObject *evaluate(PyObject *tstate, PyObject *frame, int throwing)
{
	if (!hooks_pause_matters() && likely(!throwing && python.layout.code_extra))
		return evaluate_plainly(tstate, frame);
	if (python.layout.version == PY(3, 11) && hooks_are_idle())
		return evaluate_paused(tstate, frame, throwing);
	return evaluate_generally(tstate, frame, throwing);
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
