/* Telling which asyncio task a coroutine runs in, from 3.7. It needs the interpreter's lock. */
#pragma once

#include "libmcount/features/lanes/lanes.h"

/* A coroutine's frame has been opened, and not by another's await. */
void tasks_note_entry(struct thread *thread);

/* The calling thread's, for a greenlet to take with it. The last ones may have ended. */
extern THREAD_LOCAL struct task_frames tasks_open __attribute__((visibility("hidden")));

/* A greenlet's frame has been opened again. If it is a task's outermost, says so again. */
void tasks_note_reentry(struct thread *thread);

/* Takes the dictionary of _asyncio, inside objects_call(). */
void tasks_take_module(PyObject *dictionary);

/* A new interpreter has started. */
void tasks_forget(void);
