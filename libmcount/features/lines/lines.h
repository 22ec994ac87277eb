/*
 * record --lines: writes a note as each line of a chosen Python function begins. monitor.h hears of
 * lines from 3.12, and tracer.h before. Call all of this with the GIL held.
 */
#pragma once

#include "libmcount/core/action.h"
#include "libmcount/python/code.h"

/* The code's handle if its lines are wanted, or else 0. */
ALWAYS_INLINE handle_t lines_chosen(PyObject *code)
{
	handle_t handle = code_get(code);

	return unlikely(handle & HANDLE_ACTS) && handle_is_current(handle) &&
			       action_has_lines(handle)
		       ? handle
		       : 0;
}

/* A code object has been given a handle whose lines are wanted. Runs inside runtime_call(). */
void lines_prepare(PyObject *code, handle_t handle);

/* The entry of such a function has just been recorded. `frame` is the frame hook's, or NULL. */
void lines_enter(struct thread *thread, handle_t handle, enum event_kind kind, PyObject *frame);

/* The running function begins a line. utils/format/lines.h explains the length. */
void lines_begin(handle_t handle, uint32_t line, uint32_t length);

/* Leaves a gap that names the function, once in each recording. */
void lines_note_loss(handle_t handle, const char *why);

#define LINES_TOO_LATE "it ran late in Python's shutdown"
