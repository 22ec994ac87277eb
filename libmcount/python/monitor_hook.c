/* Recording through sys.monitoring (3.12+), with callbacks that are plain C functions. */
#include "libmcount/python/hooks.h"
#include "libmcount/runtime.h"

#define METH_FASTCALL_KEYWORDS 0x82
/* Every callback gets the code object and the instruction's offset first. None is immortal. */
#define CALLBACK(name)                                                                             \
	static PyObject *name(__attribute__((unused)) PyObject *self, PyObject *const *args,       \
			      __attribute__((unused)) size_t count,                                \
			      __attribute__((unused)) PyObject *names)

__attribute__((noinline)) static PyObject *enter_slowly(PyObject *code, enum event_kind kind)
{
	hooks_enter_slowly(code, python.globals(), kind);
	return python.none;
}

ALWAYS_INLINE PyObject *enter(PyObject *code, enum event_kind kind)
{
	return hooks_try_enter(code_get(code), kind) ? python.none : enter_slowly(code, kind);
}

ALWAYS_INLINE PyObject *leave(PyObject *code, enum event_kind kind)
{
	hooks_exit(code_get(code), kind);
	return python.none;
}

CALLBACK(on_start)
{
	return enter(args[0], EVENT_CALL);
}

CALLBACK(on_resume)
{
	return enter(args[0], EVENT_RESUME);
}

CALLBACK(on_throw)
{
	return enter(args[0], hooks_entry_at(args[0], python.as_long(args[1])));
}

CALLBACK(on_return)
{
	return leave(args[0], EVENT_RETURN);
}

CALLBACK(on_yield)
{
	return leave(args[0], EVENT_SUSPEND);
}

CALLBACK(on_unwind)
{
	hooks_unwind(args[0], python.as_long(args[1]));
	return python.none;
}

/* Laid out as PyMethodDef, and named after the events. */
static const struct callback {
	const char *name;
	void *function;
	int flags;
	const char *doc;
} callbacks[] = {
	{ "PY_START", on_start, METH_FASTCALL_KEYWORDS, NULL },
	{ "PY_RESUME", on_resume, METH_FASTCALL_KEYWORDS, NULL },
	{ "PY_THROW", on_throw, METH_FASTCALL_KEYWORDS, NULL },
	{ "PY_RETURN", on_return, METH_FASTCALL_KEYWORDS, NULL },
	{ "PY_YIELD", on_yield, METH_FASTCALL_KEYWORDS, NULL },
	{ "PY_UNWIND", on_unwind, METH_FASTCALL_KEYWORDS, NULL },
};

static bool succeeded(PyObject *result)
{
	python.release(result);
	if (!result)
		python.error_clear();
	return result != NULL;
}

static int own_tool;
static PyObject *(*real_use_tool_id)(PyObject *self, PyObject *const *args, ssize_t count);

/* Ids 0, 1, 2 and 5 are meant for debuggers, coverage tools, profilers and optimisers. */
static int claim_tool(PyObject *monitoring, int taken)
{
	static const int order[] = { 4, 3, 5, 0, 1, 2 };

	for (size_t i = 0; i < sizeof(order) / sizeof(order[0]); i++)
		if (order[i] != taken && succeeded(python.call_method(monitoring, "use_tool_id",
								      "is", order[i], "xtrace")))
			return order[i];
	return -1;
}

static bool set_events(PyObject *monitoring, int tool, long mask)
{
	return succeeded(python.call_method(monitoring, "set_events", "il", tool, mask));
}

/* Registers the callback, or with `wanted` false removes it. Returns the event's bit, or 0. */
static long register_callback(PyObject *monitoring, int tool, const struct callback *callback,
			      bool wanted)
{
	PyObject *events = python.attribute(monitoring, "events");
	PyObject *number = events ? python.attribute(events, callback->name) : NULL;
	PyObject *function = number ? python.builtin_new(callback, NULL, NULL) : NULL;
	long event = 0;

	if (function) {
		/* The usual wrapper costs time, and could raise RecursionError in the program. */
		PY_FIELD(vectorcall_t, function, python.layout.builtin_vectorcall) =
			callback->function;
		if (succeeded(python.call_method(monitoring, "register_callback", "iOO", tool,
						 number, wanted ? function : python.none)))
			event = python.as_long(number);
	}
	python.error_clear();
	python.release(function);
	python.release(number);
	python.release(events);
	return event;
}

static bool subscribe(PyObject *monitoring, int tool, bool wanted)
{
	long mask = 0;

	for (size_t i = 0; i < sizeof(callbacks) / sizeof(callbacks[0]); i++) {
		long event = register_callback(monitoring, tool, &callbacks[i], wanted);

		if (!event)
			return false;
		mask |= event;
	}
	return set_events(monitoring, tool, wanted ? mask : 0);
}

static void release_tool(PyObject *monitoring, int tool)
{
	succeeded(python.call_method(monitoring, "free_tool_id", "i", tool));
}

/* When the program asks for the id that xtrace has, xtrace moves to another. */
static void move_tool(void *monitoring)
{
	int old = own_tool;

	own_tool = claim_tool(monitoring, old);
	subscribe(monitoring, old, false);
	release_tool(monitoring, old);
	if (own_tool < 0 || !subscribe(monitoring, own_tool, true))
		python_gap("gave every sys.monitoring id to the program, so later calls "
			   "are left out; use --hook frame");
}

static PyObject *on_use_tool_id(PyObject *self, PyObject *const *args, ssize_t count)
{
	PyObject *monitoring = python.sys_get("monitoring");
	long wanted = count ? python.as_long(args[0]) : -1;

	python.error_clear();
	if (monitoring && wanted >= 0 && wanted == own_tool)
		runtime_call(move_tool, monitoring);
	return real_use_tool_id(self, args, count);
}

/* A builtin's definition is the first field after its header. This one is METH_FASTCALL. */
static void wrap_use_tool_id(PyObject *builtin)
{
	static struct callback wrapper;
	const struct callback **definition =
		&PY_FIELD(const struct callback *, builtin, python.layout.object_size);

	wrapper = **definition;
	real_use_tool_id = wrapper.function;
	wrapper.function = on_use_tool_id;
	*definition = &wrapper;
}

void monitor_hook_install(void)
{
	PyObject *monitoring = python.sys_get("monitoring");
	PyObject *use_tool_id = monitoring ? python.attribute(monitoring, "use_tool_id") : NULL;

	own_tool = use_tool_id ? claim_tool(monitoring, -1) : -1;
	if (own_tool >= 0 && subscribe(monitoring, own_tool, true)) {
		wrap_use_tool_id(use_tool_id);
	} else {
		python.error_clear();
		python_gap("refused xtrace a place in sys.monitoring, so it ran untraced");
	}
	python.release(use_tool_id);
}

void monitor_skip_versions(unsigned earlier_interpreters)
{
	PyObject *monitoring = earlier_interpreters ? python.sys_get("monitoring") : NULL;
	int tool = monitoring ? claim_tool(monitoring, -1) : -1;

	if (tool < 0)
		return;

	/* Each change of the events is a new version. */
	for (unsigned i = 0; i < earlier_interpreters; i++) {
		set_events(monitoring, tool, 1);
		set_events(monitoring, tool, 0);
	}
	release_tool(monitoring, tool);
}
