/*
 * Keeps xtrace out of the program's way in sys.monitoring. When the program names xtrace's tool id,
 * xtrace moves to another, so every id looks free and the program cannot turn xtrace off. This also
 * keeps a debugger from losing events because a second tool is present.
 */
#pragma once

#include "libmcount/cpython/api.h"

void monitor_guard_install(PyObject *monitoring);
