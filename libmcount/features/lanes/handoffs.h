/*
 * Records who hands on work, and who takes it up: to tasks and greenlets, to threads, and to the
 * pools of concurrent.futures, anyio, trio and asgiref. A ticket is a number that both notes carry.
 * Call these functions with the GIL held.
 */
#pragma once

#include "libmcount/core/action.h"
#include "libmcount/core/thread.h"
#include "libmcount/cpython/api.h"

/* The innermost frame hands on the work that has this ticket, or this lane's number. */
void handoffs_give(uint32_t ticket);

/* The innermost frame is a coroutine's that something other than a task or an await has entered. */
void handoffs_name_coroutine(struct thread *thread, enum event_kind kind, PyObject *frame);

/* Asks to act at the functions through which work is handed on. */
void handoffs_flag(handle_t *handle, struct action *action, const char *module,
		   const char *qualname);

/* Before the entry of such a function. `frame` is the frame hook's, or NULL. */
void handoffs_enter(handle_t handle, PyObject *frame);
