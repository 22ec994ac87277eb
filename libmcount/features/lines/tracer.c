#include "libmcount/features/lines/tracer.h"

#include <fnmatch.h>

#include "libmcount/cpython/objects.h"
#include "libmcount/features/lines/lines.h"
#include "libmcount/features/lines/positions.h"
#include "libmcount/python/evaluator.h"
#include "libmcount/python/hooks.h"
#include "libmcount/python/profile_hook.h"

/* What `use_tracing` holds in 3.11, which ors it into each opcode. */
#define DO_TRACING 255

/* The opcodes of `await` and `yield from`. */
#define YIELD_FROM_3_10 72
#define SEND_3_11 123

static THREAD_LOCAL struct {
	handle_t handle;	/* the function that ours is in place for, or 0 if it is not */
	PyObject *thread_state; /* the one that has ours */
	profile_t displaced;	/* the program's own, or NULL */

	/* The outermost chosen frame that no hook will see the end of. Ours stays until it ends. */
	PyObject *adopted;
} tracing;

static int on_trace(PyObject *self, PyObject *frame, int what, PyObject *argument);

static profile_t *slot_of(PyObject *state)
{
	return &PY_FIELD(profile_t, state, python.layout.thread_profile + THREAD_TRACE_FUNCTION);
}

/* Python reports no event while a trace or profile function runs. */
static bool is_in_callback(PyObject *state)
{
	return PY_FIELD(int, state, python.layout.thread_tracing);
}

/* The loop of 3.8 and 3.9 looks for a trace function only while this count is not 0. */
static int *tracer_count(void)
{
	void *holder =
		python.layout.version == PY(3, 8) ? (void *)python.runtime : python_interpreter();

	return &PY_FIELD(int, holder, python.layout.tracer_count);
}

/* As PyEval_SetTrace(), which from 3.8 the program's audit hooks would hear of. */
static void set_function(PyObject *state, profile_t function)
{
	const struct python_layout *layout = &python.layout;

	if (layout->version < PY(3, 8)) {
		python.set_trace(function, PY_FIELD(PyObject *, state,
						    layout->thread_profile + THREAD_TRACE_OBJECT));
		return;
	}
	if (layout->tracer_count)
		*tracer_count() += (function != NULL) - (*slot_of(state) != NULL);
	*slot_of(state) = function;

	/* At the end of a callback, Python works this out itself. */
	bool is_used = (function || PY_FIELD(profile_t, state, layout->thread_profile)) &&
		       !is_in_callback(state);

	if (layout->version == PY(3, 11))
		*PY_FIELD(uint8_t *, state, layout->thread_use_tracing) = is_used ? DO_TRACING : 0;
	else if (layout->version == PY(3, 10))
		*PY_FIELD(int *, state, layout->thread_use_tracing) = is_used;
	else
		PY_FIELD(int, state, layout->thread_use_tracing) = is_used;
}

static void take_slot(PyObject *state)
{
	if (*slot_of(state) == on_trace)
		return;
	tracing.displaced = *slot_of(state);
	set_function(state, on_trace);
}

/* After a pause, line_tracer_adopt() will find the chosen frames again. */
static bool is_idle(void)
{
	return pause_is_on() && (pause_is_settled() || recording_is_over());
}

/* Puts ours in place for this function, or with 0 takes it out. */
static void trace_for(PyObject *state, handle_t handle)
{
	if (tracing.handle && tracing.thread_state != state) {
		if (handle)
			lines_note_loss(handle, "it ran in a subinterpreter, inside a chosen "
						"function of another interpreter");
		return;
	}
	if (tracing.handle && *slot_of(state) != on_trace)
		lines_note_loss(tracing.handle, "it called sys.settrace, or had its trace function "
						"replaced in another way");
	tracing.handle = is_idle() ? 0 : handle;
	tracing.thread_state = state;
	if (tracing.handle)
		take_slot(state);
	else if (*slot_of(state) == on_trace)
		set_function(state, tracing.displaced);
}

/* A debugger may turn a frame's line events off, for all trace functions. */
static void check_line_events(PyObject *frame, handle_t handle)
{
	AUTO_RELEASE PyObject *wanted = python.attribute(frame, "f_trace_lines");

	if (wanted == python.no)
		lines_note_loss(handle, "the program's trace function turned f_trace_lines off");
}

