/* xtrace's place among the tools of sys.monitoring. Each interpreter has its own. */
#pragma once

#include "libmcount/cpython/api.h"

#define MONITOR_TOOLS 6

/* Laid out as PyMethodDef. */
struct callback {
	const char *name;
	void *function;
	int flags;
	const char *doc;
};

/* A quick test before monitor_owns(). */
bool monitor_may_own(long tool);

/* These two run inside runtime_call(). */
bool monitor_owns(PyObject *monitoring, int tool);

/* Moves to a free id. If there is none it stays, or if it `must` go, leaves a gap. */
void monitor_move(PyObject *monitoring, int tool, bool must);
