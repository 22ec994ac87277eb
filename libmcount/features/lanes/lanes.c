#include "libmcount/features/lanes/lanes.h"

#include <stdlib.h>
#include <string.h>

#include "libmcount/core/overhead.h"
#include "libmcount/core/pause.h"
#include "libmcount/core/thread_lifecycle.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/features/lanes/handoffs.h"
#include "libmcount/os/address_map.h"
#include "libmcount/python/code.h"

/* How many frames to search for a lane's creator: the first caller outside a scheduler package. */
#define MAX_SCHEDULER_FRAMES 16
#define MAX_NAME_SIZE 200

typedef PyObject *(*new_t)(PyObject *type, PyObject *arguments, PyObject *keywords);

static struct {
	new_t real;
	void (*made)(void);
} watched[LANE_KINDS];

static struct address_map by_object = ADDRESS_MAP_EMPTY;
static _Atomic uint32_t latest_number;
static uint32_t era; /* counts the interpreters that have started */

void lanes_forget(void)
{
	era++;
}

uint32_t lanes_new_number(void)
{
	return latest_number++ % EVENT_MAX_ID + 1;
}

void lanes_flag_scheduler(handle_t *handle, struct action *action UNUSED, const char *module,
			  const char *qualname UNUSED)
{
	static const char *const packages[] = { "asyncio", "anyio", "gevent", "eventlet" };
	size_t length = strcspn(module, ".");

	for (size_t i = 0; i < COUNT_OF(packages); i++)
		if (strlen(packages[i]) == length && strncmp(packages[i], module, length) == 0)
			*handle |= HANDLE_SCHEDULES;
}

struct adoption {
	PyObject *object;
	struct lane *lane;
};

/* Enters the lane in `by_object`. Sets `adoption->lane` to NULL if memory ran out. */
static void keep(struct adoption *adoption)
{
	if (!address_map_set(&by_object, (uintptr_t)adoption->object, (uintptr_t)adoption->lane))
		adoption->lane = NULL;
}

/* Uses the process lock, because a forked child may find a PyMutex held for good. */
static void keep_under_lock(void *adoption)
{
	process_lock();
	keep(adoption);
	process_unlock();
}

/* Gives the object a new lane. Reuses the memory of any earlier lane for the same address. */
static struct lane *renew(PyObject *object)
{
	struct lane *lane = (struct lane *)address_map_get(&by_object, (uintptr_t)object);

	if (lane) {
		if (lane->era == era)
			python.release(lane->weak);
		*lane = (struct lane){ .capacity = lane->capacity, .frames = lane->frames };
	} else if ((lane = calloc(1, sizeof(*lane)))) {
		struct adoption adoption = { object, lane };

		/* Subinterpreters have no lanes, so the GIL is lock enough where there is one. */
		if (python.layout.free_threaded)
			runtime_call(keep_under_lock, &adoption);
		else
			keep(&adoption);
		if (!adoption.lane) {
			free(lane);
			lane = NULL;
		}
	}
	if (lane) {
		lane->note.number = lanes_new_number();
		lane->era = era;
	}
	return lane;
}

static PyObject *code_of(PyObject *frame)
{
	if (python.layout.version < PY(3, 11))
		return PY_FIELD(PyObject *, frame, python.layout.frame_code);

	PyObject *code = python.frame_code(frame);

	python.release(code);
	return code;
}

/* Returns a borrowed reference, which is safe because a running frame keeps its object alive. */
static PyObject *caller_of(PyObject *frame)
{
	if (python.layout.version < PY(3, 11))
		return PY_FIELD(PyObject *, frame, python.layout.frame_back);

	PyObject *caller = python.frame_back(frame);

	python.release(caller);
	return caller;
}

static void note_creator(struct lane *lane)
{
	PyObject *frame = python.current_frame();

	for (int i = 0; frame && i < MAX_SCHEDULER_FRAMES; i++, frame = caller_of(frame)) {
		uintptr_t value = code_get(code_of(frame));

		if (code_is_handle(value) && !(value & HANDLE_SCHEDULES)) {
			lane->note.creator = event_operand(value);
			lane->note.line = (uint32_t)python.frame_line(frame);
			break;
		}
	}
	python.error_clear();
}

static PyObject *on_new_task(PyObject *type, PyObject *arguments, PyObject *keywords);

