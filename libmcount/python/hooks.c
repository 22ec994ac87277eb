#include "libmcount/python/hooks.h"

#include "libmcount/core/thread_names.h"
#include "libmcount/core/triggers.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/python/parameters.h"
#include "libmcount/python/resume.h"
#include "libmcount/python/startup.h"

struct python_actions python_actions;

static void adopt_thread(void *object)
{
	AUTO_FREE char *name = object_own_text(object, "_name");

	if (name)
		thread_names_adopt(object, name);
}

void hooks_name_thread(PyObject *frame)
{
	PyObject *self = parameters_local(frame, 0);

	if (self)
		objects_call(adopt_thread, self);
}

/* `frame` is that of the setter of Thread.name. A thread's ident is its pthread_t. */
static void rename_thread(void *frame)
{
	PyObject *self = parameters_local(frame, 0);
	PyObject **dictionary = self ? python.dict_of(self) : NULL;
	PyObject *ident = dictionary ? python_item(*dictionary, "_ident") : NULL;
	AUTO_FREE char *name = python_text(parameters_local(frame, 1));

	if (name && *name && ident && type_has(python_type(ident), TYPE_IS_INT))
		thread_names_change((pthread_t)python.as_long(ident), self, name);
}

bool hooks_try_enter_sited(PyObject *code, uintptr_t value, enum event_kind kind,
			   uintptr_t position)
{
	PyObject *state = python.thread_state();

	return hooks_try_enter_from(true, hooks_owner(state), callers_of_running(state, code),
				    value, kind, position);
}

/* The frame hook's frame is not running yet, so its caller's is. */
static uint32_t find_site(struct thread *thread, PyObject *code, handle_t handle, PyObject *frame)
{
	if (!(handle & HANDLE_SITED))
		return event_operand(handle);

	PyObject *caller =
		frame ? python_running_frame() : callers_of_running(python.thread_state(), code);

	return sites_refined(thread, handle, callers_find(caller, handle), 0);
}

static bool is_importer(handle_t handle)
{
	return (handle & HANDLE_ACTS) && action_of(handle)->imports;
}

/* Lets the C functions that the new frame calls find their line quickly. */
static void note_owner(struct thread *thread, handle_t handle)
{
	struct frame *top = thread_top(thread, thread_state(thread));

	if (top->function == (uint32_t)handle)
		top->owner = hooks_owner(python.thread_state());
}

/* Reads the values before the entry is timed, so that their cost is not charged to the function. */
__attribute__((noinline)) static void enter_looking(struct thread *thread, handle_t handle,
						    uint32_t site, enum event_kind kind,
						    PyObject *frame)
{
	unsigned wanted = kind == EVENT_CALL ? values_wanted(thread, handle) : 0;
	bool imports = kind == EVENT_CALL && is_importer(handle);
	AUTO(values_end) struct values arguments;
	struct values callers;

	values_begin(&arguments);
	values_begin(&callers);
	if (wanted & SELECT_BACKTRACE)
		python_actions.take_backtrace(&callers, thread, NULL);
	if (handle & HANDLE_RUNS_THREAD)
		hooks_name_thread(frame ? frame : python_running_frame());
	if (handle & HANDLE_RENAMES_THREAD)
		objects_call(rename_thread, frame ? frame : python_running_frame());
	if (wanted & SELECT_ARGUMENTS)
		parameters_add(&arguments, handle, frame);
	else if (imports)
		parameters_add_module(&arguments, frame);
	if (!thread_enter_from(thread, handle, site, kind, 0))
		return;
	hooks_entered(handle, kind, frame);
	if ((wanted & SELECT_ARGUMENTS) || imports)
		values_write(thread, NOTE_ARGUMENTS, &arguments);
	values_write(thread, NOTE_BACKTRACE, &callers);
}

/* A resume fires nothing, but its function is named too, so that the next is quick. */
static void meet_triggers(PyObject *code, PyObject *globals, enum event_kind kind, PyObject *frame)
{
	handle_t handle = code_handle_entering(code, globals, frame);

	if (kind == EVENT_CALL)
		triggers_meet(handle);
}

void hooks_enter_slowly(PyObject *code, PyObject *globals, enum event_kind kind, PyObject *frame)
{
	if (python.starting && startup_hides_entry(code, globals))
		return;
	pause_notice();
	if (triggers_are_watching())
		meet_triggers(code, globals, kind, frame);
	if (hooks_pause_matters() && resume_skips_entry(code, globals, frame))
		return;

	struct thread *thread = thread_attach();
	handle_t handle =
		thread && !thread->stopped ? code_handle_entering(code, globals, frame) : 0;

	if (thread)
		stale_close(thread, arch_stack_pointer());

	uint32_t site = find_site(thread, code, handle, frame);

	if ((handle & HANDLE_ACTS) && action_of(handle)->sync && kind == EVENT_CALL)
		python_actions.enter_sync(handle, frame);
	if ((handle & HANDLE_ACTS) && action_of(handle)->logs && kind == EVENT_CALL)
		python_actions.note_record(frame, false);
	if ((handle & HANDLE_ACTS) && action_of(handle)->handoff && kind == EVENT_CALL)
		python_actions.enter_handoff(handle, frame);
	if (action_values(handle) || is_importer(handle) ||
	    (handle & HANDLE_LOOKED_INTO & ~HANDLE_ACTS))
		enter_looking(thread, handle, site, kind, frame);
	else if (handle && thread_enter_from(thread, handle, site, kind, 0))
		hooks_entered(handle, kind, frame);
	if (handle & HANDLE_SITED)
		note_owner(thread, handle);
	if (action_has_lines(handle))
		python_actions.enter_lines(thread, handle, kind, frame);
}

