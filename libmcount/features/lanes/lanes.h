/*
 * A lane is what we keep about one asyncio task or greenlet, found by the object's address. Lanes
 * are described in the ring, because a server would make the log grow without end. Call these
 * functions with the GIL held.
 */
#pragma once

#include "libmcount/core/action.h"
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
	PyObject *weak; /* to the object, once it has run; shows if the address was reused */
	struct lane_note note;
	uint32_t era;	    /* `weak` must not be touched once its interpreter has ended */
	uint32_t described; /* process.serial at the last lanes_describe() */
	bool needs_no_weak; /* another task of its type would renew the lane as it is made */

	/* The rest is for greenlets only. */
	bool is_main;
	bool is_saved; /* `frames` is its whole stack */
	uint32_t generation;
	uint32_t count;
	uint32_t capacity;
	struct frame *frames;
	struct task_frames tasks;
};

/* Marks every lane as stale. Call this when a new interpreter has started. */
void lanes_forget(void);

/* For a lane, or for a ticket. */
uint32_t lanes_new_number(void);

/* Adds HANDLE_SCHEDULES if the module's functions make tasks or greenlets for others. */
void lanes_flag_scheduler(handle_t *handle, struct action *action, const char *module,
			  const char *qualname);

enum lane_kind {
	LANE_TASK,
	LANE_GREENLET,
	LANE_KINDS
};

/* Notes where each object of the type is created, and then calls `made`. For objects_call(). */
void lanes_watch_type(enum lane_kind kind, PyObject *type, void (*made)(void));

/* The object's lane, which is made if need be. NULL, with a gap, if memory ran out. */
struct lane *lanes_find(PyObject *object);

/* The same, but NULL where that would take a slow path. */
struct lane *lanes_find_quickly(PyObject *object);

/* Whether lanes_describe() has yet to be called in this process and recording. */
static inline bool lanes_is_new(const struct lane *lane)
{
	return lane->described != process.serial;
}

/* Writes the lane's note, inside runtime_call(). If `name` is empty, readers make one up. */
void lanes_describe(struct lane *lane, enum lane_kind kind, const char *name);