static int on_trace(PyObject *self, PyObject *object, int what, PyObject *argument)
{
	size_t inner = python.layout.frame_object_frame;
	PyObject *frame = inner ? PY_FIELD(PyObject *, object, inner) : object;
	handle_t handle = lines_chosen(hooks_frame_code(frame));
	profile_t displaced = tracing.displaced;
	int result = 0;

	if (what == TRACE_LINE && handle) {
		struct position position = positions_of_frame(frame);

		lines_begin(handle, position.line, position.length);
	}
	if (unlikely(displaced)) {
		if (what == TRACE_RETURN && handle && python.layout.version >= PY(3, 7))
			check_line_events(object, handle);
		result = displaced(self, object, what, argument);

		/* It may have put another in its place, or none. */
		if (tracing.handle)
			take_slot(python.thread_state());
	}
	if (unlikely(is_idle() || (what == TRACE_RETURN && frame == tracing.adopted))) {
		tracing.adopted = NULL;
		trace_for(python.thread_state(), 0);
	}
	return result;
}

__attribute__((noinline)) static PyObject *evaluate_changing(PyObject *given, PyObject *frame,
							     int throwing, handle_t inner)
{
	PyObject *state = given ? given : python.thread_state();
	handle_t outer = tracing.handle;

	if (is_in_callback(state)) {
		if (inner)
			lines_note_loss(inner, "it ran inside a trace or profile function");
		return evaluator_wrapped(given, frame, throwing);
	}
	trace_for(state, inner);

	PyObject *result = evaluator_wrapped(given, frame, throwing);

	trace_for(state, outer && tracing.thread_state == state ? outer : 0);
	return result;
}

static PyObject *evaluate(PyObject *state, PyObject *frame, int throwing)
{
	handle_t inner = lines_chosen(hooks_frame_code(frame));

	if (likely(!tracing.handle && (!inner || is_idle())))
		return evaluator_wrapped(state, frame, throwing);
	return evaluate_changing(state, frame, throwing, inner);
}

/* `frame` is the one that runs from now on, or NULL. */
static void follow(PyObject *frame)
{
	handle_t handle = frame ? lines_chosen(hooks_frame_code(frame)) : 0;

	if (handle || tracing.handle)
		trace_for(python.thread_state(), handle);
}

void line_tracer_install(void)
{
	python_actions.follow_frame = follow;
	if (python.hook == PYTHON_HOOK_FRAME)
		evaluator_wrap(evaluate);
}

void line_tracer_remove(void)
{
	python_actions.follow_frame = NULL;
	evaluator_wrap(NULL);
}

void line_tracer_adopt(struct thread *thread UNUSED)
{
	PyObject *outermost = NULL;

	if (!python_actions.follow_frame)
		return;
	if (python.hook != PYTHON_HOOK_FRAME) {
		follow(python_running_frame());
		return;
	}
	for (PyObject *frame = python_running_frame(); frame; frame = python_outer_frame(frame))
		if (lines_chosen(hooks_frame_code(frame)))
			outermost = frame;
	if (outermost)
		tracing.adopted = outermost;
	follow(outermost);
}

void line_tracer_switch(void)
{
	if (tracing.adopted)
		line_tracer_adopt(NULL);
	else if (python_actions.follow_frame)
		follow(python_running_frame());
}

void line_tracer_flag_builtin(struct action *action, const char *qualname)
{
	action->lines =
		recording.has_lines &&
		(python.layout.version == PY(3, 10) || python.layout.version == PY(3, 11)) &&
		(fnmatch("*generator*.send", qualname, 0) == 0 ||
		 fnmatch("*coroutine*.send", qualname, 0) == 0);
}

static bool is_sending(PyObject *frame)
{
	PyObject *code = hooks_frame_code(frame);

	if (python.layout.version == PY(3, 11))
		return *PY_FIELD(uint8_t *, frame, python.layout.frame_position) == SEND_3_11;

	PyObject *bytes = PY_FIELD(PyObject *, code, python.layout.code_consts + CODE_BYTES);

	return OBJECT_FIELD(uint8_t, bytes, BYTES_DATA + python_frame_offset(frame, code)) ==
	       YIELD_FROM_3_10;
}

bool line_tracer_hides(const struct thread *thread, handle_t handle)
{
	return action_has_lines(handle) && tracing.handle && !tracing.displaced &&
	       !(thread_top(thread, thread_state(thread))->function & FRAME_NATIVE) &&
	       is_sending(python_running_frame());
}
