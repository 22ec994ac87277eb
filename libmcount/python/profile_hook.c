/*
 * Records through PyEval_SetProfile. That hook belongs to one thread, and the program's own
 * profiler can displace it. So something else must notice a thread that lacks it: the PEP 523 slot,
 * or on 2.7 the tp_call of functions and the tp_dealloc of frames.
 */
#include "libmcount/python/profile_hook.h"

#include "libmcount/python/evaluator.h"
#include "libmcount/python/hooks.h"

/* From 3.12 the hook is built on sys.monitoring, and the thread state says which event it is. */
enum {
	MONITORING_YIELD = 3,
	MONITORING_UNWIND_3_12 = 12
};

static PyObject *(*call_function)(PyObject *, PyObject *, PyObject *);
static void (*free_frame)(PyObject *);

static bool is_removed;

static void enter(PyObject *code, enum event_kind kind)
{
	uintptr_t value = code_get(code);

	if (!hooks_try_enter_running(code, value, kind, 0))
		hooks_enter_slowly(code, python.globals(), kind, NULL);
	else
		hooks_entered(value, kind, NULL);
}

static void record_from_3_12(PyObject *frame, int what, PyObject *result)
{
	PyObject *code = python.frame_code(frame);
	int event = PY_FIELD(int, python.thread_state(), python.layout.thread_what_event);

	/* Early 3.12 passes None for an exception too. */
	bool raised =
		!result || (python.layout.version == PY(3, 12) && event == MONITORING_UNWIND_3_12);

	python.release(code); /* the frame keeps it */
	if (what == TRACE_CALL)
		enter(code, hooks_entry_at(code, python.frame_object_offset(frame)));
	else if (raised)
		hooks_unwind(code, python.frame_object_offset(frame), NULL);
	else
		hooks_leave(code_get(code),
			    event == MONITORING_YIELD ? EVENT_SUSPEND : EVENT_RETURN, NULL, result);
}

static void record_to_3_11(PyObject *frame, int what, PyObject *result)
{
	PyObject *object = frame;

	if (python.layout.frame_object_frame)
		frame = PY_FIELD(PyObject *, frame, python.layout.frame_object_frame);

	PyObject *code = hooks_frame_code(frame);
	bool generator = hooks_is_generator(code);

	if (what == TRACE_CALL)
		enter(code, generator ? hooks_generator_entry(frame, code) : EVENT_CALL);
	else if (!result && python.layout.version == PY(3, 11))
		hooks_unwind(code, python.frame_object_offset(object), NULL);
	else
		hooks_leave(code_get(code),
			    !result	? EVENT_RAISE
			    : generator ? hooks_generator_exit(frame)
					: EVENT_RETURN,
			    NULL, result);
	if (unlikely(python_actions.follow_frame))
		python_actions.follow_frame(what == TRACE_CALL ? frame : python_outer_frame(frame));
}

static void set_hook(profile_t hook)
{
	PyObject *type, *value, *traceback;

	python.error_fetch(&type, &value, &traceback);
	python.set_profile(hook, NULL);
	python.error_restore(type, value, traceback);
}

static void record(PyObject *frame, int what, PyObject *argument)
{
	if (what != TRACE_CALL && what != TRACE_RETURN)
		return;
	if (python.layout.version >= PY(3, 12))
		record_from_3_12(frame, what, argument);
	else
		record_to_3_11(frame, what, argument);
}

static int on_profile_event(PyObject *self UNUSED, PyObject *frame, int what, PyObject *argument)
{
	if (unlikely(is_removed))
		set_hook(NULL);
	else
		record(frame, what, argument);
	return 0;
}

static profile_t hook_of(PyObject *thread_state)
{
	return PY_FIELD(profile_t, thread_state, python.layout.thread_profile);
}

static void keep_hook(PyObject *thread_state)
{
	profile_t hook = hook_of(thread_state);

	if (likely(hook == on_profile_event))
		return;
	if (hook || python.globals())
		process_gap("a thread ran Python code without xtrace's profile hook, under the "
			    "program's own profiler or straight from C; those calls are left out",
			    0);
	if (!hook)
		set_hook(on_profile_event);
}

