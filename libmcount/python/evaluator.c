#include "libmcount/python/evaluator.h"

#include "libmcount/core/process.h"
#include "libmcount/os/lookup.h"
#include "libmcount/python/profile_hook.h"

/* What 3.12 and 3.13 take from their allowance of C recursion for each entry to the loop. */
#define LOOP_RECURSION_COST 2

evaluator_t evaluator_next, evaluator_wrapped;

static evaluator_t installed, wrapping;
static void *displaced; /* what the main interpreter's slot held before us */
static void *inner;	/* `displaced`, or call_tool() */

/* The hook that another tool has asked for, and the interpreter in which it asked. */
static evaluator_t tool;
static PyObject *tool_interpreter;

/* The main interpreter, for as long as a tool could overwrite its slot without our noticing. */
static PyObject *watched;

static PyObject *call_old_hook(PyObject *frame, int throwing)
{
	return installed(NULL, frame, throwing);
}

static PyObject *call_old_loop(PyObject *thread_state UNUSED, PyObject *frame, int throwing)
{
	return ((old_evaluator_t)displaced)(frame, throwing);
}

static PyObject *call_loop_for_free(PyObject *thread_state, PyObject *frame, int throwing)
{
	int *remaining = &PY_FIELD(int, thread_state, python.layout.thread_c_recursion);

	*remaining += LOOP_RECURSION_COST;

	PyObject *result = ((evaluator_t)inner)(thread_state, frame, throwing);

	*remaining -= LOOP_RECURSION_COST;
	return result;
}

static PyObject *call_tool(PyObject *thread_state, PyObject *frame, int throwing)
{
	evaluator_t own = tool;
	bool is_its = own && tool_interpreter == PY_FIELD(PyObject *, thread_state,
							  python.layout.thread_interpreter);

	return (is_its ? own : (evaluator_t)displaced)(thread_state, frame, throwing);
}

static bool is_old(void)
{
	return python.layout.version < PY(3, 9);
}

static void *own_function(void)
{
	return is_old() ? (void *)call_old_hook : (void *)installed;
}

static void *read_slot(PyObject *interpreter)
{
	return is_old() ? PY_FIELD(void *, interpreter, python.layout.interpreter_eval_frame)
			: python.get_evaluator(interpreter);
}

static void write_slot(PyObject *interpreter, void *function)
{
	if (is_old())
		PY_FIELD(void *, interpreter, python.layout.interpreter_eval_frame) = function;
	else
		python.set_evaluator(interpreter, function);
}

static void use_tool(PyObject *interpreter, void *function)
{
	tool = function;
	tool_interpreter = function ? interpreter : NULL;
	inner = function ? (void *)call_tool : displaced;
	evaluator_wrapped = is_old()			       ? call_old_loop
			    : python.layout.thread_c_recursion ? call_loop_for_free
							       : (evaluator_t)inner;
	evaluator_wrap(wrapping);
}

void evaluator_wrap(evaluator_t wrapper)
{
	wrapping = wrapper;
	evaluator_next = wrapper ? wrapper : evaluator_wrapped;
}

static void report_displaced(void)
{
	process_gap("another tool took xtrace's place as Python's frame evaluator; the calls that "
		    "it did not pass on are left out",
		    0);
}

/* Other tools see the slot as they would untraced, and their hooks run inside xtrace's. */
static void *on_get_evaluator(PyObject *interpreter)
{
	void *function = read_slot(interpreter);

	if (function != installed)
		return function;
	return interpreter == tool_interpreter ? (void *)tool : displaced;
}

static void on_set_evaluator(PyObject *interpreter, void *function)
{
	bool withdraws = !function || function == displaced || function == installed;

	if (read_slot(interpreter) != installed) {
		write_slot(interpreter, function);
	} else if (!tool || interpreter == tool_interpreter) {
		use_tool(interpreter, withdraws ? NULL : function);
	} else if (!withdraws) {
		report_displaced();
		write_slot(interpreter, function);
	}
}

/*
 * Redirects the symbols that other tools use, so that they share the slot with us. Up to 3.8 a tool
 * writes to the slot directly, but it passes each frame on, either to the previous hook or to the
 * interpreter's loop. Both then lead to xtrace's hook.
 */
static bool share_slot(void)
{
	if (is_old())
		return lookup_redirect(python.object, "_PyEval_EvalFrameDefault", call_old_hook);
	return lookup_redirect(python.object, "_PyInterpreterState_SetEvalFrameFunc",
			       on_set_evaluator) &&
	       lookup_redirect(python.object, "_PyInterpreterState_GetEvalFrameFunc",
			       on_get_evaluator);
}

void evaluator_install(evaluator_t hook)
{
	PyObject *interpreter = python_interpreter();

	installed = hook;
	displaced = read_slot(interpreter);
	use_tool(NULL, NULL);
	write_slot(interpreter, own_function());
	watched = share_slot() && is_old() ? NULL : interpreter;
}

void *evaluator_displaced(void)
{
	return displaced;
}

bool evaluator_remove(void)
{
	PyObject *interpreter = python_interpreter();

	if (read_slot(interpreter) != own_function())
		return false;
	write_slot(interpreter, interpreter == tool_interpreter ? (void *)tool : displaced);
	evaluator_forget();
	return true;
}

bool evaluator_extend(void)
{
	PyObject *interpreter = python_interpreter();

	/* An earlier interpreter may have had this address. */
	if (interpreter == tool_interpreter)
		use_tool(NULL, NULL);
	if (read_slot(interpreter) != displaced)
		return false;
	write_slot(interpreter, own_function());
	return true;
}

void evaluator_check(void)
{
	if (watched && read_slot(watched) != own_function())
		report_displaced();
}

void evaluator_forget(void)
{
	watched = NULL;
}

struct evaluation {
	PyObject *thread_state;
	PyObject *frame;
	int throwing;
	PyObject *result;
};

static void evaluate(void *argument)
{
	struct evaluation *evaluation = argument;

	evaluation->result =
		evaluator_next(evaluation->thread_state, evaluation->frame, evaluation->throwing);
}

/* Runs the frame with our hook removed, so that its calls take no more C stack than untraced. */
static void evaluate_unhooked(struct evaluation *evaluation)
{
	PyObject *interpreter = python_interpreter(), *was_watched = watched;

	if (interpreter == tool_interpreter || read_slot(interpreter) != own_function()) {
		evaluate(evaluation);
		return;
	}
	watched = NULL;
	write_slot(interpreter, displaced);
	profile_hook_stand_in(evaluation->frame, evaluate, evaluation);

	void *left = read_slot(interpreter);

	watched = was_watched;
	if (left == displaced || !is_old())
		write_slot(interpreter, own_function());
	if (left != displaced && !is_old())
		on_set_evaluator(interpreter, left);
}

PyObject *evaluator_run_deep(PyObject *thread_state, PyObject *frame, int throwing)
{
	struct evaluation evaluation = { thread_state, frame, throwing, NULL };

	if (!stack_call_with_room(evaluate, &evaluation))
		evaluate_unhooked(&evaluation);
	return evaluation.result;
}
