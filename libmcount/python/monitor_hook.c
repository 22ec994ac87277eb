/* Recording through sys.monitoring (3.12+), with callbacks that are plain C functions. */
#include "libmcount/python/hooks.h"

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
	return leave(args[0], EVENT_RAISE);
}

/* Laid out as PyMethodDef, and named after the events. */
static const struct callback {
	const char *name;
	vectorcall_t function;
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

/* Ids 0, 1, 2 and 5 are meant for debuggers, coverage tools, profilers and optimisers. */
static int claim_tool(PyObject *monitoring)
{
	for (int tool = 4; tool >= 3; tool--)
		if (succeeded(python.call_method(monitoring, "use_tool_id", "is", tool, "xtrace")))
			return tool;
	return -1;
}

/* Returns the event's bit, or 0 on failure. */
static long register_callback(PyObject *monitoring, PyObject *events, int tool,
			      const struct callback *callback)
{
	PyObject *number = python.attribute(events, callback->name);
	PyObject *function = number ? python.builtin_new(callback, NULL, NULL) : NULL;
	long event = 0;

	if (function) {
		/* The usual wrapper costs time, and could raise RecursionError in the program. */
		PY_FIELD(vectorcall_t, function, python.layout.builtin_vectorcall) =
			callback->function;
		if (succeeded(python.call_method(monitoring, "register_callback", "iOO", tool,
						 number, function)))
			event = python.as_long(number);
	}
	python.release(function);
	python.release(number);
	return event;
}

void monitor_hook_install(void)
{
	PyObject *monitoring = python.sys_get("monitoring");
	PyObject *events = monitoring ? python.attribute(monitoring, "events") : NULL;
	int tool = events ? claim_tool(monitoring) : -1;
	bool ready = tool >= 0;
	long mask = 0;

	for (size_t i = 0; ready && i < sizeof(callbacks) / sizeof(callbacks[0]); i++) {
		long event = register_callback(monitoring, events, tool, &callbacks[i]);

		ready = event != 0;
		mask |= event;
	}
	if (!ready || !succeeded(python.call_method(monitoring, "set_events", "il", tool, mask))) {
		python.error_clear();
		python_gap("refused xtrace a place in sys.monitoring, so it ran untraced");
	}
	python.release(events);
}