/* Not so for greenlets: each thread's main one is made without tp_new. */
static bool is_always_seen_new(PyObject *object)
{
	return OBJECT_FIELD(new_t, python_type(object), TYPE_NEW) == on_new_task;
}

static PyObject *note_new(enum lane_kind kind, PyObject *object)
{
	/* Even in a pause, renew a known address, or the object would inherit an old lane. */
	bool is_on = !pause_is_on();
	bool is_wanted = is_on || address_map_get(&by_object, (uintptr_t)object);
	uint64_t began = is_on ? runtime_clock() : 0;
	struct lane *lane = object && is_wanted ? renew(object) : NULL;

	if (lane)
		lane->needs_no_weak = is_always_seen_new(object);
	if (lane && is_on) {
		lane->is_saved = true;
		lane->generation = thread_generation;
		note_creator(lane);
		handoffs_give(lane->note.number);
		watched[kind].made();
		overhead_since(began);
	}
	return object;
}

static PyObject *on_new_task(PyObject *type, PyObject *arguments, PyObject *keywords)
{
	return note_new(LANE_TASK, watched[LANE_TASK].real(type, arguments, keywords));
}

static PyObject *on_new_greenlet(PyObject *type, PyObject *arguments, PyObject *keywords)
{
	return note_new(LANE_GREENLET, watched[LANE_GREENLET].real(type, arguments, keywords));
}

static const new_t stand_ins[LANE_KINDS] = { on_new_task, on_new_greenlet };

/* Subclasses are changed too: one may use its base's __new__ only if both have the same tp_new. */
static void replace_new(PyObject *type, void *kind)
{
	size_t index = (size_t)((const new_t *)kind - stand_ins);

	if (OBJECT_FIELD(new_t, type, TYPE_NEW) == watched[index].real)
		OBJECT_FIELD(new_t, type, TYPE_NEW) = stand_ins[index];
}

static uintptr_t real_new(uintptr_t function)
{
	for (int kind = 0; kind < LANE_KINDS; kind++)
		if (function == (uintptr_t)stand_ins[kind])
			return (uintptr_t)watched[kind].real;
	return function;
}

void lanes_watch_type(enum lane_kind kind, PyObject *type, void (*made)(void))
{
	type_real_new = real_new;
	watched[kind].real = (new_t)type_slot(type, TYPE_NEW);
	watched[kind].made = made;
	object_each_subtype(type, replace_new, (void *)&stand_ins[kind]);
}

static void adopt(void *argument)
{
	struct adoption *adoption = argument;

	if (!adoption->lane || adoption->lane->weak || adoption->lane->needs_no_weak)
		adoption->lane = renew(adoption->object);
	if (adoption->lane)
		adoption->lane->weak = python.weak_new(adoption->object, NULL);
	else
		process_gap("out of memory; some tasks or greenlets are not told apart", 0);
}

struct lane *lanes_find_quickly(PyObject *object)
{
	struct lane *lane = (struct lane *)address_map_get(&by_object, (uintptr_t)object);

	if (unlikely(!lane || lane->era != era))
		return NULL;
	if (lane->needs_no_weak)
		return is_always_seen_new(object) ? lane : NULL;
	return lane->weak && OBJECT_FIELD(PyObject *, lane->weak, WEAK_OBJECT) == object ? lane
											 : NULL;
}

struct lane *lanes_find(PyObject *object)
{
	struct lane *lane = lanes_find_quickly(object);

	if (likely(lane))
		return lane;
	lane = (struct lane *)address_map_get(&by_object, (uintptr_t)object);
	if (lane && lane->era != era)
		lane = renew(object);

	/* A greenlet that is being freed runs once more, with its weak references cleared. */
	if (lane && lane->weak && lane->count)
		return lane;

	struct adoption adoption = { object, lane };

	objects_call(adopt, &adoption);
	return adoption.lane;
}

void lanes_describe(struct lane *lane, enum lane_kind kind, const char *name)
{
	static uint32_t announced;
	struct {
		struct lane_note note;
		char name[MAX_NAME_SIZE];
	} message = { lane->note, "" };
	size_t length = name ? strnlen(name, sizeof(message.name)) : 0;

	if (announced != process.serial && process_log(&(struct log_record){ .type = LOG_LANES }))
		announced = process.serial;
	message.note.is_greenlet = kind == LANE_GREENLET;
	if (length)
		memcpy(message.name, name, length);
	thread_note(thread_own(), NOTE_LANE, &message, sizeof(message.note) + length);
	lane->described = process.serial;
}
