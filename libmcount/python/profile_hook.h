/* Uses of the profile hook by other modules. profile_hook_install() is declared in hooks.h. */
#pragma once

#include "libmcount/cpython/api.h"

/* What a profile function or a trace function is told of. */
enum {
	TRACE_CALL = 0,
	TRACE_LINE = 2,
	TRACE_RETURN = 3
};

/* Has each thread give up the hook at its next event. Call evaluator_remove() first. */
void profile_hook_remove(void);

/* Call on the thread that is starting a subinterpreter, after evaluator_extend(). */
void profile_hook_extend(void);

/*
 * Calls evaluate(argument), which runs `frame` while the PEP 523 slot is given back for lack of
 * stack. Records the calls inside that frame where it can, and otherwise leaves a gap.
 */
void profile_hook_stand_in(PyObject *frame, void (*evaluate)(void *), void *argument);
