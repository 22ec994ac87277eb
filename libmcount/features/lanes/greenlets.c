#include "libmcount/features/lanes/greenlets.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libmcount/core/feature.h"
#include "libmcount/core/pause.h"
#include "libmcount/core/thread_lifecycle.h"
#include "libmcount/cpython/name.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/features/lanes/tasks.h"
#include "utils/format/method.h"

static struct {
	PyObject *parent; /* the descriptor of greenlet.parent */
	PyObject *get_current;
	PyObject *set_trace, *get_trace; /* copies of the originals, which add_guard() changes */
	struct method_definition set_guard, get_guard;
} greenlet;

/* The thread state in which this thread's listener was set. */
static THREAD_LOCAL PyObject *listening;

static PyObject *on_switch(PyObject *inner, PyObject *arguments);
static PyObject *on_switch_quickly(PyObject *self, PyObject *const *args, size_t count,
				   PyObject *names);

static const struct method_definition listener = { "xtrace", (uintptr_t)on_switch, METH_VARARGS,
						   NULL };

/* A listener's `self` is the program's function, or None. */
static PyObject *inner_of(PyObject *function)
{
	return object_definition(function) == &listener
		       ? OBJECT_FIELD(PyObject *, function, BUILTIN_SELF)
		       : function;
}

/* Returns inner_of(function) as a new reference, and releases `function`. */
static PyObject *unwrap(PyObject *function)
{
	PyObject *inner = function ? inner_of(function) : NULL;

	python.retain(inner);
	python.release(function);
	return inner;
}

/* Sets a listener that wraps `inner`, and returns the program's previous trace function. */
static PyObject *listen_around(PyObject *inner)
{
	PyObject *function = python.builtin_new(&listener, inner, NULL);

	/* Bypass the usual call wrapper, which could raise RecursionError in the program. */
	if (function && python.layout.version >= PY(3, 9))
		PY_FIELD(vectorcall_t, function, python.layout.builtin_vectorcall) =
			on_switch_quickly;

	PyObject *before = function ? python.call_with(greenlet.set_trace, function, NULL) : NULL;

	listening = before ? python.thread_state() : NULL;
	python.release(function);
	return unwrap(before);
}

static void listen_muted(void)
{
	AUTO_RELEASE PyObject *inner = unwrap(python.call_with(greenlet.get_trace, NULL));

	python.release(inner ? listen_around(inner) : NULL);
}

static void listen_here(void)
{
	if (greenlet.set_trace && listening != python.thread_state())
		objects_run(listen_muted);
}

static void stop_listening(void *inner)
{
	python.release(python.call_with(greenlet.set_trace, inner, NULL));
	listening = NULL;
}

static PyObject *on_set_trace(PyObject *module UNUSED, PyObject *arguments)
{
	if (python.tuple_size(arguments) == 1 && listening)
		return listen_around(python.tuple_get(arguments, 0));
	return unwrap(python.call_object(greenlet.set_trace, arguments));
}

static PyObject *on_get_trace(void)
{
	return unwrap(python.call_with(greenlet.get_trace, NULL));
}

struct request {
	PyObject *object;
	struct lane *lane;
};

static void describe(void *argument)
{
	const struct request *request = argument;
	AUTO_RELEASE PyObject *parent =
		python.call_method(greenlet.parent, "__get__", "O", request->object);
	char name[128];

	snprintf(name, sizeof(name), "%.100s-%u",
		 names_last(type_name(python_type(request->object))), request->lane->note.number);
	request->lane->is_main = parent == python.none;
	request->lane->described = process.serial;
	if (!request->lane->is_main)
		lanes_describe(request->lane, LANE_GREENLET, name);
}

static void tell(struct thread *thread, PyObject *object, struct lane *lane)
{
	if (lanes_is_new(lane))
		objects_call(describe, &(struct request){ object, lane });
	thread_tell(thread, EVENT_GREENLET, lane->is_main ? 0 : lane->note.number);
}

static void save(const struct thread *thread, struct lane *lane)
{
	uint32_t depth = thread_depth(thread);

	if (depth > lane->capacity) {
		struct frame *frames = realloc(lane->frames, 2 * (size_t)depth * sizeof(*frames));

		if (!frames)
			return;
		lane->frames = frames;
		lane->capacity = 2 * depth;
	}
	if (depth)
		memcpy(lane->frames, thread->frames + 1, depth * sizeof(struct frame));
	lane->count = depth;
	lane->tasks = tasks_open;
	lane->generation = thread_generation;
	lane->is_saved = !(pause_missed & PAUSE_MISSED_PYTHON);
}

