/*
 * record --logs: writes a NOTE_LOGGED for each record that Python's logging hands to its handlers.
 * This only watches the calls of Logger.callHandlers, so logging does what it would do untraced.
 */
#pragma once

#include "libmcount/core/action.h"
#include "libmcount/cpython/api.h"

/* Sets `logs` in the action, if the function is that one. */
void records_flag(handle_t *handle, struct action *action, const char *module,
		  const char *qualname);

/* Before its entry and after its exit, with the GIL held. `frame` is as in python/hooks.h. */
void records_note(PyObject *frame, bool is_exit);
