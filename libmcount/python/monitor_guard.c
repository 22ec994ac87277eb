#include "libmcount/python/monitor_guard.h"

#include <string.h>

#include "libmcount/core/runtime.h"
#include "libmcount/core/thread_lifecycle.h"
#include "libmcount/cpython/objects.h"
#include "libmcount/python/monitor_hook.h"
#include "utils/format/method.h"

/* The functions that take a tool id first. */
#define TOOL_FUNCTIONS(X)                                                                          \
	X(use_tool_id);                                                                            \
	X(free_tool_id);                                                                           \
	X(clear_tool_id);                                                                          \
	X(get_tool);                                                                               \
	X(register_callback);                                                                      \
	X(get_events);                                                                             \
	X(set_events);                                                                             \
	X(get_local_events);                                                                       \
	X(set_local_events)

/* Without METH_FASTCALL, `arguments` is the one argument or NULL, and there is no count. */
struct guard {
	struct method_definition definition;
	PyObject *(*real)(PyObject *monitoring, void *arguments, ssize_t count);
};

struct request {
	PyObject *monitoring;
	int tool;
	bool only_reads;
};

static void vacate(void *argument)
{
	const struct request *request = argument;

	if (monitor_owns(request->monitoring, request->tool))
		monitor_move(request->monitoring, request->tool, !request->only_reads);
}

static PyObject *call_guarded(const struct guard *guard, PyObject *monitoring, void *arguments,
			      ssize_t count)
{
	PyObject *first = guard->definition.flags == METH_O ? arguments
			  : count			    ? *(PyObject **)arguments
							    : python.none;
	long tool = type_has(python_type(first), TYPE_IS_INT) && !thread_is_muted()
			    ? python.as_long(first)
			    : -1;
	bool only_reads = strncmp(guard->definition.name, "get_", strlen("get_")) == 0;

	python.error_clear();
	if (monitor_may_own(tool))
		runtime_call(vacate, &(struct request){ monitoring, (int)tool, only_reads });
	return guard->real(monitoring, arguments, count);
}

#define DEFINE_GUARD(name)                                                                         \
	static struct guard guard_##name;                                                          \
	static PyObject *on_##name(PyObject *monitoring, void *arguments, ssize_t count)           \
	{                                                                                          \
		return call_guarded(&guard_##name, monitoring, arguments, count);                  \
	}

TOOL_FUNCTIONS(DEFINE_GUARD);

static struct guard guard_all_events;

struct listing {
	PyObject *monitoring;
	PyObject *events; /* from each event's name to a bit for each tool that wants it */
};

static void hide_own_events(void *argument)
{
	const struct listing *listing = argument;
	PyObject *copy = python.dict_copy(listing->events), *name, *tools;
	long own = 0;

	for (int tool = 0; tool < MONITOR_TOOLS; tool++)
		if (monitor_owns(listing->monitoring, tool))
			own |= 1L << tool;
	for (ssize_t at = 0; copy && python.dict_next(copy, &at, &name, &tools);) {
		long others = python.as_long(tools) & ~own;

		python.release(others ? python.call_method(listing->events, "__setitem__", "Ol",
							   name, others)
				      : python.call_method(listing->events, "pop", "O", name));
		python.error_clear();
	}
	python.error_clear();
	python.release(copy);
}

static PyObject *on_all_events(PyObject *monitoring)
{
	PyObject *events = guard_all_events.real(monitoring, NULL, 0);

	if (events)
		runtime_call(hide_own_events, &(struct listing){ monitoring, events });
	return events;
}

static void renew_opcode_events(PyObject *frame)
{
	static const char flag[] = "f_trace_opcodes";
	AUTO_RELEASE PyObject *wanted = python.attribute(frame, flag);
	AUTO_RELEASE PyObject *tracer = wanted ? python.attribute(frame, "f_trace") : NULL;

	if (tracer && tracer != python.none && wanted != python.no &&
	    python.set_attribute(frame, flag, python.no) == 0)
		python.set_attribute(frame, flag, wanted);
	python.error_clear();
}

/*
 * From 3.13, when two tools first want the same event, Python forgets who wanted a code object's
 * opcode events. With xtrace as one tool, sys.settrace triggers that, and pdb would stop too late.
 * So ask for those events again in every open frame.
 */
static void renew_all_opcode_events(void)
{
	PyObject *frame = python.current_frame();

	python.retain(frame);
	for (PyObject *outer; frame; frame = outer) {
		renew_opcode_events(frame);
		outer = python.frame_back(frame);
		python.release(frame);
	}
	python.error_clear();
}

static struct guard guard_settrace;

static PyObject *on_settrace(PyObject *module, PyObject *function)
{
	PyObject *result = guard_settrace.real(module, function, 0);

	if (result && function != python.none)
		runtime_run(renew_all_opcode_events);
	return result;
}

/* Makes `builtin` call `function`, if its convention is in `flags`. Interpreters share guards. */
static void add_guard(PyObject *builtin, struct guard *guard, void *function, int flags)
{
	const struct method_definition *real = object_definition(builtin);

	if (!real || real == &guard->definition || (real->flags & ~flags))
		return;
	if ((uintptr_t)guard->real != real->function)
		*guard =
			(struct guard){ { real->name, (uintptr_t)function, real->flags, real->doc },
					(void *)real->function };
	OBJECT_FIELD(void *, builtin, BUILTIN_DEFINITION) = &guard->definition;
}

void monitor_guard_install(PyObject *monitoring)
{
	PyObject *functions = python.module_dict(monitoring);

#define ADD_GUARD(name)                                                                            \
	add_guard(python_item(functions, #name), &guard_##name, on_##name, METH_O | METH_FASTCALL)
	TOOL_FUNCTIONS(ADD_GUARD);
#undef ADD_GUARD
	add_guard(python_item(functions, "_all_events"), &guard_all_events, on_all_events,
		  METH_NOARGS);
	if (python.layout.version >= PY(3, 13))
		add_guard(python.sys_get("settrace"), &guard_settrace, on_settrace, METH_O);
}
