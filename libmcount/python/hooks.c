#include "libmcount/python/hooks.h"

#include "libmcount/python/startup.h"

void hooks_enter_slowly(PyObject *code, PyObject *globals, enum event_kind kind)
{
	if (python.starting && startup_hides_entry(code, globals))
		return;

	struct thread *thread = thread_attach();
	handle_t handle = thread && !thread->stopped ? code_handle(code, globals) : 0;

	if (handle) {
		unwound_close(thread, arch_stack_pointer());
		thread_enter(thread, handle, kind, 0);
	}
}

void hooks_exit_slowly(uintptr_t value, enum event_kind kind)
{
	if ((python.starting && startup_hides_exit()) || !code_is_handle(value))
		return;

	struct thread *thread = thread_attach();
	uint32_t depth = thread ? unwound_find(thread, value) : 0;

	if (depth) {
		unwound_close_inside(thread, depth);
		thread_exit(thread, kind);
		return;
	}

	/*
	 * Two kinds of frame may end without having been seen to begin: the import machinery that
	 * start-up ended inside, and one that failed before its first instruction.
	 */
	if (thread && !(handle_marks(value) & SELECT_IMPORT) && kind != EVENT_RAISE)
		unwound_note_stray_exit(thread);
}
