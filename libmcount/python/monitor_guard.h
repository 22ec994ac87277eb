/*
 * Keeping xtrace out of the program's way in sys.monitoring. When the program names the id that
 * xtrace has, xtrace moves to another. So every id looks free, and none can be turned off.
 * Nor does the presence of a second tool cost a debugger any events.
 */
#pragma once

#include "libmcount/cpython/api.h"

void monitor_guard_install(PyObject *monitoring);
