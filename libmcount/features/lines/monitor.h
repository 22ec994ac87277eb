/* Lines from 3.12: sys.monitoring's local events, which leave all other code as it is. */
#pragma once

#include "libmcount/cpython/api.h"

/* Asks for the events of a code object whose lines are wanted. Runs inside objects_call(). */
void line_monitor_add(void *code);

/* See `tool_changed` in core/feature.h. */
void line_monitor_change_tool(void *monitoring, int tool, bool is_taken);
