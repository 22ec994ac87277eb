/* Records through PEP 523, whose hook wraps the evaluation of each frame. */
#include "libmcount/python/frame_hook.h"

#include "arch/hot.h"
#include "libmcount/python/evaluator.h"
#include "libmcount/python/hooks.h"
#include "libmcount/python/shortcuts.h"

HOT_CHECK(HOT_PLAIN_CALL_MASK, HANDLE_PLAIN_MASK(HANDLE_GENERATOR | HANDLE_NOT_PLAIN));
HOT_CHECK(HOT_EDITION_AT * 8, HANDLE_EDITION_SHIFT);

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

/* Up to 3.8 the hook is given no thread state. */
__attribute__((noinline)) static bool try_enter_sited(PyObject *tstate, uintptr_t value,
						      enum event_kind kind)
{
	tstate = tstate ? tstate : python.thread_state();
	return hooks_try_enter_from(true, tstate, python_frame_in(tstate), value, kind, 0);
}

ALWAYS_INLINE bool try_enter(PyObject *tstate, uintptr_t value, enum event_kind kind)
{
	return unlikely(value & HANDLE_SITED) ? try_enter_sited(tstate, value, kind)
					      : hooks_try_enter(value, kind, 0);
}

__attribute__((noinline)) static PyObject *evaluate_generator(PyObject *tstate, PyObject *frame,
							      int throwing, uintptr_t value)
{
	if (hooks_builds_generator(frame))
		return evaluator_run(tstate, frame, throwing);

	enum event_kind kind = hooks_generator_entry(frame, hooks_frame_code(frame));

	if (!try_enter(tstate, value, kind))
		return evaluate_slowly(tstate, frame, throwing);
	hooks_entered(value, kind, frame);

	PyObject *result = evaluator_run(tstate, frame, throwing);

	hooks_exit_frame(value, exit_kind(frame, true, result), frame);
	return result;
}

__attribute__((noinline)) PyObject *frame_hook_finish(uintptr_t value, PyObject *result)
{
	hooks_exit(value, result ? EVENT_RETURN : EVENT_RAISE);
	return result;
}

__attribute__((noinline)) PyObject *frame_hook_evaluate_generally(PyObject *tstate, PyObject *frame,
								  int throwing)
{
	uintptr_t value = code_get(hooks_frame_code(frame));

	/* Even in a pause a function needs its handle, as recording may resume before it ends. */
	if (unlikely(!handle_is_current(value) || (value & HANDLE_LOOKED_INTO)))
		return evaluate_slowly(tstate, frame, throwing);
	if (value & HANDLE_GENERATOR)
		return evaluate_generator(tstate, frame, throwing, value);
	if (unlikely(!try_enter(tstate, value, EVENT_CALL)))
		return evaluate_slowly(tstate, frame, throwing);
	return frame_hook_finish(value, evaluator_run(tstate, frame, throwing));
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

/* Runs a frame that is no generator's, and whose entry has been recorded. */
ALWAYS_INLINE PyObject *run_plainly(PyObject *tstate, PyObject *frame, uintptr_t value)
{
	PyObject *result = evaluator_run(tstate, frame, false);
	struct thread *thread = thread_current;
	uint64_t state = thread_state(thread);

	if (unlikely(!result || hooks_pause_matters() ||
		     !hooks_is_plain_exit(thread, state, value) ||
		     !thread_exit_is_plain(thread_top(thread, state)) ||
		     !thread_try_plain_exit(thread, state, EVENT_RETURN)))
		return frame_hook_finish(value, result);
	return result;
}

__attribute__((noinline)) static PyObject *evaluate_plainly(PyObject *tstate, PyObject *frame)
{
	uintptr_t value = code_get_extra(hooks_frame_code(frame));
	struct thread *thread = thread_current;
	uint64_t state = thread_state(thread);

	if (unlikely(!hooks_is_plain_entry(thread, state, value,
					   HANDLE_GENERATOR | HANDLE_NOT_PLAIN) ||
		     !thread_try_plain_enter(thread, state, value, EVENT_CALL, 0)))
		return frame_hook_evaluate_generally(tstate, frame, false);
	return run_plainly(tstate, frame, value);
}

/* As evaluate_plainly(), for a handle that has HANDLE_SITED. It serves 3.11 alone, for speed. */
__attribute__((noinline)) static PyObject *evaluate_from_site(PyObject *tstate, PyObject *frame)
{
	if (python.layout.version != PY(3, 11))
		return frame_hook_evaluate_generally(tstate, frame, false);

	uintptr_t value = code_get_extra(hooks_frame_code(frame));
	PyObject *caller = python_frame_in(tstate);
	uint32_t site = likely(caller) ? (uint32_t)address_map_get(&callers_known,
								   callers_key(caller, value))
				       : 0;
	struct thread *thread = thread_current;
	uint64_t state = thread_state(thread);
	struct frame *next = thread_top(thread, state) + 1;

	if (unlikely(!site ||
		     !hooks_is_plain_entry(thread, state, value ^ HANDLE_SITED,
					   HANDLE_GENERATOR | HANDLE_NOT_PLAIN) ||
		     !thread_try_plain_enter_as(thread, state, value, site, EVENT_CALL, 0)))
		return frame_hook_evaluate_generally(tstate, frame, false);
	frame_set_site(next, value, site, tstate);
	return run_plainly(tstate, frame, value);
}

ALWAYS_INLINE bool may_start(PyObject *frame)
{
	if (likely(!recording.has_start))
		return false;

	uintptr_t value = code_get_extra(hooks_frame_code(frame));

	return !handle_is_current(value) || (value & HANDLE_ACTS);
}

PyObject *frame_hook_evaluate_unusual(PyObject *tstate, PyObject *frame, int throwing)
{
	if (python.layout.version == PY(3, 11) && hooks_are_idle() && !may_start(frame))
		return evaluate_paused(tstate, frame, throwing);
	return frame_hook_evaluate_generally(tstate, frame, throwing);
}

/* This only dispatches, so that it has no registers to save. */
ALWAYS_INLINE PyObject *dispatch(PyObject *tstate, PyObject *frame, int throwing, bool has_sites)
{
	if (!hooks_pause_matters() && likely(!throwing && python.layout.code_extra))
		return has_sites ? evaluate_from_site(tstate, frame)
				 : evaluate_plainly(tstate, frame);
	return frame_hook_evaluate_unusual(tstate, frame, throwing);
}

/* Each of these two is right for any recording, and is the faster for one kind. */
static PyObject *evaluate(PyObject *tstate, PyObject *frame, int throwing)
{
	return dispatch(tstate, frame, throwing, false);
}

static PyObject *evaluate_with_sites(PyObject *tstate, PyObject *frame, int throwing)
{
	return dispatch(tstate, frame, throwing, true);
}

void frame_hook_install(void)
{
	if (!shortcuts_close())
		python_gap("makes some specialised calls, such as to __init__, behind the frame "
			   "hook's back, so counts may be too low; use another --hook");
	frame_hook_restore();
}

void frame_hook_restore(void)
{
	evaluator_t plain = HOT_HAS_EVALUATE && python.layout.code_extra ? arch_evaluate : evaluate;

	evaluator_install(recording.control->call_sites ? evaluate_with_sites : plain);
}
