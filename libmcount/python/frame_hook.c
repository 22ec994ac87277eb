/* Recording through PEP 523: the hook stands around the evaluation of each frame. */
#include "libmcount/python/evaluator.h"
#include "libmcount/python/hooks.h"
#include "libmcount/python/shortcuts.h"

__attribute__((noinline)) static PyObject *evaluate_slowly(PyObject *thread_state, PyObject *frame,
							   int throwing)
{
	PyObject *code = hooks_frame_code(frame);
	bool generator = hooks_is_generator(code);

	if (generator && hooks_builds_generator(frame))
		return evaluator_run(thread_state, frame, throwing);
	hooks_enter_slowly(code, hooks_frame_globals(frame),
			   generator ? hooks_generator_entry(frame, code) : EVENT_CALL);
	hooks_resumed(code, frame);
	if (hooks_pause_matters())
		code_handle(code, hooks_frame_globals(frame));

	/* The code object may not outlive the evaluation. */
	uintptr_t value = code_get(code);
	PyObject *result = evaluator_run(thread_state, frame, throwing);

	hooks_exit_frame(value,
			 !result     ? EVENT_RAISE
			 : generator ? hooks_generator_exit(frame)
				     : EVENT_RETURN,
			 frame);
	return result;
}

__attribute__((noinline)) static PyObject *
evaluate_generator(PyObject *thread_state, PyObject *frame, int throwing, uintptr_t value)
{
	if (hooks_builds_generator(frame))
		return evaluator_run(thread_state, frame, throwing);
	if (!hooks_try_enter(value, hooks_generator_entry(frame, hooks_frame_code(frame))))
		return evaluate_slowly(thread_state, frame, throwing);
	hooks_resumed(hooks_frame_code(frame), frame);

	PyObject *result = evaluator_run(thread_state, frame, throwing);

	hooks_exit_frame(value, result ? hooks_generator_exit(frame) : EVENT_RAISE, frame);
	return result;
}

static PyObject *evaluate(PyObject *thread_state, PyObject *frame, int throwing)
{
	uintptr_t value = code_get(hooks_frame_code(frame));

	/* Even in a pause a function needs its handle, for recording may be on when it ends. */
	if (unlikely(!code_is_handle(value)))
		return evaluate_slowly(thread_state, frame, throwing);
	if (value & HANDLE_GENERATOR)
		return evaluate_generator(thread_state, frame, throwing, value);
	if (!hooks_try_enter(value, EVENT_CALL))
		return evaluate_slowly(thread_state, frame, throwing);

	PyObject *result = evaluator_run(thread_state, frame, throwing);

	hooks_exit(value, result ? EVENT_RETURN : EVENT_RAISE);
	return result;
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
