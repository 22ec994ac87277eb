/*
 * The PEP 523 slot, through which the interpreter evaluates every frame (3.6+).
 *
 * A function in that slot makes each Python call take C stack, which from 3.11 it otherwise does
 * not. So the evaluator sees to it that recursion goes as deep as it does untraced.
 */
#pragma once

#include "libmcount/cpython/api.h"
#include "libmcount/python/stack.h"

typedef PyObject *(*evaluator_t)(PyObject *thread_state, PyObject *frame, int throwing);
typedef PyObject *(*old_evaluator_t)(PyObject *frame, int throwing); /* to 3.8 */

/* What would be in the slot untraced: the interpreter's own loop, or another tool's hook. */
extern evaluator_t evaluator_next __attribute__((visibility("hidden")));

/* Puts `hook` in the slot. Up to 3.8 it gets no thread state. */
void evaluator_install(evaluator_t hook);
/* Gives the slot back. False if another tool has since written to it directly. */
bool evaluator_remove(void);

/* What the slot held at first. Up to 3.8 the name of that loop now leads to the hook. */
void *evaluator_displaced(void);

/* Puts the same hook in the slot of a new subinterpreter. False if that is taken. */
bool evaluator_extend(void);

/* Leaves a gap if a tool has written to the slot behind the setter's back. Cheap. */
void evaluator_check(void);

/* The main interpreter has ended. */
void evaluator_forget(void);

/* Gives the frame more stack; for evaluator_run() alone. */
PyObject *evaluator_run_deep(PyObject *thread_state, PyObject *frame, int throwing);

ALWAYS_INLINE PyObject *evaluator_run(PyObject *thread_state, PyObject *frame, int throwing)
{
	if (unlikely(stack_is_low()))
		return evaluator_run_deep(thread_state, frame, throwing);
	return evaluator_next(thread_state, frame, throwing);
}
