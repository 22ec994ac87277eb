#include "libmcount/features/waits/python.h"

#include <string.h>
#include <time.h>

#include "libmcount/cpython/objects.h"
#include "libmcount/features/waits/bind.h"
#include "libmcount/features/waits/gil.h"
#include "libmcount/features/waits/locks.h"
#include "libmcount/python/parameters.h"

/* In a PyMethodDescrObject, past the header. The same in every release. */
#define DESCRIPTOR_DEFINITION 24

/* A name that begins with a dot is that of a method of any class. */
static const struct {
	const char *module;
	const char *name;
	enum sync_type on_entry;
	enum sync_type on_exit;
	bool names_self;
} functions[] = {
	{ "threading", ".notify", SYNC_NOTIFY, 0, false },
	{ "threading", "Event.wait", SYNC_EXPECT, 0, false },
	{ "concurrent.futures._base", "Future.result", SYNC_EXPECT, 0, false },
	{ "threading", "Barrier._wait", SYNC_SIGNAL, 0, true },
	{ "threading", "Barrier._release", SYNC_GATHER, 0, true },
	{ "queue", "._put", SYNC_PUT, 0, false },
	{ "queue", "._get", SYNC_GET, 0, false },
	{ "Queue", "._put", SYNC_PUT, 0, false },
	{ "Queue", "._get", SYNC_GET, 0, false },
	{ "asyncio.queues", "._put", SYNC_PUT, 0, true },
	{ "asyncio.queues", "._get", SYNC_GET, 0, true },
	{ "asyncio.events", "Handle.__init__", SYNC_SCHEDULE, 0, true },
	{ "asyncio.events", "TimerHandle.__init__", SYNC_TIMER, 0, true },
	{ "asyncio.events", "Handle._run", SYNC_JOB_BEGIN, SYNC_JOB_END, true },
	{ "asyncio.base_events", "BaseEventLoop._add_callback", SYNC_READY, 0, true },
	{ "asyncio.base_events", "BaseEventLoop.run_forever", SYNC_LOOP_BEGIN, SYNC_LOOP_END,
	  false },
};

void sync_python_flag(handle_t *handle UNUSED, struct action *action, const char *module,
		      const char *qualname)
{
	const char *dot = strrchr(qualname, '.');

	for (size_t i = 0; recording.waits && dot && i < COUNT_OF(functions); i++)
		if (strcmp(module, functions[i].module) == 0 &&
		    strcmp(functions[i].name[0] == '.' ? dot : qualname, functions[i].name) == 0 &&
		    (!functions[i].names_self || python.layout.frame_locals)) {
			action->sync = (uint8_t)(i + 1);
			action->syncs_at_exit = functions[i].on_exit;
			return;
		}
}