/* Reopens the saved frames. If there are none, the next event asks the interpreter for them. */
static void restore(struct thread *thread, const struct lane *lane)
{
	tasks_open.count = 0;
	if (!lane->is_saved || lane->generation != thread_generation) {
		pause_missed |= PAUSE_MISSED_PYTHON;
		return;
	}
	pause_missed &= ~(uint32_t)PAUSE_MISSED_PYTHON;
	tasks_open = lane->tasks;
	for (uint32_t i = 0; i < lane->count; i++)
		if (thread_reenter(thread, &lane->frames[i]) && tasks_open.count)
			tasks_note_reentry(thread);
}

/* Runs in the target greenlet, before the target's own code continues. */
static void note_switch(PyObject *origin, PyObject *target)
{
	struct thread *thread = pause_skips_native() ? NULL : thread_attach();
	struct lane *from = lanes_find(origin), *to = lanes_find(target);

	if (origin == target || !from || !to)
		return;
	from->is_saved = false;
	if (thread) {
		save(thread, from);
		while (thread_depth(thread))
			thread_exit(thread, EVENT_SUSPEND);
		tell(thread, target, to);
		restore(thread, to);
	}
	to->is_saved = false;
	to->count = 0;
}

static PyObject *pass_on(PyObject *inner, PyObject *event, PyObject *pair)
{
	if (!thread_is_muted() && python.tuple_size(pair) == 2)
		note_switch(python.tuple_get(pair, 0), python.tuple_get(pair, 1));
	FEATURES_TELL(stack_switched);
	python.retain(inner);
	if (pause_chosen() == PAUSE_STOPPED)
		objects_call(stop_listening, inner);
	if (inner == python.none)
		return inner;

	PyObject *result = python.call_with(inner, event, pair, NULL);

	/* greenlet removes a trace function that raises, which here is our listener. */
	if (!result) {
		listening = NULL;
		process_gap("a greenlet trace function raised, so later switches may be missed", 0);
	}
	python.release(inner);
	return result;
}

static PyObject *on_switch(PyObject *inner, PyObject *arguments)
{
	return pass_on(inner, python.tuple_get(arguments, 0), python.tuple_get(arguments, 1));
}

static PyObject *on_switch_quickly(PyObject *self, PyObject *const *args, size_t count UNUSED,
				   PyObject *names UNUSED)
{
	return pass_on(inner_of(self), args[0], args[1]);
}

/* Makes `builtin` call `function` instead, and returns a copy of the original builtin. */
static PyObject *add_guard(PyObject *builtin, struct method_definition *guard, uintptr_t function,
			   int flags)
{
	const struct method_definition *real = object_definition(builtin);

	if (!real || real == guard || real->flags != flags)
		return NULL;

	PyObject *copy =
		python.builtin_new(real, OBJECT_FIELD(PyObject *, builtin, BUILTIN_SELF), NULL);

	if (copy) {
		*guard = (struct method_definition){ real->name, function, flags, real->doc };
		OBJECT_FIELD(void *, builtin, BUILTIN_DEFINITION) = guard;
	}
	return copy;
}

void greenlets_take_module(PyObject *dictionary)
{
	PyObject *type = python_item(dictionary, "greenlet");

	if (greenlet.set_trace || !type || !object_is_type(type))
		return;
	greenlet.parent = python.attribute(type, "parent");
	greenlet.get_current = python_item(dictionary, "getcurrent");
	python.retain(greenlet.get_current);
	if (greenlet.parent && greenlet.get_current)
		greenlet.get_trace =
			add_guard(python_item(dictionary, "gettrace"), &greenlet.get_guard,
				  (uintptr_t)on_get_trace, METH_NOARGS);
	if (greenlet.get_trace)
		greenlet.set_trace =
			add_guard(python_item(dictionary, "settrace"), &greenlet.set_guard,
				  (uintptr_t)on_set_trace, METH_VARARGS);
	if (greenlet.set_trace)
		lanes_watch_type(LANE_GREENLET, type, listen_here);
}

static void find_current(void *object)
{
	*(PyObject **)object = python.call_with(greenlet.get_current, NULL);
	python.release(*(PyObject **)object);
}

void greenlets_catch_up(struct thread *thread)
{
	PyObject *current = NULL;

	if (!greenlet.set_trace)
		return;
	listen_here();
	objects_call(find_current, &current);

	struct lane *lane = current ? lanes_find(current) : NULL;

	if (lane)
		tell(thread, current, lane);
}

void greenlets_forget(void)
{
	greenlet.set_trace = NULL;
}

bool greenlets_are_imported(void)
{
	return greenlet.set_trace != NULL;
}
