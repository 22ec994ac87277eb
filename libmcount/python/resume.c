#include "libmcount/python/resume.h"

#include <stdlib.h>

#include "libmcount/core/feature.h"
#include "libmcount/core/pause.h"
#include "libmcount/core/thread_lifecycle.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/python/hooks.h"
#include "libmcount/python/python.h"

struct entry {
	handle_t handle; /* 0 if it is not to be recorded */
	PyObject *frame;
};

struct stack {
	struct entry *entries; /* innermost first */
	size_t count;
	size_t capacity;
};

static void push(struct stack *stack, handle_t handle, PyObject *frame)
{
	if (stack->count == stack->capacity) {
		size_t capacity = 2 * stack->capacity + 64;
		struct entry *entries = realloc(stack->entries, capacity * sizeof(*entries));

		if (!entries)
			return;
		stack->entries = entries;
		stack->capacity = capacity;
	}
	stack->entries[stack->count++] = (struct entry){ handle, frame };
}

bool resume_has_ended(const struct frame *frame)
{
	if (!objects_may_be_used())
		return false;

	PyObject *running = python_running_frame();

	while (running && (uintptr_t)running != frame->position)
		running = python_outer_frame(running);

	/* A new frame may have the same address, so compare the function too. */
	return !running || !stale_is_of(frame, code_get(hooks_frame_code(running)));
}

static void read_frame_objects(struct stack *stack)
{
	PyObject *held = NULL;

	for (PyObject *frame = python.current_frame(); frame; held = frame) {
		PyObject *code = python.frame_code(frame), *globals = python.frame_globals(frame);

		python.release(code); /* the frame keeps it */
		push(stack, code_handle(code, globals),
		     PY_FIELD(PyObject *, frame, python.layout.frame_object_frame));
		python.release(globals);
		frame = python.frame_back(frame);
		python.release(held);
	}
}

static void read_stack(void *stack)
{
	FEATURES_TELL(thread_wakes);
	if (python.layout.version >= PY(3, 11)) {
		read_frame_objects(stack);
		return;
	}
	for (PyObject *frame = python_running_frame(); frame; frame = python_outer_frame(frame))
		push(stack, code_handle(hooks_frame_code(frame), hooks_frame_globals(frame)),
		     frame);
}

static void abandon_now(void *thread)
{
	thread_abandon(thread, runtime_clock());
}

/* Opens the interpreter's frames. Except under the frame hook, an event's own is among them. */
static void open_frames(bool is_python_event)
{
	struct thread *thread = thread_attach();
	struct stack stack = { 0 };

	pause_missed = 0;
	if (!thread)
		return;

	/* Close native calls made since the pause, or they would enclose Python's frames. */
	runtime_call(abandon_now, thread);
	objects_call(read_stack, &stack);
	FEATURES_TELL(thread_resumes, thread);

	size_t skipped = python.hook != PYTHON_HOOK_FRAME && is_python_event;

	/*
	 * We may miss these exits: the frames may have begun unhooked, and sys.monitoring overlooks
	 * a suspended greenlet's code.
	 */
	bool is_doubtful = thread_generation &&
			   (python.hook == PYTHON_HOOK_FRAME || python_actions.may_switch_stacks());

	for (size_t i = stack.count; i > skipped; i--) {
		const struct entry *entry = &stack.entries[i - 1];

		if (!entry->handle)
			continue;

		uint32_t site =
			entry->handle & HANDLE_SITED
				? callers_find(python_outer_frame(entry->frame), entry->handle)
				: event_operand(entry->handle);

		thread_enter_from(thread, entry->handle | (is_doubtful ? FRAME_DOUBTFUL : 0), site,
				  EVENT_INHERIT, is_doubtful ? (uintptr_t)entry->frame : 0);
		if (entry->handle & HANDLE_AWAITS)
			python_actions.enter_task(thread, EVENT_INHERIT, entry->frame);
	}

	/* Name it last, so as not to break the run of inherited frames that readers search. */
	for (size_t i = skipped; i < stack.count; i++)
		if (stack.entries[i].handle & HANDLE_RUNS_THREAD)
			hooks_name_thread(stack.entries[i].frame);
	runtime_call(free, stack.entries);
}

static bool has_missed(void)
{
	return pause_missed & PAUSE_MISSED_PYTHON;
}

bool resume_skips_entry(PyObject *code, PyObject *globals, PyObject *frame)
{
	if (!pause_holds()) {
		if (has_missed())
			open_frames(true);
		return false;
	}

	/* The functions that this code defines get their qualified names from it, and the frame
	 * hook needs a handle in any case. */
	if ((frame || !python.layout.code_qualname) && !thread_is_muted())
		code_handle_entering(code, globals, frame);
	return true;
}

bool resume_skips_builtin(void)
{
	if (pause_holds())
		return true;
	if (has_missed() && !python.starting && objects_may_be_used())
		open_frames(false);
	return false;
}

bool resume_skips_exit(void)
{
	if (pause_holds())
		return true;
	if (!has_missed())
		return false;
	open_frames(true);
	return true;
}

struct thread *resume_thread(void)
{
	if (!runtime_start())
		return NULL;
	pause_notice();
	if (pause_matters(PAUSE_MISSED_NATIVE | PAUSE_MISSED_PYTHON) &&
	    (pause_is_settled() || (python_is_at_hand() ? resume_skips_builtin() : pause_holds())))
		return NULL;

	struct thread *thread = thread_attach();

	if (thread)
		stale_close(thread, arch_stack_pointer());
	return thread;
}
