/*
 * Manages the PEP 523 slot, through which the interpreter evaluates every frame (3.6+).
 *
 * With a function in that slot, each Python call takes C stack, which from 3.11 it otherwise does
 * not. So this module provides more stack, to let recursion go as deep as it does untraced.
 */
#pragma once

#include "libmcount/cpython/api.h"
#include "libmcount/python/stack.h"

typedef PyObject *(*evaluator_t)(PyObject *thread_state, PyObject *frame, int throwing);
typedef PyObject *(*old_evaluator_t)(PyObject *frame, int throwing); /* to 3.8 */

/* What would be in the slot untraced: the interpreter's own loop, or another tool's hook. */
extern evaluator_t evaluator_next __attribute__((visibility("hidden")));

/* Puts `wrapper`, or with NULL nothing, between the hook and that, which it calls as this. */
extern evaluator_t evaluator_wrapped __attribute__((visibility("hidden")));

void evaluator_wrap(evaluator_t wrapper);

/* Puts `hook` in the slot. Up to 3.8 the hook gets NULL for its thread state. */
void evaluator_install(evaluator_t hook);
/* Gives the slot back. False if another tool has since written to it directly. */
bool evaluator_remove(void);

/* Returns what the slot held at first. Up to 3.8, that loop's symbol is redirected to our hook. */
void *evaluator_displaced(void);

/* Puts the same hook in the slot of a new subinterpreter. False if another tool has that slot. */
bool evaluator_extend(void);

/* Leaves a gap if a tool has written to the slot directly, bypassing the setter. This is cheap. */
void evaluator_check(void);

/* Stops checking the slot. Call this when the main interpreter has ended. */
void evaluator_forget(void);

/* Gives the frame more stack; for evaluator_run() alone. */
PyObject *evaluator_run_deep(PyObject *thread_state, PyObject *frame, int throwing);

ALWAYS_INLINE PyObject *evaluator_run(PyObject *thread_state, PyObject *frame, int throwing)
{
	if (unlikely(stack_is_low()))
		return evaluator_run_deep(thread_state, frame, throwing);
	return evaluator_next(thread_state, frame, throwing);
}
