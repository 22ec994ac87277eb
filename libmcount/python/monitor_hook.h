/* Manages xtrace's tool id in sys.monitoring. Each interpreter has its own set of ids. */
#pragma once

#include "libmcount/cpython/objects.h"

#define MONITOR_TOOLS 6

/* Callbacks get the code object and the offset first. They return None, which is immortal. */
#define MONITOR_CALLBACK(name)                                                                     \
	static PyObject *name(PyObject *self UNUSED, PyObject *const *args, size_t count UNUSED,   \
			      PyObject *names UNUSED)

/*
 * Registers a callback that is named after its event, or with `wanted` false removes it. Returns
 * the event's bit, or 0.
 */
long monitor_register(PyObject *monitoring, int tool, const struct method_definition *callback,
		      bool wanted);

bool monitor_set_events(PyObject *monitoring, int tool, long mask);

/* xtrace's id in the calling thread's interpreter, or -1. Runs inside runtime_call(). */
int monitor_own_tool(void);

/* A quick test before monitor_owns(). */
bool monitor_may_own(long tool);

/* These two run inside runtime_call(). */
bool monitor_owns(PyObject *monitoring, int tool);

/* Moves xtrace to a free id. If none is free it stays or, with `must`, stops and leaves a gap. */
void monitor_move(PyObject *monitoring, int tool, bool must);
