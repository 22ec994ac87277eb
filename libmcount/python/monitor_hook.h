/* Manages xtrace's tool id in sys.monitoring. Each interpreter has its own set of ids. */
#pragma once

#include "libmcount/cpython/api.h"

#define MONITOR_TOOLS 6

/* A quick test before monitor_owns(). */
bool monitor_may_own(long tool);

/* These two run inside runtime_call(). */
bool monitor_owns(PyObject *monitoring, int tool);

/* Moves xtrace to a free id. If none is free it stays or, with `must`, stops and leaves a gap. */
void monitor_move(PyObject *monitoring, int tool, bool must);
