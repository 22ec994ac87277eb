/*
 * From a sample's registers and copy of the stack, to the functions that ran inside the traced
 * frame.
 *
 * Unwinding ends at the innermost sign of a traced frame: a return stub, or the interpreter's
 * evaluator. What lies beyond is in the trace already, so no stub's target is ever needed.
 */
#pragma once

#include "utils/sampling/tasks.h"

struct stack {
	ARRAY(const struct code_name *) functions; /* innermost first */
	unsigned flags;				   /* an enum stack_end, and STACK_IN_... */
};

/* Replaces the contents of `stack`. */
void stack_unwind(struct tasks *tasks, struct task_image *image, const struct feed_event *sample,
		  struct stack *stack);
