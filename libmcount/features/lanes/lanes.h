/*
 * What is kept about each asyncio task and greenlet, by its address. Lanes are described in the
 * ring and not in the log, which a server would fill without end. Call these with the interpreter's
 * lock held.
 */
#pragma once

#include "libmcount/core/thread.h"
#include "libmcount/cpython/api.h"

/* The outermost frames of the tasks on a stack. They nest only where one starts eagerly. */
struct task_frames {
	uint32_t count;
	struct task_frame {
		uint32_t depth;
		uint32_t function;
		uint32_t number;
	} items[4];
};

struct lane {
	PyObject *weak; /* to the object, once it has run. Its address may since have been reused */
	struct lane_note note;
	uint32_t era;	    /* `weak` must not be touched once its interpreter has ended */
	uint32_t described; /* the serial of the process that has done so */

	/* Of a greenlet. */
	bool is_main;
	bool is_saved; /* `frames` is its whole stack */
	uint32_t generation;
	uint32_t count;
	uint32_t capacity;
	struct frame *frames;
	struct task_frames tasks;
};

/* A new interpreter has started. */
void lanes_forget(void);

/* Adds HANDLE_SCHEDULES if the module's functions make tasks or greenlets for others. */
void lanes_flag_scheduler(handle_t *handle, const char *module, const char *qualname);

enum lane_kind {
	LANE_TASK,
	LANE_GREENLET,
	LANE_KINDS
};

/* Notes where each object of the type is made, and calls `made`. For use inside objects_call(). */
void lanes_watch_type(enum lane_kind kind, PyObject *type, void (*made)(void));

/* The object's lane, which is made if need be. NULL, with a gap, if memory ran out. */
struct lane *lanes_find(PyObject *object);

/* Whether lanes_describe() has yet to be called in this process and recording. */
static inline bool lanes_is_new(const struct lane *lane)
{
	return lane->described != process.serial;
}

/* For use inside runtime_call(). An empty name is for readers to make up. */
void lanes_describe(struct lane *lane, enum lane_kind kind, const char *name);
