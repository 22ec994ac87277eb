#include "libmcount/python/resume.h"

#include <stdlib.h>

#include "libmcount/attach.h"
#include "libmcount/builtins/builtins.h"
#include "libmcount/builtins/objects.h"
#include "libmcount/pause.h"
#include "libmcount/python/hooks.h"

/* f_back, which up to 3.10 follows the header and a size. */
#define FRAME_BACK 8

struct stack {
	handle_t *handles; /* innermost first */
	size_t count;
	size_t capacity;
};

static void push(struct stack *stack, handle_t handle)
{
	if (stack->count == stack->capacity) {
		size_t capacity = 2 * stack->capacity + 64;
		handle_t *handles = realloc(stack->handles, capacity * sizeof(*handles));

		if (!handles)
			return;
		stack->handles = handles;
		stack->capacity = capacity;
	}
	if (handle)
		stack->handles[stack->count++] = handle;
}

static void read_frame_objects(struct stack *stack)
{
	PyObject *held = NULL;

	for (PyObject *frame = python.current_frame(); frame; held = frame) {
		PyObject *code = python.frame_code(frame), *globals = python.frame_globals(frame);

		push(stack, code_handle(code, globals));
		python.release(globals);
		python.release(code);
		frame = python.frame_back(frame);
		python.release(held);
	}
}

static void read_stack(void *stack)
{
	builtins_catch_up();
	if (python.layout.version >= PY(3, 11)) {
		read_frame_objects(stack);
		return;
	}
	for (PyObject *frame = python.current_frame(); frame;
	     frame = OBJECT_FIELD(PyObject *, frame, FRAME_BACK))
		push(stack, code_handle(hooks_frame_code(frame), hooks_frame_globals(frame)));
}

static void abandon_now(void *thread)
{
	thread_abandon(thread, runtime_clock());
}

static void free_stack(void *stack)
{
	free(((struct stack *)stack)->handles);
}

/* All but the frame hook are told of a frame while it is the interpreter's innermost. */
static void open_frames(bool is_python_event)
{
	struct thread *thread = thread_attach();
	struct stack stack = { 0 };

	pause_missed = 0;
	if (!thread)
		return;

	/* Native functions that began since the pause ended belong inside Python's frames. */
	runtime_call(abandon_now, thread);
	objects_call(read_stack, &stack);

	size_t skipped = python.hook != PYTHON_HOOK_FRAME && is_python_event;

	for (size_t i = stack.count; i > skipped; i--)
		thread_enter(thread, stack.handles[i - 1], EVENT_INHERIT, 0);
	runtime_call(free_stack, &stack);
}

static bool has_missed(void)
{
	return pause_missed & PAUSE_MISSED_PYTHON;
}

bool resume_skips_entry(PyObject *code, PyObject *globals)
{
	if (!pause_holds()) {
		if (has_missed())
			open_frames(true);
		return false;
	}

	/* The functions that this code defines get their qualified names from it. */
	if (!python.layout.code_qualname && !thread_is_muted())
		code_handle(code, globals);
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