/* Nanoseconds until a time.monotonic() float. Uses integers, as hooks save no vector registers. */
static uint64_t time_until(PyObject *when)
{
	struct timespec now = { 0 };

	if (!when || python_type(when) != python.float_type)
		return 0;

	uint64_t bits = OBJECT_FIELD(uint64_t, when, 0), one = (uint64_t)1 << 52;
	int shift = 1075 - (int)(bits >> 52);

	if (shift < 20 || shift > 100)
		return 0;
	clock_gettime(CLOCK_MONOTONIC, &now);

	uint64_t due = (uint64_t)((unsigned __int128)(bits % one + one) * 1000000000u >> shift);
	uint64_t present = (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;

	return due > present ? due - present : 0;
}

void sync_python_enter(handle_t handle, PyObject *frame)
{
	size_t row = action_of(handle)->sync - 1u;
	enum sync_type type = functions[row].on_entry;

	if (!functions[row].names_self) {
		sync_tell(type, 0);
		return;
	}
	frame = frame ? frame : python_running_frame();
	sync_write(type, 0, (uintptr_t)parameters_local(frame, type == SYNC_READY),
		   type == SYNC_TIMER ? time_until(parameters_local(frame, 1)) : 0);
}

void sync_python_exit(handle_t handle)
{
	sync_tell(functions[action_of(handle)->sync - 1u].on_exit, 0);
}

/* These methods are wrapped because from 3.13 a free lock is taken without a call into libc. */
/* clang-format off */
#define METHODS(X) \
	X(LockType, acquire, SYNC_ACQUIRE, 0) \
	X(LockType, acquire_lock, SYNC_ACQUIRE, 0) \
	X(LockType, __enter__, SYNC_ACQUIRE, 0) \
	X(LockType, release, SYNC_RELEASE, 0) \
	X(LockType, release_lock, SYNC_RELEASE, 0) \
	X(LockType, __exit__, SYNC_RELEASE, 0) \
	X(RLock, acquire, SYNC_ACQUIRE, SYNC_REENTRANT) \
	X(RLock, __enter__, SYNC_ACQUIRE, SYNC_REENTRANT) \
	X(RLock, _acquire_restore, SYNC_ACQUIRE, SYNC_REENTRANT) \
	X(RLock, release, SYNC_RELEASE, 0) \
	X(RLock, __exit__, SYNC_RELEASE, 0) \
	X(RLock, _release_save, SYNC_RELEASE, SYNC_REENTRANT) \
	X(SimpleQueue, put, SYNC_PUT, 0) \
	X(SimpleQueue, put_nowait, SYNC_PUT, 0) \
	X(SimpleQueue, get, SYNC_GET, 0) \
	X(SimpleQueue, get_nowait, SYNC_GET, 0)
/* clang-format on */

/* No calling convention has more arguments than this. */
typedef PyObject *(*method_t)(PyObject *self, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

/* The descriptor gets a copy of its definition, as builtins are named from the type's table. */
struct method {
	const char *type;
	const char *name;
	method_t wrapper;
	method_t real;
	struct method_definition definition;
};

#define METHOD_NUMBER(type, name, sync, detail) METHOD_##type##_##name,
enum {
	METHODS(METHOD_NUMBER) METHOD_COUNT
};

static struct method methods[METHOD_COUNT];

static PyObject *call_method(method_t real, enum sync_type type, uint32_t detail, PyObject *self,
			     const uintptr_t *rest)
{
	struct lock_owner outer = locks_owner;
	bool takes = type == SYNC_ACQUIRE || type == SYNC_GET;

	if (!takes)
		sync_write(type, detail, (uintptr_t)self, 0);
	locks_owner =
		(struct lock_owner){ (uintptr_t)self, type == SYNC_GET ? CAUSE_QUEUE : CAUSE_LOCK };

	PyObject *result = real(self, rest[0], rest[1], rest[2], rest[3]);

	locks_owner = outer;
	if (takes && result && (type == SYNC_GET || result != python.no))
		sync_write(type, detail, (uintptr_t)self, 0);
	return result;
}

#define METHOD_WRAPPER(type, name, sync, detail)                                                   \
	static PyObject *on_##type##_##name(PyObject *self, uintptr_t a, uintptr_t b, uintptr_t c, \
					    uintptr_t d)                                           \
	{                                                                                          \
		return call_method(methods[METHOD_##type##_##name].real, sync, detail, self,       \
				   (const uintptr_t[]){ a, b, c, d });                             \
	}
METHODS(METHOD_WRAPPER)

#define METHOD_ROW(owner, method, sync, detail)                                                    \
	{ .type = #owner, .name = #method, .wrapper = on_##owner##_##method },
static struct method methods[METHOD_COUNT] = { METHODS(METHOD_ROW) };

static void wrap_methods(PyObject *dictionary)
{
	for (struct method *method = methods; method < methods + METHOD_COUNT; method++) {
		PyObject *type = python_item(dictionary, method->type);
		PyObject *descriptor =
			type && object_is_type(type)
				? python_item(OBJECT_FIELD(PyObject *, type, TYPE_DICT),
					      method->name)
				: NULL;

		if (!descriptor ||
		    strcmp(type_name(python_type(descriptor)), "method_descriptor") != 0)
			continue;

		struct method_definition **place = &OBJECT_FIELD(struct method_definition *,
								 descriptor, DESCRIPTOR_DEFINITION);

		if (*place == &method->definition)
			continue;
		method->definition = **place;
		method->real = (method_t)method->definition.function;
		method->definition.function = (uintptr_t)method->wrapper;
		*place = &method->definition;
	}
}

void sync_take_thread_module(PyObject *dictionary)
{
	if (recording.waits && python.layout.version >= PY(3, 13))
		wrap_methods(dictionary);
}

void sync_take_queue_module(PyObject *dictionary)
{
	if (recording.waits)
		wrap_methods(dictionary);
}

static void take_loaded_modules(void)
{
	PyObject *thread = python_item(objects_modules(), "_thread");
	PyObject *queue = python_item(objects_modules(), "_queue");

	if (thread && object_is_instance(thread, python.module_type))
		sync_take_thread_module(python.module_dict(thread));
	if (queue && object_is_instance(queue, python.module_type))
		sync_take_queue_module(python.module_dict(queue));
}

void sync_python_begin_block(bool has_python)
{
	bind_setup();
	if (recording.waits && has_python) {
		gil_find();
		objects_run(take_loaded_modules);
	}
}
