/* Records which asyncio task a coroutine runs in, from 3.7. Call these with the GIL held. */
#pragma once

#include "libmcount/features/lanes/lanes.h"

/*
 * Records the running task, or else the coroutine's identity. Call this when a coroutine is entered
 * other than by an await that is shown. `frame` is its frame, or NULL for the one that is running.
 */
void tasks_note_entry(struct thread *thread, enum event_kind kind, PyObject *frame);

/* The calling thread's tasks, which are saved with each greenlet. The last ones may have ended. */
extern THREAD_LOCAL struct task_frames tasks_open __attribute__((visibility("hidden")));

/* Call after reopening a greenlet's frame. If it is a task's outermost, records the task again. */
void tasks_note_reentry(struct thread *thread);

/* Hooks _asyncio, given the module's dictionary. For use inside objects_call(). */
void tasks_take_module(PyObject *dictionary);

/* Forgets the module. Call this when a new interpreter has started. */
void tasks_forget(void);