static PyObject *on_evaluate(PyObject *thread_state, PyObject *frame, int throwing)
{
	keep_hook(thread_state ? thread_state : python.thread_state());
	return evaluator_run(thread_state, frame, throwing);
}

static PyObject *on_call_function(PyObject *function, PyObject *arguments, PyObject *keywords)
{
	keep_hook(*python.current_thread);
	return call_function(function, arguments, keywords);
}

/* Calls between Python functions bypass tp_call, but they still free a frame. */
static void on_free_frame(PyObject *frame)
{
	PyObject *thread_state = *python.current_thread;

	if (thread_state && hook_of(thread_state) != on_profile_event && python.globals())
		keep_hook(thread_state);
	free_frame(frame);
}

/* 2.7 gives us control inside its first frame and will report that frame's end, so open it. */
static void enter_open_frames(PyObject *frame)
{
	if (!frame)
		return;
	enter_open_frames(PY_FIELD(PyObject *, frame, python.layout.frame_back));
	hooks_enter_slowly(hooks_frame_code(frame), hooks_frame_globals(frame), EVENT_CALL, NULL);
}

void profile_hook_install(void)
{
	is_removed = false;

	/* A block may begin under the program's own profiler, which must stay. */
	if (hook_of(python.thread_state()))
		keep_hook(python.thread_state());
	else
		set_hook(on_profile_event);
	if (python.layout.version != PY(2, 7)) {
		evaluator_install(on_evaluate);
		return;
	}
	python_wrap_slot(python.function_type, TYPE_CALL, on_call_function,
			 (void **)&call_function);
	python_wrap_slot(python.frame_type, TYPE_DEALLOC, on_free_frame, (void **)&free_frame);
	enter_open_frames(python.current_frame());
}

void profile_hook_remove(void)
{
	is_removed = true;
}

void profile_hook_extend(void)
{
	set_hook(on_profile_event);
}

/* State while the profile hook stands in for the frame hook; see profile_hook_stand_in(). */
static THREAD_LOCAL struct {
	PyObject *frame; /* skipped, as the frame hook records it */
	uint64_t threads_made;
} stand_in;

static uint64_t threads_made(void)
{
	return PY_FIELD(uint64_t, python_interpreter(), python.layout.interpreter_threads_made);
}

static void report_no_stack(void)
{
	process_gap(
		python.layout.version >= PY(3, 12)
			? "deep recursion used up a stack that cannot be moved, so calls were left "
			  "out until it unwound; use --hook monitor"
			: "deep recursion used up a stack that cannot be moved, so calls may be "
			  "left out until it unwound; give the thread a larger stack",
		0);
}

static int on_stand_in_event(PyObject *self UNUSED, PyObject *frame, int what, PyObject *argument)
{
	if (threads_made() != stand_in.threads_made || hooks_pause_matters())
		report_no_stack();
	if (PY_FIELD(PyObject *, frame, python.layout.frame_object_frame) != stand_in.frame)
		record(frame, what, argument);
	return 0;
}

/* Before 3.11 this would save no stack. From 3.12, leaving the slot lets later calls bypass it. */
static bool can_stand_in(profile_t hook)
{
	return python.layout.version == PY(3, 11) && (!hook || hook == on_profile_event) &&
	       !python.next_thread(python.first_thread(python_interpreter())) &&
	       !python_actions.may_switch_stacks();
}

void profile_hook_stand_in(PyObject *frame, void (*evaluate)(void *), void *argument)
{
	profile_t hook = hook_of(python.thread_state());

	if (!can_stand_in(hook)) {
		report_no_stack();
		evaluate(argument);
		return;
	}
	stand_in.frame = hook ? NULL : frame;
	stand_in.threads_made = threads_made();
	set_hook(on_stand_in_event);
	evaluate(argument);
	if (hook_of(python.thread_state()) != on_stand_in_event ||
	    python_actions.may_switch_stacks())
		report_no_stack();
	if (hook_of(python.thread_state()) == on_stand_in_event)
		set_hook(hook);
}
