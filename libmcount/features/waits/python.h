/*
 * Records dependencies that never reach libc. A consumer that finds an item in its queue does not
 * wait, yet could not have run before the producer. Call these functions with the GIL held.
 */
#pragma once

#include "libmcount/core/action.h"
#include "libmcount/python/code.h"

/* Sets `sync` and `syncs_at_exit` in the action, if the function is one that writes syncs. */
void sync_python_flag(handle_t *handle, struct action *action, const char *module,
		      const char *qualname);

/* Before the entry of such a function, and after its exit. `frame` is as in python/hooks.h. */
void sync_python_enter(handle_t handle, PyObject *frame);
void sync_python_exit(handle_t handle);

/* These wrap the methods of locks and queues, given the dictionaries of _thread and _queue. */
void sync_take_thread_module(PyObject *dictionary);
void sync_take_queue_module(PyObject *dictionary);

/* Turns --waits on in a running program, if the recording asks for it. */
void sync_python_begin_block(bool has_python);
