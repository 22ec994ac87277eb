/*
 * Finds where the interpreter calls sys.monitoring's dispatcher, and aims those calls at the gates
 * of gates.h. No symbol is needed: a callback that a gate could have saved looks up the stack for
 * the call that led to it. Where any step fails, that call goes on reaching the callbacks.
 */
#pragma once

#include "libmcount/python/gates.h"

/* xtrace has subscribed to its events as this tool, in the main interpreter. */
void direct_open(int tool);

/* Closes the gates. Call this before that subscription ends. */
void direct_close(void);

/* Puts the interpreter's code back as it was. For use inside runtime_call(). */
void direct_undo(void);

/* The interpreter's binary has been unloaded. */
void direct_forget(void);

/* How many more searches for each event's call may find nothing new. 0 while there are no gates. */
extern _Atomic uint8_t direct_tries[GATE_EVENTS] __attribute__((visibility("hidden")));

void direct_search(PyObject *const *args, enum gate_event event);

/* Call this from an event's callback, with its arguments, of which the first is a code object. */
ALWAYS_INLINE void direct_notice(PyObject *const *args, enum gate_event event)
{
	if (atomic_load_explicit(&direct_tries[event], memory_order_relaxed))
		direct_search(args, event);
}
