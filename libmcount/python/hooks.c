#include "libmcount/python/hooks.h"

#include "libmcount/lanes/tasks.h"
#include "libmcount/python/resume.h"
#include "libmcount/python/startup.h"

void hooks_enter_slowly(PyObject *code, PyObject *globals, enum event_kind kind)
{
	if (python.starting && startup_hides_entry(code, globals))
		return;
	pause_notice();
	if (hooks_pause_matters() && resume_skips_entry(code, globals))
		return;

	struct thread *thread = thread_attach();
	handle_t handle = thread && !thread->stopped ? code_handle(code, globals) : 0;

	if (thread)
		unwound_close(thread, arch_stack_pointer());
	if (handle)
		thread_enter(thread, handle, kind, 0);
}

/* What tells one coroutine from another. */
static uintptr_t identity_of(PyObject *frame)
{
	return (uintptr_t)(frame ? frame : python.current_frame());
}

void hooks_note_coroutine(uintptr_t value, PyObject *frame)
{
	struct thread *thread = thread_current;
	struct frame *top = thread_top(thread, thread_state(thread));

	if (!code_is_handle(value) || top->function != (uint32_t)value)
		return;
	top->position = POSITION_COROUTINE;
	if ((top[-1].function & FRAME_TYPES) != FRAME_PYTHON ||
	    top[-1].position != POSITION_COROUTINE)
		tasks_note_entry(thread);
	if (unlikely(regions_waiting))
		regions_wake(thread, identity_of(frame));
}

void hooks_exit_slowly(uintptr_t value, enum event_kind kind, PyObject *frame)
{
	if (python.starting && startup_hides_exit())
		return;
	pause_notice();
	if ((hooks_pause_matters() && resume_skips_exit()) || !code_is_handle(value))
		return;

	struct thread *thread = thread_attach();
	uint32_t depth = thread ? unwound_find(thread, value) : 0;

	if (depth) {
		struct regions open;

		regions_lift(thread, depth, &open);
		unwound_close_inside(thread, depth);
		thread_exit(thread, kind);
		unwound_close_ended(thread);
		if (open.count && kind == EVENT_SUSPEND && (value & HANDLE_AWAITS))
			regions_put_aside(&open, identity_of(frame));
		else
			regions_put_back(thread, &open);
		return;
	}

	/*
	 * Two kinds of frame may end without having been seen to begin: the import machinery that
	 * start-up ended inside, and one that failed before its first instruction.
	 */
	if (thread && !(handle_marks(value) & SELECT_IMPORT) && kind != EVENT_RAISE)
		unwound_note_stray_exit(thread);
}

/* How many of the innermost Python frames run this code, going by the interpreter. */
static size_t running_depth(PyObject *code)
{
	PyObject *frame = python.current_frame(), *held = NULL;
	size_t count = 0;

	for (; frame; count++) {
		PyObject *running = python.frame_code(frame);

		python.release(running);
		if (running != code)
			break;
		frame = python.frame_back(frame);
		python.release(held);
		held = frame;
	}
	python.release(held);
	return count;
}

/* The same, going by the trace. */
static size_t recorded_depth(const struct thread *thread, handle_t handle)
{
	size_t count = 0;

	for (uint32_t depth = thread_depth(thread); depth; depth--) {
		if (unwound_is_of(&thread->frames[depth], handle))
			count++;
		else if (thread->frames[depth].function & FRAME_PYTHON)
			break;
	}
	return count;
}

void hooks_unwind(PyObject *code, long offset)
{
	uintptr_t value = code_get(code);

	/* In 3.15 the offset is that of the cache entry after the first RESUME. */
	if (python.starting || hooks_pause_matters() ||
	    hooks_entry_at(code, offset - 2) != EVENT_CALL ||
	    running_depth(code) <= recorded_depth(thread_current, value))
		hooks_exit(value, EVENT_RAISE);
}
