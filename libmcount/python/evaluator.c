#include "libmcount/python/evaluator.h"

/* What 3.12 and 3.13 take from their allowance of C recursion for each entry to the loop. */
#define LOOP_RECURSION_COST 2

evaluator_t evaluator_next;

static evaluator_t installed;
static void *displaced;

static PyObject *call_old_hook(PyObject *frame, int throwing)
{
	return installed(NULL, frame, throwing);
}

static PyObject *call_old_loop(PyObject *thread_state, PyObject *frame, int throwing)
{
	(void)thread_state;
	return ((old_evaluator_t)displaced)(frame, throwing);
}

static PyObject *call_loop_for_free(PyObject *thread_state, PyObject *frame, int throwing)
{
	int *remaining = &PY_FIELD(int, thread_state, python.layout.thread_c_recursion);

	*remaining += LOOP_RECURSION_COST;

	PyObject *result = ((evaluator_t)displaced)(thread_state, frame, throwing);

	*remaining -= LOOP_RECURSION_COST;
	return result;
}

static void *exchange(void *function)
{
	PyObject *interpreter =
		PY_FIELD(PyObject *, python.thread_state(), python.layout.thread_interpreter);
	void *previous;

	if (python.layout.interpreter_eval_frame) {
		previous = PY_FIELD(void *, interpreter, python.layout.interpreter_eval_frame);
		PY_FIELD(void *, interpreter, python.layout.interpreter_eval_frame) = function;
	} else {
		previous = python.get_evaluator(interpreter);
		python.set_evaluator(interpreter, function);
	}
	return previous;
}

void evaluator_install(evaluator_t hook)
{
	bool old = python.layout.version < PY(3, 9);

	installed = hook;
	displaced = exchange(old ? (void *)call_old_hook : (void *)hook);
	evaluator_next = old				    ? call_old_loop
			 : python.layout.thread_c_recursion ? call_loop_for_free
							    : (evaluator_t)displaced;
}

void evaluator_remove(void)
{
	exchange(displaced);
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

PyObject *evaluator_run_deep(PyObject *thread_state, PyObject *frame, int throwing)
{
	struct evaluation evaluation = { thread_state, frame, throwing, NULL };

	stack_call_with_room(evaluate, &evaluation);
	return evaluation.result;
}