/* A coroutine is identified by the address of its frame. */
static uintptr_t identity_of(PyObject *frame)
{
	return (uintptr_t)(frame ? frame : python.current_frame());
}

void hooks_note_coroutine(uintptr_t value, enum event_kind kind, PyObject *frame)
{
	struct thread *thread = thread_current;
	struct frame *top = thread_top(thread, thread_state(thread));

	if (!code_is_handle(value) || top->function != (uint32_t)value)
		return;
	top->position |= POSITION_COROUTINE;
	if ((top[-1].function & FRAME_TYPES) != FRAME_PYTHON ||
	    !(top[-1].position & POSITION_COROUTINE) || (top[-1].selection & SELECT_HIDDEN))
		python_actions.enter_task(thread, kind, frame);
	if (unlikely(regions_waiting))
		regions_wake(thread, identity_of(frame));
}

__attribute__((noinline)) static void write_outcome(struct thread *thread, enum event_kind kind,
						    PyObject *outcome)
{
	AUTO(values_end) struct values result;

	values_begin(&result);
	if (kind == EVENT_RAISE)
		values_add_raised(&result, outcome);
	else if (kind == EVENT_RETURN)
		values_add_object(&result, outcome);
	values_write(thread, NOTE_RESULT, &result);
}

void hooks_exit_slowly(uintptr_t value, enum event_kind kind, PyObject *frame)
{
	hooks_exit_with(value, kind, frame, NULL);
}

void hooks_exit_with(uintptr_t value, enum event_kind kind, PyObject *frame, PyObject *outcome)
{
	if (python.starting && startup_hides_exit())
		return;
	pause_notice();
	if ((hooks_pause_matters() && resume_skips_exit()) || !code_is_handle(value))
		return;

	/* The call began under an earlier recording's frame hook, and is closed already. */
	if (!handle_is_current(value) && python.hook != PYTHON_HOOK_FRAME)
		return;

	struct thread *thread = thread_attach();
	uint32_t depth = thread ? stale_find(thread, value) : 0;

	if (depth) {
		struct regions open;

		regions_lift(thread, depth, &open);
		stale_close_inside(thread, depth);
		if (outcome && (action_values(value) & SELECT_RESULT))
			write_outcome(thread, kind, outcome);
		thread_exit(thread, kind);
		stale_close_ended(thread);
		if ((value & HANDLE_ACTS) && action_of(value)->syncs_at_exit)
			python_actions.exit_sync(value);
		if ((value & HANDLE_ACTS) && action_of(value)->logs)
			python_actions.note_record(frame, true);
		if (open.count && kind == EVENT_SUSPEND && (value & HANDLE_AWAITS))
			regions_put_aside(&open, identity_of(frame));
		else
			regions_put_back(thread, &open);
		return;
	}

	/*
	 * Two kinds of frame may end without a recorded entry, and need no gap: import machinery
	 * that was open when start-up ended, and a frame that raised before its first instruction.
	 */
	if (!thread || thread->stopped || (handle_marks(value) & SELECT_IMPORT) ||
	    kind == EVENT_RAISE)
		return;

	/* A thread can fetch a function's first instruction just before another instruments it. */
	if (python.layout.free_threaded && python.hook == PYTHON_HOOK_MONITOR)
		process_gap("free-threaded Python did not report the start of a call, as when two "
			    "threads first call a function at once, or one switches stacks; that "
			    "call is left out, and others may be nested wrongly",
			    0);
	else
		stale_note_stray_exit(thread);
}

/* Counts the innermost consecutive frames on the interpreter's stack whose code has this value. */
static size_t running_depth(uintptr_t value)
{
	PyObject *frame = python.current_frame(), *held = NULL;
	size_t count = 0;

	for (; frame; count++) {
		PyObject *running = python.frame_code(frame);

		python.release(running);
		if (code_get(running) != value)
			break;
		frame = python.frame_back(frame);
		python.release(held);
		held = frame;
	}
	python.release(held);
	return count;
}

/* As running_depth(), but counts the frames that the trace has open. */
static size_t recorded_depth(const struct thread *thread, handle_t handle)
{
	size_t count = 0;

	for (uint32_t depth = thread_depth(thread); depth; depth--) {
		if (stale_is_of(&thread->frames[depth], handle))
			count++;
		else if (thread->frames[depth].function & FRAME_PYTHON)
			break;
	}
	return count;
}

void hooks_unwind(PyObject *code, long offset, PyObject *type)
{
	uintptr_t value = code_get(code);

	/* In 3.15 the offset is that of the cache entry after the first RESUME. */
	if (python.starting || hooks_pause_matters() ||
	    hooks_entry_at(code, offset - 2) != EVENT_CALL ||
	    running_depth(value) <= recorded_depth(thread_current, value))
		hooks_leave(value, EVENT_RAISE, NULL, type);
}
