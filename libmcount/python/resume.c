#include "libmcount/python/resume.h"

#include <pthread.h>
#include <stdlib.h>

#include "libmcount/core/feature.h"
#include "libmcount/core/pause.h"
#include "libmcount/core/thread_lifecycle.h"
#include "libmcount/core/thread_names.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/python/hooks.h"
#include "libmcount/python/parameters.h"
#include "libmcount/python/python.h"

/* In every release, a thread state has its pthread_t within this much. */
#define THREAD_ID_REACH 224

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

static void read_frame_objects(struct stack *stack, PyObject *innermost)
{
	PyObject *held = NULL;

	for (PyObject *frame = innermost; frame; held = frame) {
		PyObject *code = python.frame_code(frame), *globals = python.frame_globals(frame);

		python.release(code); /* the frame keeps it */
		push(stack, code_handle(code, globals),
		     PY_FIELD(PyObject *, frame, python.layout.frame_object_frame));
		python.release(globals);
		frame = python.frame_back(frame);
		python.release(held);
	}
}

static void read_frames(struct stack *stack, PyObject *innermost)
{
	for (PyObject *frame = innermost; frame; frame = python_outer_frame(frame))
		push(stack, code_handle(hooks_frame_code(frame), hooks_frame_globals(frame)),
		     frame);
}

static void read_stack(void *stack)
{
	FEATURES_TELL(thread_wakes);
	if (python.layout.version >= PY(3, 11))
		read_frame_objects(stack, python.current_frame());
	else
		read_frames(stack, python_running_frame());
}

static void abandon_now(void *thread)
{
	thread_abandon(thread, runtime_clock());
}

/*
 * We may miss the exits of inherited frames: they may have begun unhooked, and sys.monitoring
 * overlooks a suspended greenlet's code.
 */
static void inherit(struct thread *thread, const struct entry *entry)
{
	bool is_doubtful = thread_generation &&
			   (python.hook == PYTHON_HOOK_FRAME || python_actions.may_switch_stacks());
	uint32_t site = entry->handle & HANDLE_SITED
				? callers_find(python_outer_frame(entry->frame), entry->handle)
				: event_operand(entry->handle);

	thread_enter_from(thread, entry->handle | (is_doubtful ? FRAME_DOUBTFUL : 0), site,
			  EVENT_INHERIT, is_doubtful ? (uintptr_t)entry->frame : 0);
}

/*
 * Keeps the prepared frames that are still open, and closes the rest. No Python call has begun
 * since, or it would have come here. Returns how many entries are left to open.
 */
static size_t keep_prepared(struct thread *thread, const struct stack *stack, size_t skipped)
{
	uint32_t kept = 0;
	size_t left = stack->count;

	for (; left > skipped; left--) {
		handle_t handle = stack->entries[left - 1].handle;

		if (handle && (kept == thread_depth(thread) ||
			       !stale_is_of(&thread->frames[kept + 1], handle)))
			break;
		kept += handle != 0;
	}
	while (thread_depth(thread) > kept)
		thread_exit(thread,
			    thread_top(thread, thread_state(thread))->function & FRAME_NATIVE
				    ? EVENT_ABANDON
				    : EVENT_RETURN);
	return left;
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
	if (!thread_was_prepared)
		runtime_call(abandon_now, thread);
	objects_call(read_stack, &stack);
	FEATURES_TELL(thread_resumes, thread);

	size_t skipped = python.hook != PYTHON_HOOK_FRAME && is_python_event;
	size_t left = thread_was_prepared ? keep_prepared(thread, &stack, skipped) : stack.count;

	thread_was_prepared = false;
	for (size_t i = left; i > skipped; i--) {
		const struct entry *entry = &stack.entries[i - 1];

		if (!entry->handle)
			continue;
		inherit(thread, entry);
		if (entry->handle & HANDLE_AWAITS)
			python_actions.enter_task(thread, EVENT_INHERIT, entry->frame);
	}

	/* Name it last, so as not to break the run of inherited frames that readers search. */
	for (size_t i = skipped; i < stack.count; i++)
		if (stack.entries[i].handle & HANDLE_RUNS_THREAD)
			hooks_name_thread(stack.entries[i].frame);
	runtime_call(free, stack.entries);
}

static void read_other_stack(struct stack *stack, PyObject *state)
{
	if (python.layout.version < PY(3, 11)) {
		read_frames(stack, python_frame_in(state));
		return;
	}

	PyObject *(*frame_of)(PyObject * state) = python_symbol("PyThreadState_GetFrame");
	AUTO_RELEASE PyObject *innermost = frame_of(state);

	read_frame_objects(stack, innermost);
}

/* Returns the thread's id, or 0. A thread state may have outlived its thread. */
static int32_t tid_of(PyObject *state)
{
	PyObject *own = python.thread_state();
	size_t offset = 0;
	clockid_t clock;

	while (offset < THREAD_ID_REACH && PY_FIELD(pthread_t, own, offset) != pthread_self())
		offset += sizeof(pthread_t);

	pthread_t thread = PY_FIELD(pthread_t, state, offset);

	if (offset == THREAD_ID_REACH || !sys_is_readable((void *)thread) ||
	    pthread_getcpuclockid(thread, &clock) != 0 || !sys_read_clock(clock))
		return 0;
	return ~(clock >> 3);
}

static void open_other(int32_t tid, const struct stack *stack)
{
	struct thread *thread = tid ? thread_prepare(tid) : NULL;

	if (!thread)
		return;
	for (size_t i = stack->count; i--;)
		if (stack->entries[i].handle)
			inherit(thread, &stack->entries[i]);
	for (size_t i = 0; i < stack->count; i++) {
		const struct entry *entry = &stack->entries[i];
		PyObject *self = entry->handle & HANDLE_RUNS_THREAD
					 ? parameters_local(entry->frame, 0)
					 : NULL;
		AUTO_FREE char *name = self ? object_own_text(self, "_name") : NULL;

		if (name)
			thread_names_write(thread, name);
	}
}

void resume_open_others(void)
{
	for (PyObject *state = python.first_thread(python_interpreter()); state;
	     state = python.next_thread(state)) {
		struct stack stack = { 0 };

		if (state != python.thread_state())
			read_other_stack(&stack, state);
		if (stack.count)
			open_other(tid_of(state), &stack);
		free(stack.entries);
	}
}

/* pause_holds(), for where Python is calling a function, and so may be called itself. */
static bool holds_at_call(void)
{
	if (!pause_holds())
		return false;
	if ((*recording.paused & PAUSE_ENDED) && !thread_is_muted())
		FEATURES_TELL(hooks_may_go);
	return true;
}

static bool has_missed(void)
{
	return pause_missed & PAUSE_MISSED_PYTHON;
}

bool resume_skips_entry(PyObject *code, PyObject *globals, PyObject *frame)
{
	if (!holds_at_call()) {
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
	if (holds_at_call())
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
